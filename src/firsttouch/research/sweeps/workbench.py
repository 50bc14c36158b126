"""Running trials in one process, with each step's latest results kept for the trials that share them."""

import pickle
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import cloudpickle
import numpy as np

from firsttouch.compiled import Array
from firsttouch.errors import FirstTouchError, SettingError
from firsttouch.research.sweeps.trials import Trial, with_refits
from firsttouch.strategy.scenario import UNFILTERED, Scenario
from firsttouch.verdict import skill_returns
from firsttouch.walkforward import Candidates, Scores, find_candidates, gather_examples, walk_forward

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is kept of a finished trial."""

    statistics: dict[str, float]
    """Those of a study's summary, and `primary_sharpe`."""
    returns: Array
    skill: Array
    """See `skill_returns`. Zeros for a trial with no filter."""
    notes: tuple[str, ...]


Trained: TypeAlias = dict[str, Scores] | str
"""A group's scores by refit, or why there are none."""
Finish: TypeAlias = Callable[[Trial, Outcome | str], None]
"""Hears of each trial as it ends: its outcome, or why it failed."""


def explain(error: BaseException) -> str:
    """Why a trial failed."""
    return str(error) if isinstance(error, FirstTouchError) else f"{type(error).__name__}: {error}"


class Workbench:
    """All that a worker needs. A trial is addressed by its group's position and its own within the group."""

    def __init__(self, groups: list[list[Trial]]) -> None:
        self.groups = groups
        self.kept = 1
        """How many results of each step to keep: one for each thread that takes groups."""
        self._latest: dict[str, dict[Hashable, Any]] = defaultdict(dict)
        self._lock = threading.Lock()

    def train(self, group: int) -> Trained:
        """The walk-forward that a group's trials share."""
        filtered = [trial for trial in self.groups[group] if trial.refit != UNFILTERED]
        try:
            candidates = self._candidates(self.groups[group][0])
            if not filtered or candidates.tested.is_empty():
                return {}
            first = filtered[0]
            inputs = candidates.rows, candidates.trades["side"].to_numpy(), candidates.signals.features
            examples = self._shared(
                "examples", first.of_examples, lambda: gather_examples(first.plan, *inputs)
            )
            return walk_forward(replace(candidates, plan=with_refits(first.plan, filtered)), examples)
        except Exception as error:  # a user's model can raise anything
            return explain(error)

    def run(self, group: int, position: int, trained: Trained) -> Outcome | str:
        """One trial's outcome, or why it failed."""
        trial = self.groups[group][position]
        try:
            if isinstance(trained, str) and trial.refit != UNFILTERED:
                return trained
            candidates = self._candidates(trial)
            scenario = primary = self._shared(
                "unfiltered", trial.of_unfiltered, lambda: Scenario(trial.plan, candidates)
            )
            primary.check()
            skill = np.zeros(len(primary.backtest.returns))
            if not isinstance(trained, str) and trial.refit != UNFILTERED:
                scenario = Scenario(trial.plan, candidates, trial.refit, trained[trial.refit])
                skill = skill_returns(candidates.prepared, scenario.size)
            statistics = scenario.statistics | {"primary_sharpe": primary.backtest.summary["sharpe"]}
            return Outcome(statistics, scenario.backtest.returns, skill, candidates.notes)
        except Exception as error:
            return explain(error)

    def _candidates(self, trial: Trial) -> Candidates:
        name = next(iter(trial.plan.primaries))
        return self._shared("candidates", trial.of_candidates, lambda: find_candidates(trial.plan, name))

    def _shared(self, step: str, key: Hashable, work: Callable[[], Value]) -> Value:
        with self._lock:
            latest = self._latest[step]
            found = latest.get(key)
        if found is None:
            found = work()
        with self._lock:
            latest.pop(key, None)
            latest[key] = found
            while len(latest) > self.kept:
                del latest[next(iter(latest))]
        return found


def pack(groups: list[list[Trial]], modules: Collection[str]) -> bytes:
    """Trials and their data for a worker, with the code of the user's own `modules` by value."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in modules if name in sys.modules and name not in registered]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(groups))
    except Exception as error:  # pickling runs the objects' own methods
        raise SettingError(
            f"Your function or model cannot be sent to workers ({explain(error)}). "
            "Keep open files, locks and connections out of it, or run here with one worker."
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def unpack(packed: bytes) -> Workbench:
    """A workbench from what this sweep's own `pack` sent."""
    try:
        return Workbench(pickle.loads(packed))
    except Exception as error:  # such as a library of the user's that this worker lacks
        raise SettingError(f"A worker cannot load your function or model ({explain(error)}).") from None
