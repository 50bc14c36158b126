"""Scoring each tested signal with a filter that knew only the trades that had closed before its refit bar."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import resolution_of
from firsttouch.compiled import Array, in_threads
from firsttouch.features import FeatureBlock
from firsttouch.models.estimators import continues, load_libraries, one_native_thread
from firsttouch.models.examples import Examples
from firsttouch.models.fitted import FittedFilter
from firsttouch.models.history import History
from firsttouch.models.schedule import Month, Period, months, years
from firsttouch.models.targets import returns_a_root_bar
from firsttouch.models.training import Fit, Method, add_trades, learn, relearn, seed_from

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

# For the progress bar, as shares of one fit.
_COST_OF_A_FOLD, _COST_OF_CONTINUING, _COST_OF_ADDING = 0.6, 0.04, 0.005


@dataclass(frozen=True, eq=False)
class _State:
    """The filter at one refit bar."""

    refit: int
    fit: Fit
    wins: Array
    """Each trade's label, by the rule that the fit learned."""
    break_even: float


@dataclass(eq=False)
class Refits:
    """One primary's filters through time.

    A full fit, with held-out folds, opens each year. At each month the default model adds the newly closed
    trades to its sums, and any other is fitted afresh with that year's calibration. Weeks and days descend
    from their month. So a filter depends on no refit before its own year, and threads can share the work.
    """

    history: History
    features: FeatureBlock
    """One row a trade."""
    bars: Bars
    times: pl.Series
    """The tested closes."""
    method: Method
    keep: float | None = None
    threshold: float | None = None
    seed: int = 0
    folds_each_month: bool = False
    """Whether every month has a full fit."""
    fitted: dict[tuple[int, ...], Fit] | None = None
    """If given, each fresh fit is taken from here, or kept here, by what it learned from."""
    _stopped: bool = False

    def scores(
        self,
        schedules: tuple[str, ...],
        since: int,
        advance: Callable[[float], None] = lambda cost: None,
        visits: Sequence[Visit] = (),
    ) -> dict[str, pl.DataFrame]:
        """For each schedule, `SCORE_COLUMNS` with one row for each trade from the timestamp `since` on.

        `advance` hears of each piece of work as it ends, in the units of `cost`.
        """
        first, self._stopped = self.history.count(since), False
        count = len(self.history.trades) - first
        found = {name: {column: np.full(count, np.nan) for column in SCORE_COLUMNS} for name in schedules}
        for columns in found.values():
            columns["trained_until"] = np.zeros(count, np.int64)

        def open_year(refit: int) -> _State:
            with one_native_thread():
                state = self._fresh(refit)
            advance(self._cost_of_full_fit)
            return state

        def run(job: tuple[_State, list[Month]]) -> None:
            state, some_months = job
            with one_native_thread():
                for month in some_months:
                    state = self._at_month(state, month.refit)
                    for schedule, periods in month.periods.items():
                        for period, updated in self._updated(state, periods):
                            self._record(found[schedule], first, self._rows(period, since), updated)
                    for visit in visits:
                        periods = next(periods for periods in month.periods.values() if periods)
                        rows = self._rows(Period(periods[0].refit, periods[-1].until), since)
                        visit(self._described(state), rows, self._seed(month.refit))
                    advance(self._cost_of(month))

        needed = self._years(schedules, since)
        load_libraries(self.method.model)
        try:
            with one_native_thread():
                opened = list(zip(in_threads(open_year, needed), needed.values(), strict=True))
                if self._keeps_sums:
                    # These steps are so short that threads would only wait for each other.
                    for job in opened:
                        run(job)
                else:
                    in_threads(run, [(state, [month]) for state, some in opened for month in some])
        except BaseException:
            self._stopped = True  # the other threads end at their next refit
            raise
        return {schedule: self._table(columns) for schedule, columns in found.items()}

    def filter_at(self, timestamp: int, schedule: str) -> FittedFilter:
        """The filter that is in force at a tested close, or after the last."""
        for year in reversed(self._all_years((schedule,))):
            for month in reversed(year):
                if periods := [period for period in month.periods[schedule] if period.refit <= timestamp]:
                    load_libraries(self.method.model)
                    with one_native_thread():
                        state = self._at_month(self._fresh(year[0].refit), month.refit)
                        *_, (_, state) = self._updated(state, periods if self._continues else periods[-1:])
                    return self._described(state)
        raise AssertionError("The first tested close is a refit.")

    def cost(self, schedules: tuple[str, ...], since: int) -> float:
        """The work of `scores`."""
        needed = self._years(schedules, since).values()
        return sum(self._cost_of_full_fit + sum(map(self._cost_of, year)) for year in needed)

    @property
    def _cost_of_full_fit(self) -> float:
        return 1 + self.method.n_splits * _COST_OF_A_FOLD

    def _cost_of(self, month: Month) -> float:
        updates = sum(period.refit > month.refit for each in month.periods.values() for period in each)
        update = _COST_OF_ADDING if self.method.is_ridge else _COST_OF_CONTINUING if self._continues else 1.0
        return updates * update + (_COST_OF_CONTINUING if self._keeps_sums or self.folds_each_month else 1.0)

    @property
    def _keeps_sums(self) -> bool:
        """Whether a month needs no fresh fit, because the trades that the model has keep their weights."""
        return self.method.is_ridge and self.method.weighs_alone and not self.method.bagging

    @cached_property
    def _continues(self) -> bool:
        """Whether a refit depends on each one before it in its month."""
        return continues(self.method.model) or (self.method.is_ridge and not self.method.weighs_alone)

    @cached_property
    def side(self) -> Array:
        return self.history.trades["side"].cast(pl.Float32).to_numpy()

    @cached_property
    def _trades(self) -> pl.DataFrame:
        """What weights and folds read of the trades."""
        trades, names = self.history.trades, ["time", "exit_time", "volatility", "bars_held"]
        if not self.method.weighs_alone or self.method.bagging:
            names += [name for name in ("symbol", "bar") if name in trades.columns]
        return trades.select(
            *names, realized_return=pl.Series(self.history.returns, nan_to_null=True)
        ).rechunk()

    @cached_property
    def _payoff_parts(self) -> tuple[Array, Array]:
        return returns_a_root_bar(self._trades).to_numpy(), self._trades["volatility"].to_numpy()

    def _rows(self, period: Period, since: int) -> slice:
        first = max(period.refit, since)
        return slice(self.history.count(first), self.history.count(max(first, period.until)))

    def _all_years(self, schedules: tuple[str, ...]) -> list[list[Month]]:
        every = months(self.times, schedules)
        return (
            [[month] for month in every] if self.folds_each_month else years(every, self.history.closed_count)
        )

    def _years(self, schedules: tuple[str, ...], since: int) -> dict[int, list[Month]]:
        """By the time of its full fit, each year's months and periods that have signals, or lead up to some."""

        def needed(periods: list[Period]) -> list[Period]:
            used = [period for period in periods if (rows := self._rows(period, since)).stop > rows.start]
            return periods[: periods.index(used[-1]) + 1] if used and self._continues else used

        found = {}
        for year in self._all_years(schedules):
            each = (
                Month(month.refit, {schedule: needed(periods) for schedule, periods in month.periods.items()})
                for month in year
            )
            if with_signals := [month for month in each if any(month.periods.values())]:
                found[year[0].refit] = with_signals
        return found

    def _seed(self, timestamp: int) -> int:
        """From `seed` and the refit's time alone, whatever unit the times are stored in."""
        seconds = timestamp * (resolution_of(self.times.dtype) or 1) // 10**9
        return int(np.random.SeedSequence([self.seed, seconds % 2**63]).generate_state(1)[0])

    def _past(self, timestamp: int, wins: Array) -> Examples:
        count, closed = self.history.count(timestamp), self.history.closed(timestamp)
        values, trades = self.features.values[:count], self._trades[:count]
        return Examples(values, self.side[:count], wins[:count], closed, trades, self.bars)

    def _fresh(self, timestamp: int, earlier: Fit | None = None) -> _State:
        wins = self.history.wins(timestamp)
        past, fitted = self._past(timestamp, wins), {} if self.fitted is None else self.fitted
        key: tuple[int, ...] = ()
        if self.fitted is not None:
            outcomes = (past.labels + self.history.returns[past.closed]).astype(np.float32)
            key = timestamp, zlib.crc32(past.values.data), zlib.crc32(outcomes.data)
        if key not in fitted:
            seed = seed_from(np.random.RandomState(self._seed(timestamp)))
            fitted[key] = learn(self.method, past, self.features.directional, seed, earlier)
        return _State(timestamp, fitted[key], wins, self.history.break_even(wins, timestamp))

    def _at_month(self, state: _State, refit: int) -> _State:
        """A month's first filter, from an earlier one of its year."""
        if refit == state.refit:
            return state
        if not self._keeps_sums:
            return self._fresh(refit, state.fit)
        state = self._update(state, refit)
        return replace(state, fit=state.fit.at_present(self._past(refit, state.wins)))

    def _updated(self, state: _State, periods: list[Period]) -> Iterator[tuple[Period, _State]]:
        """Each period's filter, which descends from the month's first."""
        for period in periods:
            if self._stopped:
                return
            if period.refit > state.refit:
                state = self._update(state, period.refit)
            yield period, state

    def _update(self, state: _State, refit: int) -> _State:
        new, fit = self.history.closed_between(state.refit, refit), state.fit
        if self.method.is_ridge:
            prepared = fit.scorer.inputs.prepare(self.features.values, self.side, new)
            targets = fit.targets(state.wins[new], *(part[new] for part in self._payoff_parts))
            weights = 1.0 if self.method.weighs_alone else fit.weights(self._past(refit, state.wins), new)
            fit = add_trades(fit, prepared, targets, weights)
        else:
            fit = relearn(fit, self._past(refit, state.wins), new, self._seed(refit))
        return _State(refit, fit, state.wins, state.break_even)

    def _described(self, state: _State) -> FittedFilter:
        refitted_at, trained_until = self.history.times(
            np.array([state.refit, self.history.last_exit(state.refit)])
        )
        return FittedFilter(
            scorer=state.fit.scorer,
            columns=self.features.names,
            refitted_at=refitted_at,
            trained_until=trained_until,
            break_even=state.break_even,
            keep=self.keep,
            threshold=self.threshold,
        )

    def _record(self, columns: dict[str, Array], first: int, rows: slice, state: _State) -> None:
        """Score some rows of the trades into columns that begin at the row `first`."""
        if rows.stop == rows.start:
            return
        scorer, places = state.fit.scorer, slice(rows.start - first, rows.stop - first)
        prepared = scorer.inputs.prepare(self.features.values[rows], self.side[rows])
        for name, values in scorer.score_columns(
            prepared, self.keep, self.threshold, state.break_even
        ).items():
            columns[name][places] = values
        columns["won"][places] = state.wins[rows]
        columns["trained_until"][places] = self.history.last_exit(state.refit)

    def _table(self, columns: dict[str, Array]) -> pl.DataFrame:
        return pl.DataFrame(columns, nan_to_null=True).cast({"trained_until": self.times.dtype})
