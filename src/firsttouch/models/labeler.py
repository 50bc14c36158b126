"""The whole filter as one estimator: preparation, weights, model, calibration and cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.optimize import bisect
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from firsttouch.bars import to_polars
from firsttouch.bars.times import DAY, resolution_of, to_timestamps
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, check_choice, check_count
from firsttouch.features import UNDIRECTED
from firsttouch.models.binary import BinaryClassifier, both_chances, checked_labels, checked_weights
from firsttouch.models.calibration import CALIBRATIONS, learn_calibration
from firsttouch.models.estimators import fit_model, model_scores
from firsttouch.models.held_out import held_out_scores, memorised
from firsttouch.models.network import Network
from firsttouch.models.preparation import PREPARATION_ROWS, Preparation, evenly
from firsttouch.models.signal_rows import split_keys, with_side
from firsttouch.weights import sample_weights, sequential_bootstrap, uniqueness

DEFAULT_KEEP = 0.5

_MOST_CALIBRATION_ROWS = 30_000
_MOST_RECENT_ROWS, _LEAST_RECENT_ROWS = 4_000, 100
_UPDATE_SAMPLE = 4_096
_LEAST_BAG = 2_000
_TIE = 1e-12


@dataclass(frozen=True)
class Assessment:
    """What the filter makes of some signals, before any cutoff."""

    score: Array
    probability: Array
    percentile: Array
    """The share of the past year's signals that scored lower."""


def accepts(probability: Array, percentile: Array, keep: float | None, threshold: float | None) -> Array:
    """Whether each signal passes the cutoff."""
    if threshold is not None:
        return probability > threshold
    keep = DEFAULT_KEEP if keep is None else keep
    return (percentile >= 1 - keep) & (keep > 0)


@dataclass(frozen=True)
class _Examples:
    """The rows that have a label."""

    features: Array
    """Of every row that was passed, labelled or not."""
    side: Array | None
    rows: Array
    labels: Array
    trades: pl.DataFrame | None
    given_weights: Array | None

    def take(self, picked: Array, with_trades: bool = True) -> "_Examples":
        trades = self.trades[picked] if with_trades and self.trades is not None else None
        weights = None if self.given_weights is None else self.given_weights[picked]
        return _Examples(self.features, self.side, self.rows[picked], self.labels[picked], trades, weights)


