"""The filter's answer to signals on a present's bars, as a study gives it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.features import FeatureBlock
from firsttouch.live.filters import Filters
from firsttouch.live.present import Present
from firsttouch.live.splicing import last_timestamps
from firsttouch.models.fitted import FittedFilter
from firsttouch.research.code import TABLE_PRIMARIES
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.settings import UNFILTERED
from firsttouch.research.steps.account import Scenario
from firsttouch.research.steps.scores import first_bars
from firsttouch.research.steps.sizes import add_rank, add_sizes

_IDLE = timedelta(100)


@dataclass(frozen=True, eq=False)
class Decisions:
    """One row for each signal that the filter was asked about."""

    table: pl.DataFrame
    """The signal's `row` and `side`, the filter's columns, `accepted` and `size`."""
    features: FeatureBlock | None
    """What the filter saw; None if there is no filter, or no signal."""

    def of(self, kept: Array) -> "Decisions":
        """Those where `kept` is true."""
        if self.features is None or kept.all():
            return self
        return Decisions(self.table.filter(kept), replace(self.features, values=self.features.values[kept]))

    def for_journal(self, present: Present) -> Iterator[dict[str, Any]]:
        """Those on the newest bar."""
        if self.features is None:
            return
        bars, rows = present.bars, self.table["row"].to_numpy()
        names = ("side", "score", "probability", "cutoff", "accepted", "size")
        for place in np.flatnonzero(bars.timestamps[rows] == present.newest).tolist():
            values = (
                float(f"{value:.6g}") if value == value else None
                for value in self.features.values[place].tolist()
            )
            yield {
                "time": present.time.isoformat(),
                "symbol": symbol_at(present, rows[place]),
                **{name: self.table[name][place] for name in names},
                "features": dict(zip(self.features.names, values, strict=True)),
            }


@dataclass(frozen=True, eq=False)
class Decider:
    filters: Filters | None
    """None for a strategy that has no filter."""
    feature_names: tuple[str, ...]

    @cached_property
    def reads_primary(self) -> bool:
        """Whether an answer depends on what the primary said."""
        if self.filters is None:
            return False
        past = self.filters.feed.past
        return past.settings.decide == "once" or any(
            name.endswith("confidence") for name in self.feature_names
        )

    def decide(self, present: Present, signals: pl.DataFrame) -> Decisions:
        """Score, accept and size a table of signals, which has each one's `row` and `side`."""
        pipeline = present.pipeline
        if self.filters is None:
            return Decisions(add_sizes(signals, pipeline.settings), None)
        if signals.is_empty():
            empty = signals.with_columns(
                **dict.fromkeys(("score", "probability", "cutoff", "size"), pl.lit(0.0))
            )
            return Decisions(empty.with_columns(accepted=pl.lit(False)), None)
        rows, side = signals["row"].to_numpy(), signals["side"].to_numpy()
        if pipeline.settings.decide == "once":
            rows = _first_rows(pipeline, rows, side)
        features_at = (
            present.newest_features
            if present.bars.timestamps[rows].min() == present.newest
            else pipeline.features_at
        )
        features = features_at(rows, None if self.reads_primary else {})
        self._check_names(features.names)
        columns: dict[str, Array] = {}
        for places, fitted in self.filters.at(present.bars.timestamps[rows], present):
            for name, values in fitted.score_columns(
                features.values[places], side[places].astype(np.float32)
            ).items():
                columns.setdefault(name, np.empty(len(rows), np.asarray(values).dtype))[places] = values
        present.notes.extend(_idle_notes(present, fitted))
        scored = signals.hstack(pl.DataFrame(columns, nan_to_null=True))
        return Decisions(add_sizes(scored, pipeline.settings), features)

    def scenario(self, present: Present, since: int) -> tuple[Scenario, Decisions]:
        """The primary's signals from the timestamp `since` on, decided.

        Those of the bar before come with them, at no size, since they show which signals are fresh.
        """
        pipeline, bars = present.pipeline, present.bars
        firsts = np.flatnonzero(np.diff((bars.timestamps >= since).astype(np.int8), prepend=0) > 0)
        before = bars.timestamps[np.setdiff1d(firsts, bars.starts) - 1].min(initial=since)
        pipeline.since = max(int(before), pipeline.inputs.start_timestamp)
        earlier = int(np.searchsorted(bars.timestamps[pipeline.tested["row"].to_numpy()], since))
        decided = self.decide(present, pipeline.tested[earlier:])
        trades = pl.concat(
            [pipeline.tested[:earlier].with_columns(accepted=False, size=0.0), decided.table],
            how="diagonal_relaxed",
        )
        refit = UNFILTERED if self.filters is None else self.filters.schedule
        ranked = add_rank(trades, pipeline.inputs, pipeline.settings)
        return replace(pipeline.scenario(), trades=ranked, refit=refit), decided

    def check_peers(self, present: Present) -> int:
        """Refuse bars that lack most of the symbols against which the features measure. Count those that they lack."""
        if self.filters is None or not self.reads_peers or present.newest <= self.filters.feed.known.end:
            return 0
        bars, members = present.bars, present.pipeline.universe.members
        expected = last_timestamps(bars) >= self.filters.feed.known.end
        expected &= True if members is None else members[bars.starts[1:] - 1]
        missing = expected & ~present.fresh
        # A user's function gets all symbols, but may well look at each alone.
        compares = any(
            family.reads_peers(bars) for family in present.pipeline.families if family.name != "own"
        )
        if compares and 2 * missing.sum() > expected.sum() and bars.symbols is not None:
            raise DataError(
                f"The features compare each symbol with the others, but {missing.sum():,} of {expected.sum():,} have "
                f"no bar at the newest time: {some(bars.symbols.filter(missing))}. Give the bars of all symbols, "
                "here or to update beforehand."
            )
        return int(missing.sum())

    @cached_property
    def reads_peers(self) -> bool:
        """Whether one symbol's features may depend on the bars of the others."""
        past = None if self.filters is None else self.filters.feed.past
        return past is not None and any(family.reads_peers(past.inputs.bars) for family in past.families)

    def _check_names(self, names: tuple[str, ...]) -> None:
        known = self.feature_names
        # Format 1 did not add a prefix where two names clashed.
        if len(known) != len(names) or not all(map(str.endswith, names, known)):
            changed = sorted(set(known) ^ set(names)) or ["their order"]
            raise DataError(
                f"The features differ from those that the strategy learned from, in {some(changed)}."
            )


