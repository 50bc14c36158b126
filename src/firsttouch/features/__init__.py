"""What the filter sees of a signal: the standard features, a user's own, and fundamentals."""

from firsttouch.features.block import FeatureBlock
from firsttouch.features.standard import WARM_UP, standard_block, standard_features

__all__ = ["WARM_UP", "FeatureBlock", "standard_block", "standard_features"]
