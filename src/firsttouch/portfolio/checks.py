"""Trades that no portfolio could have made."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.convert import to_floats
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array, frozen, kernel
from firsttouch.errors import DataError
from firsttouch.portfolio.records import TradeArrays

_PRICE_SLACK = 0.002
_FAULTS = (
    "has a side other than -1, 0 or 1",
    "has an entry_time but no positive entry_price",
    "has an exit_time but no positive exit_price",
    "enters before its event",
    "exits before it enters",
)


def refuse_impossible(panel: Bars, trades: tuple[Array, ...], live: Array, lowest_price: float) -> None:
    """Refuse the first live trade that has one of `_FAULTS`. Prices must be above `lowest_price`.

    `trades` has the rows, the sides, and the timestamps and prices of the entries and then of the exits.
    """
    row, fault = _first_fault(trades, frozen(live, np.bool_), panel.timestamps, lowest_price)
    if row >= 0:
        who, when = panel.describe(trades[0][row])
        raise DataError(f"Row {row} of the trades ({who} {when}) {_FAULTS[fault]}. Mend or drop it.")


@kernel
def _first_fault(
    trades: tuple[Array, ...], live: Array, timestamps: Array, lowest_price: float
) -> tuple[int, int]:
    rows, sides, entry_timestamps, entry_prices, exit_timestamps, exit_prices = trades
    for trade in range(len(live)):
        if live[trade]:
            entry_timestamp, exit_timestamp = entry_timestamps[trade], exit_timestamps[trade]
            if abs(sides[trade]) != 1:
                return trade, 0
            if entry_timestamp == NEVER:
                continue
            if not lowest_price < entry_prices[trade] < np.inf:
                return trade, 1
            if exit_timestamp < NEVER and not lowest_price < exit_prices[trade] < np.inf:
                return trade, 2
            if entry_timestamp < timestamps[rows[trade]]:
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
    off = np.maximum(low[rows] - price, price - high[rows]) > _PRICE_SLACK * np.abs(price)
    if (off := off & (trades.entry_timestamp[sample] == panel.timestamps[rows])).any():
        who, when = panel.describe(rows[off.argmax()])
        raise DataError(
            f"A trade enters {who} at {price[off.argmax()]:g} {when}, where the close is "
            f"{panel.close[rows[off.argmax()]]:g}. Use the same bars and the same adjust as for the trades."
        )
