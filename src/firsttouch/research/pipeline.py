"""The one pipeline of a study, a sweep and live orders.

    bars → signals → trades → + features → + score → + size → portfolio

Only this file knows the order of the steps. Each runs when its result is first asked for, and once.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError
from firsttouch.features import Feature, FeatureBlock, feature_block
from firsttouch.features.differencing import smallest_stationary_d
from firsttouch.features.scaled import FEWEST_MEMBERS
from firsttouch.models.scorer import default_keep
from firsttouch.models.walk_forward import Visit
from firsttouch.portfolio import PreparedTrades, ResolvedRules, round_trip_costs
from firsttouch.primaries import Primary
from firsttouch.primaries.built_in import rules_by_parameter
from firsttouch.research.code import is_estimator, load_model, load_primaries, primary_sources
from firsttouch.research.inputs import Inputs
from firsttouch.research.settings import UNFILTERED, Settings
from firsttouch.research.settings.model import STEP_OF
from firsttouch.research.steps.account import Scenario, account_rules, prepare, resolved_account
from firsttouch.research.steps.features import feature_families
from firsttouch.research.steps.scores import Filter, make_filter, unused_by_filter
from firsttouch.research.steps.signals import make_primary, unused_by
from firsttouch.research.steps.sizes import add_rank, add_sizes
from firsttouch.research.steps.trades import Exits, find_exits, make_trades
from firsttouch.research.steps.universe import Universe, find_universe

STAGES = ("trades", "features", "scores", "portfolio")
"""A setting changes its own stage and later ones, never an earlier one."""

_WITH_A_WARM_UP = ("scaled_features", "standard_features", "market_features")
_KEPT = {
    "trades": ("universe", "exits", "trades", "prepared"),
    "features": ("features",),
    "scores": ("scores", "_scores_by_costs"),
}


@dataclass(eq=False)
class Pipeline:
    """One primary's way from the bars to its scenarios."""

    inputs: Inputs
    settings: Settings
    name: str
    source: Any
    """A built-in name, "signals", "ledger", a function of bars, or a classifier."""
    model: Any
    since: int | None = None
    """The timestamp from which signals are tested, if later than the start: live orders need only the newest."""
    fitted: dict[Any, Any] | None = None
    """Where to keep each month's fit, so that a pipeline on longer bars need not repeat it."""
    importance: pl.DataFrame | None = field(default=None, init=False)
    _scores_by_costs: dict[int, dict[str, pl.DataFrame]] = field(default_factory=dict, init=False)
    """Shared by the pipelines that differ only in later stages, so that each set of costs is learned once."""
    _scenarios: dict[str, Scenario] = field(default_factory=dict, init=False)

    @cached_property
    def universe(self) -> Universe:
        return find_universe(self.inputs, self.settings)

    @cached_property
    def families(self) -> list[Feature]:
        """Those that do not depend on the primary's signals."""
        return self._families(self.settings, {})

    def _families(self, settings: Settings, of_primary: dict[str, Array]) -> list[Feature]:
        return feature_families(
            self.inputs,
            self.universe,
            settings,
            per_symbol=settings.per_symbol,
            of_primary=of_primary,
        )

    @cached_property
    def primary(self) -> Primary:
        settings, families = self.settings, self.families
        if settings.scaled_features is None and settings.standard_features is None:
            # A classifier that is the primary is documented to be fitted on the standard features.
            families = self._families(settings.model_copy(update={"standard_features": True}), {})
        return make_primary(self.source, self.inputs, settings, settings, families, settings.seed)

    @cached_property
    def exits(self) -> Exits:
        return find_exits(self.primary, self.inputs, self.settings)

    @cached_property
    def trades(self) -> pl.DataFrame:
        """Of every signal, the training ones too."""
        warm_up = max((family.warm_up for family in self.families), default=0)
        return make_trades(self.name, self.primary, self.exits, self.inputs, self.universe, warm_up)

    @cached_property
    def first_tested(self) -> int:
        signalled = self.inputs.bars.timestamps[self.trades["row"].to_numpy()]
        return int(
            np.searchsorted(signalled, self.inputs.start_timestamp if self.since is None else self.since)
        )

    @property
    def tested(self) -> pl.DataFrame:
        return self.trades[self.first_tested :]

    @cached_property
    def features(self) -> FeatureBlock:
        """One row a trade. They stay a matrix beside the table, since that is what a model takes."""
        return self.features_at(self.trades["row"].to_numpy())

    def features_at(self, rows: Array, of_primary: dict[str, Array] | None = None) -> FeatureBlock:
        """At any rows of the bars. Without `of_primary`, the primary is run for its own columns."""
        families = self._families(
            self.settings, self.exits.signals.features if of_primary is None else of_primary
        )
        return feature_block(families, self.inputs.bars, rows)

    @cached_property
    def costs(self) -> Array:
        """What the filter takes off each trade's return."""
        if not self.settings.net_of_costs:
            return np.zeros(len(self.trades))
        return round_trip_costs(prepare(self.trades, self.inputs, self.universe), self.rules)

    @cached_property
    def filter(self) -> Filter:
        settings = self.settings
        if settings.label == "profit" and "profit" not in self.exits.barriers:
            raise SettingError('label is "profit", but there is no profit barrier. Set profit, such as 2%.')
        found = make_filter(
            self.trades,
            self.costs,
            self.features,
            self.inputs.market,
            self.model,
            settings,
            settings,
            self.fitted,
        )
        found.check(self.name)
        return found

    @cached_property
    def scores(self) -> dict[str, pl.DataFrame]:
        """For each refit schedule, the filter's columns for the tested trades."""
        known = self._scores_by_costs.get(zlib.crc32(self.costs.data))
        return self.train() if known is None else _without_cutoffs(known)

    def train(
        self,
        advance: Callable[[float], None] = lambda cost: None,
        *,
        explained: bool = False,
        visit: Visit | None = None,
    ) -> dict[str, pl.DataFrame]:
        """Work out `scores` now, and if `explained` the features' `importance` too."""
        schedules = self.settings.schedules
        self.scores, self.importance = self.filter.score(
            schedules, self.first_tested, advance, explained=explained, visit=visit
        )
        self._scores_by_costs[zlib.crc32(self.costs.data)] = self.scores
        return self.scores

    @cached_property
    def rules(self) -> ResolvedRules:
        return account_rules(self.inputs, self.settings)

    @cached_property
    def prepared(self) -> PreparedTrades:
        return prepare(self.tested, self.inputs, self.universe)

    def scenario(self, refit: str = UNFILTERED) -> Scenario:
        """The tested trades, accepted, sized and ranked under one refit schedule, and their portfolio."""
        if refit not in self._scenarios:
            trades = self.tested if refit == UNFILTERED else self.tested.hstack(self.scores[refit])
            self._scenarios[refit] = Scenario(
                primary=self.name,
                refit=refit,
                trades=add_rank(add_sizes(trades, self.settings), self.inputs, self.settings),
                prepared=self.prepared,
                rules=self.rules,
                settings=self.settings,
            )
        return self._scenarios[refit]

    def check(self) -> None:
        """Refuse a period in which there is nothing to test."""
        if self.scenario().trades.is_empty():
            raise DataError(
                f"The primary {self.name} gives no signal from {show_time(self.inputs.start)} on, so there is "
                "nothing to test. Move start earlier, or choose another primary."
            )

    def stage_of(self, setting: str) -> str:
        """The first of `STAGES` that a setting can change."""
        step = STEP_OF[setting]
        if step == "Features" or setting == "seed":
            # The features' warm-up decides which signals count, and a classifier's signals come from them.
            reaches_trades = setting in _WITH_A_WARM_UP or is_estimator(self.source)
            return "trades" if reaches_trades else "scores" if setting == "seed" else "features"
        return {"Filter": "scores", "Acceptance": "portfolio", "Portfolio": "portfolio"}.get(step, "trades")

    def with_settings(self, **changes: Any) -> "Pipeline":
        """A pipeline with some settings changed, which starts with the results that they cannot affect."""
        return replace(self, settings=self.settings.model_copy(update=changes)).resuming(self)

    def resuming(self, earlier: "Pipeline") -> "Pipeline":
        """This pipeline, having taken over the results of the stages that it shares with an earlier one."""
        if self.inputs is not earlier.inputs or not _same(self.source, earlier.source):
            return self
        changed = [name for name, value in self.settings if not _same(value, getattr(earlier.settings, name))]
        if (self.settings.threshold is None) != (earlier.settings.threshold is None):
            changed.append("calibrate")  # a share to keep needs held-out scores, and a threshold may not
        for stage in STAGES[
            : min((STAGES.index(self.stage_of(name)) for name in changed), default=len(_KEPT))
        ]:
            vars(self).update({name: vars(earlier)[name] for name in _KEPT[stage] if name in vars(earlier)})
        if "scores" in vars(self) and any(STEP_OF[name] == "Portfolio" for name in changed):
            del self.scores  # these reach the scores through the costs alone, by which `scores` looks them up
        elif "scores" in vars(self) and {"keep", "threshold"} & set(changed):
            self.scores = _without_cutoffs(self.scores)
        return self


