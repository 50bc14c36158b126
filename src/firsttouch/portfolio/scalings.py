"""Trades that scale in or out: the fills between their first and their last."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl

from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.fills import MOMENT_TYPE, NO_FILL
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError
from firsttouch.portfolio.records import SCALING

_ROUNDING = 1e-6
_AS_JSON = pl.List(pl.Struct({"time": pl.String, "price": pl.Float64, "share": pl.Float64, "at": pl.String}))


def read_scalings(
    fills: pl.Series | None,
    entered: Array,
    left: Array,
    exit_price: Array,
    stamp: Callable[[pl.Series], Array],
) -> tuple[Array, Array, Array]:
    """From the column `fills`: each trade's last price, and `first_scaling` and `scalings` of `TradeArrays`.

    `entered` and `left` are the timestamps of the entries and the exits, and `stamp` makes such of times.
    """
    if fills is None or fills.null_count() == len(fills):
        return exit_price, frozen([], np.int64), frozen(np.empty(0, SCALING), SCALING)
    if fills.dtype == pl.String:  # as the command writes them to a CSV file
        with suppress(pl.exceptions.PolarsError):
            fills = fills.replace("", None).str.json_decode(_AS_JSON)
    if not (isinstance(fills.dtype, pl.List) and isinstance(fills.dtype.inner, pl.Struct)):
        raise DataError("The trades' fills must be lists of structs, each with a time, price, share and at.")
    counts = fills.list.len().fill_null(0).to_numpy()
    table = fills.filter(counts > 0).explode().struct.unnest()
    trade = np.repeat(np.arange(len(fills)), counts)
    require_columns(table, ("time", "price", "share", "at"), "fills of the trades")
    found = np.empty(len(table), SCALING)
    found["trade"], found["timestamp"] = trade, stamp(table["time"])
    found["price"], found["share"] = (to_floats(table[name], name) for name in ("price", "share"))
    moments = table["at"].cast(pl.String).cast(MOMENT_TYPE, strict=False)
    found["at"] = moments.to_physical().cast(pl.Int8).fill_null(NO_FILL)

    share, times = found["share"], found["timestamp"]
    held = pl.DataFrame({"trade": trade, "share": share}).select(pl.col("share").cum_sum().over("trade"))
    after, first = held.to_series().to_numpy(), np.diff(trade, prepend=-1) > 0
    last = np.roll(first, -1) & (left[trade] < NEVER)
    lacking = ~np.isfinite(found["price"] + share) | (times == NEVER) | (found["at"] == NO_FILL)
    is_entry = (abs(share - 1) <= _ROUNDING) & (times == entered[trade])
    faults = {
        "lack a time, a price, a share or an at": lacking,
        "do not start with a share of 1 at its entry_time": first & ~is_entry,
        "are not in order of time": ~first & (times < np.roll(times, 1)),
        "do not add up to 0 at its exit_time": last & ((abs(after) > _ROUNDING) | (times != left[trade])),
        "leave nothing held before its exit": ~last & (after <= 0),
    }
    for fault, where in faults.items():
        if where.any():
            raise DataError(f"The fills in row {trade[where.argmax()]} of the trades {fault}. Mend them.")

    last_price, between = exit_price.copy(), ~first & ~last
    last_price[trade[last]] = found["price"][last]
    scalings = found[between]
    scalings["growth"] = share[between] / (after - share)[between]
    starts = np.searchsorted(trade[between], np.arange(len(fills) + 1))
    return frozen(last_price), frozen(starts, np.int64), frozen(scalings, SCALING)
