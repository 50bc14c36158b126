import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft

NEW_YORK = {"session": "09:30-16:00", "timezone": "America/New_York"}
# Summer time ends after the first day, and the third is a half day.
DAYS = {"2023-11-03": "15:30", "2023-11-06": "15:30", "2023-11-24": "12:30", "2023-11-27": "15:30"}


def bars_from(first, lasts, zone="America/New_York"):
    spans = [
        pd.date_range(f"{day} {first}", f"{day} {last}", freq="30min", tz=zone) for day, last in lasts.items()
    ]
    times = pl.Series(spans[0].append(spans[1:])).dt.convert_time_zone("UTC")
    prices = 100 + np.random.default_rng(0).normal(0, 0.2, (2, len(times))).cumsum(axis=1)
    return pl.DataFrame({"time": times, "open": prices[0], "close": prices[1]})


REGULAR = bars_from("09:30", DAYS)
EXTENDED = bars_from("08:00", dict.fromkeys(DAYS, "17:30"))


def clock(times):
    return times.dt.convert_time_zone("America/New_York").dt.strftime("%F %R").drop_nulls()


def exits_of(trades):
    return dict(text.split() for text in clock(trades["exit_time"]).unique())


@pytest.mark.parametrize(
    "hours", [NEW_YORK, {}, {"session": "XNYS"}], ids=["hours", "calendar days", "exchange"]
)
def test_trades_leave_at_the_last_close_on_half_days_and_across_summer_time(hours):
    trades = ft.triple_barrier(REGULAR, horizon="session", **hours)
    assert exits_of(trades) == DAYS
    skipped = trades.filter(barrier="skipped")["time"]
    assert clock(skipped).to_list() == [f"{day} {last}" for day, last in DAYS.items()]
    assert (trades["exit_time"].dt.date() == trades["time"].dt.date()).all()


def test_bars_stamped_at_their_end_leave_at_the_closing_time():
    trades = ft.triple_barrier(
        REGULAR.with_columns(pl.col("time").dt.offset_by("30m")), horizon="session", **NEW_YORK
    )
    assert set(exits_of(trades).values()) == {"16:00", "13:00"}


def test_an_exchange_calendar_finds_the_half_day_among_extended_hours():
    assert exits_of(ft.triple_barrier(EXTENDED, horizon="session", session="XNYS")) == DAYS


def test_nothing_fills_outside_the_hours():
    trades = ft.triple_barrier(EXTENDED, profit=0.01, stop=0.01, horizon=8, **NEW_YORK)
    fills = pl.concat([clock(trades["entry_time"]), clock(trades["exit_time"])]).str.slice(11)
    assert (fills.min(), fills.max()) == ("09:30", "15:30")


def test_a_session_runs_through_midnight():
    bars = pd.Series(
        100.0, pd.date_range("2024-03-08 12:00", "2024-03-11 20:00", freq="h", tz="America/Chicago")
    )
    trades = ft.triple_barrier(bars, horizon="session", session="17:00-16:00")
    assert trades.loc["2024-03-09 20:00", "exit_time"] == pd.Timestamp(
        "2024-03-10 15:00", tz="America/Chicago"
    )
    assert trades.loc["2024-03-09 16:00", "barrier"] == "skipped"


@pytest.mark.parametrize("bars", [REGULAR, EXTENDED], ids=["regular", "extended"])
def test_a_session_that_is_not_over_ends_no_trade(bars):
    whole = ft.triple_barrier(bars, horizon="session", **NEW_YORK)
    for count in range(4, len(bars)):
        cut = ft.triple_barrier(bars[:count], horizon="session", **NEW_YORK)
        settled = cut["barrier"] != "open"
        assert cut.filter(settled).equals(whole[:count].filter(settled))


def test_a_trades_own_horizon_ends_it_before_the_close():
    events = REGULAR[[0, 10]].select("time", horizon=4)
    assert ft.triple_barrier(REGULAR, events, horizon="session", **NEW_YORK)["bars_held"].to_list() == [4, 2]


def test_an_entry_that_finds_no_volume_before_the_close_is_skipped():
    bars = REGULAR.with_columns(volume=(~pl.int_range(pl.len()).is_in([11, 12])).cast(int))
    assert ft.triple_barrier(bars, horizon="session", **NEW_YORK)["barrier"][10] == "skipped"


def test_only_the_first_trades_of_a_session_are_made_one_after_another():
    trades = ft.triple_barrier(REGULAR, horizon=3, session_trades=2, **NEW_YORK)
    assert trades.filter(pl.col("barrier") != "skipped")["bar"].to_list() == [0, 3, 13, 16, 26, 29, 33, 36]


@pytest.mark.parametrize(
    ("hours", "words"),
    [
        ({"session": "9.30-16"}, 'like "09:30-16:00"'),
        ({"session": "09:30-25:00"}, 'like "09:30-16:00"'),
        ({"session": ("09:30", "16:00")}, 'like "09:30-16:00"'),
        ({"session": "XNYZ"}, "names no exchange"),
        ({"session": "01:00-02:00"}, "No bar lies in the session 01:00-02:00, in UTC"),
        ({"timezone": "America/NewYork"}, "America/New_York"),
        ({"session_trades": 0}, "at least 1"),
    ],
)
def test_bad_hours_name_the_way_out(hours, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        ft.triple_barrier(REGULAR, horizon="session", **hours)


@pytest.mark.parametrize("hours", [NEW_YORK, {"session": "XNYS"}], ids=["hours", "exchange"])
def test_the_newest_bar_s_signal_is_kept_whatever_the_next_symbol_starts_with(hours):
    bars = pl.concat(EXTENDED.with_columns(symbol=pl.lit(name)) for name in "AB")
    whole = ft.triple_barrier(bars, horizon="session", **hours)
    for cut in EXTENDED["time"][20:40]:
        known = pl.col("time") <= cut
        trades = ft.triple_barrier(bars.filter(known), horizon="session", **hours)
        assert (trades["barrier"] == "skipped").equals(whole.filter(known)["barrier"] == "skipped")
