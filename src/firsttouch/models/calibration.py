"""Turning scores into probabilities of winning, by how held-out trades with such scores turned out."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from firsttouch.compiled import Array

CALIBRATIONS = ("sigmoid", "isotonic")

# Held-out scores may rank trades backwards by chance. Then the probability is almost the base rate.
_LEAST_SLOPE = 0.01
_LEAST_TRADES_A_STEP = 50


def log_odds(scores: Array | float) -> Array:
    """Finite even for the 0 and 1 that trees give."""
    inside = np.minimum(np.maximum(scores, 1e-6), 1 - 1e-6)
    return np.asarray(np.log(inside / (1 - inside)))


def from_log_odds(odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * odds))


@dataclass(frozen=True)
class Sigmoid:
    """Platt (1999) scaling of the score's log-odds."""

    slope: float
    intercept: float

    def __call__(self, scores: Array) -> Array:
        return from_log_odds(self.slope * log_odds(scores) + self.intercept)

    def shifted(self, odds: float) -> "Sigmoid":
        return Sigmoid(self.slope, self.intercept + odds)


@dataclass(frozen=True, eq=False)
class Isotonic:
    """A rising line through the win rates of groups of scores."""

    scores: Array
    chances: Array

    def __call__(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.scores, self.chances))

    def shifted(self, odds: float) -> "Isotonic":
        return Isotonic(self.scores, from_log_odds(log_odds(self.chances) + odds))


Calibration: TypeAlias = Sigmoid | Isotonic


def learn_calibration(method: str, scores: Array, labels: Array, base_rate: float) -> Calibration:
    """Fit on held-out scores. With too few of them, every score gets the base rate."""
    if labels.all() or not labels.any():
        return Sigmoid(0.0, float(log_odds(base_rate)))
    return _learn_sigmoid(scores, labels) if method == "sigmoid" else _learn_isotonic(scores, labels)


def at_win_rate(calibration: Calibration, scores: Array, win_rate: float) -> Calibration:
    """The calibration, moved up or down until the mean probability of these scores is `win_rate`."""
    odds, shift = log_odds(calibration(scores)), 0.0
    for _ in range(6):
        chances = from_log_odds(odds + shift)
        step = (win_rate - chances.mean()) / max(chances @ (1 - chances) / len(odds), 1e-9)
        shift += min(max(step, -1.0), 1.0)
    return calibration.shifted(shift)


def score_at(calibration: Calibration | None, threshold: float) -> float:
    """The score above which the probability passes a threshold; infinite if none or all do."""
    if calibration is None:
        return threshold
    low, high = 0.0, 1.0
    for _ in range(5):
        scores = np.linspace(low, high, 1025)
        passes = calibration(scores) > threshold
        if passes[0] or not passes[-1]:
            return -np.inf if passes[0] else np.inf
        low, high = scores[passes.argmax() - 1], scores[passes.argmax()]
    return float(low)


def _learn_sigmoid(scores: Array, labels: Array) -> Sigmoid:
    """A logistic regression by Newton's method, with a unit penalty on the slope."""
    odds = log_odds(scores)
    inputs, penalty = np.stack([odds - odds.mean(), np.ones(len(odds))]), np.diag([1.0, 1e-9])
    line = np.array([0.0, log_odds(labels.mean())])
    for _ in range(50):
        chances = from_log_odds(line @ inputs)
        curvature = inputs * (chances * (1 - chances)) @ inputs.T + penalty
        step = np.linalg.solve(curvature, inputs @ (labels - chances) - penalty @ line)
        line += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    slope, middle = line if line[0] >= _LEAST_SLOPE else (_LEAST_SLOPE, log_odds(labels.mean()))
    return Sigmoid(float(slope), float(middle - slope * odds.mean()))


def _learn_isotonic(scores: Array, labels: Array) -> Isotonic:
    from scipy.optimize import isotonic_regression

    # Single trades at the ends would be given chances of 0 and 1, so trades are pooled first.
    steps = int(np.clip(len(scores) // _LEAST_TRADES_A_STEP, 2, 50))
    edges = np.quantile(scores, np.arange(1, steps) / steps)
    _, group, counts = np.unique(np.searchsorted(edges, scores), return_inverse=True, return_counts=True)
    rates = isotonic_regression(np.bincount(group, labels) / counts, weights=counts).x
    return Isotonic(np.bincount(group, scores) / counts, rates)
