"""Fitting the filter: preparation, weights, models, calibration and the past year's scores."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from firsttouch.compiled import Array
from firsttouch.errors import SettingError, check_choice, check_count
from firsttouch.models.calibration import CALIBRATIONS, Calibration, at_win_rate, learn_calibration
from firsttouch.models.estimators import continues, fit_model, is_regressor, mean_score, most_rows
from firsttouch.models.examples import Examples
from firsttouch.models.held_out import held_out_scores, memorised, purged_folds
from firsttouch.models.preparation import PREPARATION_ROWS, Preparation, evenly
from firsttouch.models.scorer import Inputs, Scorer
from firsttouch.models.signal_rows import with_side
from firsttouch.models.targets import Payoffs, trade_weights
from firsttouch.weights import sequential_bootstrap, uniqueness

_MOST_CALIBRATION_ROWS = 30_000
_FOLD_ROWS, _RIDGE_FOLD_ROWS = 100_000, 24_000
_FEWEST_TO_CALIBRATE = 100
"""Rows without trades. With fewer, a regressor's score serves as its probability."""
_UPDATE_SAMPLE = 4_096
_LEAST_BAG = 2_000


@dataclass(frozen=True, eq=False)
class Method:
    """How the filter learns. `MetaLabeler` describes the settings."""

    SHARED_SETTINGS: ClassVar = ("decay", "calibrate", "seeds", "bagging", "max_rows", "n_splits", "embargo")
    """Those that a study and a `MetaLabeler` hand on as they are."""

    model: Any
    weights: str
    decay: float | None = None
    calibrate: str | None = None
    seeds: int = 1
    bagging: int = 0
    max_rows: int | None = None
    n_splits: int = 3
    embargo: Any = 0
    keeps_a_share: bool = True
    """Whether the cutoff comes from the past year's scores, and not from a threshold."""
    follows_win_rate: bool = True
    """Whether calibrated probabilities are moved to the recent win rate."""

    def __post_init__(self) -> None:
        check_count("seeds", self.seeds)
        check_count("bagging", self.bagging, 0)
        check_count("n_splits", self.n_splits, 2)
        if self.max_rows is not None:
            check_count("max_rows", self.max_rows, 100)
        if self.calibrate is not None:
            check_choice("calibrate", self.calibrate, CALIBRATIONS)

    @property
    def is_ridge(self) -> bool:
        return isinstance(self.model, str) and self.model == "ridge"

    @property
    def weighs_alone(self) -> bool:
        """Whether a trade's weight is its own, and does not depend on the trades around it."""
        return self.weights in ("none", "payoff") and self.decay is None


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted filter, and what its updates need."""

    method: Method
    seed: int
    scorer: Scorer
    payoffs: Payoffs | None
    """How a regressor's targets were scaled; None if it learned the labels."""
    recent: Array
    """The prepared inputs of the past year's signals."""
    memorised: Array
    """For each of those, the part of its score that comes from having trained on it."""
    held_out_calibration: Calibration | None
    """As the folds gave it."""
    trained_share: float
    """The share of the closed trades that each model was fitted on."""

    def targets(self, won: Array, returns: Array, volatility: Array) -> Array:
        """What a regressor is to learn of later trades."""
        sizes = 1.0 if self.payoffs is None else self.payoffs.sizes(returns, volatility)
        return np.asarray((2 * won - 1) * sizes)

    def weights(self, examples: Examples, rows: Array) -> Array | float:
        """The weights of some closed rows among all the examples."""
        weights = _weights(self.method, examples)
        return 1.0 if weights is None else weights[examples.closed.searchsorted(rows)]

    def with_models(self, models: tuple[Any, ...]) -> "Fit":
        """The preparation and calibration stay, and the cutoff follows the new scores."""
        scores = np.sort(mean_score(models, self.recent) - self.memorised)
        return replace(self, scorer=replace(self.scorer, models=models, recent_scores=scores))

    def at_present(self, examples: Examples, memorised: Array | None = None) -> "Fit":
        """The same models, with the cutoff and the level of the probabilities from the newest examples."""
        recent = self.scorer.inputs.prepare(examples.values, examples.side, examples.recent())
        memorised = np.zeros(len(recent)) if memorised is None else memorised
        fit = replace(self, recent=recent, memorised=memorised).with_models(self.scorer.models)
        calibration = self.held_out_calibration
        if calibration is not None and self.method.follows_win_rate and examples.trades is not None:
            calibration = at_win_rate(calibration, fit.scorer.recent_scores, examples.win_rate())
        return replace(fit, scorer=replace(fit.scorer, calibration=calibration))