class MetaLabeler(BinaryClassifier):
    """Learns from past trades which signals to take.

    Features are clipped at their 5th and 95th percentiles, logged if skewed, and standardised; a missing value
    is the median. Given `trades`, `fit` weights them, calibrates on purged folds and sets the cutoff from the
    past year's signals. Without them it is a plain classifier that cuts at 0.5.

    This is one fit of a study's filter, and takes rows of `Study.features` as they are. If the trades hold
    longs and shorts, the model also sees the side, and each directional feature multiplied by it. Rows to
    score then need a `side` column, or the argument `side`.

    Args:
        model: "network", "logistic", "forest", "boosting", or any scikit-learn classifier or pipeline.
        weights: "none", or a method of `sample_weights`. By default "payoff" when `fit` is given trades.
        decay: Time decay of the weights, as in `sample_weights`.
        calibrate: "sigmoid" or "isotonic". Payoff weights imply "sigmoid", since their score is not a probability.
        keep: Accept scores above the cutoff that would have kept this share of the past year's signals.
            By default 0.5 when `fit` is given trades.
        threshold: Accept probabilities above this instead.
        seeds: Average this many models that differ in their seed.
        bagging: Average this many models, each trained on a sequential bootstrap of the trades.
        n_splits: The purged folds behind calibration and the cutoff.
        embargo: Their embargo, as in `PurgedKFold`.
        directional: One boolean a feature: whether it means the opposite for a short. By default all do, but
            for the built-in ones that have no direction, such as changes in volume.
        random_state: Seeds everything.

    Examples:
        >>> import firsttouch as ft
        >>> bars = ft.simulate(5, 500)
        >>> trades, features = ft.triple_barrier(bars, horizon=5), ft.standard_features(bars)
        >>> model = ft.MetaLabeler("logistic").fit(features, ft.meta_labels(trades), trades=trades, bars=bars)
        >>> model.predict_proba(features).shape
        (2500, 2)
    """

    def __init__(
        self,
        model: Any = "network",
        *,
        weights: str | None = None,
        decay: float | None = None,
        calibrate: str | None = None,
        keep: float | None = None,
        threshold: float | None = None,
        seeds: int = 1,
        bagging: int = 0,
        n_splits: int = 3,
        embargo: Any = 0,
        directional: Sequence[bool] | None = None,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.weights = weights
        self.decay = decay
        self.calibrate = calibrate
        self.keep = keep
        self.threshold = threshold
        self.seeds = seeds
        self.bagging = bagging
        self.n_splits = n_splits
        self.embargo = embargo
        self.directional = directional
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, trades: Any = None, bars: Any = None) -> Self:
        """Learn from features `X` and labels `y`, one row a trade.

        With `trades`, a row whose label is missing is an open trade, and only counts toward the cutoff. Payoff
        and return weights need `bars`. `sample_weight` multiplies the weights.
        """
        self._check_settings(trades is not None)
        table = None if trades is None else to_polars(trades, "trades")[0]
        examples = self._examples(X, y, sample_weight, table, reset=True)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        self.weighting_ = self.weights or ("none" if table is None else "payoff")
        self.threshold_ = (
            0.5 if table is None and self.keep is None and self.threshold is None else self.threshold
        )
        self.directional_ = self._directional()
        self.sided_ = examples.side is not None and bool(np.ptp(examples.side))
        sample = examples.take(evenly(len(examples.rows), PREPARATION_ROWS), with_trades=False)
        self.preparation_ = Preparation.learn(
            *self._inputs(sample.features, sample.side, sample.rows), sample.given_weights
        )
        prepared = self._prepared(examples)
        weights = self._weights(examples, bars)
        self.models_ = self._fit_models(prepared, examples, weights)
        self._learn_scale(prepared, examples, weights, _recent_rows(len(examples.features), table))
        return self

    def update(self, X: Any, y: Any, *, trades: Any, new: Array, bars: Any = None, seed: int = 0) -> Self:
        """Catch up with a longer past, in which the rows marked `new` have closed since the last fit or update.

        A network goes on training on those and a sample of the rest; other models start again on everything.
        The preparation and calibration stay, and the cutoff follows the new scores.
        """
        check_is_fitted(self)
        examples = self._examples(X, y, None, to_polars(trades, "trades")[0], reset=False)
        if not isinstance(self.models_[0], Network):
            prepared = self._prepared(examples)
            self.models_ = self._fit_models(prepared, examples, self._weights(examples, bars))
        else:
            picked = new[examples.rows]
            picked[np.random.default_rng(seed).integers(len(picked), size=_UPDATE_SAMPLE)] = True
            sample = examples.take(np.flatnonzero(picked))
            # A payoff weight belongs to its trade alone; the others depend on the trades around it.
            if self.weighting_ in ("none", "payoff") and self.decay is None:
                weights = self._weights(sample, bars)
            else:
                weights = np.asarray(self._weights(examples, bars))[picked]
            prepared = self._prepared(sample)
            for network in self.models_:
                network.partial_fit(prepared, sample.labels, sample_weight=weights)
        self.recent_scores_ = np.sort(_mean_score(self.models_, self.recent_) - self.memorised_)
        return self

    def prepare(self, X: Any, side: Any = None) -> Array:
        """The rows as the fitted models take them."""
        check_is_fitted(self)
        X, sides = split_keys(X, side)
        return self.preparation_.apply(*self._inputs(self._checked(X, finite=False), sides))

    def assess(self, X: Any, side: Any = None) -> Assessment:
        """The score, the probability, and the score's place among the past year's."""
        prepared = self.prepare(X, side)
        score = _mean_score(self.models_, prepared)
        below, up_to = (np.searchsorted(self.recent_scores_, score + edge) for edge in (-_TIE, _TIE))
        percentile = (below + (up_to - below) * _lots(prepared)) / len(self.recent_scores_)
        return Assessment(score, self._probability(score), percentile)

    @property
    def cutoff(self) -> float:
        """The score above which a signal is accepted."""
        if self.threshold_ is None:
            keep, recent = DEFAULT_KEEP if self.keep is None else self.keep, self.recent_scores_
            rejected = int(np.searchsorted(np.arange(len(recent) + 1) / len(recent), 1 - keep))
            return np.inf if not keep else float(recent[rejected - 1]) if rejected else -np.inf

        def excess(score: float) -> float:
            return 1.0 if self._probability(np.array([score]))[0] > self.threshold_ else -1.0

        return float(bisect(excess, 0, 1) if excess(0) < excess(1) else -np.inf * excess(0))

    def recent_probabilities(self) -> Array:
        """The probabilities of the past year's signals, in rising order."""
        return self._probability(np.clip(self.recent_scores_, 0, 1))

    def predict_proba(self, X: Any, side: Any = None) -> Array:
        """The chance of each class."""
        return both_chances(self.assess(X, side).probability)

    def predict(self, X: Any, side: Any = None) -> Array:
        """The second class for the signals that are accepted, and the first for the rest."""
        assessed = self.assess(X, side)
        accepted = accepts(assessed.probability, assessed.percentile, self.keep, self.threshold_)
        return np.asarray(self.classes_[accepted.astype(np.intp)])

    def _probability(self, score: Array) -> Array:
        return score if self.calibration_ is None else self.calibration_(score)

    def _directional(self) -> Array:
        if self.directional is None:
            names = getattr(self, "feature_names_in_", [""] * self.n_features_in_)
            return np.array([name not in UNDIRECTED for name in names])
        if len(self.directional) != self.n_features_in_:
            raise SettingError(
                f"directional needs one boolean for each of the {self.n_features_in_} features."
            )
        return np.array(self.directional, bool)

    def _inputs(self, features: Array, side: Array | None, rows: Array | None = None) -> tuple[Array, Array]:
        """The columns that are to be prepared, and where some rows, or all, stand among them."""
        if self.sided_:
            picked = slice(None) if rows is None else rows
            features, rows = (
                with_side(features[picked], None if side is None else side[picked], self.directional_),
                None,
            )
        return features, np.arange(len(features)) if rows is None else rows

    def _prepared(self, examples: _Examples, rows: Array | None = None) -> Array:
        rows = examples.rows if rows is None else rows
        return self.preparation_.apply(*self._inputs(examples.features, examples.side, rows))

    def _check_settings(self, has_trades: bool) -> None:
        check_count("seeds", self.seeds)
        check_count("bagging", self.bagging, 0)
        check_count("n_splits", self.n_splits, 2)
        if self.calibrate is not None:
            check_choice("calibrate", self.calibrate, CALIBRATIONS)
        if self.keep is not None and self.threshold is not None:
            raise SettingError("Give keep or threshold, not both.")
        if not all(share is None or 0 <= share <= 1 for share in (self.keep, self.threshold)):
            raise SettingError("keep and threshold are shares, from 0 to 1.")
        if not has_trades and (self.weights not in (None, "none") or self.decay is not None or self.bagging):
            raise SettingError("weights, decay and bagging need the trades: call fit(X, y, trades=trades).")

    def _examples(
        self, X: Any, y: Any, sample_weight: Any, trades: pl.DataFrame | None, reset: bool
    ) -> _Examples:
        X, side = split_keys(X, None)
        features = self._checked(X, reset=reset, finite=False)
        if trades is not None and "side" in trades.columns:
            side = trades["side"].cast(pl.Float32).to_numpy()
        y = checked_labels(y, len(features))
        if trades is not None and len(trades) != len(y):
            raise DataError(
                f"There are {len(trades):,} trades for {len(y):,} rows of features. Give one row a trade."
            )
        y = y if trades is None else y.astype(np.float64, copy=False)
        rows = np.arange(len(y)) if trades is None else np.flatnonzero(~np.isnan(y))
        labels = y if trades is None else y[rows].astype(np.int8)
        if reset:
            self._learn_classes(labels)
        given = None if sample_weight is None else checked_weights(sample_weight, len(y))[rows]
        closed = None if trades is None else trades.filter(~np.isnan(y))
        return _Examples(features, side, rows, (labels == self.classes_[1]).astype(np.int8), closed, given)

    def _weights(self, examples: _Examples, bars: Any) -> Array | None:
        if self.weighting_ == "none" and self.decay is None:
            return examples.given_weights
        # Winners last longer, so raw counts of overlap would move the base rate.
        classes = examples.labels if self.weighting_ in ("uniqueness", "overlap") else None
        weights = sample_weights(
            examples.trades, method=self.weighting_, decay=self.decay, bars=bars, classes=classes
        )
        given = 1 if examples.given_weights is None else examples.given_weights
        return np.asarray(weights.to_numpy() * given)

    def _fit_models(self, prepared: Array, examples: _Examples, weights: Array | None) -> list[Any]:
        count = self.seeds * max(self.bagging, 1)
        if self.bagging:
            # As many draws as there are trades' worth of information (López de Prado 2018, section 4.4).
            size = max(round(np.nansum(uniqueness(examples.trades))), min(len(prepared), _LEAST_BAG))
        models = []
        for seed in np.random.default_rng(self.seed_).integers(2**31 - 1, size=count).tolist():
            bag = sequential_bootstrap(examples.trades, size, seed=seed) if self.bagging else slice(None)
            if examples.labels[bag].min() == examples.labels[bag].max():
                bag = slice(None)
            bag_weights = None if weights is None else weights[bag]
            models.append(
                fit_model(self.model, prepared[bag], examples.labels[bag], bag_weights, seed, count > 1)
            )
        return models

    def _learn_scale(
        self, prepared: Array, examples: _Examples, weights: Array | None, recent: Array
    ) -> None:
        """Learn what a score means: its chance of winning, and its place among the recent signals' scores."""

        def fit_and_score(train: Array, test: Array) -> Array:
            models = self._fit_models(
                prepared[train], examples.take(train), None if weights is None else weights[train]
            )
            return _mean_score(models, prepared[test])

        method = self.calibrate or ("sigmoid" if self.weighting_ == "payoff" else None)
        self.calibration_, self.memorised_ = None, np.zeros(len(recent))
        if method or self.threshold_ is None:
            _, trained, in_recent = np.intersect1d(
                examples.rows, recent, assume_unique=True, return_indices=True
            )
            spread = evenly(len(prepared), _MOST_CALIBRATION_ROWS)
            wanted = np.concatenate([trained, spread])
            own, labels = _mean_score(self.models_, prepared[wanted]), examples.labels[wanted]
            held_out, levelled = held_out_scores(
                fit_and_score, examples.labels, examples.trades, wanted, self.n_splits, self.embargo
            )
            self.memorised_[in_recent] = memorised(own, held_out, labels)[: len(trained)]
            if method:
                usable = ~np.isnan(held_out) & (np.arange(len(wanted)) >= len(trained))
                self.calibration_ = learn_calibration(method, levelled[usable], labels[usable], labels.mean())
        self.recent_ = self._prepared(examples, recent)
        self.recent_scores_ = np.sort(_mean_score(self.models_, self.recent_) - self.memorised_)


def _mean_score(models: list[Any], prepared: Array) -> Array:
    return np.asarray(sum(model_scores(model, prepared) for model in models) / len(models))


def _lots(prepared: Array) -> Array:
    """A number from 0 to 1 that depends on the row alone, to share out the few scores of a tree or of neighbours."""
    mixed = np.round(prepared * 64).sum(axis=1, dtype=np.float64)
    return np.asarray(mixed * 0.6180339887498949 % 1)


def _recent_rows(count: int, trades: pl.DataFrame | None) -> Array:
    """An even sample of the past year's rows; of all rows if they have no dates."""
    rows = np.arange(count)
    if (
        trades is not None
        and (resolution := resolution_of(trades["time"].dtype))
        and count > _LEAST_RECENT_ROWS
    ):
        timestamps = to_timestamps(trades["time"])
        enough = np.partition(timestamps, -_LEAST_RECENT_ROWS)[-_LEAST_RECENT_ROWS]
        rows = rows[timestamps >= min(timestamps.max() - 365 * DAY // resolution, enough)]
    return np.asarray(rows[evenly(len(rows), _MOST_RECENT_ROWS)])
