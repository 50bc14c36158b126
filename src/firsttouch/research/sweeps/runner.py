"""Running trials in one process. Each takes over the stages that it shares with the one before."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from firsttouch.compiled import Array, in_threads
from firsttouch.errors import FirstTouchError
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.settings import UNFILTERED
from firsttouch.research.steps.verdicts import compared, skill_of, statistics
from firsttouch.research.sweeps.trials import Trial


@dataclass(frozen=True, eq=False)
class TrialResult:
    """What is kept of a finished trial."""

    statistics: dict[str, float]
    """Those of a study's summary, and `primary_sharpe`."""
    returns: Array
    skill: Array
    """See `skill_of`."""
    notes: tuple[str, ...]


Finish: TypeAlias = Callable[[Trial, TrialResult | str], None]
"""Hears of each trial as it ends: its result, or why it failed."""


def explain(error: BaseException) -> str:
    """Why a trial failed."""
    return str(error) if isinstance(error, FirstTouchError) else f"{type(error).__name__}: {error}"


class Runner:
    """All that a worker needs: the groups of trials that share a walk-forward."""

    def __init__(self, groups: list[list[Trial]]) -> None:
        self.groups = groups
        self._thread = threading.local()

    def run(self, group: int, finish: Finish = lambda trial, result: None) -> list[TrialResult | str]:
        """Each trial's result, or why it failed."""
        trials = self.groups[group]
        refits = tuple({trial.refit for trial in trials})  # they share each month's fresh model
        shared = trials[0].pipeline.with_settings(refit=refits)
        self._thread.latest = shared.resuming(getattr(self._thread, "latest", shared))
        untrained = None
        try:
            shared.check()
            if shared.settings.schedules:
                shared.train()
        except Exception as error:  # a user's function or model can raise anything
            untrained = explain(error)

        def run_trial(trial: Trial) -> TrialResult | str:
            result: TrialResult | str
            try:
                own = replace(
                    trial.pipeline, settings=trial.pipeline.settings.model_copy(update={"refit": refits})
                )
                failed = trial.refit != UNFILTERED and untrained
                result = failed or result_of(own.resuming(shared), trial.refit)
            except Exception as error:
                result = explain(error)
            finish(trial, result)
            return result

        return in_threads(run_trial, trials)


def result_of(pipeline: Pipeline, refit: str) -> TrialResult:
    """Run one scenario beside its unfiltered one."""
    pipeline.check()
    scenario, unfiltered = pipeline.scenario(refit), pipeline.scenario()
    return TrialResult(
        statistics=statistics(scenario) | compared(scenario, unfiltered),
        returns=scenario.backtest.returns,
        skill=skill_of(scenario, unfiltered),
        notes=(*pipeline.universe.notes, *pipeline.exits.signals.notes),
    )
