"""The quick ways of converting, on inputs long enough to take them, against the plain ways."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars, to_series
from firsttouch.bars.grouping import encode, symbol_codes


@pytest.mark.parametrize("spread", [3, 10**6, 10**18])
def test_times_are_found_among_uneven_and_repeated_bars(spread):
    random = np.random.default_rng(0)
    ticks = np.sort((random.random((3, 400)) ** 8 * spread).astype(np.int64))
    panel = as_bars({"time": ticks.ravel(), "symbol": np.arange(1_200) // 400, "close": np.ones(1_200)})
    codes = np.sort(random.integers(0, 3, 60_000))
    wanted = random.choice(ticks.ravel(), len(codes)) + random.integers(-1, 2, len(codes))
    for side, edge in (("before", "right"), ("after", "left")):
        bars = np.concatenate([np.searchsorted(ticks[c], wanted[codes == c], edge) for c in range(3)])
        bars -= side == "before"
        expected = np.where((bars >= 0) & (bars < 400), 400 * codes + bars, -1)
        np.testing.assert_array_equal(panel.locate(codes, pl.Series(wanted), "events", side), expected)


@pytest.mark.parametrize("run", [1, 700])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Int64])
def test_symbols_get_the_same_codes_in_runs_as_mixed(dtype, run):
    numbers = np.random.default_rng(0).integers(10, 60, 210_000 // run).repeat(run)
    symbol = pl.Series(numbers).scatter([5, 200_000], None).cast(pl.String).cast(dtype)
    symbols, codes = encode(symbol)
    distinct, expected = np.unique(numbers, return_inverse=True)
    expected[[5, 200_000]] = -1
    assert list(map(int, symbols)) == distinct.tolist()
    np.testing.assert_array_equal(codes, expected)
    np.testing.assert_array_equal(symbol_codes(symbol, symbols[1:]), np.maximum(expected - 1, -1))


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_every_missing_pandas_object_becomes_null(missing):
    values = pd.Series(["B"] * 1_500 + [missing] * 3 + ["A"] * 1_500 + ["B"], dtype=object)
    assert to_series(values, "symbol").to_list() == ["B"] * 1_500 + [None] * 3 + ["A"] * 1_500 + ["B"]


@pytest.mark.parametrize("trail", [None, 0.03])
def test_an_event_ends_the_same_whatever_events_come_before_it(trail):
    random = np.random.default_rng(0)
    close = 100 * np.exp(random.normal(0, 0.001, 20_000).cumsum())
    events = pl.DataFrame(
        {
            "time": np.arange(len(close)),
            "side": random.choice([-1, 1], len(close)),
            "profit": random.uniform(0.005, 0.08, len(close)),
            "horizon": random.integers(1, 6_000, len(close)),
        }
    )
    order = random.permutation(len(close))
    in_order, shuffled = (
        ft.triple_barrier(close, one, stop=0.04, trail=trail) for one in (events, events[order])
    )
    assert in_order[order].equals(shuffled)


def test_a_fault_far_down_a_long_table_of_trades_is_named_by_its_row():
    bars = ft.simulate(250, 1_000)
    trades = ft.triple_barrier(bars, horizon=5)
    trades = trades.with_columns(trades["side"].scatter(240_000, 2))
    with pytest.raises(ft.DataError, match="Row 240000 of the trades"):
        ft.backtest(bars, trades)


def test_tens_of_thousands_of_symbols_get_their_own_codes():
    numbers = np.random.default_rng(0).integers(0, 50_000, 100_000)
    distinct, expected = np.unique(numbers, return_inverse=True)
    symbols, codes = encode(pl.Series(numbers))
    np.testing.assert_array_equal(symbols, distinct)
    np.testing.assert_array_equal(codes, expected)
