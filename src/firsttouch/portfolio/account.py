"""The portfolio's loop: at each close it books the fills since the last one, values the book and decides.

A trade's later fills are in the arrays, but a decision reads only what its close could know: the cash, the
closes, and which sales are pending.
"""

from typing import Any

import numpy as np

from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array, borrowing_kernel, inline_kernel
from firsttouch.portfolio.records import Books, Prices, Terms, TradeArrays


@borrowing_kernel
def run_closes(
    prices: Prices,
    trades: TradeArrays,
    size: Array,
    rank: Array,
    terms: Terms,
    books: Books,
    first: int,
    resume: bool,
    pause: bool,
) -> int:
    """Run from the step `first`. With `pause`, return each step that has new orders, before they can fill.

    `resume` carries on from such a step. The number of steps is returned at the end.
    """
    account, book = books.account[0], books.book
    for step in range(first, len(prices.calendar)):
        if account.ruin_step < 0 and not (resume and step == first):
            _settle(prices, terms, books, step, prices.years[step])
            if _value(prices, books, step) <= 0:
                account.ruin_step = step
                for place in range(account.held):
                    book[place].entry_timestamp = NEVER
                    book[place].exit_timestamp = prices.calendar[step]
                    book[place].exit_price = prices.close[book[place].row]
            else:
                decide(prices, trades, size, rank, terms, books, step)
                if pause and account.new:
                    return step
        fills_now = account.ruin_step == step
        for place in range(account.held - account.new, account.held):
            fills_now |= min(book[place].entry_timestamp, book[place].exit_timestamp) <= prices.calendar[step]
        account.new = 0
        if fills_now:
            _settle(prices, terms, books, step, 0.0)
            _value(prices, books, step)
        elif account.ruin_step >= 0:
            books.equity[step] = account.cash
    return len(prices.calendar)


@inline_kernel
def _value(prices: Prices, books: Books, step: int) -> float:
    equity, invested = books.account[0].cash, 0.0
    for place in range(books.account[0].held):
        position = books.book[place]
        if position.entry_step >= 0:
            value = position.quantity * prices.close[position.row]
            equity += value
            invested += abs(value)
    books.equity[step], books.invested[step] = equity, invested
    return equity  # type: ignore[no-any-return]


@borrowing_kernel
def _settle(prices: Prices, terms: Terms, books: Books, step: int, years: float) -> None:
    """Book the fills up to a close, sales first, and move every position on to its latest bar."""
    account, book, now = books.account[0], books.book, prices.calendar[step]
    for place in range(account.held):
        position = book[place]
        if position.entry_step >= 0:
            if position.quantity < 0:
                borrow = -position.quantity * prices.close[position.row] * terms.borrow_rate * years
                account.cash -= borrow
                position.exit_fee += borrow
            if position.exit_timestamp <= now:
                _leave(account, position, terms, step)
    kept = 0
    for place in range(account.held):
        position = book[place]
        if position.entry_step < 0 and position.entry_timestamp <= now:
            position.entry_price *= 1 + terms.slippage * np.sign(position.quantity)
            position.entry_fee = _fee(position.quantity, position.entry_price, terms)
            position.entry_step, position.entry_order = step, account.orders
            account.cash -= position.quantity * position.entry_price + position.entry_fee
            account.orders += 1
            if position.exit_timestamp <= now:
                _leave(account, position, terms, step)
        if position.exit_timestamp <= now:
            books.in_book[position.symbol] = False
            if position.entry_step >= 0:
                books.closed[account.closed] = position
                account.closed += 1
            continue
        if position.row + 1 < prices.starts[position.symbol + 1] and prices.steps[position.row + 1] <= step:
            position.row += 1
        if kept < place:
            book[kept] = position
        kept += 1
    account.held = kept


@borrowing_kernel
def _leave(account: Any, position: Any, terms: Terms, step: int) -> None:
    position.exit_price *= 1 - terms.slippage * np.sign(position.quantity)
    fee = _fee(position.quantity, position.exit_price, terms)
    position.exit_fee += fee
    position.exit_step, position.exit_order = step, account.orders
    account.cash += position.quantity * position.exit_price - fee
    account.orders += 1


@inline_kernel
def _fee(quantity: float, price: float, terms: Terms) -> float:
    return min(max(abs(quantity) * terms.fee_per_share, terms.min_fee), abs(quantity) * price * terms.max_fee)


@borrowing_kernel
def decide(
    prices: Prices, trades: TradeArrays, size: Array, rank: Array, terms: Terms, books: Books, step: int
) -> None:
    """Give each free slot to the best-ranked signal of this close whose symbol is not in the book."""
    account, book, heap, equity = books.account[0], books.book, books.heap, books.equity[step]
    free_slots, free_cash = terms.slots, equity
    for place in range(account.held):
        position = book[place]
        if position.entry_step < 0 or position.signal_timestamp > prices.calendar[step]:
            free_slots -= 1
            free_cash -= abs(position.quantity) * prices.close[position.row]
    if free_slots <= 0:
        return
    count = 0
    for queued in range(trades.offsets[step], trades.offsets[step + 1]):
        trade, symbol = trades.queue[queued], trades.queued_symbol[queued]
        if not books.in_book[symbol] and size[trade] > 0:
            heap[count].rank = -np.inf if np.isnan(rank[trade]) else rank[trade]
            heap[count].tie = prices.name_order[symbol] * len(size) + trade
            count += 1
    for parent in range(count // 2 - 1, -1, -1):
        _sift(heap, parent, count)
    # What rounding leaves of the cash must not take a slot.
    while count and free_slots and free_cash > 1e-9 * equity:
        trade = heap[0].tie % len(size)
        count -= 1
        heap[0] = heap[count]
        _sift(heap, np.intp(0), count)  # type: ignore[arg-type]
        close = prices.close[trades.row[trade]]
        quantity = min(equity / terms.slots * size[trade], free_cash) / close
        if not terms.fractional:
            quantity = np.floor(quantity * (1 + 1e-12))
        if quantity > 0 and not books.in_book[trades.symbol[trade]]:
            _order(book[account.held], trades, trade, quantity)
            books.in_book[trades.symbol[trade]] = True
            account.held += 1
            account.new += 1
            free_slots -= 1
            free_cash -= quantity * close


@inline_kernel
def _order(position: Any, trades: TradeArrays, trade: int, quantity: float) -> None:
    position.trade, position.symbol, position.row = trade, trades.symbol[trade], trades.row[trade]
    position.quantity, position.signal_timestamp = (
        quantity * trades.side[trade],
        trades.signal_timestamp[trade],
    )
    position.entry_timestamp, position.entry_price = trades.entry_timestamp[trade], trades.entry_price[trade]
    position.exit_timestamp, position.exit_price = trades.exit_timestamp[trade], trades.exit_price[trade]
    position.entry_step = position.exit_step = position.entry_order = position.exit_order = -1
    position.entry_fee = position.exit_fee = 0.0


@borrowing_kernel
def _sift(heap: Array, parent: int, count: int) -> None:
    rank, tie = heap[parent].rank, heap[parent].tie
    while 2 * parent + 1 < count:
        child = 2 * parent + 1
        if child + 1 < count and _before(heap[child + 1], heap[child].rank, heap[child].tie):
            child += 1
        if not _before(heap[child], rank, tie):
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent].rank, heap[parent].tie = rank, tie


@inline_kernel
def _before(candidate: Any, rank: float, tie: int) -> bool:
    return candidate.rank > rank or (candidate.rank == rank and candidate.tie < tie)  # type: ignore[no-any-return]