@dataclass(frozen=True, eq=False)
class _Lesson:
    """What models are to learn. Rows are numbered among the closed examples."""

    method: Method
    examples: Examples
    inputs: Inputs
    targets: Array
    weights: Array | None
    seed: int

    def prepared(self, rows: Array) -> Array:
        return self.inputs.prepare(self.examples.values, self.examples.side, self.examples.closed[rows])

    def models(self, rows: Array | None = None) -> tuple[Any, ...]:
        """Fresh models, fitted on some rows or on all."""
        method, labels = self.method, self.examples.labels
        rows = np.arange(len(labels)) if rows is None else rows
        count = (1 if method.is_ridge else method.seeds) * max(method.bagging, 1)
        seeds = np.random.default_rng(self.seed).integers(2**31 - 1, size=count).tolist()
        if not method.bagging:
            return self._fitted(rows, seeds, count > 1)
        trades = self.examples.closed_trades[rows]
        # As many draws as there are trades' worth of information (López de Prado 2018, section 4.4).
        size = max(round(np.nansum(uniqueness(trades))), min(len(rows), _LEAST_BAG))
        models: list[Any] = []
        for seed in seeds:
            bag = rows[sequential_bootstrap(trades, size, seed=seed)]
            bag = np.sort(bag) if method.is_ridge else bag
            models += self._fitted(bag if np.ptp(labels[bag]) else rows, [seed], count > 1)
        return tuple(models)

    def _fitted(self, rows: Array, seeds: list[int], reseed: bool) -> tuple[Any, ...]:
        max_rows = self.method.max_rows or most_rows(self.method.model)
        rows = rows[evenly(len(rows), max_rows)]
        given = self.prepared(rows), self.targets[rows], None if self.weights is None else self.weights[rows]

        def folds(count: int) -> list[tuple[Array, Array]]:
            trades = None if self.examples.trades is None else self.examples.closed_trades[rows]
            return purged_folds(len(rows), trades, count, self.method.embargo)

        return tuple(
            fit_model(self.method.model, *given, folds=folds, max_rows=max_rows, seed=seed, reseed=reseed)
            for seed in seeds
        )


def learn(
    method: Method, examples: Examples, directional: Array, seed: int, earlier: Fit | None = None
) -> Fit:
    """Fit from nothing. An `earlier` fit lends its calibration, which spares the held-out folds."""
    if examples.trades is None and (method.weights != "none" or method.decay is not None or method.bagging):
        raise SettingError("weights, decay and bagging need the trades: call fit(X, y, trades=trades).")
    lesson, payoffs = _lesson(method, examples, _learn_inputs(method, examples, directional), seed)
    models = lesson.models()
    if earlier is None or earlier.memorised.any():
        calibration, memorised = _from_folds(lesson, models)
    else:
        calibration, memorised = earlier.held_out_calibration, None
    scorer, nothing = Scorer(lesson.inputs, models, calibration, np.empty(0)), np.empty(0)
    share = models[0].total_weight / len(examples.closed) if method.is_ridge else 1.0
    fit = Fit(method, seed, scorer, payoffs, nothing, nothing, calibration, share)
    return fit.at_present(examples, memorised)


def seed_from(random: np.random.RandomState) -> int:
    """The seed of a fit."""
    return int(random.randint(2**31 - 1))


def add_trades(fit: Fit, prepared: Array, targets: Array, weights: Array | float) -> Fit:
    """The default model after some more closed trades."""
    weights = np.full(len(targets), fit.trained_share) * weights
    return fit.with_models(
        tuple(model.with_trades(prepared, targets, weights) for model in fit.scorer.models)
    )


