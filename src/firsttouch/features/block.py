"""Features as a model takes them."""

from dataclasses import dataclass

import numpy as np

from firsttouch.compiled import Array


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """Some features of chosen rows of a panel."""

    names: tuple[str, ...]
    values: Array
    """Rows × features, float32 in C order, with NaN where a value is missing."""
    directional: Array
    """One boolean a feature: whether it means the opposite for a short."""


def picked_block(columns: dict[str, Array], picks: Array) -> FeatureBlock:
    """The values of `columns` at `picks`, where -1 is missing, as directional features."""
    values = np.empty((len(picks), len(columns)), np.float32)
    with np.errstate(over="ignore"):
        for position, column in enumerate(columns.values()):
            values[:, position] = column[picks]
    values[picks < 0] = np.nan
    return FeatureBlock(tuple(columns), values, np.ones(len(columns), bool))
