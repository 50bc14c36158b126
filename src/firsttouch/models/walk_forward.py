"""Fitting the filter again and again, each time on the trades that had closed before its refit bar.

A full fit, with held-out folds, opens each year. At each month the default model adds the newly closed trades to
its sums, and any other is fitted afresh with that year's calibration. Weeks and days descend from their month.
So a filter depends on no refit before its own year, and threads can share the work.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import resolution_of
from firsttouch.bars.user_warnings import warnings_shown_once
from firsttouch.compiled import Array, in_threads
from firsttouch.features.block import FeatureNames
from firsttouch.models.estimators import continues, load_libraries, one_native_thread
from firsttouch.models.examples import Examples
from firsttouch.models.fitted import FittedFilter
from firsttouch.models.history import History
from firsttouch.models.schedule import Month, Period, months, years
from firsttouch.models.targets import returns_a_root_bar
from firsttouch.models.training import Fit, Method, add_trades, learn, relearn, seed_from

Result = TypeVar("Result")

# For the progress bar, as shares of one fit.
_COST_OF_A_FOLD, _COST_OF_CONTINUING, _COST_OF_ADDING = 0.6, 0.04, 0.005


@dataclass(frozen=True, eq=False)
class FittedMonth:
    """The filters that descend from one month's first refit."""

    first: FittedFilter
    seed: int
    filters: dict[str, dict[int, FittedFilter]]
    """For each schedule that has any, by the timestamp of their refit."""
    served: dict[str, slice]
    """For the same schedules, the rows of the history's trades that those filters score."""


@dataclass(frozen=True, eq=False)
class _State:
    """The filter at one refit bar."""

    refit: int
    fit: Fit
    min_return: float
    wins: Array
    """Each trade's label, by the rule that the fit learned."""
    break_even: float


