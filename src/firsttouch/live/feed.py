"""Carrying a strategy's plan on to the newest bar."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypedDict

import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.types import BarsLike, TableLike
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, did_you_mean, some
from firsttouch.io.trade_lists import spelled_as_bars
from firsttouch.live.clock import Clock
from firsttouch.live.freshness import Freshness
from firsttouch.live.known_bars import KnownBars
from firsttouch.live.latest import LatestRun
from firsttouch.live.renewal import renewed
from firsttouch.live.splicing import conformed, last_timestamps, names_of, splice
from firsttouch.research.inputs import load_bars_like
from firsttouch.research.plans import Plan

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class WithBars(TypedDict, total=False):
    """Newer rows of the strategy's tables, and what tells whether the newest bar has closed."""

    signals: TableLike | Paths | None
    features: TableLike | Paths | Sequence[TableLike] | None
    fundamentals: TableLike | Paths | None
    universe: TableLike | Paths | None
    ledger: TableLike | Paths | None
    funding: TableLike | Paths | None
    instruments: TableLike | Paths | None
    benchmark: BarsLike | Paths | None
    detail: BarsLike | Paths | None
    session: str | None
    timezone: str | None
    finished: bool


class Feed:
    """A fitted plan, and the bars and tables that have come since."""

    def __init__(self, past: Plan) -> None:
        self.past, self.known = past, KnownBars(past.inputs.bars)
        self.inputs = past.inputs
        """The past's bars, with the newest tables."""
        self._clock = Clock.of(past.inputs.bars, past.settings.session, past.settings.timezone)
        self._freshness = Freshness(past)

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

    def latest(
        self,
        source: Any,
        given: Mapping[str, Any],
        *,
        symbol: str | None = None,
        last: int | None = None,
        gaps: bool = False,
    ) -> LatestRun:
        """The plan up to some new bars, with each symbol's `last` ones. `symbol` names bars that have no such column.

        With `gaps`, a symbol whose new bars do not reach back to the known ones goes on with those alone.
        """
        past, tables = self.past, {name: one for name, one in given.items() if one is not None}
        hours = {name: one for name in ("session", "timezone") if (one := tables.pop(name, None))}
        download, caller, flaws = load_bars_like(source, past.settings)
        download, clock = self._named(download, symbol), replace(self._clock, **hours)
        download, cut = (download, []) if tables.pop("finished", False) else clock.finished(download)
        notes = [*cut, *clock.age_notes(download.time[int(download.timestamps.argmax())]), *flaws]
        joined, recent = self.known.join(download, notes, last)
        if joined.apart and not gaps:
            raise self.known.gap_error(joined.apart)
        if past.settings.unit == "price" and any(split != 1 for _, split in joined.adjustments.values()):
            raise DataError(
                "A symbol has split, so barriers in price units no longer fit. Run the study again."
            )
        if (newest := int(last_timestamps(joined.bars).max())) < past.inputs.start_timestamp:
            raise DataError(
                f"These bars end on {self.known.shown(newest)}, but the strategy only starts to decide on "
                f"{self.known.shown(past.inputs.start_timestamp)}. Give later bars, or study it with an earlier start."
            )
        inputs = renewed(self.inputs.with_bars(joined.bars), tables, past.settings, self.known.stored)
        return LatestRun(
            past.with_inputs(inputs), download, bool(cut), caller, (*tables,), joined, recent, notes
        )

    def allow_for_gaps(self, latest: LatestRun, rows: Array, needed: int) -> None:
        """Bars that do not reach back to the known ones will do for some rows, if these have the `needed` history."""
        if apart := latest.joined.apart:
            bars, error = latest.bars, self.known.gap_error(apart)
            short = rows[rows - bars.starts[bars.codes[rows]] < needed - 1]
            if {names_of(bars)[code] for code in bars.codes[short]} & set(apart):
                raise error
            latest.notes.append(
                f"{error} Until then the filter learns nothing from them, and may differ from a study's."
            )

    def accept(self, latest: LatestRun, rows: Array, *, signals: bool = True) -> None:
        """Take on the latest's tables, unless they are too old for some rows of its bars, or for its `signals`."""
        if latest.newest > self.known.end:
            self._freshness.check(latest, rows, signals=signals)
        if latest.renewed:
            newer = latest.plan.inputs
            self.inputs = replace(self.inputs, tables=newer.tables, features=newer.features)

    def whole(self, recent: Bars) -> Plan:
        """The plan on the stored bars and some `recent` ones, with the newest tables."""
        bars = splice(self.known.stored, recent, int(recent.timestamps.max())).bars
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

    def _named(self, bars: Bars, symbol: str | None) -> Bars:
        """New bars with their symbols and times as the stored ones write them."""
        stored = self.known.stored
        if not bars.time.dtype.is_temporal():
            raise DataError("The new bars need a time column of dates or datetimes.")
        if stored.symbols is not None and bars.symbols is None and symbol is not None:
            bars = replace(bars, symbols=pl.Series("symbol", [self.spelled(symbol)]))
        elif stored.symbols is None and bars.symbol_count > 1 and symbol in names_of(bars):
            bars = bars.filter(bars.codes == names_of(bars).index(symbol))
        elif bars.symbols is not None and not self.known.names.issuperset(names_of(bars)):
            bars = replace(bars, symbols=spelled_as_bars(bars.symbols, stored))
        return conformed(bars, stored)
