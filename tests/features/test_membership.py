from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.features import membership

DAYS = [date(2024, 1, number) for number in range(1, 7)]


def members(universe, times=DAYS):
    bars = pl.DataFrame({"time": times * 2, "symbol": ["A"] * len(times) + ["B"] * len(times), "close": 1.0})
    return [
        "".join(".x"[int(inside)] for inside in row)
        for row in membership(as_bars(bars), universe).reshape(2, -1)
    ]


def test_spells_include_both_ends_and_may_be_open():
    spells = {
        "Ticker": ["A", "A", "B", "B", "gone"],
        "start_date": ["", "2024-01-05", "2024-01-02", "2024-01-03", ""],
        "End": ["2024-01-02", "", "2024-01-03", "2024-01-04", ""],
    }
    assert members(spells) == ["xx..xx", ".xxx.."]
    assert members(pd.DataFrame({"symbol": ["B"], "start": [pd.Timestamp(DAYS[4])], "end": [None]})) == [
        "......",
        "....xx",
    ]
    assert members({"symbol": ["A"]}) == ["xxxxxx", "......"]


def test_a_spell_covers_the_whole_of_its_last_day():
    hours = [datetime(2024, 1, day, hour) for day in (1, 2, 3) for hour in (0, 15)]
    assert members({"symbol": ["B"], "start": DAYS[1:2], "end": DAYS[1:2]}, hours) == ["......", "..xx.."]


def test_a_snapshot_holds_until_the_next_one():
    snapshots = {"time": [DAYS[1], DAYS[1], DAYS[3], DAYS[5]], "symbol": ["A", "B", "other", "B"]}
    assert members(snapshots) == [".xx...", ".xx..x"]


@pytest.mark.parametrize(
    ("universe", "words"),
    [
        ({"symbol": ["a"]}, "its symbols are a"),
        ({"symbol": ["A"], "end": [date(2020, 1, 1)]}, "matches no bar"),
        ({"symbol": ["A"], "from": DAYS[:1]}, "needs symbol, start and end"),
        ({"symbol": ["A"], "start": DAYS[3:4], "end": DAYS[:1]}, "ends before it starts"),
    ],
)
def test_a_universe_that_cannot_be_used_says_why(universe, words):
    with pytest.raises(ft.DataError, match=words):
        members(universe)
