"""Running a portfolio on from a given account, as live orders do."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import to_polars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.times import NEVER
from firsttouch.bars.types import TableLike
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, some
from firsttouch.portfolio.account import leave_at, leave_next, open_order
from firsttouch.portfolio.books import Run
from firsttouch.portfolio.defaults import resolve_rules
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.preparing import PerTrade, PreparedTrades
from firsttouch.portfolio.records import BY_SUCCESSOR, BY_TRIM, POSITION
from firsttouch.portfolio.result import Backtest
from firsttouch.portfolio.rules import ResolvedRules, Rules
from firsttouch.portfolio.terms import prices_and_terms


def decide_last_close(
    trades: PreparedTrades, size: PerTrade, rank: PerTrade, rules: Rules, *, holdings: TableLike, cash: float
) -> Backtest[Any]:
    """Take the decision of the period's last close from a given account; read the answer's `next_orders`.

    `holdings` has `symbol` and a signed `quantity`, and may have the booleans `selling` (its exit is pending)
    and `waiting` (an entry that has not filled yet). `cash` includes what shorts were sold for. In a margin
    account it is the wallet instead, and the holdings need an `entry_price`. A backtest's own `holdings` and
    `cash` have this form. The trades must include those of the bar before, which show whether a signal is fresh.
    """
    market, rules = trades.market, _for_a_broker(trades, rules)
    frame, _ = to_polars(holdings, "holdings", ("symbol", "quantity", "entry_price", "selling", "waiting"))
    require_columns(frame, ("quantity",), "holdings")
    quantity = to_floats(frame["quantity"], "quantity")
    if not np.isfinite(quantity).all():
        raise DataError(f"Row {np.isfinite(quantity).argmin()} of the holdings has no quantity. Fill it in.")
    frame = frame.filter(quantity != 0)
    book = _book(market, rules, frame, market.panel.codes_of(frame, "holdings"), len(market) - 1)
    staying = book[book["signal_timestamp"] == NEVER]
    if (repeated := np.bincount(staying["symbol"])[staying["symbol"]] > 1).any():
        who, _ = market.panel.describe(staying["row"][repeated.argmax()])
        raise DataError(f"{who} is in the holdings more than once. Add its quantities up.")
    book["decision_step"] -= 1  # a trim fills at the next bar
    result = _run_on(
        trades, size, rank, rules, len(market) - 1, np.sort(book, order="signal_timestamp"), cash
    )
    if result.ruined:
        raise DataError(
            "The cash and the holdings add up to no equity. Cash includes what shorts were sold for."
        )
    return result


def carry_on(
    trades: PreparedTrades,
    size: PerTrade,
    rank: PerTrade,
    rules: Rules,
    first: int,
    holdings: pl.DataFrame,
    cash: float,
) -> Backtest[Any]:
    """Run from the step `first`, with the account as it stood after the decisions of the close before.

    `holdings` has the form of a backtest's `book`, whose `trade` must be a row of these trades: a signed
    `quantity`, `waiting`, and optionally `selling` and `entry_price`. `cash` is that backtest's too.
    """
    market, arrays, picked = trades.market, trades.arrays, holdings["trade"].to_numpy()
    rules = _for_a_broker(trades, rules)
    book = _book(market, rules, holdings, arrays.symbol[picked], first - 1)
    selling, waiting = book["signal_timestamp"] < NEVER, book["entry_step"] < 0
    book["trade"] = picked
    for name in ("entry_timestamp", "exit_timestamp", "exit_price", "signal_timestamp"):
        book[name] = getattr(arrays, name)[picked]
    book["entry_price"] = np.where(
        waiting | np.isnan(book["entry_price"]), arrays.entry_price[picked], book["entry_price"]
    )
    book["decision_step"] -= book["entry_timestamp"] > market.panel.timestamps[arrays.row[picked]]
    now, prices = market.calendar[first - 1], prices_and_terms(market, rules)[0]
    records = book.view(np.recarray)
    for place in np.flatnonzero(~waiting):
        position = records[place]
        if len(successors := np.flatnonzero(waiting & (book["symbol"] == position.symbol))):
            successor = records[successors[0]]
            successor.previous, position.cause = place, BY_SUCCESSOR
            leave_at(position, now, successor.entry_timestamp, successor.entry_price)
        elif selling[place] and position.signal_timestamp > now:
            position.cause = BY_TRIM
            leave_next(prices, market.true_open, market.panel.timestamps, position, first - 1)
    # The loop takes a symbol's last position for the one that counts.
    order = np.argsort(book["signal_timestamp"] > now, kind="stable")
    book["previous"] = np.where(book["previous"] < 0, -1, np.argsort(order)[book["previous"]])
    return _run_on(trades, size, rank, rules, first, book[order], cash)


def _for_a_broker(trades: PreparedTrades, rules: Rules) -> ResolvedRules:
    """No later split has changed today's prices, so a dear share is bought whole, as any other."""
    rules = resolve_rules(trades.market, rules, trades.first_decision)
    return rules if rules.fractional else replace(rules, units_assumed=False)


def _book(market: Market, rules: ResolvedRules, holdings: pl.DataFrame, codes: Array, step: int) -> Array:
    """Holdings as positions at a step, which belong to no trade and have no fills to come."""
    rows = market.last_rows(codes, step)
    if (rows < 0).any():
        raise DataError(
            f"{some(holdings['symbol'].filter(rows < 0))} is held, but has no bar to value it by."
        )
    quantity, entry_price, selling, waiting = (
        to_floats(holdings[name], name) if name in holdings.columns else np.full(len(holdings), np.nan)
        for name in ("quantity", "entry_price", "selling", "waiting")
    )
    if rules.margin_account and (unknown := np.isnan(entry_price) & ~(waiting > 0)).any():
        who, _ = market.panel.describe(rows[unknown.argmax()])
        raise DataError(
            f"{who} is held without an entry_price. In a margin account the cash is the wallet, and equity is the "
            "wallet plus each position's gain since its entry, so give that price."
        )
    book, contracts = np.zeros(len(holdings), POSITION), prices_and_terms(market, rules)[0].contracts
    for position, code, row in zip(book.view(np.recarray), codes, rows, strict=True):
        open_order(position, contracts.view(np.recarray)[code], code, row, market.panel.close[row])
    book["quantity"], book["entry_price"] = quantity, entry_price
    book["floor"] = market.floor[rows] if len(market.floor) else 0.0
    book["trade"] = book["previous"] = -1
    book["entry_timestamp"] = book["exit_timestamp"] = NEVER
    book["entry_step"], book["decision_step"] = np.where(waiting > 0, -1, step), step
    book["signal_timestamp"] = np.where(selling > 0, market.calendar[step], NEVER)
    return book


def _run_on(
    trades: PreparedTrades,
    size: PerTrade,
    rank: PerTrade,
    rules: ResolvedRules,
    first: int,
    book: Array,
    cash: float,
) -> Backtest[Any]:
    if not np.isfinite(cash):
        raise SettingError(f"cash is {cash!r}, but must be a number.")
    if rules.margin_account:
        cash -= (book["quantity"] * book["multiplier"] * book["entry_price"])[book["entry_step"] >= 0].sum()
    result: Backtest[Any] = Backtest.of(
        Run(trades, trades.sizes(size), trades.ranks(rank), rules, cash, first, book)
    )
    return replace(result, _starting_equity=float(result.values[0]))
