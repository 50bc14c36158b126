"""Running a portfolio on from the middle of its period."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.portfolio.preparing import PreparedTrades
from firsttouch.portfolio.records import POSITION
from firsttouch.portfolio.result import Backtest
from firsttouch.portfolio.rules import Rules
from firsttouch.portfolio.running import run_books


def carry_on(
    trades: PreparedTrades,
    size: Any,
    rank: Any,
    rules: Rules,
    first: int,
    holdings: pl.DataFrame,
    cash: float,
) -> Backtest:
    """Run from the step `first`, with the account as it stood after the close before.

    `holdings` has each position's `trade`, a signed `quantity`, and whether its entry is still `waiting`.
    """
    arrays, picked = trades.arrays, holdings["trade"].to_numpy()
    book = np.zeros(len(holdings), POSITION)
    for name in (
        "symbol",
        "entry_timestamp",
        "entry_price",
        "exit_timestamp",
        "exit_price",
        "signal_timestamp",
    ):
        book[name] = getattr(arrays, name)[picked]
    book["trade"], book["quantity"] = picked, holdings["quantity"].to_numpy()
    book["row"] = trades.market.last_rows(book["symbol"], first - 1)
    book["entry_step"] = np.where(holdings["waiting"].to_numpy(), -1, first - 1)
    book["exit_step"] = book["entry_order"] = book["exit_order"] = -1
    books = run_books(trades, size, rank, rules, first, book, cash)
    return Backtest.from_books(trades, rules, books, first, books.equity[first], 0.0, 0.0)
