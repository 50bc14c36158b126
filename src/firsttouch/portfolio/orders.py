"""The orders of a run's last close, and the account before them."""

from dataclasses import replace

import numpy as np

from firsttouch.bars.fills import AT_CLOSE
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array, frozen
from firsttouch.portfolio.account import has_order
from firsttouch.portfolio.books import Opening, Portfolio
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.positions import open_positions
from firsttouch.portfolio.records import BY_SCALING, BY_TRIM, ORDER, Books


def orders_of_last_close(market: Market, books: Books, opened_with: int) -> Array:
    """Records of `ORDER`, exits first. The books' first `opened_with` positions were given, and not ordered."""
    book, last = open_positions(books), len(market) - 1
    selling = are_selling(book, market.calendar[last])
    is_new = (books.book[: len(book)] >= opened_with) & (book["decision_step"] == last)
    entering = (book["entry_step"] < 0) | (is_new & ~selling)
    staying = book[~entering & ~selling]
    exits = _orders_for(np.append(_sold_at_last_close(market, books, opened_with), book[selling]), "exit")
    exits["quantity"] *= -1
    exits["position"] = np.bincount(staying["symbol"], staying["quantity"], len(books.latest))[
        exits["symbol"]
    ]
    entries = _orders_for(book[entering], "entry")
    for entry, may_lapse in zip(entries, has_order(book[entering]), strict=True):
        same_side = (exits["symbol"] == entry["symbol"]) & (exits["quantity"] * entry["quantity"] < 0)
        if same_side.any() and not may_lapse:
            entry["quantity"] += exits["quantity"][same_side.argmax()]
            entry["reason"] = "renew"
            exits[same_side.argmax()] = entry
    return np.append(exits, entries[entries["reason"] == "entry"])


def are_selling(book: Array, now: int) -> Array:
    """Whether each position is held, with an exit that is known to be pending."""
    return np.asarray((book["signal_timestamp"] <= now) & (book["entry_step"] >= 0))


def books_before_last_orders(portfolio: Portfolio, sizes: Array, ranks: Array, opening: Opening) -> Books:
    """Run up to the last close, but neither decide there nor book the exits that are ordered at that close."""
    trades, held = portfolio.trades, opening.held.copy()
    arrays, now = trades.arrays, trades.market.calendar[-1]
    own_close = arrays.entry_timestamp == trades.market.panel.timestamps[arrays.row]
    by_order = (
        (own_close | (arrays.signal_timestamp == now))
        & (arrays.exit_timestamp == now)
        & (arrays.exit_at == AT_CLOSE)
    )
    arrays = arrays._replace(
        exit_timestamp=frozen(np.where(by_order, NEVER, arrays.exit_timestamp), np.int64)
    )
    held["exit_timestamp"][_leave_by_order(held, now)] = NEVER
    portfolio = replace(portfolio, trades=replace(trades, arrays=arrays))
    return portfolio.run(sizes, ranks, opening._replace(held=held), decide_last=False)


def _orders_for(positions: Array, fill: str) -> Array:
    """The orders for the `fill` of some positions: their "entry" or their "exit"."""
    orders = np.empty(len(positions), ORDER)
    for name in ("symbol", "quantity", "close", "trade", "row"):
        orders[name] = positions[name]
    orders["reason"] = np.where(positions["cause"] == BY_TRIM, "trim", fill)
    orders["position"], orders["filled"] = positions["quantity"], positions[f"{fill}_step"] >= 0
    return orders


def _sold_at_last_close(market: Market, books: Books, opened_with: int) -> Array:
    """The positions that left there by an order. Ruin and delisting need none."""
    totals, last = books.account[0], len(market) - 1
    ordered = books.positions[: totals["positions"] if totals["ruin_step"] < 0 else 0]
    was_held = (ordered["decision_step"] != last) | (np.arange(len(ordered)) < opened_with)
    sold = ordered[(ordered["exit_step"] == last) & was_held & (ordered["cause"] != BY_SCALING)]
    rows = market.last_rows(sold["symbol"], last)
    sold["close"] = market.panel.close[rows]
    return np.asarray(sold[_leave_by_order(sold, market.calendar[last]) & (market.steps[rows] == last)])


def _leave_by_order(positions: Array, now: int) -> Array:
    """Whether each position leaves at the close `now` by an order of that close, as one does that entered so."""
    entered_so = (positions["entry_step"] == positions["decision_step"]) & (positions["left_over"] == 0)
    at_once = entered_so | (positions["signal_timestamp"] == now)
    return np.asarray(at_once & (positions["exit_timestamp"] == now) & (positions["exit_at"] == AT_CLOSE))
