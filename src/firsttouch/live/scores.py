"""Answering one question of a bot: should this signal be taken?"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.sides import as_sides
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, some
from firsttouch.live.latest import LatestRun
from firsttouch.live.splicing import names_of
from firsttouch.primaries.momentum import Momentum
from firsttouch.research.plans import Plan
from firsttouch.research.steps.trades import as_signals

_NUMBERS = ("score", "probability", "cutoff", "size")
YEAR, _TWO_MONTHS = 250, 62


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


def history_needed(past: Plan, reads_primary: bool) -> int | None:
    """How many bars of a symbol give the study's score; None if that takes all."""
    settings, bars, reaches = past.settings, past.inputs.bars, [family.reach for family in past.families()]
    if reads_primary:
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
    return 1 + max([YEAR, *filter(None, reaches)]) + _TWO_MONTHS * by_days


def made_up_signals(latest: LatestRun, names: Sequence[str] | None, side: Any) -> pl.DataFrame:
    """A signal on the newest bar for each of some symbols, or for all of the download's that have that bar."""
    bars, given = latest.bars, names_of(latest.download)
    code_of = {name: code for code, name in enumerate(names_of(bars))}
    if names is None:
        names = [name for name in given if name in code_of and latest.fresh[code_of[name]]]
    elif lacking := sorted(set(names) - set(given)):
        raise DataError(f"The bars have no {some(lacking)}, only {some(given)}. Give its latest bars.")
    codes = np.array([code_of[name] for name in names], np.int64)
    rows = bars.starts[codes + 1] - 1
    if len(stale := rows[~latest.fresh[codes]]):
        who, when = bars.describe(stale[0])
        raise DataError(f"{who}'s last bar is {when}, and the others' are newer. Give its latest bars.")
    return as_signals(bars, rows, _sides(side, len(rows)))


def allowed_signals(latest: LatestRun, rows: Array) -> Array:
    """Whether a study would have made a trade of a signal on each of some rows."""
    bars, universe = latest.bars, latest.plan.universe
    allowed: Array = universe.allowed[rows] & (rows - bars.starts[bars.codes[rows]] >= latest.plan.warm_up)
    if not allowed.all():
        limits, names = " or ".join(["too few bars", *universe.limits]), latest.symbols_at(rows[~allowed])
        latest.notes.append(f"Rejected whatever the score, as in the study ({limits}): {some(names)}.")
    return allowed


def scores_of(latest: LatestRun, decided: pl.DataFrame, allowed: Array, notes: Sequence[str]) -> Scores:
    """The answers to some made-up signals."""
    numbers = {
        name: decided[name].to_numpy() if name in decided.columns else np.full(len(decided), np.nan)
        for name in _NUMBERS
    }
    numbers["size"] = numbers["size"] * allowed
    names = np.array(latest.symbols_at(decided["row"].to_numpy()).to_list())
    accept = decided["accepted"].to_numpy() & allowed
    return Scores(latest.time, names, decided["side"].to_numpy(), accept, **numbers, notes=tuple(notes))


def _sides(side: Any, count: int) -> Array:
    given = [side] if isinstance(side, str) or not hasattr(side, "__len__") else list(side)
    given = as_sides(pl.Series(given, strict=False), lambda row: "side").to_list()
    if len(given) not in (1, count) or not all(given):
        raise SettingError(
            f'side is {side!r}, but must be 1 or "long", -1 or "short", or one of these for each symbol.'
        )
    return np.resize(np.array(given, np.int32), count)
