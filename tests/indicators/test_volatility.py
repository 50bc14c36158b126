import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import firsttouch as ft


def test_from_closes_it_is_the_weighted_deviation_of_one_bar_returns():
    close = pd.Series(ft.simulate(1, 400)["close"].to_numpy())
    assert_allclose(ft.volatility(close, 30), close.pct_change().ewm(span=30, min_periods=30).std())


def test_price_units_allow_prices_below_zero():
    close = pd.Series(np.random.default_rng(0).normal(size=200).cumsum() - 5)
    assert_allclose(ft.volatility(close, unit="price"), close.diff().ewm(span=20, min_periods=20).std())
    with pytest.raises(ft.DataError, match='unit="price"'):
        ft.volatility(close)


@pytest.mark.parametrize("has_open", [True, False])
def test_from_ranges_it_follows_its_formula(has_open):
    bars = ft.simulate(1, 400).to_pandas()
    before = bars.close.shift()
    opens = bars.open if has_open else before.clip(bars.low, bars.high)
    ranges = ((opens - before) ** 2 + (bars.high - bars.low) ** 2 / np.log(16)) / before**2
    level = (bars.close.pct_change() ** 2).ewm(span=200).mean() / ranges.ewm(span=200).mean()
    expected = np.sqrt(ranges.ewm(span=20, min_periods=20).mean() * level.clip(0.5, 3))
    assert_allclose(ft.volatility(bars if has_open else bars.drop(columns="open")), expected)


def walk(steps_a_bar, count=6000):
    """Bars of a walk whose close-to-close volatility is 0.1%, seen a few times in each bar."""
    steps = np.random.default_rng(0).normal(0, 0.001 / np.sqrt(steps_a_bar), count * steps_a_bar)
    path = np.exp(steps.cumsum()).reshape(count, -1)
    return pl.DataFrame({"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]})


@pytest.mark.parametrize("steps_a_bar", [1, 2, 5, 100])
def test_ranges_measure_the_whole_move_however_thin_the_trading(steps_a_bar):
    assert (ft.volatility(walk(steps_a_bar)) ** 2).mean() ** 0.5 == pytest.approx(0.001, rel=0.04)


def test_ranges_are_steadier_than_closes():
    bars = walk(100)
    assert ft.volatility(bars).std() < 0.7 * ft.volatility(bars, method="close").std()


@pytest.mark.parametrize("method", ["close", "range"])
def test_a_filled_in_weekend_does_not_shrink_it_to_nothing(method):
    bars = walk(5, 200)
    flat = pl.DataFrame({name: np.full(3000, bars["close"][-1]) for name in bars.columns})
    measured = ft.volatility(pl.concat([bars, flat]), method=method)
    assert measured[-1] > 0.3 * measured[199]


def test_ranges_need_highs_and_lows():
    with pytest.raises(ft.DataError, match="no high and low"):
        ft.volatility([1, 2, 3], method="range")
    with pytest.raises(ft.SettingError, match='Did you mean "close"'):
        ft.volatility([1, 2, 3], method="closes")
