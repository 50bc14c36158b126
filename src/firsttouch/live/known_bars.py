"""The bars that a strategy knows: those that it was fitted on, and those that it has been shown since.

The stored bars stay the past, so the model is the one that was tested, wherever a download starts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.times import NEVER, from_timestamps, show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.live.cache import NO_CACHE, LiveCache
from firsttouch.live.splicing import Splice, last_timestamps, names_of, splice

_OVERLAP = 20


@dataclass(eq=False)
class KnownBars:
    stored: Bars
    reach: int | None
    """How many bars of a symbol give a score; None if that takes all."""
    cache: LiveCache = NO_CACHE
    _written_until: int | None = None
    _has_news: bool = False

    @cached_property
    def end(self) -> int:
        """The newest stored timestamp."""
        return int(last_timestamps(self.stored).max())

    @cached_property
    def recent(self) -> Bars:
        """The last of the stored bars, and all that are newer. A score needs no others."""
        tail, kept = last_bars(self.stored, self.reach or _OVERLAP), self.cache.bars()
        return tail if kept is None else splice(tail, replace(kept, rounding=tail.rounding), self.end).bars

    @property
    def lasts(self) -> dict[str, int]:
        """The symbols that it trades, each with its newest timestamp."""
        return dict(zip(names_of(self.recent), last_timestamps(self.recent).tolist(), strict=True))

    def join(self, download: Bars, notes: list[str]) -> Splice:
        """The recent bars up to a `conformed` download's newest, continued by it. Nothing is remembered yet."""
        newest, known = int(download.timestamps.max()), self.recent
        if newest < self.end:
            known = self.stored
            notes.append(
                f"These bars end before the strategy's own, on {self.shown(self.end)}: the answers are past ones."
            )
        if newest < known.timestamps.max() and newest >= known.timestamps.min():
            known = known.filter(known.timestamps <= newest)
        return self._continued(known, download)

    def is_new(self, bars: Bars) -> Array:
        """For each row, whether it is later than the known bars of its symbol."""
        lasts = self.lasts
        return bars.timestamps > np.array([lasts.get(name, 0) for name in names_of(bars)])[bars.codes]

    def whole(self, recent: Bars) -> Bars:
        """All the bars up to the end of some joined ones."""
        return recent if recent.timestamps.max() < self.end else splice(self.stored, recent, self.end).bars

    def remember(self, download: Bars, joined: Splice) -> None:
        """Take a download into the history, apart from the symbols that it does not continue."""
        usable = ~np.isin(names_of(download), joined.apart)
        if download.timestamps.max() <= self.end or not usable.any():
            return
        if joined.apart or download.timestamps.max() < self.recent.timestamps.max():
            joined = self._continued(self.recent, _of_symbols(download, usable))
        self._has_news |= not np.array_equal(joined.bars.close, self.recent.close)
        self.recent = joined.bars
        # After a restart, a window of the same length still reaches back to what was written.
        if self._written_until is None or self._written_until <= download.timestamps[download.starts[1] // 2]:
            self.write()

    def without_strangers(self, download: Bars, notes: list[str]) -> Bars:
        """A symbol is taken in if it has listed since: its bars start after the stored ones, and after the others'."""
        names, firsts = names_of(download), download.timestamps[download.starts[:-1]]
        if self.lasts.keys().isdisjoint(names):
            raise DataError(
                f"These bars share nothing with the strategy's, which hold {some(self.lasts)}. They "
                f"hold {some(names)}. Spell the symbols alike."
            )
        usable = np.isin(names, [*self.lasts]) | (firsts > max(self.end, firsts.min()))
        if strangers := some(compress(names, ~usable)):
            notes.append(f"Left out, since the strategy did not learn from them: {strangers}.")
        return _of_symbols(download, usable)

    def gap_error(self, apart: list[str]) -> DataError:
        """For symbols whose new bars do not reach back to the known ones."""
        end = min(map(self.lasts.__getitem__, apart))
        return DataError(
            f"The new bars of {some(apart)} share no time with the strategy's own, so bars or a split could be "
            f"missing in between. Download from {self.shown(end)} or earlier."
        )

    def shown(self, timestamp: int) -> str:
        return show_time(from_timestamps(np.array([timestamp]), self.stored.time.dtype)[0])

    def use(self, cache: LiveCache) -> None:
        """Keep the newer bars in this cache from now on."""
        self._has_news |= self.cache is not NO_CACHE and bool(self.recent.timestamps.max() > self.end)
        self.cache = cache

    def write(self) -> None:
        """Write the newer bars to the folder, for the next process."""
        if self.cache.writes and self._has_news:
            self.cache.keep_bars(self.recent)
            self._written_until, self._has_news = int(self.recent.timestamps.max()), False

    def _continued(self, known: Bars, download: Bars) -> Splice:
        # A file that lists its dividends has raw closes even if they are adjusted for them.
        has_quotes = (
            not (self.stored.raw_close is None or download.raw_close is None) and download.dividend is None
        )
        first = int(download.timestamps.min())
        halts_from = first if first <= known.timestamps.max() else NEVER
        return splice(known, download, self.end, has_quotes=has_quotes, halts_from=halts_from)


def last_bars(bars: Bars, count: int) -> Bars:
    """Of each symbol."""
    return bars.filter(np.repeat(bars.starts[1:] - count, np.diff(bars.starts)) <= np.arange(len(bars)))


def _of_symbols(bars: Bars, kept: Array) -> Bars:
    return bars if kept.all() else bars.filter(np.repeat(kept, np.diff(bars.starts)))
