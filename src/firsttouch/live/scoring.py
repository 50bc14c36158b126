"""Answering one question of a bot: should this signal be taken?"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.names import PRICES
from firsttouch.bars.sides import as_sides
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, some
from firsttouch.live.deciding import Decider, Decisions, symbol_at
from firsttouch.live.feed import Feed
from firsttouch.live.present import Download, Present
from firsttouch.live.splicing import last_timestamps, names_of
from firsttouch.primaries.momentum import Momentum

_NUMBERS = ("score", "probability", "cutoff", "size")
_YEAR, _TWO_MONTHS = 250, 62


@dataclass(frozen=True)
class Score:
    """The filter's answer to a signal on the newest bar. It is true if the signal is accepted.

    Attributes:
        time: The newest bar's time.
        symbol: The signal's symbol, as the study's bars write it.
        side: 1 for a long, and −1 for a short.
        accept: Whether to take the trade.
        score: The model's output; NaN if the strategy has no filter.
        probability: The probability of a win.
        cutoff: The score above which a signal is accepted.
        size: The share of a full position, which is 0 for a signal that is rejected.
        notes: What else to know.
    """

    time: Any
    symbol: str
    side: int
    accept: bool
    score: float
    probability: float
    cutoff: float
    size: float
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.accept

    @property
    def table(self) -> pl.DataFrame:
        """All but the notes, as one row of a Polars table."""
        return pl.DataFrame([self]).drop("notes").fill_nan(None)


@dataclass(frozen=True, eq=False)
class Scores:
    """The same for several symbols. All but `time` and `notes` are arrays, with one value a symbol."""

    time: Any
    symbol: Array
    side: Array
    accept: Array
    score: Array
    probability: Array
    cutoff: Array
    size: Array
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.symbol)

    def __bool__(self) -> bool:
        raise SettingError("These are the scores of several symbols. Name one symbol, or look at accept.")

    def __getitem__(self, place: int) -> Score:
        return Score(self.time, *(column[place] for column in self._columns().values()), self.notes)  # type: ignore[call-arg]

    @property
    def table(self) -> pl.DataFrame:
        """The arrays as a Polars table."""
        return pl.DataFrame({"time": [self.time] * len(self), **self._columns()}).fill_nan(None)

    def _columns(self) -> dict[str, list[Any]]:
        return {one.name: getattr(self, one.name).tolist() for one in fields(self)[1:-1]}


@dataclass(eq=False)
class Scoring:
    """Scores from each symbol's latest bars alone, where the features need no more."""

    feed: Feed
    decider: Decider
    latest: Present | None = None
    """Serves the calls that follow for as long as they show the same newest bars."""

    def score(
        self, download: Download, symbols: Sequence[Any] | None, side: Any
    ) -> tuple[Scores, Decisions, Present]:
        """Without `symbols`, for every symbol that has a bar at the newest time."""
        feed, present = self.feed, self._unchanged(download) or self.present(download, gaps=True)
        rows = self._rows(present, download, symbols)
        notes = [*download.notes, *present.joined.notes, *self._gap_notes(present, rows)]
        present.notes.clear()
        feed.accept(present, rows, signals=self.decider.reads_primary)
        if missing := self.decider.check_peers(present):
            notes.append(
                f"The features compare symbols, and {missing:,} have no bar at that time: {some(present.stale)}."
            )
        decided = self.decider.decide(present, pl.DataFrame({"row": rows, "side": _sides(side, len(rows))}))
        self.latest, table = present, decided.table
        allowed = present.pipeline.universe.allowed[rows] & (
            rows - present.bars.starts[present.bars.codes[rows]] >= self._warm_up
        )
        names = np.array([symbol_at(present, row) for row in rows.tolist()])
        if not allowed.all():
            limits = " or ".join(["too few bars", *present.pipeline.universe.limits])
            notes.append(f"Rejected whatever the score, as in the study ({limits}): {some(names[~allowed])}.")
        numbers = {
            name: table[name].to_numpy() if name in table.columns else np.full(len(rows), np.nan)
            for name in _NUMBERS
        }
        numbers["size"] = numbers["size"] * allowed
        accept = table["accepted"].to_numpy() & allowed
        scores = Scores(
            present.time, names, table["side"].to_numpy(), accept, **numbers, notes=(*notes, *present.notes)
        )
        return scores, decided.of(allowed), present

    @property
    def _warm_up(self) -> int:
        return max((family.warm_up for family in self.feed.past.families), default=0)

    @cached_property
    def _reach(self) -> int | None:
        """How many bars of a symbol give the study's answer; None if that takes all."""
        past = self.feed.past
        settings, bars, reaches = past.settings, past.inputs.bars, [family.reach for family in past.families]
        if self.decider.reads_primary:
            is_momentum = isinstance(past.primary, Momentum) and settings.decide == "each"
            reaches.append(settings.momentum_bars if is_momentum else None)
        by_days = settings.min_traded_value is not None or settings.most_traded is not None
        # Prices at or below zero, however long ago, change the features' unit.
        if (
            None in reaches
            or settings.cusum is not None
            or (by_days and not bars.is_daily)
            or bars.close.min() <= 0
        ):
            return None
        return 1 + max([_YEAR, *filter(None, reaches)]) + _TWO_MONTHS * by_days

    def present(self, download: Download, *, gaps: bool) -> Present:
        """With no more of the known bars than the features read."""
        reach, settings = self._reach, self.feed.past.settings
        others = (
            reach is None or self.decider.reads_peers or bool(settings.most_traded or self.feed.inputs.tables)
        )
        return self.feed.present(
            download, last=reach, others=others or bool(self.feed.inputs.features), gaps=gaps
        )

    def _unchanged(self, download: Download) -> Present | None:
        """The latest present, if a download brings nothing new."""
        latest = self.latest
        if latest is None or download.tables or latest.pipeline.inputs.tables is not self.feed.inputs.tables:
            return None
        return latest if _ends_alike(download.bars, latest.bars) else None

    def _rows(self, present: Present, download: Download, symbols: Sequence[Any] | None) -> Array:
        code_of = {name: code for code, name in enumerate(names_of(present.bars))}
        given = names_of(download.bars)
        if symbols is None:
            codes = np.array([code_of[name] for name in given if name in code_of])
            return np.asarray(present.bars.starts[codes[present.fresh[codes]] + 1] - 1)
        names = [self.feed.spelled(symbol) for symbol in symbols]
        if lacking := sorted(set(names) - set(given)):
            raise DataError(f"The bars have no {some(lacking)}, only {some(given)}. Give its latest bars.")
        codes = np.array([code_of[name] for name in names], np.int64)
        rows = present.bars.starts[codes + 1] - 1
        if len(stale := rows[~present.fresh[codes]]):
            who, when = present.bars.describe(stale[0])
            raise DataError(f"{who}'s last bar is {when}, and the others' are newer. Give its latest bars.")
        return np.asarray(rows)

    def _gap_notes(self, present: Present, rows: Array) -> list[str]:
        if not (apart := present.joined.splice.apart):
            return []
        bars, error = present.bars, self.feed.known.gap_error(apart)
        short = rows[rows - bars.starts[bars.codes[rows]] < (self._reach or _YEAR) - 1]
        if {names_of(bars)[code] for code in bars.codes[short]} & set(apart):
            raise error
        return [f"{error} Until then the filter learns nothing from them, and may differ from a study's."]


