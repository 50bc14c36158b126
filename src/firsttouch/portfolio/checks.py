"""Trades that no portfolio could have made."""

import numpy as np
import polars as pl

from firsttouch.compiled import Array, share_out
from firsttouch.errors import DataError
from firsttouch.frames import Panel
from firsttouch.frames.door import to_floats
from firsttouch.portfolio.records import NEVER, TradeArrays

_PRICE_SLACK = 1.002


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


def refuse_impossible(panel: Panel, trades: TradeArrays, live: Array) -> None:
    def check(first: int, stop: int) -> None:
        some = TradeArrays(*(values[first:stop] for values in trades))
        entered = some.entry_tick < NEVER
        left = entered & (some.exit_tick < NEVER)
        faults = {
            "has a side other than -1, 0 or 1": (some.side != 1) & (some.side != -1),
            "has an entry_time but no positive entry_price": entered & ~_is_price(some.entry_price),
            "has an exit_time but no positive exit_price": left & ~_is_price(some.exit_price),
            "enters before its event": some.entry_tick < panel.ticks[some.row],
            "exits before it enters": left & (some.exit_tick < some.entry_tick),
        }
        for fault, found in faults.items():
            if (found := found & live[first:stop]).any():
                row = first + int(found.argmax())
                who, when = panel.describe(trades.row[row])
                raise DataError(f"Row {row} of the trades ({who} {when}) {fault}. Mend or drop it.")

    share_out(check, len(live), 100_000)


def refuse_other_prices(panel: Panel, trades: TradeArrays, frame: pl.DataFrame) -> None:
    """Labelled trades enter at a price of the bars. In other prices, equity would jump at every fill."""
    if "max_favorable" not in frame.columns:
        return
    sample = trades.queue[:: len(trades.queue) // 200 + 1]
    # Only trades that were followed through the bars have a path. A ledger's fills are its own.
    sample = sample[~np.isnan(to_floats(frame["max_favorable"][sample], "max_favorable"))]
    sample = sample[trades.entry_tick[sample] < NEVER]
    rows = trades.row[sample]
    rows = np.minimum(rows + (trades.entry_tick[sample] > panel.ticks[rows]), len(panel) - 1)
    low, high = (panel.close if edge is None else edge for edge in (panel.low, panel.high))
    price = trades.entry_price[sample]
    off = (price < low[rows] / _PRICE_SLACK) | (price > high[rows] * _PRICE_SLACK)
    if (off := off & (trades.entry_tick[sample] == panel.ticks[rows])).any():
        who, when = panel.describe(rows[off.argmax()])
        raise DataError(
            f"A trade enters {who} at {price[off.argmax()]:g} {when}, where the close is "
            f"{panel.close[rows[off.argmax()]]:g}. Use the same bars and the same adjust as for the trades."
        )


def _is_price(values: Array) -> Array:
    return (values > 0) & (values < np.inf)
