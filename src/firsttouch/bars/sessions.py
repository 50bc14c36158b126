"""Trading sessions: which bars lie inside the trading hours, and which bar is a session's last."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.panel import Bars
from firsttouch.bars.times import DAY, resolution_of, to_timestamps, wall_clock, zone_of
from firsttouch.compiled import Array
from firsttouch.errors import SettingError, did_you_mean, missing_extra

_CLOCK = r"\s*([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)\s*"
_RECENT_BARS, _RECENT_SESSIONS = 100, 5


@dataclass(frozen=True)
class Sessions:
    """One value for each row of some bars."""

    inside: Array
    """Whether the bar lies in a session."""
    bars_left: Array
    """The bars from this one to its session's last; 0 outside. Where the bars end first, the clock tells."""


def find_sessions(bars: Bars, session: str | None, timezone: str | None) -> Sessions:
    """The sessions of hours such as "09:30-16:00", of an exchange such as "XNYS", or else of calendar days.

    A session's last bar is its last in the data, so an early close counts as announced beforehand.
    """
    resolution = resolution_of(bars.time.dtype)
    if resolution is None or resolution == DAY or (len(bars) > bars.symbol_count and bars.is_daily):
        raise SettingError(
            "Sessions need several bars a day, with times of day. On daily bars, horizon=1 enters at the next "
            "open and leaves at that day's close."
        )
    number, elapsed, length = latest_sessions(bars, session, timezone)
    inside = _inside(bars, elapsed, length)
    if not inside.any():
        raise SettingError(
            f"No bar lies in the session {session}, in {timezone or zone_of(bars.time) or 'the time of the bars'}. "
            "Check session and timezone."
        )
    is_last = np.append((number[1:] != number[:-1]) | ~inside[1:], True)
    is_last[bars.starts[1:] - 1] = True
    lasts = np.flatnonzero(is_last)
    sizes, ends = np.diff(lasts, prepend=-1), lasts.copy()
    latest = number[bars.starts[1:] - 1].max()
    for first, last in zip(bars.starts[:-1], bars.starts[1:] - 1, strict=True):
        if inside[last] and number[last] == latest:
            own = slice(*np.searchsorted(lasts, (first, last)))
            earlier = lasts[own][inside[lasts[own]]][-_RECENT_SESSIONS:]
            # Times are whole numbers, so the latest that a bar can start is one less than the length.
            closing = length[last] - (not (elapsed[earlier] == length[earlier]).any())
            if session is None and len(earlier):
                closing = elapsed[earlier].max()
            gaps = np.diff(bars.timestamps[max(first, last - _RECENT_BARS) : last + 1])
            step = gaps[gaps > 0].min() if gaps.any() else 1
            ends[own.stop] += max(closing - elapsed[last], 0) // step
    return Sessions(inside, (np.repeat(ends, sizes) - np.arange(len(bars))) * inside)


def _inside(bars: Bars, elapsed: Array, length: Array) -> Array:
    """Whether each bar lies in its session.

    A bar stamped with the closing time starts the time after hours, unless its symbol never trades then.
    """
    inside, after_hours = elapsed < length, elapsed > length
    closing = np.flatnonzero(elapsed == length)
    before, own, after = (bars.timestamps.take(closing + step, mode="clip") for step in (-1, 0, 1))
    after_hours[closing] = (own < after) & (after - own <= own - before)
    seen = np.append(np.flatnonzero(after_hours), len(bars))
    symbol_starts = bars.starts[np.searchsorted(bars.starts, closing, "right") - 1]
    inside[closing] = closing < seen[np.searchsorted(seen, symbol_starts)]
    return inside


def names_exchange(session: str | None) -> bool:
    return isinstance(session, str) and session[:1].isalpha()


def latest_sessions(bars: Bars, session: str | None, timezone: str | None) -> tuple[Array, Array, Array]:
    """For each row, the number of the latest session to open, the time since it did, and its length."""
    resolution, hours = (
        resolution_of(bars.time.dtype) or DAY,
        "00:00-24:00" if session is None else str(session),
    )
    if names_exchange(hours):
        return _by_exchange(bars, hours, timezone, resolution)
    if not (found := re.fullmatch(f"{_CLOCK}[-–]{_CLOCK}", hours)):
        raise SettingError(
            f'session is {hours!r}. Write the hours like "09:30-16:00", or name an exchange, such as "XNYS".'
        )
    minute, day = 60 * 10**9 // resolution, DAY // resolution
    start, end = ((60 * int(found[group]) + int(found[group + 1])) * minute for group in (1, 3))
    clock = _local_clock(bars.time, timezone) - start
    number = clock // day
    return number, clock - number * day, np.broadcast_to((end - start) % day or day, len(bars))


def exchange_calendar(name: str, days: Array) -> Any:
    """An exchange's calendar around some days."""
    try:
        import exchange_calendars
    except ImportError:
        raise missing_extra("calendars", f"The calendar of the exchange {name!r}") from None
    if name.upper() not in (names := exchange_calendars.get_calendar_names()):
        raise SettingError(
            f'session is {name!r}, which names no exchange. Write the hours like "09:30-16:00", or a code such '
            f'as "XNYS".{did_you_mean(name, names)}'
        )
    first, last = (date(1970, 1, 1) + timedelta(int(day)) for day in (days.min() - 2, days.max() + 2))
    try:
        return exchange_calendars.get_calendar(name.upper(), start=first, end=last)
    except (ValueError, exchange_calendars.errors.NoSessionsError) as error:
        raise SettingError(
            f"The calendar of {name} does not cover the bars. Give the hours. {error}"
        ) from None


def _by_exchange(bars: Bars, name: str, timezone: str | None, resolution: int) -> tuple[Array, Array, Array]:
    """The sessions of an exchange's calendar, which knows its half days."""
    calendar = exchange_calendar(name, bars.timestamps // (DAY // resolution))
    zone = timezone or str(calendar.tz)
    opens, closes = (
        _local_clock(pl.Series(times.to_numpy("M8[ns]")).dt.replace_time_zone("UTC"), zone) // resolution
        for times in (calendar.opens, calendar.closes)
    )
    clock = _local_clock(bars.time, zone)
    number = np.searchsorted(opens, clock, "right") - 1
    return number, np.abs(clock - opens[number]), (closes - opens)[number] * (number >= 0)


def _local_clock(times: pl.Series, timezone: str | None) -> Array:
    """What the clocks of `timezone` showed. Times without a zone are taken to be local already."""
    return to_timestamps(
        wall_clock(times.dt.convert_time_zone(timezone) if timezone and zone_of(times) else times)
    )