def relearn(fit: Fit, examples: Examples, new: Array, seed: int) -> Fit:
    """Catch up with a longer past, in which the rows numbered `new` have closed since the fit.

    A network goes on training on those and a sample of the rest. Other models start again on everything.
    """
    method, models = fit.method, fit.scorer.models
    if not continues(method.model):
        lesson, payoffs = _lesson(method, examples, fit.scorer.inputs, fit.seed)
        return replace(fit.with_models(lesson.models()), payoffs=payoffs)
    picked = np.zeros(len(examples.closed), bool)
    picked[examples.closed.searchsorted(new)] = True
    picked[np.random.default_rng(seed).integers(len(picked), size=_UPDATE_SAMPLE)] = True
    sample = replace(examples, closed=examples.closed[picked])
    weights = _weights(method, sample if method.weighs_alone else examples)
    weights = weights if method.weighs_alone or weights is None else weights[picked]
    prepared = fit.scorer.inputs.prepare(sample.values, sample.side, sample.closed)
    return fit.with_models(tuple(network.continued(prepared, sample.labels, weights) for network in models))


def _learn_inputs(method: Method, examples: Examples, directional: Array) -> Inputs:
    side, rows = examples.side, examples.closed[evenly(len(examples.closed), PREPARATION_ROWS)]
    values, sided = examples.values[rows], side is not None and bool(np.ptp(side))
    if side is not None and sided:
        values = with_side(values, side[rows], directional)
    weights = None if examples.given_weights is None else examples.given_weights[rows]
    return Inputs(Preparation.learn(values, weights, known_only=method.is_ridge), directional, sided)


def _lesson(method: Method, examples: Examples, inputs: Inputs, seed: int) -> tuple[_Lesson, Payoffs | None]:
    targets, payoffs = examples.labels, None
    if is_regressor(method.model):
        payoffs, sizes = Payoffs.learn(examples, required=method.weights == "payoff")
        targets = (2.0 * targets - 1) * sizes
    return _Lesson(method, examples, inputs, targets, _weights(method, examples), seed), payoffs


def _weights(method: Method, examples: Examples) -> Array | None:
    in_the_target = method.weights == "payoff" and is_regressor(method.model)
    return trade_weights(examples, "none" if in_the_target else method.weights, method.decay)


def _from_folds(lesson: _Lesson, models: tuple[Any, ...]) -> tuple[Calibration | None, Array | None]:
    """What a score says of the probability of a win, and how much of each recent score is memorised."""
    method, examples = lesson.method, lesson.examples
    enough = examples.trades is not None or len(examples.closed) >= _FEWEST_TO_CALIBRATE
    is_no_probability = method.weights == "payoff" or (is_regressor(method.model) and enough)
    calibrate = method.calibrate or ("sigmoid" if is_no_probability else None)
    if not (calibrate or method.keeps_a_share):
        return None, None

    def fit_and_score(train: Array, test: Array) -> Array:
        train = train[evenly(len(train), _RIDGE_FOLD_ROWS if method.is_ridge else _FOLD_ROWS)]
        return mean_score(lesson.models(train), lesson.prepared(test))

    recent = examples.recent()
    places = examples.closed.searchsorted(recent)
    # A linear model has too few parameters to memorise.
    trained = (examples.closed.take(places, mode="clip") == recent) & (not method.is_ridge)
    spread = evenly(len(examples.closed), _MOST_CALIBRATION_ROWS)
    wanted = np.concatenate([places[trained], spread])
    trades, labels = None if examples.trades is None else examples.closed_trades, examples.labels[wanted]
    held_out, levelled = held_out_scores(
        fit_and_score, examples.labels, trades, wanted, method.n_splits, method.embargo
    )
    of_recent = np.zeros(len(recent))
    if trained.any():
        own = mean_score(models, lesson.prepared(wanted))
        of_recent[trained] = memorised(own, held_out, labels)[: trained.sum()]
    if not calibrate:
        return None, of_recent
    usable = ~np.isnan(held_out) & (np.arange(len(wanted)) >= trained.sum())
    return learn_calibration(calibrate, levelled[usable], labels[usable], labels.mean()), of_recent
