"""The filter that is in force at a bar. Each is fitted once, and kept for later calls and later processes."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import DAY, as_times, day_numbers, from_timestamps, resolution_of
from firsttouch.compiled import Array
from firsttouch.errors import some
from firsttouch.live.feed import Feed
from firsttouch.live.present import Present
from firsttouch.live.splicing import last_timestamps, names_of
from firsttouch.models.fitted import FittedFilter
from firsttouch.models.schedule import months
from firsttouch.research.inputs import Inputs
from firsttouch.research.pipeline import Pipeline

_LONGEST_PERIOD = 40  # days
_KEPT = 100


@dataclass(eq=False)
class Filters:
    feed: Feed
    schedule: str
    kept: dict[tuple[Any, ...], FittedFilter] = field(default_factory=dict)
    """By refit bar, and by sums of the tables and of the bars that came before it."""

    def at(
        self, timestamps: Array, present: Present | None = None, *, exactly: bool = False
    ) -> list[tuple[Array, FittedFilter]]:
        """The filters in force at some timestamps, each with the positions of those that it serves.

        A bot may show one symbol at a time. Unless `exactly`, its filter is not fitted again each time that another
        symbol's bars catch up, but only once all have.
        """
        known, found = self.feed.known, []
        joins_on = None if present is None or present.joined.splice.apart else present
        recent = known.recent if joins_on is None else joins_on.joined.recent
        longer = joins_on.pipeline if joins_on is not None and joins_on.is_whole else None
        calendar = np.append(
            self.feed.past.inputs.market.calendar, recent.calendar[recent.calendar > known.end]
        )
        refits = self._refit_bars(timestamps, calendar)
        for refit in np.unique(refits).tolist():
            key: tuple[Any, ...] = refit, self._tables_before(refit), _bars_before(recent, known.end, refit)
            if present is not None and not exactly and (behind := self._behind(present, recent, refit)):
                key = next((one for one in reversed(self.kept) if one[:2] == key[:2]), key)
                present.notes.append(
                    f"The filter was refitted without the latest bars of {some(behind)}, and may differ from a "
                    "study's. Give the bars of all symbols to update."
                )
            if key not in self.kept and not self._take_from_shelf(key):
                if refit <= known.end and not key[1]:
                    self._fit(key, self.feed.past)
                else:
                    self._fit(key, longer := longer or self.feed.whole(recent))
            found.append((np.flatnonzero(refits == refit), self.kept[key]))
        for key in list(self.kept)[:-_KEPT]:
            del self.kept[key]
        return found

    def _behind(self, present: Present, recent: Bars, refit: int) -> list[str]:
        """The symbols whose bars stop short of a refit, if the download holds too few to show that they have ended."""
        end = self.feed.known.end
        if refit <= end or 2 * present.download.bars.symbol_count > recent.symbol_count:
            return []
        lasts, needed = last_timestamps(recent), recent.calendar[recent.calendar < refit].max(initial=end)
        return [
            name for name, last in zip(names_of(recent), lasts.tolist(), strict=True) if end <= last < needed
        ]

    def _refit_bars(self, timestamps: Array, calendar: Array) -> Array:
        dtype = self.feed.known.stored.time.dtype
        span = _LONGEST_PERIOD * DAY // (resolution_of(dtype) or DAY)
        first = max(int(np.searchsorted(calendar, min(timestamps.min(), calendar[-1]) - span)) - 1, 0)
        times = from_timestamps(calendar[first : np.searchsorted(calendar, timestamps.max(), "right")], dtype)
        refits = np.array(
            [one.refit for month in months(times, (self.schedule,)) for one in month.periods[self.schedule]]
        )
        return np.asarray(refits[np.searchsorted(refits, timestamps, "right") - 1])

    def _tables_before(self, refit: int) -> tuple[int, ...]:
        """A sum for each table whose rows before a refit are not the stored ones."""
        feed = self.feed
        if feed.inputs is feed.past.inputs:
            return ()
        day = int(day_numbers(from_timestamps(np.array([refit]), feed.known.stored.time.dtype))[0])
        sums = (
            (_sum_up_to(old, day), _sum_up_to(new, day))
            for old, new in zip(_tables(feed.past.inputs), _tables(feed.inputs), strict=True)
            if old is not new
        )
        return tuple(new for old, new in sums if old != new)

    def _take_from_shelf(self, key: tuple[Any, ...]) -> bool:
        shelf = self.feed.known.shelf
        if shelf is not None and (arrays := shelf.filter(key)) is not None:
            with suppress(KeyError, ValueError):
                self.kept[key] = FittedFilter.from_arrays(arrays)
        return key in self.kept

    def _fit(self, key: tuple[Any, ...], pipeline: Pipeline) -> None:
        self.kept[key] = pipeline.filter.refits.filter_at(key[0], self.schedule)
        self.shelve(key)

    def shelve(self, key: tuple[Any, ...]) -> None:
        """Write a filter to the strategy's folder, if it is made of plain arrays."""
        shelf = self.feed.known.shelf
        if shelf is not None and (arrays := self.kept[key].to_arrays()) is not None:
            shelf.keep_filter(key, arrays)


def _tables(inputs: Inputs) -> list[Any]:
    return [*inputs.tables.values(), *inputs.features]


def _sum_up_to(table: pl.DataFrame | Bars, day: int) -> int:
    table = table.keys() if isinstance(table, Bars) else table
    if column := next((name for name in ("entry_time", "time") if name in table.columns), None):
        times = as_times(table[column], column)
        table = table.with_columns(times).filter(day_numbers(times) <= day)
    table = table.drop("place", "row", "notes", strict=False).with_columns(pl.col("^symbol$").cast(pl.String))
    return int(table.hash_rows().to_numpy().sum())


def _bars_before(recent: Bars, stored_end: int, refit: int) -> tuple[int, float]:
    """The count of the newer bars before a refit, and a sum of their moves, which a split leaves as it is."""
    if refit <= stored_end or last_timestamps(recent).max() <= stored_end:
        return 0, 0.0
    counted = (recent.timestamps >= stored_end) & (recent.timestamps < refit)
    counted[recent.starts[:-1]] = False
    rows = np.flatnonzero(counted)
    now, before = recent.close[rows], recent.close[rows - 1]
    return len(rows), round(float(np.nansum(np.abs(now - before) / (np.abs(now) + np.abs(before)))), 6)
