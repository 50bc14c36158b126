"""A user's own features, from a table or a function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.as_of import (
    delayed,
    known_from,
    latest_known,
    matches_nothing,
    place,
    refuse_conflicts,
    times_of,
)
from firsttouch.bars.convert import to_floats
from firsttouch.bars.times import timestamps_like, to_timestamps
from firsttouch.bars.user_functions import call_on_bars, function_name
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.features.block import FeatureBlock, picked_block


@dataclass(frozen=True, eq=False)
class OwnFeatures:
    """A function of bars (see `call_on_bars`), or a table of `time`, optionally `symbol`, and numbers.

    Each bar takes the newest row that it knows. Without `symbol`, all symbols share it.
    """

    source: Any
    kind: str = "polars"
    per_symbol: bool = False
    delay: str | None = None
    """How much later than their times a table's rows are known."""
    name = "own"
    warm_up = 0
    reach = None

    def reads_peers(self, bars: Bars) -> bool:
        return callable(self.source) and not self.per_symbol

    def answer(self, bars: Bars) -> pl.DataFrame:
        """What the function returns, as a table."""
        return call_on_bars(self.source, bars, self.kind, per_symbol=self.per_symbol)

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        if callable(self.source):
            what = f"The answer of {function_name(self.source)}"
            table = self.answer(bars)
            if "time" not in table.columns:
                return picked_block(_numbers(table, what), rows)
        else:
            what = "features"
            table = delayed(to_polars(self.source, what)[0], self.delay, what)
        if "symbol" in table.columns or bars.symbol_count == 1:
            placed = place(bars, table, what)
            return picked_block(_numbers(placed.table, what), latest_known(bars, placed, rows))
        times = times_of(table, what)
        order = np.argsort(to_timestamps(times), kind="stable")
        table, times = table[order], times[order]
        columns = _numbers(table, what)
        refuse_conflicts(table, np.diff(to_timestamps(times)) == 0, what)
        known = timestamps_like(known_from(bars, times), bars.time, what, round_up=True)
        if known.min() > bars.timestamps.max():
            raise matches_nothing(bars, table, what)
        known = np.minimum.accumulate(known[::-1])[::-1]  # a date gives way to the timed rows of its own day
        return picked_block(columns, np.searchsorted(known, bars.timestamps[rows], "right") - 1)


def _numbers(table: pl.DataFrame, what: str) -> dict[str, Array]:
    columns = table.drop("time", "symbol", strict=False).get_columns()
    if not columns:
        raise DataError(f"{what} has no column of numbers beside time and symbol.")
    return {column.name: to_floats(column, f"{what}: its column {column.name}") for column in columns}
