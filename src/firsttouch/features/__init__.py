"""What the filter sees of a signal: families of features, and which symbols may be traded."""

from firsttouch.features.block import KEYS, Feature, FeatureBlock, feature_block
from firsttouch.features.companions import Fracdiff, OfPrimary, Vpin
from firsttouch.features.fundamentals import Fundamentals, Screen, fundamental_rank, screen
from firsttouch.features.own import OwnFeatures
from firsttouch.features.standard import OF_VOLUME, Standard, standard_features
from firsttouch.features.universe import membership

UNDIRECTED = frozenset({*OF_VOLUME, "vpin", "confidence"})
"""The built-in features that mean the same for a long and a short, for tables that come with names alone."""

__all__ = [
    "KEYS",
    "UNDIRECTED",
    "Feature",
    "FeatureBlock",
    "Fracdiff",
    "Fundamentals",
    "OfPrimary",
    "OwnFeatures",
    "Screen",
    "Standard",
    "Vpin",
    "feature_block",
    "fundamental_rank",
    "membership",
    "screen",
    "standard_features",
]
