"""What each trade would cost, whatever portfolio took it."""

import numpy as np

from firsttouch.bars.fills import AT_OPEN
from firsttouch.bars.times import NEVER, from_timestamps
from firsttouch.compiled import Array
from firsttouch.portfolio.account import add_fill_costs
from firsttouch.portfolio.books import Portfolio
from firsttouch.portfolio.preparing import PreparedTrades
from firsttouch.portfolio.records import POSITION
from firsttouch.portfolio.rules import Rules


def round_trip_costs(trades: PreparedTrades, rules: Rules | None = None) -> Array:
    """The cost of each trade as a share of its value, to subtract from its `realized_return`.

    It has the fees, slippage, spread and impact of two orders that each fill a slot of the starting equity at
    the signal's close, a stop's overshoot, and the borrowing and funding up to the exit. So it is known only once
    a trade has ended, and suits labels but no feature. Trades before the market's period have a cost too.
    """
    portfolio = Portfolio.of(trades, rules)
    rules, terms = portfolio.rules, portfolio.terms
    slot = rules.cash * min((rules.leverage or 1) / rules.slots, terms.max_position)
    costs = _carrying_costs(trades, rules.borrow_rate)
    add_fill_costs(portfolio.prices, terms, trades.arrays, slot, np.zeros(1, POSITION), costs)
    return costs


def _carrying_costs(trades: PreparedTrades, borrow_rate: float) -> Array:
    market, arrays, panel = trades.market, trades.arrays, trades.market.panel
    costs = np.zeros(len(trades))
    if not borrow_rate and market.funding is None:
        return costs
    closed = np.flatnonzero((arrays.exit_timestamp < NEVER) & (arrays.entry_timestamp < NEVER))
    entered, left, side = arrays.entry_timestamp[closed], arrays.exit_timestamp[closed], arrays.side[closed]
    costs[closed] = (side < 0) * borrow_rate * (left - entered) / market.year
    if market.funding is not None:
        first, last = (
            panel.locate(
                arrays.symbol[closed], from_timestamps(timestamps, panel.time.dtype), "trades", "before"
            )
            for timestamps in (entered, left)
        )
        # Each bar has two payments. A fill at the open lies between them, and any other after both.
        paid = market.funding.cumsum()
        since = paid[2 * first + (arrays.entry_at[closed] != AT_OPEN)]
        costs[closed] += side * (paid[2 * last + (arrays.exit_at[closed] != AT_OPEN)] - since)
    return costs
