from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.features import OwnFeatures

NONE = np.nan


def seen(times, features):
    panel = as_bars({"time": times, "close": np.ones(len(times))})
    return OwnFeatures(features).columns(panel, np.arange(len(panel))).values[:, 0]


def day(number, hour=None):
    return date(2024, 1, number) if hour is None else datetime(2024, 1, number, hour)


def zoned(times, zone):
    return pl.Series(times).dt.replace_time_zone(zone)


@pytest.mark.parametrize("with_symbol", [True, False])
def test_each_bar_takes_the_newest_row_that_it_knows(with_symbol):
    random = np.random.default_rng(0)
    bars = ft.simulate(3, 60).filter(random.random(180) < 0.8)
    keys = ["symbol", "time"] if with_symbol else ["time"]
    table = pl.DataFrame(
        {
            "time": [date(2014, 12, 25) + timedelta(int(days)) for days in random.integers(0, 120, 60)],
            "symbol": random.choice(["S00", "S02", "other"], 60),
            "x": np.arange(60),
            "flag": random.random(60) < 0.5,
        }
    )
    table = table.unique(keys, maintain_order=True).select(*keys, "x", "flag")

    def plain(bar):
        known = table.filter(pl.col("time") <= bar["time"]).sort("time")
        known = known.filter(symbol=bar["symbol"]) if with_symbol else known
        return known.select("x", "flag").row(-1) if len(known) else (NONE, NONE)

    rows = random.permutation(len(bars))[:100]
    for features in (table, table.to_pandas().set_index(keys), table.to_arrow()):
        block = OwnFeatures(features).columns(as_bars(bars), rows)
        assert_array_equal(block.values, [plain(bars.row(row, named=True)) for row in rows])
        assert (block.names, block.directional.tolist()) == (("x", "flag"), [True, True])


@pytest.mark.parametrize("stored", [day(2), day(2, 0)])
def test_a_date_alone_is_known_at_that_days_end(stored):
    table = {"time": [stored], "x": [7]}
    assert_array_equal(seen([day(1), day(2), day(3)], table), [NONE, 7, 7])
    assert_array_equal(seen([day(1, 0), day(2, 0)], table), [NONE, 7])
    hours = [day(2, 0), day(2, 23), day(3, 0)]
    assert_array_equal(seen(hours, table), [NONE, NONE, 7])
    assert_array_equal(seen(zoned(hours, "America/New_York"), table), [NONE, NONE, 7])


def test_a_zoned_date_ends_in_its_own_zone():
    table = {"time": zoned([day(2, 0)], "America/New_York"), "x": [7]}
    assert_array_equal(seen(zoned([day(3, 0), day(3, 4), day(3, 5)], "UTC"), table), [NONE, NONE, 7])


@pytest.mark.parametrize("days", [[day(2), day(3)], [day(2, 0), day(3, 0)]])
def test_a_time_of_day_waits_for_the_next_daily_bar(days):
    assert_array_equal(seen(days, {"time": [day(2, 18), day(2, 9)], "x": [7, 6]}), [NONE, 7])


def test_rows_that_share_a_time_with_several_bars_are_never_early():
    ticks = [day(2, 9), day(2, 9), day(2, 9), day(2, 10)]
    assert_array_equal(seen(ticks, {"time": ticks, "x": [1, 2, 3, 4]}), [1, 2, 3, 4])
    assert_array_equal(seen(ticks, {"time": ticks[:1], "x": [3]}), [NONE, NONE, 3, 3])


def test_a_missing_value_stays_missing():
    days = [day(2), day(3)]
    assert_array_equal(seen(days, {"time": days, "x": [1, None]}), [1, NONE])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (
            {"time": [date(2015, 1, 5)], "symbol": ["s00"], "x": [1]},
            "its symbols are s00, and the bars' are S00",
        ),
        ({"time": [day(2)], "symbol": ["S00"], "x": [1]}, "matches no bar: its times run from 2024-01-02"),
        ({"time": [day(2)], "x": [1]}, "matches no bar"),
        ({"time": [date(2015, 1, 5)], "mood": ["calm"]}, "mood.*'calm'"),
        ({"time": [date(2015, 1, 5)], "due": [day(2)]}, "column due"),
        ({"time": [date(2015, 1, 5)]}, "no column of numbers"),
        ({"x": [1]}, "no time column"),
        ({"time": [date(2015, 1, 5), None], "x": [1, 2]}, "Row 1 of features has no time"),
        ({"time": [date(2015, 1, 5)] * 2, "x": [1, 2]}, "two different rows for 2015-01-05.*symbol column"),
        ({"time": [date(2015, 1, 5)] * 2, "symbol": ["S01"] * 2, "x": [1, 2]}, "two different rows for S01"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(table, words):
    with pytest.raises(ft.DataError, match=words):
        OwnFeatures(table).columns(as_bars(ft.simulate(2, 10)), np.arange(3))


def test_a_daily_summary_from_a_function_reaches_intraday_bars_the_next_day():
    def busy(bars):
        return bars.group_by(pl.col("time").dt.date()).len()

    assert_array_equal(seen([day(2, 9), day(2, 10), day(3, 9)], busy), [NONE, NONE, 2])
