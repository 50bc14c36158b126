"""Features as a model takes them."""

from dataclasses import dataclass

from firsttouch.compiled import Array


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """Some features of chosen rows of a panel."""

    names: tuple[str, ...]
    values: Array
    """Rows × features, float32 in C order, with NaN where a value is missing."""
    directional: Array
    """One boolean a feature: whether it means the opposite for a short."""
