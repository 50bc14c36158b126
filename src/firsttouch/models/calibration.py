"""Turning scores into chances of winning, by how held-out trades with such scores turned out."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from firsttouch.compiled import Array

CALIBRATIONS = ("sigmoid", "isotonic")

# Held-out scores may rank trades backwards by chance. Then the probability is all but the base rate.
_LEAST_SLOPE = 0.01
_LEAST_TRADES_A_STEP = 50


def log_odds(scores: Array) -> Array:
    """Finite even for the 0 and 1 that trees give."""
    return np.asarray(logit(np.clip(scores, 1e-6, 1 - 1e-6)))


@dataclass(frozen=True)
class Sigmoid:
    """Platt (1999) scaling of the score's log-odds."""

    slope: float
    intercept: float

    def __call__(self, scores: Array) -> Array:
        return np.asarray(expit(self.slope * log_odds(scores) + self.intercept))


@dataclass(frozen=True)
class Isotonic:
    """A rising line through the win rates of groups of scores."""

    scores: Array
    chances: Array

    def __call__(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.scores, self.chances))


def learn_calibration(method: str, scores: Array, labels: Array, base_rate: float) -> Sigmoid | Isotonic:
    """Fit on held-out scores. With too few of them, every score gets the base rate."""
    if labels.all() or not labels.any():
        return Sigmoid(0.0, float(logit(base_rate)))
    return _learn_sigmoid(scores, labels) if method == "sigmoid" else _learn_isotonic(scores, labels)


def _learn_sigmoid(scores: Array, labels: Array) -> Sigmoid:
    from sklearn.linear_model import LogisticRegression

    odds = log_odds(scores)
    line = LogisticRegression(tol=1e-6).fit(odds[:, None] - odds.mean(), labels)
    slope, middle = float(line.coef_[0, 0]), float(line.intercept_[0])
    if slope < _LEAST_SLOPE:
        slope, middle = _LEAST_SLOPE, float(logit(labels.mean()))
    return Sigmoid(slope, middle - slope * float(odds.mean()))


def _learn_isotonic(scores: Array, labels: Array) -> Isotonic:
    # Single trades at the ends would be given chances of 0 and 1, so trades are pooled first.
    steps = int(np.clip(len(scores) // _LEAST_TRADES_A_STEP, 2, 50))
    edges = np.quantile(scores, np.arange(1, steps) / steps)
    _, group, counts = np.unique(np.searchsorted(edges, scores), return_inverse=True, return_counts=True)
    rates = isotonic_regression(np.bincount(group, labels) / counts, weights=counts).x
    return Isotonic(np.bincount(group, scores) / counts, rates)
