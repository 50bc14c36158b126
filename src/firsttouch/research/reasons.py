"""The main reasons for each signal's score, taken while the walk-forward has each filter in hand."""

from dataclasses import dataclass, field

import numpy as np

from firsttouch.compiled import Array
from firsttouch.models import FittedFilter
from firsttouch.models.walk_forward import Refits

REASONS = 3
MOST_SIGNALS = 400_000
"""More than the report's look-up has room for."""

_MOST_OF_SLOW_MODELS = 3_000
"""A model that is not linear must score a signal twice for each feature."""


@dataclass(eq=False)
class Reasons:
    """For the newest rows of a walk-forward, the features that moved the score most."""

    refits: Refits
    _found: list[tuple[slice, Array, Array]] = field(default_factory=list)

    def visit(self, fitted: FittedFilter, rows: slice, seed: int) -> None:
        """Explain some rows by the filter that starts their month."""
        values, most = self.refits.features.values, MOST_SIGNALS if fitted.is_linear else _MOST_OF_SLOW_MODELS
        rows = slice(max(rows.start, len(values) - most), rows.stop)
        if rows.start >= rows.stop:
            return
        parts = fitted.contributions(values[rows], self.refits.side[rows], orders=1)
        sizes, each = np.abs(parts), np.arange(len(parts))
        largest = np.empty((min(REASONS, parts.shape[1]), len(parts)), np.int32)
        for columns in largest:
            columns[:] = sizes.argmax(axis=1)
            sizes[each, columns] = -1
        self._found.append((rows, largest, parts[each, largest]))

    def of(self, rows: Array) -> tuple[Array, Array, Array]:
        """The features' columns, values and contributions, each as reasons × rows. NaN where there are none."""
        values = self.refits.features.values
        shape = min(REASONS, values.shape[1]), len(values)
        columns, contributions = np.zeros(shape, np.int32), np.full(shape, np.nan, np.float32)
        for own, largest, parts in self._found:
            columns[:, own], contributions[:, own] = largest, parts
        columns = columns.take(rows, axis=1)
        return columns, values[rows, columns], contributions.take(rows, axis=1)