def _sides(side: Any, count: int) -> Array:
    given = [side] if isinstance(side, str) or not hasattr(side, "__len__") else list(side)
    if not all(type(one) is int and one in (1, -1) for one in given):
        given = as_sides(pl.Series(given, strict=False), lambda row: "side").to_list()
    if len(given) not in (1, count) or not all(given):
        raise SettingError(
            f'side is {side!r}, but must be 1 or "long", -1 or "short", or one of these for each symbol.'
        )
    return np.resize(np.array(given, np.int32), count)


def _ends_alike(download: Bars, known: Bars) -> bool:
    """Whether each of a download's symbols has the same last two bars in both, and the newest is the same."""
    code_of = {name: code for code, name in enumerate(names_of(known))}
    codes = np.array([code_of.get(name, -1) for name in names_of(download)])
    if codes.min() < 0 or last_timestamps(download).max() != last_timestamps(known).max():
        return False
    ours, theirs = (
        np.append(stops - 1, np.maximum(stops - 2, 0))
        for stops in (download.starts[1:], known.starts[codes + 1])
    )
    return all(
        np.array_equal(getattr(download, name)[ours], getattr(known, name)[theirs], equal_nan=True)
        for name in ("timestamps", *PRICES, "volume")
        if getattr(known, name) is not None
    )