@dataclass(frozen=True, eq=False)
class Training:
    """What one primary's filters learn from, and how."""

    history: History
    features: FeatureNames
    bars: Bars
    times: pl.Series
    """The tested closes."""
    method: Method
    keep: float | None
    threshold: float | None
    seed: int
    folds_each_month: bool
    """Whether every month has a full fit."""

    def fit_filters(self, schedule: str, timestamps: Array) -> dict[int, FittedFilter]:
        """The filters that are in force at some timestamps, by the timestamp of their refit."""
        fitted = self.walk_forward((schedule,), np.unique(timestamps), lambda month: month.filters[schedule])
        return {refit: one for filters in fitted for refit, one in filters.items()}

    def filter_at(self, schedule: str, timestamp: int) -> FittedFilter:
        """The filter that is in force at a tested close, or after the last."""
        return self.fit_filters(schedule, np.array([timestamp])).popitem()[1]

    @warnings_shown_once()
    def walk_forward(
        self,
        schedules: tuple[str, ...],
        timestamps: Array,
        use: Callable[[FittedMonth], Result],
        advance: Callable[[float], None] = lambda share: None,
    ) -> list[Result]:
        """`use(month)` for each month whose filters are in force at some of the sorted `timestamps`.

        A long study's models do not fit in memory together, so each month's are let go once they are used.
        `advance` hears of each piece of work as it ends, as a share of the whole.
        """
        needed, stopped = self._years(schedules, timestamps), threading.Event()
        full_fit = 1 + self.method.n_splits * _COST_OF_A_FOLD
        total = sum(full_fit + sum(map(self._cost_of, year)) for year in needed.values())

        def open_year(refit: int) -> _State:
            with one_native_thread():
                state = self._fresh(refit)
            advance(full_fit / total)
            return state

        def go_on(job: tuple[_State, list[Month]]) -> list[Result]:
            (state, some_months), results = job, []
            with one_native_thread():
                for month in some_months:
                    state = self._at_month(state, month.refit)
                    results.append(use(self._fitted_month(state, month, stopped)))
                    advance(self._cost_of(month) / total)
            return results

        load_libraries(self.method.model)
        try:
            with one_native_thread():
                opened = list(zip(in_threads(open_year, needed), needed.values(), strict=True))
                if self._keeps_sums:
                    # These steps are so short that threads would only wait for each other.
                    return [result for job in opened for result in go_on(job)]
                jobs = [(state, [month]) for state, some_months in opened for month in some_months]
                return [result for results in in_threads(go_on, jobs) for result in results]
        finally:
            stopped.set()  # after an error or an interrupt, the other threads end at their next refit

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
    def _trades(self) -> pl.DataFrame:
        """What weights and folds read of the trades."""
        trades, names = self.history.trades, ["time", "exit_time", "volatility", "bars_held"]
        if not self.method.weighs_alone or self.method.bagging:
            names += [name for name in ("symbol", "bar") if name in trades.columns]
        net_returns = pl.Series(self.history.returns, nan_to_null=True)
        return trades.select(*names, realized_return=net_returns).rechunk()

    @cached_property
    def _payoff_parts(self) -> tuple[Array, Array]:
        return returns_a_root_bar(self._trades).to_numpy(), self._trades["volatility"].to_numpy()

    def _years(self, schedules: tuple[str, ...], timestamps: Array) -> dict[int, list[Month]]:
        """By the time of its full fit, each year's months and periods that hold a timestamp, or lead up to one."""

        def needed(periods: list[Period]) -> list[Period]:
            used = [one for one in periods if one.holds_any(timestamps)]
            return periods[: periods.index(used[-1]) + 1] if used and self._continues else used

        every, found = months(self.times, schedules), dict[int, list[Month]]()
        runs = [[one] for one in every] if self.folds_each_month else years(every, self.history.closed_count)
        for year in runs:
            for month in year:
                periods = {schedule: used for schedule, own in month.periods.items() if (used := needed(own))}
                if periods:
                    found.setdefault(year[0].refit, []).append(Month(month.refit, periods))
        return found

    def _seed(self, timestamp: int) -> int:
        """From `seed` and the refit's time alone, whatever unit the times are stored in."""
        seconds = timestamp * (resolution_of(self.times.dtype) or 1) // 10**9
        return int(np.random.SeedSequence([self.seed, seconds % 2**63]).generate_state(1)[0])

    def _past(self, timestamp: int, wins: Array) -> Examples:
        history, count = self.history, self.history.count(timestamp)
        known = history.values[:count], history.side[:count], wins[:count]
        return Examples(*known, history.closed(timestamp), self._trades[:count], self.bars)

    def _fresh(self, timestamp: int, earlier: Fit | None = None) -> _State:
        min_return = self.history.min_return_at(timestamp)
        wins, seed = self.history.wins(min_return), seed_from(np.random.RandomState(self._seed(timestamp)))
        fit = learn(self.method, self._past(timestamp, wins), self.features.directional, seed, earlier)
        return _State(timestamp, fit, min_return, wins, self.history.break_even(wins, timestamp))

    def _at_month(self, state: _State, refit: int) -> _State:
        """A month's first filter, from an earlier one of its year."""
        if refit == state.refit:
            return state
        if not self._keeps_sums:
            return self._fresh(refit, state.fit)
        state = self._update(state, refit)
        return replace(state, fit=state.fit.at_present(self._past(refit, state.wins)))

    def _fitted_month(self, first: _State, month: Month, stopped: threading.Event) -> FittedMonth:
        def descendants(periods: list[Period]) -> Iterator[tuple[int, FittedFilter]]:
            state = first
            for period in periods:
                if stopped.is_set():
                    raise InterruptedError
                if period.refit > state.refit:
                    state = self._update(state, period.refit)
                yield period.refit, self._described(state)

        filters = {schedule: dict(descendants(periods)) for schedule, periods in month.periods.items()}
        served = {
            schedule: slice(self.history.count(periods[0].refit), self.history.count(periods[-1].until))
            for schedule, periods in month.periods.items()
        }
        return FittedMonth(self._described(first), self._seed(month.refit), filters, served)

    def _update(self, state: _State, refit: int) -> _State:
        new, fit = self.history.closed_between(state.refit, refit), state.fit
        if self.method.is_ridge:
            prepared = fit.scorer.inputs.prepare(self.history.values, self.history.side, new)
            targets = fit.targets(state.wins[new], *(part[new] for part in self._payoff_parts))
            weights = 1.0 if self.method.weighs_alone else fit.weights(self._past(refit, state.wins), new)
            fit = add_trades(fit, prepared, targets, weights)
        else:
            fit = relearn(fit, self._past(refit, state.wins), new, self._seed(refit))
        return replace(state, refit=refit, fit=fit)

    def _described(self, state: _State) -> FittedFilter:
        return FittedFilter(
            scorer=state.fit.scorer,
            columns=self.features.names,
            break_even=state.break_even,
            min_return=state.min_return,
            keep=self.keep,
            threshold=self.threshold,
            timestamps=(state.refit, self.history.last_exit(state.refit)),
            time_type=self.history.time_type,
        )