def symbol_at(present: Present, row: int) -> Any:
    """The symbol of a row of the present's bars."""
    bars = present.bars
    return present.pipeline.inputs.lone_symbol if bars.symbols is None else bars.symbols[int(bars.codes[row])]


def _idle_notes(present: Present, fitted: FittedFilter) -> list[str]:
    """A filter that learns from a table stops learning when that table is not renewed."""
    source = present.pipeline.source
    if (
        not isinstance(source, str)
        or source not in TABLE_PRIMARIES
        or present.time - fitted.trained_until < _IDLE
    ):
        return []
    return [
        f"The filter's newest trade ended on {show_time(fitted.trained_until)}. Give it newer ones as {source}."
    ]


def _first_rows(pipeline: Pipeline, rows: Array, side: Array) -> Array:
    """The first bar of each signal's run. A signal that the primary did not give is its own first."""
    runs = pipeline.trades.select("row", "side")
    firsts = runs.with_columns(first=runs["row"].gather(first_bars(runs, pipeline.inputs.market))).unique(
        ["row", "side"]
    )
    asked = pl.DataFrame({"row": rows, "side": side}).cast(runs.schema)
    found = asked.join(firsts, on=["row", "side"], how="left", maintain_order="left")
    return found["first"].fill_null(found["row"]).to_numpy()
