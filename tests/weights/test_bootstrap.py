import numpy as np
import polars as pl
import pytest
from weights import plain_weights as plain

import firsttouch as ft


def test_after_the_second_trade_the_chances_are_the_books():
    # Symbols never meet, so each one's first two draws are an independent trial.
    copies = 60_000
    trades = pl.DataFrame(
        {
            "symbol": np.repeat(np.arange(copies), 3),
            "bar": [0, 2, 4] * copies,
            "bars_held": [3, 2, 2] * copies,
        }
    )
    draws = pl.DataFrame({"row": ft.sequential_bootstrap(trades, size=8 * copies, seed=0)})
    trade = pl.col("row") % 3
    pairs = draws.group_by(pl.col("row") // 3).agg(one=trade.first(), two=trade.slice(1, 1).first())
    following = pairs.drop_nulls().filter(one=1)["two"].to_numpy()
    assert np.bincount(following) / len(following) == pytest.approx([5 / 14, 3 / 14, 6 / 14], abs=0.012)


@pytest.mark.parametrize("scale", [1, 10**6])
def test_every_draw_has_the_plain_versions_chances(scale):
    """The draws of each trade, less their exact chances, must sum to noise, early and late in a run."""
    small = pl.DataFrame({"bar": [0, 0, 1, 3, 3, 9, 2], "bars_held": [9, 1, 4, 2, 1, 3, 7]})
    held = plain.held_bars(small)
    holds = np.array([[(None, bar) in own for bar in range(1, 13)] for own in held], float)
    surprise, variance = np.zeros((2, 2, len(held)))
    for seed in range(150):
        draws = ft.sequential_bootstrap(small * scale, size=300, seed=seed)
        holders = holds[draws].cumsum(axis=0) - holds[draws]
        chances = 1 / (1 + holders) @ (holds / holds.sum(axis=1, keepdims=True)).T
        chances /= chances.sum(axis=1, keepdims=True)
        for part, rows in enumerate((slice(10), slice(10, None))):
            surprise[part] += (np.eye(len(held))[draws] - chances)[rows].sum(axis=0)
            variance[part] += (chances * (1 - chances))[rows].sum(axis=0)
    np.testing.assert_allclose(chances[20], plain.next_chances(held, draws[:20]))
    assert np.abs(surprise / np.sqrt(variance)).max() < 4


def test_a_seed_repeats_and_a_longer_run_extends_a_shorter():
    trades = plain.random_trades(0).to_pandas()
    draws = ft.sequential_bootstrap(trades, seed=7)
    assert isinstance(draws, np.ndarray)
    assert len(draws) == len(trades)
    np.testing.assert_array_equal(ft.sequential_bootstrap(trades, 1000, seed=7)[: len(draws)], draws)
    assert (ft.sequential_bootstrap(trades, seed=8) != draws).any()


def test_trades_that_all_hold_one_bar_are_drawn_evenly():
    draws = ft.sequential_bootstrap({"bar": np.zeros(40_000), "bars_held": np.ones(40_000)}, seed=0)
    assert len(set(draws)) / 40_000 == pytest.approx(1 - 1 / np.e, abs=0.01)


def test_a_trade_that_holds_no_bar_does_not_crowd_out_the_rest():
    draws = ft.sequential_bootstrap({"bar": [0, 5], "bars_held": [5, 0]}, 2000, seed=0)
    assert draws.mean() == pytest.approx(0.5, abs=0.04)


def test_impossible_draws_are_refused():
    with pytest.raises(ft.DataError, match="nothing to draw"):
        ft.sequential_bootstrap({"bar": [None], "bars_held": [0], "barrier": ["skipped"]}, 3)
    with pytest.raises(ft.SettingError, match="size is -1"):
        ft.sequential_bootstrap({"bar": [0], "bars_held": [1]}, -1)
    with pytest.raises(ft.SettingError, match="seed is -1"):
        ft.sequential_bootstrap({"bar": [0], "bars_held": [1]}, seed=-1)
