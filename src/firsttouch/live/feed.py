"""Carrying a strategy's plan on to the newest bar."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, did_you_mean, some
from firsttouch.io.trade_lists import spelled_as_bars
from firsttouch.live.clock import Clock
from firsttouch.live.freshness import Freshness
from firsttouch.live.known_bars import KnownBars
from firsttouch.live.latest import Download, LatestRun
from firsttouch.live.renewal import renewed
from firsttouch.live.splicing import conformed, last_timestamps, names_of, splice
from firsttouch.research.inputs import Inputs, load_bars_like
from firsttouch.research.plans import Plan

_OF_THE_CLOCK = ("session", "timezone", "finished")


@dataclass(eq=False)
class Feed:
    """A fitted plan, and the bars and tables that have come since."""

    past: Plan
    known: KnownBars
    inputs: Inputs
    """The past's bars, with the newest tables."""

    def download(self, source: Any, keywords: Mapping[str, Any], symbol: str | None = None) -> Download:
        """Read new bars. `symbol` names those that have no symbol column."""
        stored, (bars, caller, notes) = self.known.stored, load_bars_like(source, self.past.settings)
        if not bars.time.dtype.is_temporal():
            raise DataError("The new bars need a time column of dates or datetimes.")
        if stored.symbols is not None and bars.symbols is None and symbol is not None:
            bars = replace(bars, symbols=pl.Series("symbol", [self.spelled(symbol)]))
        elif stored.symbols is None and bars.symbol_count > 1 and symbol in names_of(bars):
            bars = bars.filter(bars.codes == names_of(bars).index(symbol))
        elif bars.symbols is not None and not self.known.names.issuperset(names_of(bars)):
            bars = replace(bars, symbols=spelled_as_bars(bars.symbols, stored))
        bars, cut = conformed(bars, stored), list[str]()
        clock = replace(
            self._clock, **{name: keywords[name] for name in _OF_THE_CLOCK[:2] if keywords.get(name)}
        )
        if not keywords.get("finished"):
            bars, cut = clock.finished(bars)
        notes = [*cut, *clock.age_notes(bars.time[int(bars.timestamps.argmax())]), *notes]
        tables = {
            name: one for name, one in keywords.items() if name not in _OF_THE_CLOCK and one is not None
        }
        return Download(bars, tables, caller, bool(cut), tuple(notes))

    def spelled(self, symbol: object) -> str:
        """A symbol as the stored bars write it."""
        name, known = str(symbol), self.known
        if known.stored.symbols is None:
            return names_of(known.stored)[0]
        name = name if name in known.names else spelled_as_bars(pl.Series([name]), known.stored)[0]
        if name not in known.names:
            raise SettingError(
                f"The strategy did not learn from {symbol}, only from {some(sorted(known.names))}."
                f"{did_you_mean(symbol, known.names)}"
            )
        return name

    def latest(self, download: Download, *, last: int | None = None, gaps: bool = False) -> LatestRun:
        """The plan up to a download, with each symbol's `last` bars.

        With `gaps`, a symbol whose new bars do not reach back to the known ones goes on with those alone.
        """
        past, joined = self.past, self.known.join(download.bars, last=last)
        bars = joined.splice.bars
        if joined.splice.apart and not gaps:
            raise self.known.gap_error(joined.splice.apart)
        if past.settings.unit == "price" and any(
            split != 1 for _, split in joined.splice.adjustments.values()
        ):
            raise DataError(
                "A symbol has split, so barriers in price units no longer fit. Run the study again."
            )
        newest = int(last_timestamps(bars).max())
        if newest < past.inputs.start_timestamp:
            raise DataError(
                f"These bars end on {self.known.shown(newest)}, but the strategy only starts to decide on "
                f"{self.known.shown(past.inputs.start_timestamp)}. Give later bars, or study it with an earlier start."
            )
        inputs = self.inputs.with_bars(bars)
        if download.tables:
            inputs = renewed(inputs, download.tables, past.settings, self.known.stored)
        return LatestRun(past.with_inputs(inputs), download, joined, [*download.notes, *joined.notes])

    def accept(self, latest: LatestRun, rows: Array, *, signals: bool) -> None:
        """Take on the latest's tables, unless they are too old for some rows of its bars, or for its `signals`."""
        if latest.newest > self.known.end:
            latest.notes.extend(self._freshness.check(latest, rows, signals=signals))
        if latest.download.tables:
            newer = latest.plan.inputs
            self.inputs = replace(self.inputs, tables=newer.tables, features=newer.features)

    def whole(self, recent: Bars) -> Plan:
        """The plan on the stored bars and some `recent` ones, with the newest tables."""
        bars = splice(self.known.stored, recent, others_until=int(recent.timestamps.max())).bars
        return self.past.with_inputs(self.inputs.with_bars(bars))

    def missing_peers(self, latest: LatestRun) -> int:
        """Refuse bars that lack most of the symbols against which the features measure. Count those that they lack."""
        bars, members = latest.bars, latest.plan.universe.members
        reading = [family.name for family in latest.plan.families() if family.reads_peers(bars)]
        if not (reading and self.past.settings.schedules) or latest.newest <= self.known.end:
            return 0
        expected = last_timestamps(bars) >= self.known.end
        expected &= True if members is None else members[bars.starts[1:] - 1]
        missing = expected & ~latest.fresh
        # A user's function gets all symbols, but may well look at each alone.
        if set(reading) != {"own"} and 2 * missing.sum() > expected.sum() and bars.symbols is not None:
            raise DataError(
                f"The features compare each symbol with the others, but {missing.sum():,} of {expected.sum():,} have "
                f"no bar at the newest time: {some(bars.symbols.filter(missing))}. Give the bars of all symbols, "
                "here or to update beforehand."
            )
        return int(missing.sum())

    @cached_property
    def _clock(self) -> Clock:
        return Clock.of(self.known.stored, self.past.settings.session, self.past.settings.timezone)

    @cached_property
    def _freshness(self) -> Freshness:
        return Freshness(self.past)
