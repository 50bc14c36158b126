"""Sample weights and a bootstrap for trades that overlap in time."""

from firsttouch.weights.bootstrap import sequential_bootstrap
from firsttouch.weights.concurrency import uniqueness
from firsttouch.weights.weighting import METHODS, sample_weights

__all__ = ["METHODS", "sample_weights", "sequential_bootstrap", "uniqueness"]
