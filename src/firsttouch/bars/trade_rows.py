"""The rows of a trades table that are trades, and the way back to all of its rows."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.columns import holds
from firsttouch.bars.convert import to_polars
from firsttouch.bars.times import as_times
from firsttouch.compiled import Array
from firsttouch.errors import DataError


class TradeRows:
    """Some columns of a trades table, without its skipped and unfilled rows."""

    def __init__(self, trades: Any, *columns: str) -> None:
        self.table, self.caller = to_polars(trades, "trades", ("barrier", *columns))
        self.length = len(self.table)
        self.rows: Array | None = None
        """The rows that count; None if all do."""
        if (skipped := _skipped(self.table)).any():
            self.rows, self.table = np.flatnonzero(~skipped), self.table.filter(~skipped)

    def row_number(self, position: Any) -> int:
        """Where one of the rows that count stood in the caller's table."""
        return int(position if self.rows is None else self.rows[position])

    def complete(self, column: pl.Series) -> pl.Series:
        """Refuse a column in which a value is missing."""
        if column.has_nulls():
            row = self.row_number(column.is_null().arg_max())
            raise DataError(f"Row {row} of trades has no {column.name}. Fill it in or drop the row.")
        return column

    def event_times(self) -> pl.Series:
        """The `time` column, checked."""
        return self.complete(as_times(self.table["time"], "The trades' time"))


def _skipped(table: pl.DataFrame) -> Any:
    """By `barrier`; in a table without one, by having no `bar` where other rows do."""
    if "barrier" in table.columns or "bar" not in table.columns:
        barrier = table.get_column("barrier", default=None)
        return holds(barrier, "skipped") | holds(barrier, "unfilled")
    missing = (table["bar"].fill_nan(None) if table["bar"].dtype.is_float() else table["bar"]).is_null()
    return np.False_ if missing.all() else missing.to_numpy()
