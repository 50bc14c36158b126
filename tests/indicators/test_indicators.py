import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import talib
from numpy.testing import assert_allclose, assert_array_equal

import firsttouch as ft
from firsttouch.indicators.averages import rolling_mean

NAMES = ["sma", "ema", "rsi", "macd", "awesome", "stochastic_rsi", "volatility"]


@pytest.fixture(scope="module")
def bars():
    """Symbols of every length around the warm-ups."""
    lengths = [1, 2, 13, 14, 15, 20, 26, 27, 28, 33, 34, 35, 41, 300]
    parts = ft.simulate(len(lengths), 300).partition_by("symbol", maintain_order=True)
    return pl.concat(part.head(length) for part, length in zip(parts, lengths, strict=True))


def awesome(high, low, fast, slow):
    return talib.SMA((high + low) / 2, fast) - talib.SMA((high + low) / 2, slow)


@pytest.mark.parametrize(
    ("name", "periods", "reference"),
    [
        ("sma", (), lambda h, lo, c: talib.SMA(c, 20)),
        ("sma", (3,), lambda h, lo, c: talib.SMA(c, 3)),
        ("ema", (), lambda h, lo, c: talib.EMA(c, 20)),
        ("rsi", (), lambda h, lo, c: talib.RSI(c, 14)),
        ("rsi", (2,), lambda h, lo, c: talib.RSI(c, 2)),
        ("macd", (), lambda h, lo, c: np.column_stack(talib.MACD(c))),
        ("macd", (3, 10, 16), lambda h, lo, c: np.column_stack(talib.MACD(c, 3, 10, 16))),
        ("awesome", (), lambda h, lo, c: awesome(h, lo, 5, 34)),
        ("stochastic_rsi", (), lambda h, lo, c: talib.STOCHRSI(c, 14, 14, 1)[0]),
        ("stochastic_rsi", (5, 9), lambda h, lo, c: talib.STOCHRSI(c, 5, 9, 1)[0]),
    ],
)
def test_indicators_match_talib_from_their_first_value(bars, name, periods, reference):
    parts = bars.partition_by("symbol", maintain_order=True)
    expected = np.concatenate(
        [reference(*(part[n].to_numpy() for n in ("high", "low", "close"))) for part in parts]
    )
    assert_allclose(getattr(ft.indicators, name)(bars, *periods).to_numpy(), expected, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_cutting_off_later_bars_changes_no_bit(bars, name):
    indicator = getattr(ft.indicators, name)
    for count in (10, 35, 47, 201):
        early = bars["time"] < bars["time"].unique().sort()[count]
        assert indicator(bars.filter(early)).equals(indicator(bars).filter(early))


@pytest.mark.parametrize("name", NAMES)
def test_answers_come_in_the_callers_kind_and_order(bars, name):
    indicator = getattr(ft.indicators, name)
    order = np.random.default_rng(0).permutation(len(bars))
    shuffled = bars.to_pandas().iloc[order]
    answer = indicator(shuffled)
    assert answer.index.equals(shuffled.index)
    assert_array_equal(answer.to_numpy(), indicator(bars).to_numpy()[order])
    assert isinstance(indicator(bars.to_arrow()), pa.ChunkedArray | pa.Table)


def test_threads_give_each_symbol_what_it_gets_alone():
    bars = ft.simulate(130, 2000, closes_only=True)
    assert ft.indicators.rsi(bars).tail(2000).equals(ft.indicators.rsi(bars.tail(2000)))


def test_a_rolling_mean_keeps_no_trace_of_values_that_left_its_window():
    values = np.random.default_rng(0).uniform(1, 2, 1_000_000)
    values[100], values[200], values[300:320] = 1e18, np.nan, 0
    means = rolling_mean(values, np.array([0, len(values)]), 20)
    assert np.flatnonzero(np.isnan(means)).tolist() == [*range(19), *range(200, 220)]
    assert means[319] == 0
    for row in (120, 220, len(values) - 1):
        assert means[row] == pytest.approx(math.fsum(values[row - 19 : row + 1]) / 20, rel=1e-15)


def test_a_standstill_leaves_the_rsi_where_it_was():
    close = np.append(ft.simulate(1, 50)["close"], np.full(20_000, 30.0))
    assert_allclose(ft.indicators.rsi(close)[50:], ft.indicators.rsi(close)[50], rtol=1e-9)
    assert (ft.indicators.stochastic_rsi(close)[70:] == 0).all()


def test_a_period_longer_than_the_bars_gives_nulls(bars):
    for name in ("sma", "ema", "rsi", "stochastic_rsi", "volatility"):
        assert getattr(ft.indicators, name)(bars, 10**30).is_null().all()


def test_bad_periods_are_named(bars):
    with pytest.raises(ft.SettingError, match="period is 0"):
        ft.indicators.sma(bars, 0)
    with pytest.raises(ft.SettingError, match="fast is 26, but must be less than slow"):
        ft.indicators.macd(bars, 26, 12)


def test_traded_value_is_the_mean_of_the_unadjusted_turnover(bars):
    bars = bars.with_columns(volume=pl.when(pl.int_range(pl.len()) % 50 > 0).then("volume"))
    turnover = (pl.col("close") * pl.col("volume")).fill_null(0)
    expected = bars.select(turnover.rolling_mean(20, min_samples=1).over("symbol")).to_series()
    adjusted = bars.with_columns(adj_close=pl.col("close") * 0.3)
    assert_allclose(ft.indicators.traded_value(adjusted), expected)
    assert_allclose(ft.indicators.traded_value(adjusted.reverse()), expected.reverse())
    assert not ft.indicators.traded_value(pd.Series([1.0, 2.0])).any()
