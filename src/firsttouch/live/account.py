"""An account at the newest close: what it holds, and what it is to hold."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.portfolio import Backtest
from firsttouch.research.steps.account import Scenario


@dataclass(frozen=True, eq=False, kw_only=True)
class Account:
    held: pl.DataFrame
    """One trade for each symbol that is held, with its signed `quantity`, the `basis` that its barriers start
    from, and the timestamp at which it was `signalled`."""
    kept: Array
    """For each symbol of the bars, the signed quantity that stays of its position."""
    entries: pl.DataFrame
    """The trades that were decided at the newest close, each with its signed `quantity`."""
    equity: float
    booked_splits: dict[int, float] = field(default_factory=dict)
    """By symbol code, the broker's shares for each share of the bars."""
    is_doubted: bool = False
    """Whether a quantity looks like one after a split that the bars lack."""
    notes: tuple[str, ...] = ()


def decided(scenario: Scenario, result: Backtest[Any]) -> dict[str, Any]:
    """An account's `kept`, `entries` and `equity`, after a portfolio's last close."""
    market, book = scenario.prepared.market, result.next_holdings
    is_newest = market.steps[scenario.trades["row"].to_numpy()] == len(market) - 1
    is_new = np.isin(book["trade"].fill_null(-1).to_numpy(), np.flatnonzero(is_newest))
    waiting = result.holdings.filter("waiting")["trade"].to_list()
    new, old = book.filter(is_new), book.filter(~is_new, ~pl.col("trade").is_in(waiting).fill_null(False))
    codes = market.panel.codes_of(old, "holdings")
    return {
        "kept": np.bincount(codes, old["quantity"].to_numpy(), market.panel.symbol_count),
        "entries": scenario.trades[new["trade"]].with_columns(new["quantity"]),
        "equity": float(result.values[-1]),
    }


def multipliers(scenario: Scenario, codes: Array) -> Array:
    """The units in one contract of some symbols; 1 for a share."""
    return np.asarray(np.nan_to_num(scenario.prepared.market.instruments.multiplier[codes], nan=1.0))


def codes_at(bars: Bars, trades: pl.DataFrame) -> Array:
    """The symbol code of each trade."""
    return np.asarray(bars.codes[trades["row"].to_numpy()])
