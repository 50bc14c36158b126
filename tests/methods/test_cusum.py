import numpy as np
import pytest
from methods import plain_methods as plain

import firsttouch as ft


@pytest.mark.parametrize("seed", range(5))
def test_events_match_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    close = 100 * np.exp(random.normal(0, 0.03, 500).cumsum())
    assert ft.cusum(close, 0.07).to_list() == plain.cusum(close, np.full(500, 0.07))
    thresholds = np.where(random.random(500) < 0.1, np.nan, random.uniform(0.01, 0.2, 500))
    assert ft.cusum(close, thresholds).to_list() == plain.cusum(close, thresholds)


def test_the_chosen_threshold_is_twice_the_volatility_of_the_bar_before():
    bars = ft.simulate(symbols=1, bars=300)
    events = ft.cusum(bars)
    assert events.to_list() == plain.cusum(bars["close"], (2 * ft.volatility(bars).shift(1)).to_numpy())
    assert len(ft.triple_barrier(bars, events, horizon=5)) == events.sum() > 20


def test_a_flat_price_has_no_events():
    assert not ft.cusum(np.full(60, 7.0)).any()


@pytest.mark.parametrize("threshold", [0, -0.1, np.nan, True, "2", [0.1, 0.1], [0.1, -0.1, 0.1]])
def test_a_faulty_threshold_is_refused(threshold):
    with pytest.raises(ft.FirstTouchError, match="threshold"):
        ft.cusum([1, 2, 3], threshold)
