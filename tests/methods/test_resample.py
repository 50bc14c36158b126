from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from methods import plain_methods as plain
from polars.testing import assert_frame_equal

import firsttouch as ft

SIZES = {
    "time": 25,
    "tick": 7,
    "volume": 40,
    "dollar": 4000,
    "imbalance": 4,
    "volume-imbalance": 25,
    "dollar-imbalance": 2500,
}


def clocked(start, every, count, zone=None):
    random = np.random.default_rng(0)
    time = pd.date_range(start, periods=count, freq=every, tz=zone)
    return pd.DataFrame({"Price": random.uniform(1, 2, count), "Size": random.integers(1, 9, count)}, time)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("by", list(SIZES)[1:])
def test_bars_match_a_plain_loop(by, seed):
    tape = plain.random_tape(seed)
    amounts = {"volume": tape["volume"], "dollar": tape["volume"] * tape["price"]}.get(by.split("-")[0], 1)
    amounts = amounts * (plain.tick_rule(tape["price"]) if "imbalance" in by else np.ones(400))
    bars = ft.resample(tape, by, SIZES[by])
    assert len(bars) > 10
    assert bars.drop("vwap").rows() == plain.bars_by_amount(tape, amounts, SIZES[by])


@pytest.mark.parametrize("by", SIZES)
def test_a_bar_is_known_at_its_stamp_and_later_trades_never_change_it(by):
    tapes = [pl.DataFrame(plain.random_tape(seed)).with_columns(symbol=pl.lit(f"S{seed}")) for seed in (0, 1)]
    tape = pl.concat(tapes).sort("time", maintain_order=True)
    whole = ft.resample(tape, by, SIZES[by])
    assert_frame_equal(whole, pl.concat([ft.resample(one, by, SIZES[by]) for one in tapes]))
    for cut in (60, 211, 437):
        early = ft.resample(tape.filter(pl.col("time") <= cut), by, SIZES[by])
        assert_frame_equal(early, whole.filter(pl.col("time") <= cut), check_row_order=False)


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize(("size", "rule"), [("5m", "5min"), ("1h", "1h"), ("1d", "1D"), ("1w", "W-MON")])
def test_time_bars_match_pandas_across_a_change_of_clocks(size, rule, zone):
    tape = clocked("2023-10-25 03:10", "7min", 4000, zone)
    groups = tape.resample(rule, closed="left", label="right")
    expected = groups["Price"].ohlc().assign(volume=groups["Size"].sum().astype(float)).dropna().iloc[:-1]
    bars = ft.resample(tape, "time", size).set_index("time")[expected.columns]
    if size in ("1d", "1w"):
        expected.index -= pd.Timedelta(1, expected.index.unit).as_unit(expected.index.unit)
    pd.testing.assert_frame_equal(bars, expected, check_freq=False, check_names=False)


def test_a_daily_bar_has_the_date_of_its_trades_and_follows_them_all():
    tape = clocked("2024-01-02 10:00", "1h", 20, "America/New_York")
    stamp = ft.resample(tape, "time", "1d")["time"].item()
    assert stamp.date() == date(2024, 1, 2)
    assert tape.index[13] < stamp < tape.index[14]


def test_a_size_that_does_not_divide_the_day_starts_again_at_midnight():
    bars = ft.resample(clocked("2024-01-01 13:00", "1h", 22), "time", timedelta(hours=7))
    assert [(time.hour, ticks) for time, ticks in zip(bars["time"], bars["ticks"], strict=True)] == [
        (14, 1),
        (21, 7),
        (0, 3),
        (7, 7),
    ]


def test_finer_bars_keep_their_opens_and_ranges():
    daily = ft.simulate(symbols=1, bars=20)
    week = daily.filter(pl.col("time").is_between(date(2015, 1, 5), date(2015, 1, 9)))
    vwap = pytest.approx(np.average(week["close"], weights=week["volume"]))
    prices = week["open"][0], week["high"].max(), week["low"].min(), week["close"][-1]
    expected = (date(2015, 1, 11), "S00", *prices, pytest.approx(week["volume"].sum()), vwap, 5)
    assert ft.resample(daily, "time", "1w").row(1) == expected


def test_a_side_column_overrules_the_tick_rule():
    tape = {"price": [1, 2, 3, 4], "side": ["buy", "sell", "sell", "sell"]}
    assert ft.resample(tape, "imbalance", 2)["ticks"].to_list() == [4]


def test_rounding_does_not_hold_a_bar_open():
    assert ft.resample({"price": [1] * 20, "qty": [0.1] * 20}, "volume", 1)["ticks"].to_list() == [10, 10]


def test_too_little_for_one_bar_gives_an_empty_table():
    bars = ft.resample({"time": [datetime(2024, 1, 1)], "symbol": ["A"], "price": [1]}, "time", "1h")
    assert bars.is_empty()
    assert bars.columns == ["time", "symbol", "open", "high", "low", "close", "ticks"]


@pytest.mark.parametrize(
    ("by", "size", "words"),
    [
        ("dollars", 5, 'Did you mean "dollar"'),
        ("volume", "5m", "take a number above 0"),
        ("tick", 0, "take a number above 0"),
        ("time", 5, "take a duration"),
        ("time", "0s", "take a duration"),
        ("time", "36h", "whole days"),
    ],
)
def test_a_faulty_setting_is_refused_by_name(by, size, words):
    with pytest.raises(ft.SettingError, match=words):
        ft.resample(clocked("2024-01-01", "1h", 5), by, size)


def test_a_missing_column_is_named():
    with pytest.raises(ft.DataError, match="no volume, size or quantity"):
        ft.resample({"price": [1, 2]}, "dollar", 5)
    with pytest.raises(ft.DataError, match="need a time column"):
        ft.resample({"price": [1, 2]}, "time", "5m")
    with pytest.raises(ft.DataError, match="no price or close column"):
        ft.resample({"px": [1, 2]}, "tick", 5)
