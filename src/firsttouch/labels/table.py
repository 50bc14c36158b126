"""The trades table: its columns, their types, and where they are null."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.columns import Column
from firsttouch.bars.fills import MOMENT_TYPE
from firsttouch.compiled import Array
from firsttouch.events.placing import Events
from firsttouch.labels.engine import BARRIERS, NO_TIME
from firsttouch.labels.records import Outcomes

BARRIER_TYPE = pl.Enum(BARRIERS)
RETURNS = ("realized_return", "max_favorable", "max_adverse")
MOMENTS = ("entry_at", "exit_at")

_STORED = {
    **dict.fromkeys(("bar", "bars_held", "entry_time", "exit_time", "exit_signal_time"), np.int64),
    **{"barrier": np.uint8, "label": np.int32, "ambiguous": np.bool_},
    **dict.fromkeys(MOMENTS, np.int8),
}


def empty_outcomes(count: int, *, with_signals: bool) -> Outcomes:
    """Room for the engine's answers."""
    sizes = {"exit_signal_time": count if with_signals else 0}
    return Outcomes(
        *(np.empty(sizes.get(name, count), _STORED.get(name, np.float64)) for name in Outcomes._fields)
    )


def return_base(entry_price: Array) -> Array:
    """What a gain in price is divided by to give a return. A back-adjusted future can be at or below zero."""
    return np.asarray(np.abs(entry_price) + (entry_price == 0))


def trades_table(
    panel: Bars, events: Events, outcomes: Outcomes, *, with_signals: bool = False, **more: Any
) -> Any:
    """The outcomes, and `more` columns, as the kind of table that the bars came in."""
    columns: dict[str, Any] = {**events.keys.to_dict(), "side": events.side, **outcomes._asdict()}
    entered, exited, dtype = outcomes.entry_time != NO_TIME, outcomes.exit_time != NO_TIME, panel.time.dtype
    columns["entry_time"] = Column(outcomes.entry_time, dtype, entered)
    columns["exit_time"] = Column(outcomes.exit_time, dtype, exited)
    signals = outcomes.exit_signal_time
    columns["exit_signal_time"] = Column(signals, dtype, signals != NO_TIME)
    if not with_signals:
        del columns["exit_signal_time"]
    columns["bar"] = Column(outcomes.bar, pl.Int64(), None if events.rows is None else events.rows >= 0)
    columns["barrier"] = Column(outcomes.barrier, BARRIER_TYPE)
    columns["label"] = Column(outcomes.label, pl.Int32(), entered & exited)
    moments = {name: Column(columns.pop(name), MOMENT_TYPE) for name in MOMENTS}
    return panel.caller.assemble(columns | more | moments, events.index)
