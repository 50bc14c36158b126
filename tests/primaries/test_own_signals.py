from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.primaries import OwnPrimary, built_in_primary

# Tuesday to Friday, then Monday and Tuesday.
WEEK = as_bars({"time": [date(2024, 1, day) for day in (2, 3, 4, 5, 8, 9)], "close": np.ones(6)})


def from_table(days, sides, barriers=(), **columns):
    table = {"time": [date(2024, 1, day) for day in days], "side": sides, **columns}
    return OwnPrimary(table, barriers=barriers).signals(WEEK)


def test_a_built_in_rule_comes_back_the_same_in_every_form():
    bars = ft.simulate(3, 200)
    panel, table = as_bars(bars), bars.select("time", "symbol").hstack(ft.primary_signals(bars))
    expected = built_in_primary("macd", {}).signals(panel)

    def pair(bars):
        signals = ft.primary_signals(bars)
        return signals["side"] > 0, signals["exit"]

    sparse = table.filter((pl.col("side") != 0) | pl.col("exit")).reverse()
    for source, options in [
        (table, {}),
        (sparse.to_pandas(), {}),
        (ft.primary_signals, {}),
        (pair, {"kind": "pandas", "per_symbol": True}),
        (lambda bars: sparse, {}),
    ]:
        signals = OwnPrimary(source, **options).signals(panel)
        assert signals.side.dtype == np.int8
        assert_array_equal(signals.side, expected.side)
        assert_array_equal(signals.exit_long, expected.exit_long)


def test_with_no_exit_and_no_barriers_a_side_is_a_state():
    signals = OwnPrimary(lambda bars: [None, 1, 1, -1, 0, 1]).signals(WEEK)
    assert signals.exit_long.tolist() == [1, 0, 0, 1, 1, 0]
    assert signals.exit_short.tolist() == [1, 1, 1, 0, 1, 1]


def test_with_barriers_and_no_exit_there_is_no_sell_signal():
    signals = from_table([3, 8], [1, 0], barriers=["horizon"])
    assert (signals.side.tolist(), signals.exit_long, signals.exit_short) == ([0, 1, 0, 0, 0, 0], None, None)


@pytest.mark.parametrize(
    ("days", "sides", "expected"),
    [
        ([3, 4, 8], [1, 1, -1], [0, 1, 1, 0, -1, 0]),
        ([2, 3, 4], [0, 1, 1], [0, 1, 1, 0, 0, 0]),
        ([3, 8], [1, 1], [0, 1, 0, 0, 1, 0]),
        ([3, 8], [1, 0], [0, 1, 1, 1, 0, 0]),
        ([1, 5], [1, -1], [1, 1, 1, -1, -1, -1]),
    ],
)
def test_a_state_may_list_its_bars_or_its_changes(days, sides, expected):
    assert from_table(days, sides).side.tolist() == expected


def test_longs_and_shorts_may_have_their_own_exits():
    signals = from_table([2, 3, 4], [1, -1, 0], exit_long=[0, 1, 0], exit_short=[False, None, True])
    assert (signals.exit_long.nonzero()[0].tolist(), signals.exit_short.nonzero()[0].tolist()) == ([1], [2])


def test_a_signal_off_the_bars_only_ever_moves_later():
    signals = from_table([1, 6, 10], [1, -1, 1], barriers=["horizon"], confidence=[0.1, 0.2, 0.3])
    assert signals.side.tolist() == [0, 0, 0, 0, -1, 0]
    assert_array_equal(signals.features["confidence"], [*[np.nan] * 4, 0.2, np.nan])
    evening = OwnPrimary({"time": [datetime(2024, 1, 3, 18)], "side": [1]}, barriers=["horizon"]).signals(
        WEEK
    )
    assert evening.side.tolist() == [0, 0, 1, 0, 0, 0]


def test_of_rows_that_reach_one_bar_the_newest_gives_the_side_and_any_the_exit():
    signals = from_table([7, 6], [-1, 0], exit=[False, True])
    assert (signals.side[4], signals.exit_long[4]) == (-1, True)


def test_a_function_that_never_fires_gives_no_side():
    assert not OwnPrimary(lambda bars: bars.select("time", side=1).clear()).signals(WEEK).side.any()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (lambda bars: [0, 1, 0.5, 0, 0, 0], "row 2: side is 0.5"),
        (lambda bars: ([0] * 6, [-1] * 6), "-1 as its exit"),
        (lambda bars: ([0] * 6,) * 3, r"Return \(side, exit\)"),
        (lambda bars: bars.select(signal="close"), "no side column"),
        ({"time": [date(2024, 1, 2)], "side": ["maybe"]}, "side is 'maybe'"),
        ({"side": [1] * 6}, "no time column"),
        ({"time": [date(2023, 1, 2)], "side": [1]}, "matches no bar"),
        ({"time": [date(2025, 1, 2)], "side": [1]}, "matches no bar"),
        ({"time": [date(2024, 1, 2)] * 2, "side": [1, -1]}, "two different rows for 2024-01-02"),
    ],
)
def test_signals_that_cannot_be_used_say_why(source, words):
    with pytest.raises(ft.DataError, match=words):
        OwnPrimary(source).signals(WEEK)
