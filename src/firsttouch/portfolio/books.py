"""One run of the loop: what it starts from, and the books that it fills."""

from dataclasses import dataclass, field

import numpy as np

from firsttouch.compiled import Array, frozen
from firsttouch.portfolio.account import run_closes
from firsttouch.portfolio.preparing import PreparedTrades
from firsttouch.portfolio.records import (
    ACCOUNT,
    BUSY,
    CANDIDATE,
    HELD,
    NO_CASH,
    ORDER,
    POSITION,
    REJECTED,
    SKIPPED,
    Books,
)
from firsttouch.portfolio.rules import ResolvedRules
from firsttouch.portfolio.terms import extras_of, prices_and_terms

_FIRST_ROOM = 131_072


@dataclass(frozen=True, eq=False)
class Run:
    """Checked trades, sizes, ranks and rules, and the account before the step `first`."""

    trades: PreparedTrades
    sizes: Array
    ranks: Array
    rules: ResolvedRules
    cash: float
    first: int = 0
    held: Array = field(default_factory=lambda: np.empty(0, POSITION))

    def books(self, *, counting: bool = False) -> Books:
        """Run the loop. When `counting`, the books say what became of each signal, which takes longer."""
        market, arrays = self.trades.market, self.trades.arrays
        prices, terms = prices_and_terms(market, self.rules)
        extras, books, step = extras_of(self.trades, self.rules), self._opening_books(counting), self.first
        if (self.held["trade"] < 0).any():
            # Given holdings have paid for their borrowing already.
            prices = prices._replace(years=frozen(np.zeros(len(market))))
        given = (prices, arrays, self.sizes, self.ranks, terms, extras)
        while (step := run_closes(*given, books, step)) < len(market):
            grown = {name: _grown(getattr(books, name)) for name in ("positions", "book", "orders")}
            books = books._replace(**grown)
        if counting:
            if (ruin := books.account["ruin_step"][0]) >= 0:
                books.outcomes[arrays.queue[arrays.offsets[ruin] :]] = NO_CASH
            books.outcomes[(books.outcomes != SKIPPED) & ~(self.sizes > 0)] = REJECTED
        return books

    def _opening_books(self, counting: bool) -> Books:
        market, arrays, held = self.trades.market, self.trades.arrays, len(self.held)
        symbols = market.panel.symbol_count
        room = min(len(arrays.queue), _FIRST_ROOM) + held + 2 * symbols
        books = Books(
            account=np.array([(held, held, 0, 0, -1, 0, self.cash, 0.0, 0.0, 0.0, 0.0)], ACCOUNT),
            positions=np.empty(room, POSITION),
            book=np.empty(room, np.int64),
            orders=np.empty(2 * room, ORDER),
            latest=np.full(symbols, -1),
            status=np.zeros(symbols, np.uint8),
            heap=np.empty(self.trades.busiest, CANDIDATE),
            curves=np.zeros((3, len(market))),
            outcomes=np.full(len(self.trades) if counting else 0, SKIPPED, np.uint8),
        )
        if held:
            books.positions[:held], books.book[:held] = self.held, np.arange(held)
            books.latest[self.held["symbol"]], books.status[self.held["symbol"]] = np.arange(held), BUSY
        if counting:
            books.outcomes[arrays.queue[arrays.offsets[self.first] :]] = HELD
        return books


def _grown(values: Array) -> Array:
    grown = np.empty(4 * len(values), values.dtype)
    grown.view(np.uint8)[: values.nbytes] = values.view(np.uint8)  # NumPy would copy records field by field
    return grown
