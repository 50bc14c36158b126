"""A grid's trials with every path read and every name resolved, so that they can run anywhere."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from firsttouch.research.sweeps.fingerprints import Fingerprint, installation
from firsttouch.research.sweeps.grid import Grid
from firsttouch.settings import Settings
from firsttouch.settings.model import STEPS, TABLES
from firsttouch.walkforward import Data, Plan, load_data, make_plan
from firsttouch.walkforward.inputs import is_classifier
from firsttouch.walkforward.lookahead import refuse_look_ahead, user_functions

Value = TypeVar("Value")

_HASHED_APART = ("bars", *TABLES, "primary", "model")


@dataclass(frozen=True, eq=False)
class Trial:
    """One primary under one refit and one set of settings."""

    number: int
    plan: Plan
    """Its first primary is the trial's. Its settings name no path."""
    key: str | None
    """The hash of all that its outcome depends on; None if that cannot be known."""
    of_candidates: Hashable
    """Equal for trials that have the same candidates; and so on for the next three."""
    of_examples: Hashable
    of_scores: Hashable
    of_unfiltered: Hashable

    @property
    def refit(self) -> str:
        return self.plan.settings.refit[0]


@dataclass(eq=False)
class Resolver:
    """Makes trials. Each input is read, and each function loaded, hashed and audited, once for all."""

    grid: Grid
    modules: set[str] = field(default_factory=set)
    """The user's own modules, which a worker cannot import."""
    _known: dict[Hashable, Any] = field(default_factory=dict)

    def trial(self, number: int, choice: Mapping[str, int]) -> Trial:
        settings = self.grid.settings(choice)
        of_data = _up_to("Data", choice)
        data, data_print = self._once(("data", of_data), lambda: self._load(settings))
        settings, code_prints = self._with_objects(settings, data, of_data, choice)
        plan = make_plan(settings, data, audited=True)
        of_functions = of_data, choice["primary"], settings.per_symbol
        answers = self._once(("answers", of_functions), lambda: _answers(plan))
        plain = repr([(name, value) for name, value in plan.settings if name not in _HASHED_APART])
        key = Fingerprint(
            installation(), plain, answers, *(one.text for one in (data_print, *code_prints))
        ).text
        # What a function reads shows in its answers. What an estimator reads shows nowhere.
        estimators = zip(code_prints, (settings.primary[0], settings.model), strict=True)
        sure = all(one.sure for one in (data_print, *code_prints)) and not any(
            one.reads and is_classifier(code) for one, code in estimators
        )
        of_candidates: Hashable = (
            _up_to("Primary", choice),
            settings.standard_features,
            settings.label == "profit",
        )
        if is_classifier(settings.primary[0]):
            of_candidates = of_candidates, _up_to("Features", choice), settings.seed
        of_examples = of_candidates, _up_to("Features", choice)
        of_scores = of_examples, _up_to("Filter", choice), settings.threshold is None
        of_portfolio = tuple(item for item in choice.items() if Settings.step_of(item[0]) == "Portfolio")
        shared = of_candidates, of_examples, of_scores, (of_candidates, of_portfolio)
        return Trial(number, plan, key if sure else None, *shared)

    def audit(self, trial: Trial) -> None:
        """Refuse a trial whose functions look ahead."""
        plan = trial.plan
        which = "audit", id(plan.data), id(next(iter(plan.primaries.values()))), plan.settings.per_symbol
        self._once(which, lambda: refuse_look_ahead(plan.data, plan.settings, plan.primaries))

    def _load(self, settings: Settings) -> tuple[Data, Fingerprint]:
        data = load_data(settings)
        benchmark = None if data.benchmark is None else data.benchmark.to_frame()
        content = data.panel.to_frame(), data.panel.rounding, data.market.calendar, benchmark, data.tables
        return data, self._fingerprint(*content, data.kind)

    def _with_objects(
        self, settings: Settings, data: Data, of_data: Hashable, choice: Mapping[str, int]
    ) -> tuple[Settings, list[Fingerprint]]:
        """The settings with objects in place of paths, and the fingerprints of the primary and the model."""

        def resolved(name: str, value_of: Callable[[Plan], Any]) -> tuple[Any, Fingerprint]:
            def resolve() -> tuple[Any, Fingerprint]:
                alone = Settings(primary=("macd",)).model_copy(update={name: getattr(settings, name)})
                value = value_of(make_plan(alone, data, audited=True))
                return value, self._fingerprint(value)

            return self._once((name, of_data, choice.get(name)), resolve)

        primary, primary_print = resolved("primary", lambda plan: next(iter(plan.primaries.values())))
        model, model_print = resolved("model", lambda plan: plan.model)
        fracdiff, _ = resolved("fracdiff", lambda plan: plan.settings.fracdiff)
        loaded = {name: "loaded" for name in ("bars", *TABLES) if getattr(settings, name) is not None}
        objects = {"primary": (primary,), "model": model, "fracdiff": fracdiff}
        return settings.model_copy(update=loaded | objects), [primary_print, model_print]

    def _fingerprint(self, *values: Any) -> Fingerprint:
        found = Fingerprint(*values)
        self.modules |= found.modules
        return found

    def _once(self, key: Hashable, work: Callable[[], Value]) -> Value:
        if key not in self._known:
            try:
                self._known[key] = work()
            except Exception as error:  # loading and calling a user's code can raise anything
                self._known[key] = error
        if isinstance(self._known[key], Exception):
            raise self._known[key].with_traceback(None)
        return self._known[key]  # type: ignore[no-any-return]


def in_groups(trials: list[Trial]) -> list[list[Trial]]:
    """Trials that share a walk-forward, with groups that share earlier steps next to each other."""
    tree: dict[Hashable, dict[Hashable, dict[Hashable, list[Trial]]]] = {}
    for trial in trials:
        alike = tree.setdefault(trial.of_candidates, {}).setdefault(trial.of_examples, {})
        alike.setdefault(trial.of_scores, []).append(trial)
    return [group for examples in tree.values() for scores in examples.values() for group in scores.values()]


def with_refits(plan: Plan, trials: list[Trial]) -> Plan:
    """A plan that trains for the refits of all of `trials`, which then share each month's fresh model."""
    return replace(
        plan, settings=plan.settings.model_copy(update={"refit": tuple({t.refit for t in trials})})
    )


def _up_to(step: str, choice: Mapping[str, int]) -> Hashable:
    """The part of a choice that steers a step or an earlier one."""
    steps = STEPS[: STEPS.index(step) + 1]
    return tuple(item for item in choice.items() if item[0] != "refit" and Settings.step_of(item[0]) in steps)


def _answers(plan: Plan) -> str:
    """A hash of what the user's functions say of the bars, which changes with any file that they read."""
    functions = user_functions(plan.data, plan.settings, plan.primaries)
    return Fingerprint(*(answers(plan.data.panel) for _, answers in functions)).text
