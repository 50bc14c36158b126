"""What really happened, as a trades table."""

import os
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars, to_polars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.names import plain_name
from firsttouch.bars.sides import side_of
from firsttouch.bars.times import are_dates, as_times, from_timestamps, timestamps_like
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.labels.engine import Outcomes
from firsttouch.labels.fills import round_trips
from firsttouch.labels.table import BARRIER_TYPE

# Each column's names, the preferred one first: ours, then those of brokers, backtesting.py and vectorbt.
_NAMES = {
    "time": ("time",),
    "symbol": ("symbol", "column"),
    "side": ("side", "direction", "action"),
    "quantity": ("quantity", "qty", "size", "shares"),
    "price": ("price",),
    "fee": ("fee", "fees", "commission", "entry_fees"),
    "exit_fee": ("exit_fees",),
    "entry_time": ("entry_time", "entrytime", "entry_timestamp", "entry_index", "entry_date"),
    "exit_time": ("exit_time", "exittime", "exit_timestamp", "exit_index", "exit_date"),
    "entry_price": ("entry_price", "entryprice", "avg_entry_price"),
    "exit_price": ("exit_price", "exitprice", "avg_exit_price"),
    "realized_profit": ("realized_profit", "pnl", "profit"),
    "status": ("status",),
}


def from_ledger(ledger: Any, bars: Any = None, *, adjust: bool = True) -> Any:
    """Turn your own fills or closed trades into a trades table, to train a filter on what really happened.

    Args:
        ledger: A table or a file of fills (`time`, `symbol`, `quantity`, `price`, optionally `side` and
            `fee`); of trades (`entry_time`, `entry_price`, `exit_time`, `exit_price`, and a `side` or a
            signed `quantity`); or the trades table of backtesting.py or vectorbt.
        bars: With bars, each trade's event is the last bar that had closed before its entry, so that no
            feature sees past it, and `bar` and `bars_held` are filled in.
        adjust: If the bars are adjusted for dividends, scale the fills' prices the same way.

    Returns:
        The columns of `triple_barrier`, then `quantity`, `fee` and `realized_profit`, which is after fees.
        `label` is the sign of the return.

    >>> import firsttouch as ft
    >>> fills = {"time": [1, 2, 3], "quantity": [10, 10, -20], "price": [100, 102, 105]}
    >>> ft.from_ledger(fills).select("entry_price", "exit_price", "realized_profit").row(0)
    (101.0, 105.0, 80.0)
    """
    if isinstance(ledger, str | os.PathLike):
        from firsttouch.io import read_table

        ledger = read_table(ledger)
    given, caller = to_polars(ledger, "ledger", {one for names in _NAMES.values() for one in names})
    own = {plain_name(name): name for name in given.columns}
    found = {name: [own[one] for one in names if one in own] for name, names in _NAMES.items()}
    table = pl.DataFrame([given[names[0]].alias(name) for name, names in found.items() if names])
    is_trades = "entry_time" in table.columns
    trips = _from_trades(table) if is_trades else _from_fills(table)
    panel = None if bars is None else as_bars(bars, adjust=adjust, positive=False)
    return caller.table(_as_trades(trips, panel, adjust), slice(None) if is_trades else None)


def _numbers(table: pl.DataFrame, name: str, default: float | None = None) -> Array:
    """A numeric column. Without a default, it must be complete."""
    values = to_floats(table[name], name) if name in table.columns else np.full(len(table), np.nan)
    if default is not None:
        return np.where(np.isnan(values), default, values)
    if (missing := ~np.isfinite(values)).any():
        raise DataError(f"Row {missing.argmax()} of the ledger has no {name}. Fill it in or drop the row.")
    return values


def _times(table: pl.DataFrame, name: str) -> pl.Series:
    if table[name].has_nulls():
        row = table[name].is_null().arg_max()
        raise DataError(f"Row {row} of the ledger has no {name}. Fill it in or drop the row.")
    return as_times(table[name], f"The ledger's {name}")


def _sides(table: pl.DataFrame, quantity: Array) -> Array:
    if "side" not in table.columns:
        return np.where(quantity < 0, -1.0, 1.0)
    words = table["side"].cast(pl.String)
    meanings = {word: side_of(word) or None for word in words.unique().drop_nulls()}
    sides = words.replace_strict(meanings, default=None, return_dtype=pl.Float64)
    if sides.has_nulls():
        row = sides.is_null().arg_max() or 0
        raise DataError(
            f"Row {row} of the ledger has the side {table['side'][row]!r}. Write buy, sell, 1 or -1."
        )
    return sides.to_numpy()


def _fees(table: pl.DataFrame) -> Array:
    fees = _numbers(table, "fee", 0.0) + _numbers(table, "exit_fee", 0.0)
    # Some brokers write every fee as a negative cash flow. Among positive fees, a negative one is a rebate.
    return np.abs(fees) if (fees <= 0).all() else fees


def _from_fills(table: pl.DataFrame) -> pl.DataFrame:
    require_columns(table, ("time", "quantity", "price"), "A ledger of fills")
    quantity = _numbers(table, "quantity")
    fills = table.with_columns(_times(table, "time"))
    if fills["time"].reverse().is_sorted() and not fills["time"].is_sorted():
        # A statement that lists the newest first does so within a day too.
        fills, quantity = fills.reverse(), quantity[::-1]
        price = _numbers(table, "price")[::-1]
    else:
        price = _numbers(table, "price")
    return round_trips(fills, np.abs(quantity) * _sides(fills, quantity), price, _fees(fills))


