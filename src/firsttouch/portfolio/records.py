"""The arrays that the portfolio's loop reads and writes."""

from typing import NamedTuple

import numpy as np

from firsttouch.compiled import Array

POSITION = np.dtype(
    [
        *(
            (name, np.int64)
            for name in ("trade", "symbol", "row", "entry_timestamp", "exit_timestamp", "signal_timestamp")
        ),
        # The steps of the fills, and their places among all orders; -1 until they happen.
        *((name, np.int64) for name in ("entry_step", "exit_step", "entry_order", "exit_order")),
        *((name, np.float64) for name in ("quantity", "entry_price", "exit_price", "entry_fee", "exit_fee")),
    ]
)
"""An order that waits, a holding, or a closed position. `row` is the symbol's latest bar."""

ACCOUNT = np.dtype(
    [("cash", np.float64), *((name, np.int64) for name in ("held", "new", "closed", "orders", "ruin_step"))]
)
"""The totals. The book has `held` positions, of which the last `new` were decided at the latest close."""


CANDIDATE = np.dtype([("rank", np.float64), ("tie", np.int64)])
"""A place in the heap. `tie` holds the order of the symbol's name and then the trade's row."""


class TradeArrays(NamedTuple):
    """One value for each row of the trades, up to `queue`."""

    symbol: Array
    row: Array
    """The event's row in the panel."""
    side: Array
    entry_timestamp: Array
    entry_price: Array
    exit_timestamp: Array
    exit_price: Array
    signal_timestamp: Array
    """The close from which the trade's sale is known to be pending."""
    queue: Array
    """The trades that can be taken in the period, in order of step."""
    queued_symbol: Array
    """Their symbols, so that a close passes over those it holds without a jump in memory."""
    offsets: Array
    """Step `s` has the trades `queue[offsets[s] : offsets[s + 1]]`."""


class Prices(NamedTuple):
    close: Array
    steps: Array
    starts: Array
    name_order: Array
    calendar: Array
    years: Array


class Terms(NamedTuple):
    slots: int
    fractional: bool
    fee_per_share: float
    min_fee: float
    max_fee: float
    slippage: float
    borrow_rate: float


class Books(NamedTuple):
    account: Array
    book: Array
    closed: Array
    in_book: Array
    """True for each symbol that is held or ordered."""
    heap: Array
    equity: Array
    invested: Array
