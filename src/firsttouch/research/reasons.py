"""The main reasons for each signal's score, taken while the walk-forward has each filter in hand."""

import numpy as np

from firsttouch.compiled import Array
from firsttouch.models.fitted import FittedFilter
from firsttouch.models.history import History

REASONS = 3
REASON_COLUMNS = r"^(feature|value|contribution)\d$"
MOST_SIGNALS = 400_000
"""More than the report's look-up has room for."""
MOST_OF_SLOW_MODELS = 3_000
"""A model that is not linear must score a signal twice for each feature."""


def reason_columns(fitted: FittedFilter, history: History, rows: slice) -> dict[str, Array]:
    """For some rows of a history, the features that moved the score most. Only the newest rows have contributions."""
    values, most = history.values[rows], MOST_SIGNALS if fitted.is_linear else MOST_OF_SLOW_MODELS
    skipped, parts = max(len(history.values) - most - rows.start, 0), np.full(values.shape, np.nan)
    if skipped < len(values):
        parts[skipped:] = fitted.contributions(values[skipped:], history.side[rows][skipped:], orders=1)
    sizes, each, columns = np.abs(parts), np.arange(len(parts)), {}
    for place in range(min(REASONS, values.shape[1])):
        largest = sizes.argmax(axis=1).astype(np.int32)
        columns[f"feature{place}"], columns[f"value{place}"] = largest, values[each, largest]
        columns[f"contribution{place}"] = parts[each, largest].astype(np.float32)
        sizes[each[skipped:], largest[skipped:]] = -1
    return columns
