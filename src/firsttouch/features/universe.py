"""Which symbols could be traded when."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.as_of import known_from, matches_nothing, times_of
from firsttouch.bars.convert import require_columns
from firsttouch.bars.names import plain_name
from firsttouch.bars.times import as_times, timestamps_like, to_timestamps
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some

_WHAT = "universe"


def membership(panel: Bars, universe: Any) -> Array:
    """For each row of the panel, whether its symbol was in the universe.

    `universe` holds spells (`symbol`, `start`, `end`: both days included, and either may be empty), snapshots
    (`time`, `symbol`: all the members at that time, until the next snapshot), or symbols alone.
    """
    table = to_polars(universe, _WHAT)[0]
    require_columns(table, ["symbol"], _WHAT)
    codes = panel.codes_of(table, _WHAT)
    edges = {plain_name(column.name).removesuffix("_date"): column for column in table}
    if "start" in edges or "end" in edges or table.width == 1:
        first, stop = _spells(panel, codes, edges.get("start"), edges.get("end"))
    elif "time" in table.columns:
        first, stop = _snapshots(panel, codes, times_of(table, _WHAT))
    else:
        raise DataError(
            f"{_WHAT} has the columns {some(table.columns)}. "
            "It needs symbol, start and end, or time and symbol."
        )
    real = (codes >= 0) & (first < stop)
    if not real.any():
        raise matches_nothing(panel, table, _WHAT)
    joined, left = (np.bincount(rows[real], minlength=len(panel) + 1) for rows in (first, stop))
    members: Array = np.cumsum(joined - left)[:-1] > 0
    return members


def _first_rows(panel: Bars, codes: Array, times: pl.Series) -> Array:
    """Each symbol's first row at or after a time; past its last row if there is none."""
    rows = panel.locate(codes, times, _WHAT, "after")
    return np.where(rows < 0, panel.starts[codes + 1], rows)


def _spells(panel: Bars, codes: Array, start: pl.Series | None, end: pl.Series | None) -> tuple[Array, Array]:
    first, stop = panel.starts[codes], panel.starts[codes + 1]
    start, end = _edge(start, len(codes)), _edge(end, len(codes))
    has_start, has_end = start.is_not_null().to_numpy(), end.is_not_null().to_numpy()
    if (both := np.flatnonzero(has_start & has_end)).size:
        backward = both[timestamps_like(start[both], end[both], _WHAT) > to_timestamps(end[both])]
        if len(backward):
            raise DataError(f"Row {backward[0]} of {_WHAT} ends before it starts. Mend or drop that row.")
    if has_start.any():
        first[has_start] = _first_rows(panel, codes[has_start], start.drop_nulls())
    if has_end.any():
        last = end.drop_nulls()
        day_after = known_from(panel, last)
        if day_after is last:
            stop[has_end] = panel.locate(codes[has_end], last, _WHAT, "before") + 1
        else:
            stop[has_end] = _first_rows(panel, codes[has_end], day_after)
    return first, stop


def _edge(column: pl.Series | None, count: int) -> pl.Series:
    if column is None:
        return pl.Series([None] * count)
    if column.dtype == pl.String:
        column = column.str.strip_chars().replace("", None)
    return column if column.is_null().all() else as_times(column, f"The {column.name} of {_WHAT}")


def _snapshots(panel: Bars, codes: Array, times: pl.Series) -> tuple[Array, Array]:
    known = known_from(panel, times)
    moments = known.unique().sort()
    following = np.searchsorted(to_timestamps(moments), to_timestamps(known), "right")
    replaced = following < len(moments)
    stop = panel.starts[codes + 1]
    stop[replaced] = _first_rows(panel, codes[replaced], moments.gather(following[replaced]))
    return _first_rows(panel, codes, known), stop
