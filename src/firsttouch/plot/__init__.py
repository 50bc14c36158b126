"""Plotly figures of trades, labels and folds."""

from firsttouch.plot.prices import labels, trade
from firsttouch.plot.splits import folds

__all__ = ["folds", "labels", "trade"]
