"""Trades that no portfolio could have made."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.convert import to_floats
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.records import TradeArrays

_PRICE_SLACK = 0.002


def refuse_impossible(market: Market, trades: tuple[Array, ...], live: Array) -> None:
    """Refuse the first live trade that has a fault. Only a contract's price may reach zero.

    `trades` has the rows, the sides, and the timestamps and prices of the entries and then of the exits.
    """
    rows, sides, entered, entry_price, left, exit_price = trades
    lowest, enters = -np.inf if market.instruments.contracts.any() else 0.0, entered < NEVER
    priced = [(price > lowest) & (price < np.inf) for price in (entry_price, exit_price)]
    faults = {
        "has a side other than -1, 0 or 1": (sides != 1) & (sides != -1),
        "has an entry_time but no positive entry_price": enters & ~priced[0],
        "has an exit_time but no positive exit_price": enters & (left < NEVER) & ~priced[1],
        "enters before its event": entered < market.panel.timestamps[rows],
        "exits before it enters": enters & (left < entered),
    }
    for fault, found in faults.items():
        if (found := found & live).any():
            who, when = market.panel.describe(rows[found.argmax()])
            raise DataError(f"Row {found.argmax()} of the trades ({who} {when}) {fault}. Mend or drop it.")


def refuse_other_prices(panel: Bars, trades: TradeArrays, frame: pl.DataFrame) -> None:
    """Labelled trades enter at a price of the bars. In other prices, equity would jump at every fill."""
    # A trade list, which has `realized_profit`, has fills of its own.
    if "max_favorable" not in frame.columns or "realized_profit" in frame.columns:
        return
    sample = trades.queue[:: len(trades.queue) // 200 + 1]
    # Only trades that were followed through the bars have a path.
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
