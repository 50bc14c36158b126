"""The bars that a strategy knows: those that it was fitted on, and those that it has been shown since.

The stored bars stay the past, so the model is the one that was tested, wherever a download starts. The later
ones bridge the way to a download that no longer reaches back to them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.times import NEVER, from_timestamps, show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.live.cache import LiveCache
from firsttouch.live.splicing import Splice, last_timestamps, names_of, splice

_OVERLAP = 20
"""The stored times that the later bars repeat, so that the two can be joined."""


@dataclass(frozen=True)
class Joined:
    """A download, and the known bars that lead up to it."""

    splice: Splice
    recent: Bars
    """At least the bars since the stored ones, of all symbols."""
    notes: tuple[str, ...]


@dataclass(eq=False)
class KnownBars:
    stored: Bars
    cache: LiveCache | None = None
    _written_until: int | None = None
    _has_news: bool = False

    @cached_property
    def end(self) -> int:
        """The newest stored timestamp."""
        return int(last_timestamps(self.stored).max())

    @cached_property
    def recent(self) -> Bars:
        """The last of the stored bars, and all that are newer."""
        kept = None if self.cache is None else self.cache.bars()
        return self._trimmed(self.stored) if kept is None else replace(kept, rounding=self.stored.rounding)

    @cached_property
    def names(self) -> set[str]:
        """The symbols that it trades."""
        return {*names_of(self.stored), *names_of(self.recent)}

    def join(self, download: Bars, *, last: int | None = None) -> Joined:
        """The known bars up to a `conformed` download's newest, which is remembered.

        Each symbol keeps its `last` bars.
        """
        download, strangers = self._without_strangers(download)
        newest = int(last_timestamps(download).max())
        if last is not None and newest > self.end and len(download) > 4 * last * download.symbol_count:
            download = self._without_old_bars(download, last)
        recent, apart = download, list[str]()
        exact = self.stored.raw_close is not None and download.raw_close is not None
        if newest > self.end:
            bridged = splice(self.recent, download, overwrite=True, others_until=newest, exact=exact)
            if download.timestamps[download.starts[:-1]].min() > self.end:
                _refuse_foreign(bridged, download)
            recent, apart = bridged.bars, bridged.apart
        joined = splice(self.stored, recent, last=last, others_until=newest, exact=exact)
        _refuse_foreign(joined, download)
        joined = replace(joined, apart=sorted({*apart, *joined.apart}))
        if newest > self.end:
            self._remember(download, recent, joined.apart)
        return Joined(joined, recent, tuple(self._notes(joined, strangers, newest)))

    def gap_error(self, apart: list[str]) -> DataError:
        """For symbols whose new bars do not reach back to the known ones."""
        ends = {
            name: end
            for bars in (self.stored, self.recent)
            for name, end in zip(names_of(bars), last_timestamps(bars).tolist(), strict=True)
        }
        return DataError(
            f"The new bars of {some(apart)} share no time with the strategy's own, so bars or a split could be "
            f"missing in between. Download from {self.shown(min(ends[name] for name in apart))} or earlier."
        )

    def shown(self, timestamp: int) -> str:
        return show_time(from_timestamps(np.array([timestamp]), self.stored.time.dtype)[0])

    def use(self, cache: LiveCache) -> None:
        """Keep the newer bars in this cache from now on."""
        self._has_news |= self.cache is not None and bool(self.recent.timestamps.max() > self.end)
        self.cache = cache

    def write(self) -> None:
        """Write the newer bars to the folder, for the next process."""
        if self.cache is not None and self._has_news:
            self.cache.keep_bars(self.recent)
            self._written_until, self._has_news = int(last_timestamps(self.recent).max()), False

    @cached_property
    def _overlap_from(self) -> int:
        return int(self.stored.calendar[-_OVERLAP:][0])

    def _trimmed(self, bars: Bars) -> Bars:
        keep = bars.timestamps >= self._overlap_from
        return bars if keep.all() else bars.filter(keep)

    def _without_old_bars(self, download: Bars, last: int) -> Bars:
        """A long download less what the stored bars hold anyway. No symbol is lost."""
        keep = download.timestamps >= self.stored.calendar[-last:][0]
        keep[download.starts[1:] - 1] = True
        return download.filter(keep)

    def _without_strangers(self, download: Bars) -> tuple[Bars, list[str]]:
        """A symbol is taken in if it has listed since: its bars start after the stored ones, and after the others'."""
        names = names_of(download)
        if self.names.issuperset(names):
            return download, []
        firsts = download.timestamps[download.starts[:-1]]
        usable = np.isin(names, list(self.names)) | (firsts > max(self.end, firsts.min()))
        if self.names.isdisjoint(names):
            raise DataError(
                f"These bars share nothing with the strategy's, which hold {some(names_of(self.stored))}. They "
                f"hold {some(names)}. Spell the symbols alike."
            )
        return _of_symbols(download, usable), [
            name for name, used in zip(names, usable, strict=True) if not used
        ]

    def _remember(self, download: Bars, bridged: Bars, apart: list[str]) -> None:
        names, ends = names_of(download), last_timestamps(download)
        known = dict(zip(names_of(self.recent), last_timestamps(self.recent).tolist(), strict=True))
        before = np.array([known.get(name, -NEVER) for name in names])
        usable = (ends >= before) & ~np.isin(names, apart)
        if not usable.any():
            return
        if not usable.all() or max(known.values()) > ends.max():
            bridged = splice(
                self.recent, _of_symbols(download, usable), overwrite=True, others_until=NEVER
            ).bars
        self.recent = self._trimmed(bridged)
        self.names.update(name for name, used in zip(names, usable, strict=True) if used)
        # After a restart, a window of the same length still reaches back to what was written.
        middle = download.timestamps[download.starts[1] // 2]
        self._has_news |= bool((ends > before).any())
        if self._written_until is None or self._written_until <= middle:
            self.write()

    def _notes(self, joined: Splice, strangers: list[str], newest: int) -> list[str]:
        messages = {
            "Left out, since the strategy did not learn from them": strangers,
            "Split since the strategy's bars were stored, which are rescaled to match": [
                f"{name} ({split:.4g} for 1)" for name, (_, split) in joined.adjustments.items() if split != 1
            ],
            "The download disagrees with some stored closes, and the stored ones are kept": joined.disagreeing,
        }
        notes = [f"{what}: {some(names)}." for what, names in messages.items() if names]
        if newest < self.end:
            notes.insert(
                0,
                f"These bars end before the strategy's own, on {self.shown(self.end)}: the answers are past ones.",
            )
        return notes


def _of_symbols(bars: Bars, kept: Array) -> Bars:
    return bars if kept.all() else bars.filter(np.repeat(kept, np.diff(bars.starts)))


def _refuse_foreign(joined: Splice, download: Bars) -> None:
    if 2 * len(joined.foreign) > download.symbol_count - len(joined.apart):
        raise DataError(
            f"Most closes of {some(joined.foreign)} disagree with the strategy's own, beyond any split or "
            "dividend. Check that this is the right file."
        )
