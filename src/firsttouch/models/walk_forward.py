"""Scoring each tested signal with a filter that knew only the trades that had closed before its refit bar."""

import zlib
from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import resolution_of
from firsttouch.compiled import Array, in_threads
from firsttouch.features import FeatureBlock
from firsttouch.models.estimators import one_native_thread
from firsttouch.models.fitted import FittedFilter
from firsttouch.models.history import History
from firsttouch.models.labeler import MetaLabeler
from firsttouch.models.network import Network
from firsttouch.models.schedule import Month, Period, months
from firsttouch.sizing import bet_size

SCORE_COLUMNS = {
    "score": "The model's output.",
    "probability": "The probability of a win.",
    "percentile": "The share of the past year's signals that scored lower.",
    "cutoff": "The score above which the signal is accepted.",
    "break_even": "The probability at which the past's mean win and mean loss cancel.",
    "ecdf": "The size by the empirical distribution of the past year's probabilities.",
    "won": "How the trade turned out, by the rule that its model learned; null while it is open.",
    "trained_until": "The latest exit that the model learned from.",
}

Visit = Callable[[FittedFilter, slice, int], None]
"""Is shown each month's first filter, the month's rows of the trades, and the month's seed."""

_COST_OF_CONTINUING = 0.04
"""Beside a fit, in which most of the time goes."""


