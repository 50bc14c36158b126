"""What a walk-forward leaves behind."""

from dataclasses import dataclass, fields

import numpy as np

from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array


@dataclass(frozen=True, eq=False)
class Scores:
    """One value for each tested signal, under one refit schedule. No cutoff or size has been applied."""

    score: Array
    probability: Array
    percentile: Array
    """The share of the past year's signals that scored lower."""
    break_even: Array
    """The probability at which the past's mean win and mean loss cancel."""
    ecdf: Array
    """The size by the empirical distribution of the past year's probabilities."""
    label: Array
    """How the trade turned out by the rule that its model trained on; NaN while it is open."""
    trained_until: Array
    """The timestamp of the latest exit that the model trained on."""

    @classmethod
    def blank(cls, count: int) -> "Scores":
        floats = {field.name: np.full(count, np.nan) for field in fields(cls)}
        return cls(**floats | {"trained_until": np.full(count, NEVER)})


@dataclass(frozen=True, eq=False)
class Probe:
    """Scores of a sample of the tested signals, with one feature at a time swapped for a past signal's."""

    names: tuple[str, ...]
    tested: Array
    """The sample, as positions among the tested signals."""
    scores: Array
    """One row with nothing swapped, then one for each feature."""