def open_pipelines(settings: Settings, inputs: Inputs) -> list[Pipeline]:
    """A pipeline for each primary."""
    settings = resolve(settings, inputs)
    primaries, model = load_primaries(settings.primary, inputs.tables), load_model(settings.model)
    return [Pipeline(inputs, settings, name, source, model) for name, source in primaries.items()]


def resolve(settings: Settings, inputs: Inputs) -> Settings:
    """The settings with nothing left for the bars to decide, so that they repeat the run on longer bars."""
    resolved = {
        "primary": primary_sources(settings.primary, inputs.tables),
        "start": settings.start or inputs.start,
    }
    resolved |= resolved_account(account_rules(inputs, settings))
    if settings.keep is None and settings.threshold is None:
        resolved["keep"] = default_keep(_listed(inputs))
    if settings.has_scaled_features and settings.relative_features is None:
        resolved["relative_features"] = _listed(inputs) >= FEWEST_MEMBERS
    if settings.fracdiff == "auto":
        past = inputs.bars.filter(inputs.bars.timestamps < inputs.start_timestamp)
        resolved["fracdiff"] = smallest_stationary_d(past, form="relative")
    return settings.model_copy(update=resolved)


def unused_settings(pipelines: Sequence[Pipeline]) -> dict[str, str]:
    """The settings that have no effect in any of the pipelines, each with what it would need."""
    return _in_all([_harmless(one) | _without_companion(one) for one in pipelines])