@dataclass(eq=False)
class Refits:
    """One primary's filters through time. Months are independent, so threads share them out."""

    history: History
    features: FeatureBlock
    """One row a trade."""
    bars: Bars
    times: pl.Series
    """The tested closes."""
    labeler: MetaLabeler
    """Unfitted. Each month fits a copy."""
    seed: int = 0
    fitted: dict[tuple[int, ...], MetaLabeler] | None = None
    """If given, each month's fresh fit is taken from here, or kept here, by what it learned from."""
    _stopped: bool = False

    def scores(
        self,
        schedules: tuple[str, ...],
        since: int,
        advance: Callable[[float], None] = lambda cost: None,
        visit: Visit | None = None,
    ) -> dict[str, pl.DataFrame]:
        """For each schedule, `SCORE_COLUMNS` with one row a trade; null before the timestamp `since`.

        `advance` hears of each piece of work as it ends, in the units of `cost`.
        """
        count, self._stopped = len(self.history.trades), False
        found = {name: {column: np.full(count, np.nan) for column in SCORE_COLUMNS} for name in schedules}
        for columns in found.values():
            columns["trained_until"] = np.zeros(count, np.int64)

        def run(month: Month) -> None:
            wins = self.history.wins(month.refit)
            with one_native_thread():
                fresh = self._fresh(month.refit, wins)
                advance(self._fit_cost)
                for schedule, periods in month.periods.items():
                    for period, fitted in self._updated(fresh, month.refit, periods, wins, advance):
                        self._record(found[schedule], self._rows(period, since), fitted, period, wins)
                if visit is not None:
                    periods = next(periods for periods in month.periods.values() if periods)
                    rows = self._rows(Period(periods[0].refit, periods[-1].until), since)
                    visit(self._described(fresh, month.refit, 0.5), rows, self._seed(month.refit))

        try:
            with one_native_thread():
                in_threads(run, self._months(schedules, since))
        except BaseException:
            self._stopped = True  # the other threads end at their next refit
            raise
        return {schedule: self._table(columns) for schedule, columns in found.items()}

    def filter_at(self, timestamp: int, schedule: str) -> FittedFilter:
        """The filter that is in force at a tested close, or after the last."""
        for month in reversed(months(self.times, (schedule,))):
            if periods := [period for period in month.periods[schedule] if period.refit <= timestamp]:
                wins, periods = self.history.wins(month.refit), periods if self._continues else periods[-1:]
                with one_native_thread():
                    updates = self._updated(self._fresh(month.refit, wins), month.refit, periods, wins)
                    return list(updates)[-1][1]
        raise AssertionError("The first tested close is a refit.")

    def cost(self, schedules: tuple[str, ...], since: int) -> float:
        """The work of `scores`."""
        needed = self._months(schedules, since)
        updates = sum(
            period.refit > month.refit
            for month in needed
            for each in month.periods.values()
            for period in each
        )
        return len(needed) * self._fit_cost + updates * self._update_cost

    @property
    def _continues(self) -> bool:
        return isinstance(self.labeler.model, Network) or self.labeler.model == "network"

    @property
    def _fit_cost(self) -> float:
        return 1.0 + self.labeler.n_splits * 0.6

    @property
    def _update_cost(self) -> float:
        return _COST_OF_CONTINUING if self._continues else 1.0

    @cached_property
    def side(self) -> Array:
        return self.history.trades["side"].cast(pl.Float32).to_numpy()

    @cached_property
    def _trades(self) -> pl.DataFrame:
        """What weights and folds read of the trades."""
        labeler, trades = self.labeler, self.history.trades
        names = ["time", "exit_time", "side", "realized_return", "volatility"]
        if labeler.weights not in ("none", "payoff") or labeler.decay is not None or labeler.bagging:
            names += [name for name in ("symbol", "bar", "bars_held") if name in trades.columns]
        return trades.select(names)

    def _rows(self, period: Period, since: int) -> slice:
        first = max(period.refit, since)
        return slice(self.history.count(first), self.history.count(max(first, period.until)))

    def _months(self, schedules: tuple[str, ...], since: int) -> list[Month]:
        """With the periods that have signals, and for a network the earlier ones that it learns its way through."""

        def needed(periods: list[Period]) -> list[Period]:
            used = [period for period in periods if (rows := self._rows(period, since)).stop > rows.start]
            return periods[: periods.index(used[-1]) + 1] if used and self._continues else used

        every = (
            Month(month.refit, {schedule: needed(periods) for schedule, periods in month.periods.items()})
            for month in months(self.times, schedules)
        )
        return [month for month in every if any(month.periods.values())]

    def _seed(self, timestamp: int) -> int:
        """From `seed` and the refit's time alone, whatever unit the times are stored in."""
        seconds = timestamp * (resolution_of(self.times.dtype) or 1) // 10**9
        return int(np.random.SeedSequence([self.seed, seconds % 2**63]).generate_state(1)[0])

    def _past(self, timestamp: int, wins: Array) -> dict[str, Any]:
        count = self.history.count(timestamp)
        labels = np.where(self.history.closed(timestamp), wins[:count], np.nan)
        return {
            "X": self.features.values[:count],
            "y": labels,
            "trades": self._trades[:count],
            "bars": self.bars,
        }

    def _fresh(self, timestamp: int, wins: Array) -> MetaLabeler:
        labeler, past = copy(self.labeler), self._past(timestamp, wins)
        labeler.random_state, labeler.directional = self._seed(timestamp), list(self.features.directional)
        if self.fitted is None:
            return labeler.fit(**past)
        outcomes = past["y"] + self.history.returns[: len(past["y"])]
        key = timestamp, zlib.crc32(past["X"]), zlib.crc32(np.nan_to_num(outcomes).astype(np.float32).data)
        if key not in self.fitted:
            self.fitted[key] = labeler.fit(**past)
        return self.fitted[key]

    def _updated(
        self,
        fresh: MetaLabeler,
        learned: int,
        periods: list[Period],
        wins: Array,
        advance: Callable[[float], None] = lambda cost: None,
    ) -> Iterator[tuple[Period, FittedFilter]]:
        """Each period's filter, which descends from the month's fresh fit. It holds only until the next."""
        labeler, break_even = copy(fresh), self.history.break_even(wins, learned)
        labeler.models_ = deepcopy(fresh.models_) if self._continues else fresh.models_
        for period in periods:
            if self._stopped:
                return
            if period.refit > learned:
                exits = self.history.exits[: self.history.count(period.refit)]
                new = (exits >= learned) & (exits < period.refit)
                labeler.update(**self._past(period.refit, wins), new=new, seed=self._seed(period.refit))
                learned = period.refit
                advance(self._update_cost)
            yield period, self._described(labeler, period.refit, break_even)

    def _described(self, labeler: MetaLabeler, refit: int, break_even: float) -> FittedFilter:
        refitted_at, trained_until = self.history.times(np.array([refit, self.history.last_exit(refit)]))
        return FittedFilter(labeler, self.features.names, refitted_at, trained_until, break_even)

    def _record(
        self, columns: dict[str, Array], rows: slice, fitted: FittedFilter, period: Period, wins: Array
    ) -> None:
        if rows.stop == rows.start:
            return
        assessed = fitted.labeler.assess(self.features.values[rows], self.side[rows])
        recent = fitted.labeler.recent_probabilities()
        values = vars(assessed) | {
            "cutoff": fitted.cutoff,
            "break_even": fitted.break_even,
            "ecdf": bet_size(assessed.probability, "ecdf", break_even=fitted.break_even, past=recent),
            "won": wins[rows],
            "trained_until": self.history.last_exit(period.refit),
        }
        for name, column in columns.items():
            column[rows] = values[name]

    def _table(self, columns: dict[str, Array]) -> pl.DataFrame:
        table = pl.DataFrame(columns, nan_to_null=True)
        trained = pl.when(pl.col("score").is_not_null()).then("trained_until")
        return table.with_columns(trained_until=trained.cast(self.times.dtype))
