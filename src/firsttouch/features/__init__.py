"""What the filter sees of a signal: the standard features, a user's own, and fundamentals."""

from firsttouch.features.block import FeatureBlock
from firsttouch.features.fundamentals import Screen, fundamental_rank, fundamentals_block, screen
from firsttouch.features.own import own_block
from firsttouch.features.standard import WARM_UP, standard_block, standard_features
from firsttouch.features.universe import membership

__all__ = [
    "WARM_UP",
    "FeatureBlock",
    "Screen",
    "fundamental_rank",
    "fundamentals_block",
    "membership",
    "own_block",
    "screen",
    "standard_block",
    "standard_features",
]
