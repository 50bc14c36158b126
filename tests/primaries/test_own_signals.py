from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.bars.trading_days import next_time
from firsttouch.primaries import OwnPrimary, Reading, built_in_primary

# Tuesday to Friday, then Monday and Tuesday.
WEEK = as_bars({"time": [date(2024, 1, day) for day in (2, 3, 4, 5, 8, 9)], "close": np.ones(6)})


def read(source, bars, kind=None, **options):
    rule = OwnPrimary(source, reading=Reading(kind), **options)
    return replace(rule, reading=rule.settled(bars)).signals(bars)


def from_table(days, sides, barriers=(), kind=None, **columns):
    table = {"time": [date(2024, 1, day) for day in days], "side": sides, **columns}
    return read(table, WEEK, kind, barriers=barriers)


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
    ("days", "sides", "kind", "expected"),
    [
        ([3, 4, 8], [1, 1, -1], None, [0, 1, 1, 0, -1, 0]),
        ([3, 4, 5], [1, 1, 1], "position", [0, 1, 1, 1, 0, 0]),
        ([3, 8], [1, 1], "position", [0, 1, 0, 0, 1, 0]),
        ([3, 8], [1, 0], None, [0, 1, 1, 1, 0, 0]),
        ([3, 4, 9], [1, 1, 0], "position", [0, 1, 1, 1, 1, 0]),
        ([1, 4], [1, -1], "position", [1, 1, -1, -1, -1, -1]),
        ([2, 5], [1, -1], "entry", [1, 0, 0, -1, 0, 0]),
    ],
)
def test_a_table_of_positions_may_list_its_bars_or_its_changes(days, sides, kind, expected):
    assert from_table(days, sides, kind=kind).side.tolist() == expected


@pytest.mark.parametrize(
    ("days", "sides", "kind"),
    [
        ([2, 4, 8], [1, 1, 0], None),  # events of one bar, or states that are given now and then
        ([2, 4, 8], [1, 1, -1], "position"),  # trades of one bar, or sides that last until the next row
        ([2, 3, 5, 9], [1, 1, -1, 1], None),
    ],
)
def test_a_table_that_could_list_its_bars_or_its_changes_leaves_a_doubt(days, sides, kind):
    table = {"time": [date(2024, 1, day) for day in days], "side": sides}
    assert OwnPrimary(table, reading=Reading(kind)).settled(WEEK).doubt


def test_quick_changes_are_carried_and_a_table_of_all_bars_is_not_carried_past_its_end():
    assert from_table([2, 3, 5, 9], [1, -1, 1, 0]).side.tolist() == [1, -1, -1, 1, 1, 0]
    bars = ft.simulate(1, 40)
    assert read(bars[:6].select("time", side=pl.Series([0, 0, 1, 1, 1, 1])), as_bars(bars)).side.sum() == 4


@pytest.mark.parametrize(
    ("kind", "barriers", "expected"),
    [
        ("position", ["horizon"], [0, 0, 0, 1, 1, 1]),
        ("entry", [], [0, 0, 0, 1, 0, 0]),
        ("entry", ["horizon"], [0, 0, 0, 1, 0, 0]),
    ],
)
def test_the_kind_says_what_ends_a_long(kind, barriers, expected):
    signals = from_table([2, 3, 5], [1, 1, -1], barriers, kind)
    assert signals.exit_long.tolist() == expected


@pytest.mark.parametrize(
    ("columns", "sides", "weights"),
    [
        ({}, [1, 1, 1], [0.5, 0.5, 1]),
        ({"side": ["long", "short", "long"]}, [1, -1, 1], [0.5, 0.5, 1]),
        ({"Weight": [0.7, -0.2, 0.4]}, [1, -1, 1], [0.7, 0.2, 0.4]),
        ({"side": [1, -1, 1], "weight": [0.7, 0.2, 0.4]}, [1, -1, 1], [0.7, 0.2, 0.4]),
        ({"side": [0.7, -0.2, 0.4]}, [1, -1, 1], [0.7, 0.2, 0.4]),
    ],
)
def test_each_date_of_holdings_lists_the_whole_book(columns, sides, weights):
    bars = as_bars(WEEK.to_frame().join(pl.DataFrame({"symbol": ["A", "B"]}), how="cross"))
    table = {"time": [date(2024, 1, day) for day in (2, 2, 6)], "symbol": ["A", "B", "A"], **columns}
    signals = read(table, bars, "holdings")
    rows = [0, 6, 4]
    assert (signals.side[rows].tolist(), np.count_nonzero(signals.side)) == (sides, 3)
    assert signals.own["weight"][rows].tolist() == weights
    assert np.flatnonzero(signals.exit_long & signals.exit_short).tolist() == [0, 4, 6, 10]


