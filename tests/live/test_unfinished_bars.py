from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from study.markets import BARS, DAYS, SYMBOLS, up_to

import firsttouch as ft
from firsttouch.live import clock

TODAY = DAYS[584]
NOW = up_to(BARS, TODAY)
NEW_YORK = {"session": "09:30-16:00", "timezone": "America/New_York"}


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(day, **later):
        moment = datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(**later)
        monkeypatch.setattr(clock, "now", lambda: moment)

    return set_to


def every(step, zone=None):
    """The same bars around the clock, with the last at 10:00 on TODAY if they are hourly."""
    last = datetime(TODAY.year, TODAY.month, TODAY.day, 10 * (step < timedelta(1)))
    times = pl.lit(last) - pl.lit(step) * (pl.len() - 1 - pl.int_range(pl.len())).over("symbol")
    return NOW.with_columns(time=times.dt.replace_time_zone(zone))


def unfiltered(bars, **settings):
    return ft.Strategy("macd", "none", **settings).fit(bars.filter(pl.col("time") < bars["time"][-5]))


@pytest.mark.parametrize("hours", [NEW_YORK, {"session": "XNYS"}])
@pytest.mark.parametrize(("utc", "newest"), [(13.6, DAYS[583]), (19.9, DAYS[583]), (20.1, TODAY)])
def test_todays_bar_counts_once_the_session_has_closed(set_clock, hours, utc, newest):
    set_clock(TODAY, hours=utc)
    for live in (unfiltered(NOW).orders(NOW, **hours), unfiltered(NOW, **hours).orders(NOW)):
        assert live.time == newest
        assert (str(TODAY) in " ".join(live.notes)) == (newest != TODAY)


@pytest.mark.parametrize("bars", [NOW, every(timedelta(hours=1))], ids=["daily", "hourly with no zone"])
def test_where_the_clock_cannot_tell_it_asks_for_the_session(set_clock, bars):
    set_clock(TODAY, hours=15)
    with pytest.raises(ft.SettingError, match="--session"):
        unfiltered(bars).evaluate(bars)
    assert unfiltered(bars).evaluate(bars, finished=True).time == bars["time"][-1]
    set_clock(TODAY, hours=24)
    assert unfiltered(bars).evaluate(bars).notes == ()


@pytest.mark.parametrize(
    ("bars", "closes"),
    [(every(timedelta(hours=1), "UTC"), 11), (every(timedelta(1)), 24)],
    ids=["hourly", "daily"],
)
def test_a_market_that_never_closes_needs_no_session(set_clock, bars, closes):
    for minutes, newest in ((-1, -2), (0, -1)):
        set_clock(TODAY, hours=closes, minutes=minutes)
        assert unfiltered(bars).score(bars, SYMBOLS[0]).time == bars["time"][newest]


def test_old_bars_say_their_age(set_clock):
    set_clock(TODAY, days=12, hours=9)
    assert "12 days" in " ".join(unfiltered(NOW).orders(NOW).notes)


def test_a_fill_belongs_to_the_bar_in_which_it_came(set_clock):
    bars = every(timedelta(hours=1), "UTC")
    for place, utc, expiry in ((-1, 11, 4), (-2, 11, 3), (-1, 10.5, 5)):
        set_clock(TODAY, hours=utc)
        bar = bars.row(place, named=True)
        position = {"symbol": [bar["symbol"]], "quantity": [-1], "entry_price": [bar["open"]]}
        position["entry_time"] = [bar["time"] + timedelta(seconds=3)]
        held = (
            ft.Strategy("macd", "none", horizon=5, replace=False)
            .fit(bars[:-9])
            .orders(bars, positions=position)
        )
        assert held.holdings["expiry"].to_list() == [expiry]


def test_bars_that_are_hours_ahead_of_the_clock_have_the_wrong_zone(set_clock):
    bars = every(timedelta(hours=1), "UTC")
    set_clock(TODAY, hours=7)
    with pytest.raises(ft.DataError, match="timezone"):
        unfiltered(bars).orders(bars)
