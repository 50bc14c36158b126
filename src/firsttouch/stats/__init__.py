"""Statistics of returns and of classifiers, and how much of a Sharpe ratio is luck."""

from firsttouch.stats.classification import auc, f1, precision, recall
from firsttouch.stats.overfitting import probability_of_overfitting
from firsttouch.stats.performance import (
    alpha_beta,
    max_drawdown,
    periods_per_year,
    sharpe_ratio,
    skew_kurtosis,
)
from firsttouch.stats.significance import deflated_sharpe, min_track_record, probabilistic_sharpe

__all__ = [
    "alpha_beta",
    "auc",
    "deflated_sharpe",
    "f1",
    "max_drawdown",
    "min_track_record",
    "periods_per_year",
    "precision",
    "probabilistic_sharpe",
    "probability_of_overfitting",
    "recall",
    "sharpe_ratio",
    "skew_kurtosis",
]