def _from_trades(table: pl.DataFrame) -> pl.DataFrame:
    require_columns(table, ("entry_time", "entry_price", "exit_time", "exit_price"), "A ledger of trades")
    quantity = _numbers(table, "quantity", np.nan)
    entry, exit_time = _times(table, "entry_time"), as_times(table["exit_time"], "The ledger's exit_time")
    closed = pl.col("exit_time").is_not_null() & pl.col("exit_price").is_not_null()
    if "status" in table.columns:
        closed &= pl.col("status").cast(pl.String).str.to_lowercase().ne_missing("open")
    numbers = {
        "side": _sides(table, quantity),
        "quantity": np.abs(quantity),
        "entry_price": _numbers(table, "entry_price"),
        "exit_price": _numbers(table, "exit_price", np.nan),
        "fee": _fees(table),
        "realized_profit": _numbers(table, "realized_profit", np.nan),
    }
    trips = table.with_columns(
        entry,
        exit_time if exit_time.count() else exit_time.cast(entry.dtype),
        *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
    ).with_columns(pl.when(closed).then(pl.col("exit_time", "exit_price", "realized_profit")))
    if (backward := trips["exit_time"] < trips["entry_time"]).any():
        raise DataError(f"Row {backward.arg_max()} of the ledger exits before it enters. Mend its times.")
    return trips


def _as_trades(trips: pl.DataFrame, panel: Bars | None, adjust: bool) -> pl.DataFrame:
    if (free := trips["entry_price"] <= 0).any():
        when = trips["entry_time"].filter(free)[0]
        raise DataError(f"The ledger enters at a price of 0 or less at {when}, which has no return. Drop it.")
    side, entry, left = pl.col("side"), pl.col("entry_price"), pl.col("exit_price")
    profit = side * (left - entry) * pl.col("quantity") - pl.col("fee")
    trades = trips.with_columns(
        time=pl.col("entry_time"),
        side=side.cast(pl.Int32),
        barrier=pl.when(left.is_null()).then(pl.lit("open")).otherwise(pl.lit("signal")),
        realized_return=side * (left / entry - 1),
        realized_profit=pl.coalesce(pl.col("^realized_profit$"), profit),
        ambiguous=False,
        # Nothing says that an exit was known a bar ahead, so a portfolio must not count on it.
        exit_signal_time=pl.lit(None, trips["entry_time"].dtype),
        **dict.fromkeys(("bar", "bars_held"), pl.lit(None, pl.Int64)),
        **dict.fromkeys(("max_favorable", "max_adverse"), pl.lit(None, pl.Float64)),
    )
    if panel is not None and len(trades):
        trades = _on_bars(trades, panel, adjust)
    trades = trades.with_columns(
        pl.col("barrier").cast(BARRIER_TYPE), label=pl.col("realized_return").sign().cast(pl.Int32)
    )
    keys = [name for name in ("time", "symbol", "side") if name in trades.columns]
    return trades.select(*keys, *Outcomes._fields, "quantity", "fee", "realized_profit")


def _on_bars(trades: pl.DataFrame, panel: Bars, adjust: bool) -> pl.DataFrame:
    if panel.symbols is None and "symbol" in trades.columns and trades["symbol"].n_unique() == 1:
        trades = trades.drop("symbol")
    codes = panel.codes_of(trades, "the ledger")
    if (codes < 0).any():
        names = some(trades["symbol"].filter(codes < 0).unique(maintain_order=True))
        raise DataError(f"The bars have no symbol {names}. Drop those trades, or add the bars.")
    firsts, lasts = panel.starts[codes], panel.starts[codes + 1] - 1
    entry, still_open = trades["entry_time"], trades["exit_time"].is_null().to_numpy()
    if are_dates(entry) and are_dates(trades["exit_time"]) and not panel.is_daily:
        raise DataError(
            "The ledger has dates alone, so nothing says which of a day's bars its fills came after. "
            "Give it times of day, or give daily bars."
        )
    during = panel.locate(codes, entry, "the ledger", "before")
    # A bar's time may be its start, so it is known to be over only once the next has begun.
    rows = during - 1
    own_time = from_timestamps(timestamps_like(entry, panel.time, "the ledger"), panel.time.dtype)
    found = rows >= firsts
    if not found.any():
        raise DataError("No trade of the ledger has a bar before its entry. Give bars that start earlier.")
    ends = panel.locate(codes, trades["exit_time"].fill_null(entry), "the ledger", "before")
    if adjust and panel.raw_close is not None:
        at_entry, at_exit = (
            pl.Series(np.where(found, panel.close[at] / panel.raw_close[at], 1.0)) for at in (during, ends)
        )
        paid, got = pl.col("entry_price") * at_entry, pl.col("exit_price") * at_exit
        trades = trades.with_columns(paid, got, realized_return=pl.col("side") * (got / paid - 1))
    has_bar = pl.lit(pl.Series(found))
    bar_time = panel.time.gather(np.maximum(rows, 0))
    return trades.with_columns(
        time=bar_time.zip_with(pl.Series(found), own_time),
        bar=pl.when(has_bar).then(pl.Series(rows - firsts)),
        bars_held=pl.Series((np.where(still_open, lasts, ends) - rows) * found),
        barrier=pl.when(has_bar).then("barrier").otherwise(pl.lit("skipped")),
        realized_return=pl.when(has_bar).then("realized_return"),
    )
