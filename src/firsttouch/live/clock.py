"""Whether the newest bar has closed, and how old it is. A bar's time is its start, as most vendors write it."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.sessions import find_sessions, names_exchange
from firsttouch.bars.times import DAY, day_numbers, resolution_of, show_time, zone_of
from firsttouch.errors import DataError, SettingError, counted

_DAY = timedelta(1)
_WIDEST_OFFSET = timedelta(hours=12)
_LONG_WEEKEND = timedelta(4)
_EARLY_RUN = timedelta(hours=2)
_SATURDAY = 2  # in days since 1970, modulo 7
_MOST_OPEN = 2
_OF_WEEK = "%a %H:%M"
_VOUCH = "If it has closed, say so with finished (--finished)."


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Clock:
    """What is known of when a market's bars close."""

    length: timedelta
    """Of one bar."""
    every_day: bool
    """Whether the market trades on Saturdays too, and so around the clock."""
    session: str | None
    timezone: str | None
    pauses: frozenset[str]
    """The times of the week after which the market has paused, as it does overnight."""

    @classmethod
    def of(cls, bars: Bars, session: str | None, timezone: str | None) -> "Clock":
        longest = int(np.diff(bars.starts).argmax())
        latest = bars.time[int(bars.starts[longest]) : int(bars.starts[longest + 1])].tail(5000)
        step = np.median(np.diff(latest.to_physical().to_numpy())) if len(latest) > 1 else 0
        length = timedelta(microseconds=float(step) * (resolution_of(latest.dtype) or DAY) / 1000)
        every_day = (day_numbers(latest) % 7 == _SATURDAY).mean() > 0.1
        return cls(
            max(length, _DAY) if bars.is_daily else length,
            bool(every_day),
            session,
            timezone or zone_of(latest),
            frozenset(
                latest.filter(latest.diff().shift(-1) > length).dt.strftime(_OF_WEEK) if length < _DAY else ()
            ),
        )

    def finished(self, bars: Bars) -> tuple[Bars, list[str]]:
        """The bars without those that have not closed, and notes that say so."""
        notes: list[str] = []
        while not self._has_closed(time := bars.time[int(bars.timestamps.argmax())]):
            earlier = bars.timestamps < bars.timestamps.max()
            if len(notes) == _MOST_OPEN or not earlier.any():
                raise DataError(
                    f"By this computer's clock, the bars from {show_time(time)} on have not closed. Check their "
                    "timezone, or give earlier bars too."
                )
            notes.append(f"The bar of {show_time(time)} has not closed yet, and is left out. {_VOUCH}")
            bars = bars.filter(earlier)
        return bars, notes

    def age_notes(self, time: Any) -> list[str]:
        """A note if bars have probably closed since the newest one, or if it is dated in the future."""
        if (age := now() - self._moment(time)) < -2 * _DAY:
            return [f"The newest bar, {show_time(time)}, lies in the future by this computer's clock."]
        if self.is_old(time):
            return [f"The newest bar, {show_time(time)}, is {in_words(age)} old. Check for newer ones."]
        return []

    def is_old(self, time: Any) -> bool:
        """Whether a later bar has probably closed. Only an exchange's calendar tells a holiday from a missing day."""
        end = self._moment(time) + self.length
        if self.length == _DAY and names_exchange(self.session) and end < now() < end + _LONG_WEEKEND:
            end = datetime.combine(end.date(), datetime.min.time(), end.tzinfo)
            return now() >= self._session_close(time, end, end + _LONG_WEEKEND + _DAY)
        pauses = not self.every_day and (self.length == _DAY or time.strftime(_OF_WEEK) in self.pauses)
        usual = _LONG_WEEKEND - _DAY if pauses else self.length
        return now() - end > usual + _WIDEST_OFFSET * (self.timezone is None and self.length < _DAY)

    def is_next_due(self, given: float) -> bool:
        """Whether a daily job that ran at a time, in seconds since 1970, would have a newer bar by now."""
        then = datetime.fromtimestamp(given, UTC)
        days = date.fromisoformat(str(np.busday_offset(then.date(), 1, "forward"))) - then.date()
        is_unknown = self.length == _DAY and not names_exchange(self.session)
        return bool(is_unknown and now() > then + days - _EARLY_RUN)

    def _has_closed(self, time: Any) -> bool:
        start, moment = self._moment(time), now()
        # Bars that are dated days ahead are simulated.
        if not start - 2 * _DAY < moment < start + self.length + _WIDEST_OFFSET:
            return True
        if self.length >= _DAY:
            start = datetime.combine(start.date(), datetime.min.time(), start.tzinfo)
            if moment >= start + self.length:
                return True
            if self.length > _DAY:
                raise SettingError(
                    f"The bar of {show_time(time)} may still be open, since a bar lasts {in_words(self.length)}. "
                    f"If it is, delete it. {_VOUCH}"
                )
            if self.session is None and not self.every_day:
                raise _cannot_tell(time)
        elif self.timezone is None:
            raise _cannot_tell(time)
        end = start.astimezone(UTC) + self.length
        return moment >= end or (self.session is not None and moment >= self._session_close(time, start, end))

    def _session_close(self, time: Any, start: datetime, end: datetime) -> datetime:
        """The close of the session that ends during a bar; or else the bar's own end."""
        if self.timezone is None and re.search(r"\d:\d", self.session or ""):
            raise _cannot_tell(time)
        first = start.astimezone(UTC)
        minutes = pl.datetime_range(first, first + _LONG_WEEKEND + _DAY, "1m", eager=True)
        grid = Bars(minutes, None, np.array([0, len(minutes)]), np.ones(len(minutes)))
        inside = find_sessions(grid, self.session, self.timezone).inside
        closes: list[datetime] = minutes[1:].filter(inside[:-1] & ~inside[1:]).to_list()
        return min([*closes, end])

    def _moment(self, time: date) -> datetime:
        moment = time if isinstance(time, datetime) else datetime.combine(time, datetime.min.time())
        try:
            zone = UTC if self.timezone is None else ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError):
            raise SettingError(f"timezone is {self.timezone!r}. Name one such as America/New_York.") from None
        # A daily bar's date is the exchange's, whatever zone it is stamped in.
        return moment.replace(tzinfo=zone) if moment.tzinfo is None or self.length >= _DAY else moment


def in_words(span: timedelta) -> str:
    """Such as "3 days" or "5 hours"."""
    for name, unit in (("day", _DAY), ("hour", timedelta(hours=1))):
        if span >= unit:
            return counted(span // unit, name)
    return counted(span // timedelta(minutes=1), "minute")


def _cannot_tell(time: Any) -> SettingError:
    return SettingError(
        f"The bar of {show_time(time)} may still be open, and its prices would then give other orders. Give the "
        f"trading hours as session and timezone, such as --session 09:30-16:00 --timezone America/New_York. {_VOUCH}"
    )
