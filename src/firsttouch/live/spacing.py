"""Refusing new bars of another size, and holes that no night, weekend, holiday or halt explains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import DAY, day_numbers, from_timestamps, resolution_of, show_time, wall_clock
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.live.corrections import SEVERAL
from firsttouch.live.splicing import names_of

_LEEWAY = 1.5
_HOLIDAYS = 2  # weekdays in a row; longer ones are learned from the stored bars


@dataclass(eq=False)
class Spacing:
    """How far apart the stored bars are."""

    stored: Bars
    every_day: bool

    def check_size(self, download: Bars) -> None:
        """A symbol's shortest step shows longer bars, and its usual step shows shorter ones."""
        for name, times in _times(download).items():
            steps, size = np.sort(np.diff(times[-100:])), self._sizes.get(name)
            is_other = (
                size
                and len(steps) >= SEVERAL
                and not (steps[0] <= size * _LEEWAY and steps[len(steps) // 2] * _LEEWAY >= size)
            )
            if is_other or not np.diff(times).all():
                raise DataError(
                    f"The new bars of {name} are longer or shorter than those that the strategy learned from, or "
                    "repeat a time. Give bars of the same size; firsttouch check shows a file's."
                )

    def check_holes(self, bars: Bars, recent: Bars, notes: list[str]) -> None:
        """Refuse holes after the stored bars, unless a split of 1 declares the move over one, and name the halts.

        The `bars` may be only the last of the `recent` ones, which show when other symbols traded.
        """
        end, real = self.stored.calendar[-1], [] if bars.split is None else bars.timestamps[bars.split == 1]
        rows = np.flatnonzero((bars.timestamps > end) & (bars.bar_numbers() > 0))
        rows = rows[self._is_gap(bars.timestamps[rows - 1], bars.timestamps[rows])]
        if not len(rows := rows[~np.isin(bars.timestamps[rows], real)]):
            return
        for name, times in self._series(recent).items():
            for gap in self._gaps(times):
                if gap[1] - gap[0] > self._longest.get(name, 0) and gap[1] in bars.timestamps[rows]:
                    before, after = map(show_time, self._as_times(gap))
                    raise DataError(
                        f"There are no bars of {name} between {before} and {after}, so the features would be wrong. "
                        f"Download them. If there was no trading, declare a split of 1 at {after} with actions."
                    )
        newest = rows[bars.timestamps[rows].argsort()[::-1]]
        named = some("{} (resumes {})".format(*bars.describe(row)) for row in newest[:3])
        notes.append(
            f"Missing bars are taken for a halt, most recently {named}. If there was trading, download them."
        )

    @cached_property
    def _sizes(self) -> dict[str, float]:
        """Of the symbols whose bars are evenly spaced, apart from weekends and the like."""
        steps = {
            name: np.diff(times[-1000:]) for name, times in _times(self.stored).items() if len(times) > 20
        }
        return {name: size for name, own in steps.items() if (own <= (size := np.median(own))).mean() > 0.7}

    @cached_property
    def _size(self) -> float:
        return float(np.median([*self._sizes.values()] or np.diff(self.stored.calendar)))

    @cached_property
    def _day(self) -> int:
        return DAY // (resolution_of(self.stored.time.dtype) or DAY)

    @cached_property
    def _opens(self) -> tuple[Array, bool]:
        """The times of day at which trading often resumes, and whether it pauses on most days."""
        times = self.stored.calendar
        resumed = self._time_of_day(times[1:][np.diff(times) > max(self._size * _LEEWAY, self._day / 30)])
        opens, counts = np.unique(resumed, return_counts=True)
        days = (times[-1] - times[0]) / self._day
        return opens[counts >= max(days / 30, 1 + self.every_day)], len(resumed) > days / 2

    @cached_property
    def _longest(self) -> dict[str, float]:
        """What is no hole, since the stored bars have several gaps that are nearly as long."""
        lengths = {
            name: np.diff(self._gaps(times))[:, 0] for name, times in self._series(self.stored).items()
        }
        return {
            name: _LEEWAY * np.sort(own)[-SEVERAL] for name, own in lengths.items() if len(own) >= SEVERAL
        }

    def _series(self, bars: Bars) -> dict[str, Array]:
        """Where a market closes for the night, a symbol that lacks bars while others trade may be halted."""
        has_halts = bars.symbol_count > 1 and (self._size >= self._day / _LEEWAY or self._opens[1])
        return {"any symbol": bars.calendar} if has_halts else _times(bars)

    def _gaps(self, times: Array) -> Array:
        """The times before and after each gap in which the market was not closed."""
        return np.column_stack([times[:-1], times[1:]])[self._is_gap(times[:-1], times[1:])]

    def _is_gap(self, begins: Array, ends: Array) -> Array:
        """Whether each step is longer than a bar, and no night, weekend or holiday."""
        is_gap, is_daily = np.asarray(ends - begins > self._size * _LEEWAY), self._size * _LEEWAY >= self._day
        first, last = (
            day_numbers(self._as_times(one[is_gap])).astype("datetime64[D]") for one in (begins, ends)
        )
        missed = np.busday_count(first + 1, last, "1111111" if self.every_day else "1111100")
        is_closed = missed <= (0 if self.every_day else _HOLIDAYS)
        if not is_daily:  # summer time may move an open by an hour
            from_open = np.abs(self._time_of_day(ends[is_gap])[:, None] - self._opens[0])
            is_closed &= (from_open <= self._day / 24).any(axis=1)
        is_gap[is_gap] = ~is_closed
        return is_gap

    def _time_of_day(self, timestamps: Array) -> Array:
        return np.asarray(wall_clock(self._as_times(timestamps)).to_physical().to_numpy() % self._day)

    def _as_times(self, timestamps: Array) -> pl.Series:
        return from_timestamps(np.ascontiguousarray(timestamps), self.stored.time.dtype)


def _times(bars: Bars) -> dict[str, Array]:
    return dict(zip(names_of(bars), np.split(bars.timestamps, bars.starts[1:-1]), strict=True))
