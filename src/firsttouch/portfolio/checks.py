"""Trades that no portfolio could have made."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.convert import to_floats
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array, borrowing_kernel, frozen
from firsttouch.errors import DataError
from firsttouch.portfolio.records import TradeArrays

_PRICE_SLACK = 1.002
_FAULTS = (
    "has a side other than -1, 0 or 1",
    "has an entry_time but no positive entry_price",
    "has an exit_time but no positive exit_price",
    "enters before its event",
    "exits before it enters",
)


def refuse_price_units(frame: pl.DataFrame, side: Array, entry_price: Array, exit_price: Array) -> None:
    if "realized_return" not in frame.columns:
        return
    stated = to_floats(frame["realized_return"], "realized_return")
    moved = np.flatnonzero((stated > 0) | (stated < 0))[:100]
    gain = side[moved] * (exit_price[moved] - entry_price[moved])
    if np.allclose(stated[moved], gain, 1e-6, 0) and not np.allclose(
        gain * entry_price[moved], gain, 1e-5, 0
    ):
        raise DataError(
            'These trades were made with unit="price", and a portfolio needs returns. '
            "Give the barriers as shares of the price instead."
        )


def refuse_impossible(panel: Bars, trades: TradeArrays, live: Array) -> None:
    row, fault = _first_fault(trades, frozen(live, np.bool_), panel.timestamps)
    if row >= 0:
        who, when = panel.describe(trades.row[row])
        raise DataError(f"Row {row} of the trades ({who} {when}) {_FAULTS[fault]}. Mend or drop it.")


@borrowing_kernel
def _first_fault(trades: TradeArrays, live: Array, timestamps: Array) -> tuple[int, int]:
    """The first live trade that has one of `_FAULTS`, and which; or -1."""
    for trade in range(len(live)):
        if live[trade]:
            entry_timestamp, exit_timestamp = trades.entry_timestamp[trade], trades.exit_timestamp[trade]
            if abs(trades.side[trade]) != 1:
                return trade, 0
            if entry_timestamp == NEVER:
                continue
            if not 0 < trades.entry_price[trade] < np.inf:
                return trade, 1
            if exit_timestamp < NEVER and not 0 < trades.exit_price[trade] < np.inf:
                return trade, 2
            if entry_timestamp < timestamps[trades.row[trade]]:
                return trade, 3
            if exit_timestamp < entry_timestamp:
                return trade, 4
    return -1, -1


def refuse_other_prices(panel: Bars, trades: TradeArrays, frame: pl.DataFrame) -> None:
    """Labelled trades enter at a price of the bars. In other prices, equity would jump at every fill."""
    if "max_favorable" not in frame.columns:
        return
    sample = trades.queue[:: len(trades.queue) // 200 + 1]
    # Only trades that were followed through the bars have a path. A ledger's fills are its own.
    sample = sample[~np.isnan(to_floats(frame["max_favorable"][sample], "max_favorable"))]
    sample = sample[trades.entry_timestamp[sample] < NEVER]
    rows = trades.row[sample]
    rows = np.minimum(rows + (trades.entry_timestamp[sample] > panel.timestamps[rows]), len(panel) - 1)
    low, high = (panel.close if edge is None else edge for edge in (panel.low, panel.high))
    price = trades.entry_price[sample]
    off = (price < low[rows] / _PRICE_SLACK) | (price > high[rows] * _PRICE_SLACK)
    if (off := off & (trades.entry_timestamp[sample] == panel.timestamps[rows])).any():
        who, when = panel.describe(rows[off.argmax()])
        raise DataError(
            f"A trade enters {who} at {price[off.argmax()]:g} {when}, where the close is "
            f"{panel.close[rows[off.argmax()]]:g}. Use the same bars and the same adjust as for the trades."
        )
