"""The bars that a strategy knows: those that it was fitted on, and those that it has been shown since.

The stored bars stay the past, so the model is the one that was tested, wherever a download starts. The later
ones bridge the way to a download that no longer reaches back to them.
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
"""The stored times that the later bars repeat, so that the two can be joined."""


@dataclass(eq=False)
class KnownBars:
    stored: Bars
    cache: LiveCache = NO_CACHE
    _written_until: int | None = None
    _has_news: bool = False

    @cached_property
    def end(self) -> int:
        """The newest stored timestamp."""
        return int(last_timestamps(self.stored).max())

    @cached_property
    def recent(self) -> Bars:
        """The last of the stored bars, and all that are newer."""
        kept = self.cache.bars()
        return self._trimmed(self.stored) if kept is None else replace(kept, rounding=self.stored.rounding)

    @cached_property
    def names(self) -> set[str]:
        """The symbols that it trades."""
        return {*names_of(self.stored), *names_of(self.recent)}

    def join(self, download: Bars, notes: list[str], last: int | None) -> tuple[Splice, Bars]:
        """Each symbol's `last` known bars up to a `conformed` download's newest, and the recent ones among them."""
        recent = download = self._without_strangers(download, notes)
        newest, apart = int(last_timestamps(download).max()), list[str]()
        exact = self.stored.raw_close is not None and download.raw_close is not None
        if newest > self.end:
            bridged = splice(self.recent, download, newest, overwrite=True, exact=exact)
            if download.timestamps[download.starts[:-1]].min() > self.end:
                _refuse_foreign(bridged, download)
            recent, apart = bridged.bars, bridged.apart
        joined = splice(self.stored, recent, newest, last=last, exact=exact)
        _refuse_foreign(joined, download)
        joined = replace(joined, apart=sorted({*apart, *joined.apart}))
        if newest > self.end:
            self._remember(download, joined.apart)
        elif newest < self.end:
            notes.append(
                f"These bars end before the strategy's own, on {self.shown(self.end)}: the answers are past ones."
            )
        if splits := [
            f"{name} ({new:.4g} for 1)" for name, (_, new) in joined.adjustments.items() if new != 1
        ]:
            notes.append(
                f"Split since the strategy's bars were stored, which are rescaled to match: {some(splits)}."
            )
        if names := joined.disagreeing:
            notes.append(
                f"The download disagrees with some stored closes, and the stored ones are kept: {some(names)}."
            )
        return joined, recent

    def gap_error(self, apart: list[str]) -> DataError:
        """For symbols whose new bars do not reach back to the known ones."""
        ends = _ends(self.stored) | _ends(self.recent)
        return DataError(
            f"The new bars of {some(apart)} share no time with the strategy's own, so bars or a split could be "
            f"missing in between. Download from {self.shown(min(ends[name] for name in apart))} or earlier."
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
            self._written_until, self._has_news = int(last_timestamps(self.recent).max()), False

    def _trimmed(self, bars: Bars) -> Bars:
        return bars.filter(bars.timestamps >= self.stored.calendar[-_OVERLAP:][0])

    def _without_strangers(self, download: Bars, notes: list[str]) -> Bars:
        """A symbol is taken in if it has listed since: its bars start after the stored ones, and after the others'."""
        names = names_of(download)
        firsts = download.timestamps[download.starts[:-1]]
        usable = np.array([name in self.names for name in names]) | (firsts > max(self.end, firsts.min()))
        if self.names.isdisjoint(names):
            raise DataError(
                f"These bars share nothing with the strategy's, which hold {some(names_of(self.stored))}. They "
                f"hold {some(names)}. Spell the symbols alike."
            )
        if not usable.all():
            notes.append(
                f"Left out, since the strategy did not learn from them: {some(compress(names, ~usable))}."
            )
        return _of_symbols(download, usable)

    def _remember(self, download: Bars, apart: list[str]) -> None:
        names, ends, known = names_of(download), last_timestamps(download), _ends(self.recent)
        before = np.array([known.get(name, -NEVER) for name in names])
        if not (usable := (ends >= before) & ~np.isin(names, apart)).any():
            return
        self.recent = self._trimmed(
            splice(self.recent, _of_symbols(download, usable), NEVER, overwrite=True).bars
        )
        self.names.update(compress(names, usable))
        # After a restart, a window of the same length still reaches back to what was written.
        middle = download.timestamps[download.starts[1] // 2]
        self._has_news |= bool((ends > before).any())
        if self._written_until is None or self._written_until <= middle:
            self.write()


def _ends(bars: Bars) -> dict[str, int]:
    return dict(zip(names_of(bars), last_timestamps(bars).tolist(), strict=True))


def _of_symbols(bars: Bars, kept: Array) -> Bars:
    return bars if kept.all() else bars.filter(np.repeat(kept, np.diff(bars.starts)))


def _refuse_foreign(joined: Splice, download: Bars) -> None:
    if 2 * len(joined.foreign) > download.symbol_count - len(joined.apart):
        raise DataError(
            f"Most closes of {some(joined.foreign)} disagree with the strategy's own, beyond any split or "
            "dividend. Check that this is the right file."
        )
