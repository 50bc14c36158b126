"""Scoring each tested signal with a model that knew only the trades that had closed before its refit bar."""

import threading
import zlib
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from firsttouch.bars.times import resolution_of
from firsttouch.compiled import Array, in_threads
from firsttouch.models import MetaLabeler, Network
from firsttouch.models.estimators import one_native_thread
from firsttouch.models.preparation import evenly
from firsttouch.sizing import bet_size
from firsttouch.walkforward.candidates import Candidates
from firsttouch.walkforward.examples import Examples, gather_examples
from firsttouch.walkforward.history import History
from firsttouch.walkforward.schedule import Month, Period, months
from firsttouch.walkforward.scores import Probe, Scores

_LABELER_SETTINGS = (
    "weights",
    "decay",
    "calibrate",
    "keep",
    "threshold",
    "seeds",
    "bagging",
    "n_splits",
    "embargo",
)
_PROBED_SIGNALS = 12_000
# Beside a fit, in which most of the time goes.
_COST_OF_CONTINUING = 0.04


def walk_forward(candidates: Candidates, examples: Examples | None = None) -> dict[str, Scores]:
    """The scores of the tested signals, for each of the plan's refit schedules."""
    return WalkForwardRun(candidates, examples).run()


@dataclass(eq=False)
class WalkForwardRun:
    """One primary's walk-forward. Months are independent, so threads share them out.

    With `since`, a timestamp, earlier signals stay unscored and the models that only they need are never trained.
    With `probing`, `probe` is filled in.
    """

    candidates: Candidates
    examples: Examples | None = None
    since: int | None = None
    probing: bool = False
    probe: Probe | None = None
    fresh_models: dict[tuple[int, ...], MetaLabeler] | None = None
    """If given, each month's fresh model is taken from here, or kept here, by what it trained on."""
    _stopped: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.plan, self.history = self.candidates.plan, History(self.candidates)
        self.scores = {
            refit: Scores.blank(len(self.candidates.tested)) for refit in self.plan.settings.schedules
        }
        if self.scores:
            self.history.check_enough(self.plan.data.start_timestamp)
        self._continues = isinstance(self.plan.model, Network) or self.plan.model == "network"
        every = months(self.plan.data.market, self.plan.settings.schedules)
        needed = (Month(month.refit, self._needed(month)) for month in every)
        self._months = [month for month in needed if any(month.periods.values())]

    @property
    def cost(self) -> float:
        """The work ahead, in the units that `run` reports."""
        updates = sum(
            period.refit > month.refit
            for month in self._months
            for each in month.periods.values()
            for period in each
        )
        return len(self._months) * self._fit_cost + updates * self._update_cost

    def run(self, advance: Callable[[float], None] = lambda cost: None) -> dict[str, Scores]:
        """Train and score. `advance` hears of each piece of work as it ends."""
        if not self._months:
            return self.scores
        if self.examples is None:
            side = self.candidates.trades["side"].to_numpy()
            self.examples = gather_examples(
                self.plan, self.candidates.rows, side, self.candidates.signals.features
            )
        try:
            with one_native_thread():
                probes = in_threads(lambda month: self._run_month(month, advance), self._months)
        finally:
            self._stopped.set()
        if found := [probe for probe in probes if probe]:
            tested, scores = (
                np.hstack([one.tested for one in found]),
                np.hstack([one.scores for one in found]),
            )
            self.probe = Probe(self.examples.names, tested, scores)
        return self.scores

    @property
    def _fit_cost(self) -> float:
        return 1.0 + self.plan.settings.n_splits * 0.6

    @property
    def _update_cost(self) -> float:
        return _COST_OF_CONTINUING if self._continues else 1.0

    @cached_property
    def _first_other_side(self) -> int:
        """The first signal that is on another side than the very first."""
        side = self.candidates.trades["side"].to_numpy()
        return int(np.argmax(side != side[0])) or len(side)

    @cached_property
    def _values_with_side(self) -> Array:
        assert self.examples is not None
        return self.examples.with_side(self.examples.values, self.examples.side)

    def _signals_of(self, period: Period) -> slice:
        first = period.refit if self.since is None else max(period.refit, self.since)
        return slice(self.history.count(first), self.history.count(max(first, period.until)))

    def _needed(self, month: Month) -> dict[str, list[Period]]:
        """The periods that have signals, and for a network the earlier ones that it learns its way through."""
        needed = {}
        for schedule, periods in month.periods.items():
            used = [period for period in periods if (rows := self._signals_of(period)).stop > rows.start]
            needed[schedule] = periods[: periods.index(used[-1]) + 1] if used and self._continues else used
        return needed

    def _seed(self, timestamp: int) -> int:
        """From `seed` and the refit's time alone, whatever unit the times are stored in."""
        seconds = timestamp * (resolution_of(self.plan.data.panel.time.dtype) or 1) // 10**9
        return int(np.random.SeedSequence([self.plan.settings.seed, seconds % 2**63]).generate_state(1)[0])

    def _run_month(self, month: Month, advance: Callable[[float], None]) -> Probe | None:
        assert self.examples is not None
        history = self.history
        both_sides = self._first_other_side < history.count(month.refit)
        values = self._values_with_side if both_sides else self.examples.values
        wins = history.wins(month.refit)
        break_even = history.break_even(wins, month.refit)

        def past(timestamp: int) -> dict[str, Any]:
            count = history.count(timestamp)
            labels = np.where(history.closed(timestamp), wins[:count], np.nan)
            return {
                "X": values[:count],
                "y": labels,
                "trades": history.table[:count],
                "bars": self.plan.data.panel,
            }

        with one_native_thread():
            fresh = self._fresh_model(month.refit, past(month.refit))
            advance(self._fit_cost)
            for schedule, periods in month.periods.items():
                labeler, learned = copy(fresh), month.refit
                labeler.models_ = deepcopy(fresh.models_) if self._continues else fresh.models_
                for period in periods:
                    if self._stopped.is_set():
                        return None
                    if period.refit > learned:
                        exits = history.exits[: history.count(period.refit)]
                        new = (exits >= learned) & (exits < period.refit)
                        labeler.update(**past(period.refit), new=new, seed=self._seed(period.refit))
                        learned = period.refit
                        advance(self._update_cost)
                    self._record(self.scores[schedule], period, labeler, values, wins, break_even)
            return self._probe(month, fresh, both_sides) if self.probing else None

    def _fresh_model(self, timestamp: int, past: dict[str, Any]) -> MetaLabeler:
        chosen = {name: getattr(self.plan.settings, name) for name in _LABELER_SETTINGS}
        labeler = MetaLabeler(self.plan.model, random_state=self._seed(timestamp), **chosen)
        if self.fresh_models is None:
            return labeler.fit(**past)
        outcomes = past["y"] + self.history.returns[: len(past["y"])]
        key = timestamp, zlib.crc32(past["X"]), zlib.crc32(np.nan_to_num(outcomes).astype(np.float32).data)
        if key not in self.fresh_models:
            self.fresh_models[key] = labeler.fit(**past)
        return self.fresh_models[key]

    def _record(
        self,
        scores: Scores,
        period: Period,
        labeler: MetaLabeler,
        values: Array,
        wins: Array,
        break_even: float,
    ) -> None:
        rows, offset = self._signals_of(period), self.candidates.first_tested
        if rows.stop == rows.start:
            return
        tested, assessed = slice(rows.start - offset, rows.stop - offset), labeler.assess(values[rows])
        scores.score[tested], scores.probability[tested] = assessed.score, assessed.probability
        scores.percentile[tested], scores.label[tested] = assessed.percentile, wins[rows]
        scores.break_even[tested] = break_even
        recent = labeler.recent_probabilities()
        scores.ecdf[tested] = bet_size(assessed.probability, "ecdf", break_even=break_even, past=recent)
        closed = self.history.closed(period.refit)
        scores.trained_until[tested] = self.history.exits[: len(closed)].max(where=closed, initial=-(2**63))

    def _probe(self, month: Month, labeler: MetaLabeler, both_sides: bool) -> Probe:
        """Score some of the month's signals again, with one feature at a time taken from a random past signal."""
        examples = self.examples
        assert examples is not None
        periods = next(periods for periods in month.periods.values() if periods)
        first, stop = self._signals_of(periods[0]).start, self._signals_of(periods[-1]).stop
        width = len(examples.names)
        most = max(1, _PROBED_SIGNALS * 32 // max(width, 32) // len(self._months))
        rows = first + evenly(stop - first, most)
        donors = np.random.default_rng(self._seed(month.refit)).integers(
            self.history.count(month.refit), size=len(rows)
        )
        swapped = np.tile(examples.values[rows], (width + 1, 1, 1))
        swapped[np.arange(1, width + 1), :, np.arange(width)] = examples.values[donors].T
        values = swapped.reshape(-1, width)
        if both_sides:
            values = examples.with_side(values, np.tile(examples.side[rows], width + 1))
        scores = labeler.assess(values).score.reshape(width + 1, len(rows))
        return Probe(examples.names, rows - self.candidates.first_tested, scores)
