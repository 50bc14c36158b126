"""scikit-learn splitters that keep what a test trade knew out of training."""

from firsttouch.cv.combinatorial import CombinatorialPurgedCV
from firsttouch.cv.splitters import PurgedKFold, WalkForward

__all__ = ["CombinatorialPurgedCV", "PurgedKFold", "WalkForward"]
