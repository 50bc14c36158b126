"""Every way of giving events, turned into rows of a panel."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from narwhals import dependencies

from firsttouch.bars import Bars, to_polars, to_series
from firsttouch.bars.columns import filled
from firsttouch.bars.convert import is_table, require_columns
from firsttouch.bars.names import ENTRY_COLUMNS
from firsttouch.bars.sides import as_sides, side_of
from firsttouch.bars.times import as_times, from_timestamps, show_time, timestamps_like, zone_of
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError, some

OWN_BARRIERS = ("profit", "stop", "trail", "horizon", "rank", "weight", *ENTRY_COLUMNS)


@dataclass(frozen=True)
class Events:
    """Events, in the order of the answer's rows."""

    rows: Array | None
    """Each event's row of the panel, or -1 if it has none. None stands for every row, in order."""
    side: Array
    keys: pl.DataFrame
    """Each event's own `time` and, if the bars have one, its `symbol`."""
    index: Any = None
    """The pandas index of the answer."""
    own: dict[str, pl.Series] = field(default_factory=dict)
    """The barriers, entry orders, rank and weight that came with the events."""
    order: Array | None = None
    """The order in which a kernel visits the events quickest; None if it is their own."""

    def __len__(self) -> int:
        return len(self.side)

    @classmethod
    def on_rows(cls, panel: Bars, rows: Array, side: Array, own: dict[str, Any]) -> "Events":
        """Events whose rows are known already, with their own barriers."""
        columns = {name: pl.Series(name, values) for name, values in own.items()}
        return cls(frozen(rows, np.int64), side.astype(np.int32), panel.keys(rows), own=columns)


def place_events(panel: Bars, events: Any, between: Literal["before", "after"]) -> Events:
    """Find each event's bar. One that falls between bars takes the bar `between` says."""
    if isinstance(events, Events):
        return events
    if events is None:
        return _on_bars(panel, None)
    if _is_sparse_series(panel, events):
        events = events.to_frame("side")
    elif dependencies.is_pandas_index(events) and events.nlevels > 1:
        events = events.to_frame()[[]]
    if is_table(events):
        table, caller = to_polars(events, "events", ("time", "symbol", "side", *OWN_BARRIERS))
        require_columns(table, ["time"], "events")
        return _at_times(panel, table, caller.index, between)
    if isinstance(events, str) or not hasattr(events, "__len__"):
        raise DataError(
            f"events is {events!r}. Give one side or boolean a bar, a list of times, or a table with a time "
            "column. Barriers go by name, as in profit=0.02."
        )
    column = to_series(events, "events")
    if not dependencies.is_pandas_index(events) and _are_sides(panel, column):
        return _on_bars(panel, _sides(panel.per_bar(events, "events")))
    index = events.index if dependencies.is_pandas_series(events) else None
    return _at_times(panel, column.alias("time").to_frame(), index, between)


def _is_sparse_series(panel: Bars, events: Any) -> bool:
    """Whether `events` is a pandas Series of sides whose index names the times, and not every bar's."""
    if not dependencies.is_pandas_series(events) or events.dtype.kind not in "biuf":
        return False
    index, of_bars = events.index, panel.caller.index
    if not (index.dtype.kind == "M" or index.nlevels > 1):
        return False
    return len(events) != panel.input_length if of_bars is None else not index.equals(of_bars)


def _are_sides(panel: Bars, column: pl.Series) -> bool:
    """Numbers are sides, unless the bars are numbered and these cannot be one side a bar."""
    if column.dtype in (pl.String, pl.Categorical):
        return side_of(str(column.drop_nulls().first())) is not None
    if not column.dtype.is_numeric():
        return column.dtype == pl.Boolean
    if not panel.time.dtype.is_integer():
        return len(column) > 0
    if len(column) != panel.input_length:
        return False
    known = column.drop_nulls().drop_nans()
    return bool(known.is_between(-1, 1).all() or known.min() < 0)  # type: ignore[operator]


def _sides(column: pl.Series) -> Array:
    """Sides as -1, 0 and +1. A missing one is no event."""
    return filled(as_sides(column.alias("side"), "events"), 0)


def _on_bars(panel: Bars, sides: Array | None) -> Events:
    """Events on the bars that have a side, or long on all."""
    rows = None if sides is None else frozen(np.flatnonzero(sides != 0), np.int64)
    chosen: Any = slice(None) if rows is None else rows
    order = None
    if panel.input_rows is not None:
        # The answer keeps the input's order, but a kernel is quickest if it takes one symbol at a time.
        order, moved_to = panel.input_rows[chosen], np.full(panel.input_length, -1)
        moved_to[order] = np.arange(len(panel)) if rows is None else rows
        if len(order) < panel.input_length:
            chosen = np.flatnonzero(moved_to >= 0)
            places = np.empty(panel.input_length, np.int64)
            places[chosen] = np.arange(len(chosen))
            order = places[order]
        else:
            chosen = slice(None)
        rows = frozen(moved_to[chosen], np.int64)
    side = np.ones(len(panel), np.int32) if sides is None else sides[rows].astype(np.int32)
    index = None if panel.caller.index is None else panel.caller.index[chosen]
    return Events(rows, side, panel.keys(rows), index, order=order)


def _at_times(panel: Bars, table: pl.DataFrame, index: Any, between: Literal["before", "after"]) -> Events:
    side = np.ones(len(table), np.int32)
    if "side" in table.columns:
        sides = _sides(table["side"])
        side = sides[sides != 0].astype(np.int32)
        if len(side) < len(table):
            table, index = table.filter(sides != 0), None if index is None else index[sides != 0]
    if table.is_empty():
        return _on_bars(panel, np.zeros(len(panel), np.int8))

    codes = panel.codes_of(table, "events")
    if (unknown := codes < 0).any():
        names = table["symbol"].filter(unknown).unique(maintain_order=True)
        raise DataError(f"The bars have no symbol {some(names)}. Drop those events, or add the bars.")
    times = as_times(table["time"], "The events' time")
    rows = panel.locate(codes, times, "events", between)
    if (rows < 0).all():
        raise DataError(
            f"No event has a bar: the events run from {show_time(times.min())} to {show_time(times.max())}, "
            f"and the bars from {show_time(panel.time.min())} to {show_time(panel.time.max())}."
        )
    keys = [_like_bars(times, panel.time).alias("time")]
    if panel.symbols is not None:
        keys.append(panel.symbols[codes])
    if index is None and panel.caller.index is not None:
        index = panel.caller.index[rows if panel.input_rows is None else panel.input_rows[rows]]
        index = index.to_flat_index().where(rows >= 0) if (rows < 0).any() else index
    own = {name: table[name] for name in OWN_BARRIERS if name in table.columns}
    return Events(frozen(rows, np.int64), side, pl.DataFrame(keys), index, own)


def _like_bars(times: pl.Series, like: pl.Series) -> pl.Series:
    """Times in the bars' type, so that they compare with the fills, unless that would round them."""
    if times.dtype == like.dtype:
        return times
    timestamps = timestamps_like(times, like, "events")
    if not like.dtype.is_integer() and np.array_equal(
        timestamps, timestamps_like(times, like, "events", round_up=True)
    ):
        return from_timestamps(timestamps, like.dtype)
    zone = zone_of(like)
    return times.dt.convert_time_zone(zone) if zone and zone_of(times) else times
