"""What a user's signals mean: positions, entries or holdings."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.as_of import known_from, place, times_of
from firsttouch.bars.convert import to_floats
from firsttouch.bars.sides import as_sides
from firsttouch.bars.times import timestamps_like
from firsttouch.compiled import Array
from firsttouch.errors import DataError

_PERCENTAGES = 50
"""No account is leveraged so many times."""
UNCLEAR = "unclear"
"""The kind of signals that could be meant in several ways. They can be audited, but not traded."""


@dataclass(frozen=True)
class Reading:
    """How one primary's signals are read. It is settled once and saved, so that newer signals are read alike."""

    kind: str | None = None
    """The `signal_kind`. None is for signals that their own exit columns or the barriers end."""
    carried: bool = False
    """Whether a position lasts through bars without a row, or a book through dates that have only zeros."""
    sees_next_date: bool = False
    """Whether a function is given the next bar's date, by which it knows a month's or a week's end."""
    legacy: bool = False
    """Whether it was saved before a function got `member`, and before `session` placed a time of day."""


def runs_of(bars: Bars, side: Array) -> tuple[int, bool]:
    """How often a side begins, and whether most signals stand alone and are followed by 0, as a cross's are."""
    before, after = np.roll(side, 1), np.roll(side, -1)
    before[bars.starts[:-1]], after[bars.starts[1:] - 1] = 0, 1
    begins = (side != 0) & (side != before)
    return int(begins.sum()), bool(2 * (begins & (after == 0)).sum() > np.count_nonzero(side))


def books_on_bars(
    bars: Bars, table: pl.DataFrame, what: str, carried: bool
) -> tuple[dict[str, Array], Array]:
    """Of a table in which each date lists the whole book: its columns by bar, and where the book before ends."""
    table, listed = table.unique(maintain_order=True), pl.col("side").abs().sum().over("time")
    if "weight" not in table.columns:
        table = table.with_columns(weight=1 / listed.clip(1))
    if table.select((pl.col("weight").sum().over("time") > _PERCENTAGES).any()).item():
        raise DataError(f"The weights of {what} are shares of the equity. Write 5% or 0.05, and not 5.")
    table = table.filter(listed > 0) if carried else table
    columns = {name: np.full(len(bars), np.nan) for name in table.columns if name not in ("time", "symbol")}
    in_force = np.zeros(len(bars), np.int64)
    if len(table):
        known = known_from(bars, times_of(table, what))
        dates = np.unique(timestamps_like(known, bars.time, what, round_up=True))
        in_force, placed = dates.searchsorted(bars.timestamps, "right"), place(bars, table, what)
        # A symbol that had no bar until the next book came is not bought for this one.
        current = dates.searchsorted(placed.timestamps, "right") == in_force[placed.rows]
        current &= placed.timestamps >= bars.timestamps[bars.starts[bars.codes[placed.rows]]]
        for name, values in columns.items():
            values[placed.rows[current]] = placed.table[name].to_numpy()[current]
    before = np.where(bars.bar_numbers() > 0, np.roll(in_force, 1), 0)
    return columns | {"side": np.nan_to_num(columns["side"]).astype(np.int8)}, in_force != before


def with_sides_of_weights(table: pl.DataFrame, kind: str | None) -> pl.DataFrame:
    """Holdings may give signed weights in place of sides, or only name the symbols that are long."""
    if kind != "holdings":
        return table
    side = table.get_column("side", default=None)
    if "weight" not in table.columns and side is not None and side.dtype.is_float() and (side % 1 > 0).any():
        table, side = table.rename({"side": "weight"}), None
    if "weight" not in table.columns:
        return table.with_columns(side=1) if set(table.columns) == {"time", "symbol"} else table
    weight = pl.Series(to_floats(table["weight"], "The holdings' weight"), nan_to_null=True)
    side = weight.sign() if side is None else as_sides(side, "the holdings") * weight.ne_missing(0)
    return table.with_columns(side=side, weight=pl.when(side < 0).then(weight.abs()).otherwise(weight))
