"""Carrying a strategy's pipeline on to the newest bar."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, Caller
from firsttouch.bars.as_of import delayed
from firsttouch.bars.times import zone_of
from firsttouch.bars.user_functions import as_long
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, did_you_mean, some
from firsttouch.features import FeatureBlock, OwnFeatures
from firsttouch.io.trade_lists import spelled_as_bars
from firsttouch.live.clock import Clock
from firsttouch.live.freshness import Rhythm, ends_by_silence
from firsttouch.live.known_bars import Joined, KnownBars
from firsttouch.live.plain_bars import plain_bars
from firsttouch.live.renewal import renewed
from firsttouch.live.splicing import conformed, last_timestamps, names_of, splice
from firsttouch.research.inputs import Inputs, load_bars_like
from firsttouch.research.pipeline import Pipeline

_OF_THE_CLOCK = ("session", "timezone", "finished")


@dataclass(frozen=True)
class Download:
    """A user's newest bars, less one that has not closed, and the tables that came with them."""

    bars: Bars
    tables: Mapping[str, Any]
    caller: Caller
    cut_short: bool
    """Whether an unfinished bar was left out."""
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Present:
    """A pipeline whose bars end with a download's."""

    pipeline: Pipeline
    download: Download
    joined: Joined
    is_whole: bool
    """Whether it has all the known bars, as against each symbol's latest."""
    notes: list[str]
    _features: list[FeatureBlock] = field(default_factory=list)

    def newest_features(self, rows: Array, of_primary: dict[str, Array] | None) -> FeatureBlock:
        """The features of some of the `newest_rows`. Those of all symbols are worked out together, and once."""
        if not self._features:
            self._features.append(self.pipeline.features_at(self.newest_rows, of_primary))
        return replace(
            self._features[0], values=self._features[0].values[np.searchsorted(self.newest_rows, rows)]
        )

    @property
    def bars(self) -> Bars:
        return self.pipeline.inputs.bars

    @property
    def newest(self) -> int:
        return int(self.pipeline.inputs.market.calendar[-1])

    @cached_property
    def time(self) -> Any:
        return self.pipeline.inputs.market.times[-1]

    @cached_property
    def fresh(self) -> Array:
        """For each symbol, whether it has a bar at the newest time."""
        return np.asarray(last_timestamps(self.bars) == self.newest)

    @cached_property
    def newest_rows(self) -> Array:
        return np.asarray(self.bars.starts[1:][self.fresh] - 1)

    @property
    def stale(self) -> tuple[str, ...]:
        return tuple(name for name, fresh in zip(names_of(self.bars), self.fresh, strict=True) if not fresh)

    def stale_notes(self) -> list[str]:
        """The symbols that have no bar at the newest time, each with its last one's, the latest first."""
        lasts = self.bars.starts[1:][~self.fresh] - 1
        lasts = lasts[np.argsort(-self.bars.timestamps[lasts], kind="stable")]
        behind = (
            len(self.bars.calendar) - 1 - np.searchsorted(self.bars.calendar, self.bars.timestamps[lasts])
        )
        named = [
            "{} (last bar {}, {:,} behind)".format(*self.bars.describe(row), count)
            for row, count in zip(lasts, behind, strict=True)
        ]
        return [f"Left out as stale, with no bar at that time: {some(named, 10)}."] if named else []