def refuse_unused(given: Settings, pipelines: Sequence[Pipeline]) -> None:
    """Refuse a setting that was given and has no effect. Another primary's or model's only gets a note."""
    for name, needs in _in_all([_without_companion(one) for one in pipelines]).items():
        if name in given.model_fields_set - rules_by_parameter().keys():
            raise SettingError(f"{name} has no effect without {needs}. Add that, or leave {name} out.")


def checked_pipelines(settings: Settings, inputs: Inputs) -> list[Pipeline]:
    """`open_pipelines`, refusing a setting that was given and has no effect."""
    pipelines = open_pipelines(settings, inputs)
    refuse_unused(settings, pipelines)
    return pipelines


def _without_companion(pipeline: Pipeline) -> dict[str, str]:
    settings = pipeline.settings
    needs = settings.unused() | unused_by(pipeline.source, settings)
    if settings.relative_features and pipeline.inputs.bars.symbol_count < FEWEST_MEMBERS:
        needs["relative_features"] = f"{FEWEST_MEMBERS} or more symbols"
    return needs


def _harmless(pipeline: Pipeline) -> dict[str, str]:
    """The settings that differ from their defaults, and that the filter does not read."""
    settings = pipeline.settings
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    defaults["keep"] = default_keep(_listed(pipeline.inputs))
    needs = unused_by_filter(pipeline.model, settings, settings)
    return {
        name: need for name, need in needs.items() if getattr(settings, name) not in (None, defaults[name])
    }


def _in_all(each: list[dict[str, str]]) -> dict[str, str]:
    return {name: needs for name, needs in each[0].items() if all(name in unused for unused in each)}


def _listed(inputs: Inputs) -> int:
    """How many symbols have a bar by the start. One that lists later must not change an earlier decision."""
    return int((inputs.bars.timestamps[inputs.bars.starts[:-1]] <= inputs.start_timestamp).sum())


def _without_cutoffs(scores: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """The cutoff is the one column that belongs to one `keep` or `threshold`."""
    return {refit: table.drop("cutoff", strict=False) for refit, table in scores.items()}


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return one is other or (
        isinstance(one, str | int | float | date | dict) and type(one) is type(other) and one == other
    )
