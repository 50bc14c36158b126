"""A short cut for a bot's candles. A table in which the reader could find nothing to mend need not go through it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, Caller, as_bars, to_polars
from firsttouch.bars.convert import is_table
from firsttouch.bars.times import resolution_of
from firsttouch.errors import DataError

_NUMBERS = ("open", "high", "low", "close", "volume")
_LARGEST_GAP, _WIDEST_BAR = 1.2, 10
"""Below the reader's own limits for a possible split and a possible misprint."""


def plain_bars(source: Any, step: int) -> tuple[Bars, Caller] | None:
    """Sound candles, no two of which are closer than `step` nanoseconds; None for anything else."""
    if not is_table(source) or isinstance(source, pl.LazyFrame) or len(getattr(source, "columns", ())) > 7:
        return None
    try:
        table, caller = to_polars(source, "bars")
        schema = dict(table.schema)
        if schema.pop("symbol", pl.String) != pl.String or not (
            unit := resolution_of(schema.pop("time", pl.Null()))
        ):
            return None
        if schema.keys() != set(_NUMBERS) or not all(dtype.is_numeric() for dtype in schema.values()):
            return None
        opens, high, low, close, volume = (table[name].to_numpy() for name in _NUMBERS)
        is_sound = (
            (low <= np.minimum(opens, close))
            & (np.maximum(opens, close) <= high)
            & (high < _WIDEST_BAR * low)
        )
        if not (is_sound & (volume > 0) & (volume < np.inf)).all():
            return None
        bars = as_bars(table, by_name=True).detached()
    except DataError:
        return None
    assert bars.open is not None
    gaps = bars.open[1:] / bars.close[:-1]
    follows = (np.diff(bars.timestamps) >= step / unit) & (gaps < _LARGEST_GAP) & (gaps > 1 / _LARGEST_GAP)
    follows[bars.starts[1:-1] - 1] = True
    return (bars, replace(caller, index=None)) if follows.all() else None