@dataclass(eq=False)
class Feed:
    """A fitted pipeline, and the bars and tables that have come since."""

    past: Pipeline
    known: KnownBars
    inputs: Inputs
    """The past's bars, with the newest tables."""
    _signals_until: int | None = None
    _rhythms: dict[Any, Rhythm] = field(default_factory=dict)

    def download(self, source: Any, keywords: Mapping[str, Any], symbol: str | None = None) -> Download:
        """Read new bars. `symbol` names those that have no symbol column."""
        stored, (bars, caller, notes) = self.known.stored, self._read(source)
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

    def present(
        self, download: Download, *, last: int | None = None, others: bool = True, gaps: bool = False
    ) -> Present:
        """The pipeline up to a download. `last` and `others` are those of `KnownBars.join`.

        With `gaps`, a symbol whose new bars do not reach back to the known ones goes on with those alone.
        """
        past, joined = self.past, self.known.join(download.bars, last=last, others=others)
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
        pipeline = replace(past, inputs=inputs, since=newest)
        return Present(pipeline, download, joined, last is None and others, [*download.notes, *joined.notes])

    def check(self, present: Present, rows: Array, *, signals: bool) -> None:
        """Refuse tables that are too old for some rows of the present's bars, and take the others on."""
        pipeline, bars = present.pipeline, present.bars
        if present.newest > self.known.end:
            if signals and isinstance(pipeline.source, str) and pipeline.source == "signals":
                self._check_signals(present)
            if pipeline.settings.schedules:
                for place, (old, new) in enumerate(
                    zip(*map(_feature_tables, (self.past, pipeline)), strict=True)
                ):
                    self._rhythm(place, old, "features").check_features(new, bars, rows)
            if "time" in (filings := pipeline.inputs.tables.get("fundamentals", pl.DataFrame())).columns:
                try:
                    usual = self._rhythm(
                        "fundamentals", self.past.inputs.tables["fundamentals"], "fundamentals"
                    )
                    usual.check_features(filings, bars, rows, "fundamentals")
                except (
                    DataError
                ) as error:  # a company may stop filing, which must not stop the others' orders
                    present.notes.append(str(error))
        if present.download.tables:
            self.inputs = replace(
                self.inputs, tables=pipeline.inputs.tables, features=pipeline.inputs.features
            )

    def whole(self, recent: Bars) -> Pipeline:
        """The pipeline on the stored bars and some `recent` ones, with the newest tables."""
        bars = splice(self.known.stored, recent, others_until=int(recent.timestamps.max())).bars
        return replace(self.past, inputs=self.inputs.with_bars(bars))

    def _read(self, source: Any) -> tuple[Bars, Caller, list[str]]:
        settings, zone = self.past.settings, zone_of(self.known.stored.time)
        # A day has 23 hours when summer time starts.
        plain = (
            None if settings.columns else plain_bars(source, int(0.95e9 * self._clock.length.total_seconds()))
        )
        if plain and zone_of(plain[0].time) == zone:
            return *plain, []
        return load_bars_like(source, settings)

    @cached_property
    def _clock(self) -> Clock:
        return Clock.of(self.known.stored, self.past.settings.session, self.past.settings.timezone)

    def _check_signals(self, present: Present) -> None:
        bars = present.bars
        old, new = (
            as_long(one.inputs.tables["signals"], bars.symbols, "side")
            for one in (self.past, present.pipeline)
        )
        notes = self._rhythm("signals", old, "signals").check_signals(new, bars, self.known.end)
        if notes and ends_by_silence(new, bars, present.pipeline.exits.signals, self.known.end):
            raise DataError(
                f"The signals have no row on the newest bar, {self.known.shown(present.newest)}, which would end "
                "every position. Give newer ones as signals. If that is meant, add a row with side 0 for that bar."
            )
        if "signals" in present.download.tables:
            self._signals_until = present.newest
        elif notes and present.newest > (self._signals_until or self.known.end):
            raise DataError(
                f"The strategy's signals end before {self.known.shown(present.newest)}. Give newer ones as signals."
            )
        present.notes.extend(notes)

    def _rhythm(self, key: Any, table: pl.DataFrame, name: str) -> Rhythm:
        if key not in self._rhythms:
            self._rhythms[key] = Rhythm.of(table, self.known.stored, name)
        return self._rhythms[key]


def _feature_tables(pipeline: Pipeline) -> list[pl.DataFrame]:
    if all(map(callable, pipeline.inputs.features)):
        return []
    own = [family for family in pipeline.families if isinstance(family, OwnFeatures)]
    return [delayed(one.source, one.delay, "features") for one in own if not callable(one.source)]