def test_a_book_s_rows_may_be_stamped_one_by_one_but_its_weights_are_no_percentages():
    bars = as_bars(WEEK.to_frame().join(pl.DataFrame({"symbol": ["A", "B"]}), how="cross"))
    table = {"time": [datetime(2024, 1, 3, 17, minute) for minute in (0, 1)], "symbol": ["A", "B"]}
    for session, rows in ((None, [2, 8]), ("09:30-16:00", [1, 7])):
        assert np.flatnonzero(read(table, bars, "holdings", session=session).side).tolist() == rows
    with pytest.raises(ft.DataError, match="weights"):
        read(table | {"weight": [60, 40]}, bars, "holdings")


@pytest.mark.parametrize(
    ("sides", "ends"), [([1, 0, 0, 1, 0, 0], [0, 3]), ([1, None, 0, None, 1, None], [0, 2, 4])]
)
def test_a_function_s_zeros_empty_the_book_unless_they_fill_the_days_between(sides, ends):
    assert np.flatnonzero(read(lambda bars: sides, WEEK, "holdings").exit_long).tolist() == ends


@pytest.mark.parametrize(
    ("stamp", "session", "entry", "day"),
    [
        (datetime(2024, 1, 4, 16, 30), "09:30-16:00", "next", 4),
        (datetime(2024, 1, 5, 8), "09:30-16:00", "next", 4),
        (datetime(2024, 1, 5, 9, 30), "09:30-16:00", "next", 5),
        (datetime(2024, 1, 6, 12), "09:30-16:00", "next", 5),
        (datetime(2024, 1, 9, 16, 30), "09:30-16:00", "next", 9),
        (datetime(2024, 1, 10, 12), "09:30-16:00", "next", None),
        (datetime(2024, 1, 4, 16, 30), "09:30-16:00", "close", 5),
        (datetime(2024, 1, 4, 15), "09:30-16:00", "close", 4),
        (datetime(2024, 1, 4, 19), "18:00-17:00", "next", 5),
        (datetime(2024, 1, 5, 14, tzinfo=UTC), "XNYS", "next", 4),
        (datetime(2024, 1, 5, 15, tzinfo=UTC), "XNYS", "next", 5),
    ],
)
def test_a_session_gives_a_time_of_day_the_first_order_after_it(stamp, session, entry, day):
    rule = OwnPrimary({"time": [stamp], "side": [1]}, barriers=["horizon"], session=session, entry=entry)
    assert WEEK.time.filter(rule.signals(WEEK).side > 0).dt.day().to_list() == [day] * (day is not None)


@pytest.mark.parametrize(
    ("last", "every", "days", "session", "expected"),
    [
        (datetime(2023, 9, 29), "1d", 5, None, datetime(2023, 10, 2)),
        (datetime(2023, 9, 29), "1d", 7, None, datetime(2023, 9, 30)),
        (datetime(2024, 3, 28), "1d", 5, None, datetime(2024, 3, 29)),
        (datetime(2024, 3, 28), "1d", 5, "XNYS", datetime(2024, 4, 1)),
        (datetime(2024, 3, 8, 23), "1h", 5, None, datetime(2024, 3, 11)),
        (datetime(2024, 3, 8, 11), "1h", 5, None, datetime(2024, 3, 8, 12)),
    ],
)
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_the_next_bar_comes_by_the_usual_week_and_the_holidays(last, every, days, session, expected, zone):
    times = pl.datetime_range(last - timedelta(70), last, every, time_zone=zone, eager=True)
    times = times.filter(times.dt.weekday() <= days)
    found = next_time(as_bars({"time": times, "close": np.ones(len(times))}), session)
    assert found.dt.replace_time_zone(None).item() == expected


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
