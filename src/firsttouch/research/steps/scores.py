"""The filter's answer to each tested signal."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.features import FeatureBlock
from firsttouch.models.estimators import is_regressor
from firsttouch.models.history import History
from firsttouch.models.importance import Permutations
from firsttouch.models.training import Fit, Method
from firsttouch.models.walk_forward import Refits, Visit
from firsttouch.portfolio import Market
from firsttouch.research.settings.acceptance import AcceptanceSettings
from firsttouch.research.settings.filter import FilterSettings

_ALSO_UNFILTERED = ("refit", "net_of_costs", "seed", "rank")


@dataclass(frozen=True, eq=False)
class Filter:
    """One primary's walk-forward, over the signals that it is asked about."""

    refits: Refits
    asked: Array
    """For each trade, the row of `refits` whose answer it gets."""
    market: Market

    def check(self, primary: str) -> None:
        """Refuse to learn from too little."""
        self.refits.history.check_enough(primary, *self.market.calendar[[0, -1]])

    def cost(self, schedules: tuple[str, ...]) -> float:
        return self.refits.cost(schedules, self.market.calendar[0])

    def score(
        self,
        schedules: tuple[str, ...],
        first: int,
        advance: Callable[[float], None],
        *,
        explained: bool,
        visit: Visit | None = None,
    ) -> tuple[dict[str, pl.DataFrame], pl.DataFrame | None]:
        """Each schedule's scores for the trades from the `first` on, and if `explained` the features' importance."""
        history, asked = self.refits.history, self.asked[first:]
        since = int(history.signalled[asked.min()]) if len(asked) else int(self.market.calendar[-1]) + 1
        offset = history.count(since)
        permutations = Permutations(self.refits.features, self.refits.side, offset)
        visits = [permutations.visit] * explained + ([visit] if visit else [])
        scores = self.refits.scores(schedules, since, advance, visits)
        importance = None
        if explained:
            steps = self.market.steps[history.trades["row"][offset:].to_numpy()]
            importance = permutations.table(scores[schedules[0]]["won"].to_numpy(), steps)
        if len(history.trades) == len(self.asked):
            return {schedule: table[first - offset :] for schedule, table in scores.items()}, importance
        # An answer that is handed on to later bars is judged by its first bar's trade alone.
        won = pl.when(pl.Series(asked).is_first_distinct()).then("won")
        return {
            name: table[asked - offset].with_columns(won=won) for name, table in scores.items()
        }, importance


def make_filter(
    trades: pl.DataFrame,
    costs: Array,
    features: FeatureBlock,
    market: Market,
    model: Any,
    settings: FilterSettings,
    cutoff: AcceptanceSettings,
    fitted: dict[Any, Fit] | None,
) -> Filter:
    """Set the walk-forward up. Nothing is trained yet."""
    asked = np.arange(len(trades))
    if settings.decide == "once":
        firsts, asked = np.unique(first_bars(trades, market), return_inverse=True)
        trades, costs, features = (
            trades[firsts],
            costs[firsts],
            replace(features, values=features.values[firsts]),
        )
    signalled = market.panel.timestamps[trades["row"].to_numpy()]
    history = History(trades, signalled, settings.label, settings.min_return, settings.top, costs)
    method = Method(
        model,
        settings.weights,
        keeps_a_share=cutoff.threshold is None,
        follows_win_rate=settings.recalibrate == "yearly",
        **{name: getattr(settings, name) for name in Method.SHARED_SETTINGS},
    )
    refits = Refits(
        history,
        features,
        market.panel,
        market.times,
        method,
        keep=cutoff.keep,
        threshold=cutoff.threshold,
        seed=settings.seed,
        folds_each_month=settings.recalibrate == "monthly",
        fitted=fitted,
    )
    return Filter(refits, asked, market)


def unused_by_filter(model: Any, settings: FilterSettings, cutoff: AcceptanceSettings) -> dict[str, str]:
    """The settings that mean nothing to one filter, each with what it would need."""
    if not settings.schedules:
        names = [*FilterSettings.model_fields, *AcceptanceSettings.model_fields]
        return {name: 'a filter, such as refit="monthly"' for name in names if name not in _ALSO_UNFILTERED}
    needs = {}
    if model == "ridge" or (model in ("logistic", "boosting") and not settings.bagging):
        needs["seeds"] = 'a model that is random, such as "network" or "forest"'
    if is_regressor(model):
        if settings.weights == "none":
            needs["weights"] = "a classifier as the model, since a regressor always learns the payoff"
    elif cutoff.threshold is not None and settings.weights != "payoff" and not settings.calibrate:
        needs["n_splits"] = "calibrate, keep or payoff weights"
    return needs


def first_bars(trades: pl.DataFrame, market: Market) -> Array:
    """For each trade, the first of its run: signals on one side, on a symbol's consecutive bars, from `start` on."""
    order = np.argsort(trades["row"].to_numpy(), kind="stable")
    rows, side = (trades[name].to_numpy()[order] for name in ("row", "side"))
    alike = np.column_stack(
        [rows - np.arange(len(rows)), side, market.panel.codes[rows], market.steps[rows] < 0]
    )
    starts_run = np.append(True, (alike[1:] != alike[:-1]).any(axis=1))
    firsts = np.empty(len(rows), np.int64)
    firsts[order] = order[starts_run][np.cumsum(starts_run) - 1]
    return firsts
