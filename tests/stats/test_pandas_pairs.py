import numpy as np
import pandas as pd
import pytest

import firsttouch as ft

NOISE = np.random.default_rng(0).normal(0, 0.01, (2, 50))
DAYS = pd.date_range("2024-01-01", periods=50)


@pytest.mark.parametrize("index", [DAYS, pd.RangeIndex(50)])
def test_two_series_are_paired_by_index(index):
    market, own = pd.Series(NOISE[0], index), pd.Series(NOISE[0] + NOISE[1], index)
    for measure, first, second in (
        (ft.stats.alpha_beta, own, market),
        (ft.stats.auc, own > 0, market),
        (ft.stats.f1, own > 0, market > 0),
    ):
        expected = pytest.approx(measure(first.to_numpy(), second.to_numpy()))
        assert measure(first, second.sample(frac=1, random_state=1)) == expected
        assert measure(first.sample(frac=1, random_state=1), second) == expected
        assert measure(first, second.reset_index(drop=True)) == expected
        assert measure(first.reset_index(drop=True), second) == expected


def test_a_benchmark_may_be_longer_but_must_cover_the_returns():
    market = pd.Series(NOISE[0], DAYS)
    assert ft.stats.alpha_beta(2 * market[10:], market)[1] == pytest.approx(2)
    with pytest.raises(ft.DataError, match="another index"):
        ft.stats.alpha_beta(market[1:], market[:-1])


def test_the_classes_of_sample_weights_are_paired_by_index():
    trades = pd.DataFrame({"bar": [0, 1, 2, 9], "bars_held": [5, 5, 5, 1]})
    classes = pd.Series([0, 0, 1, 1])
    shuffled = ft.sample_weights(trades, classes=classes[[2, 0, 3, 1]])
    assert shuffled.equals(ft.sample_weights(trades, classes=classes))
