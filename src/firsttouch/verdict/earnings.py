"""What a portfolio's positions earn from the symbols' own moves, and how exposed they are to the market's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firsttouch.bars.fills import AT_CLOSE, AT_OPEN, INSIDE
from firsttouch.compiled import Array, kernel
from firsttouch.portfolio import PreparedTrades, Rules, round_trip_costs
from firsttouch.portfolio.books import Portfolio
from firsttouch.portfolio.moves import LARGEST_MOVE
from firsttouch.portfolio.positions import entered_positions
from firsttouch.portfolio.records import BY_SCALING


class Earnings(NamedTuple):
    """A portfolio's sums, with a row for each close but the first."""

    own: Array
    """What it earned from the symbols' own moves."""
    exposure: Array
    """The value of longs less shorts, in each half of the bar."""
    held: float
    """The positions' sizes times the half bars that they were held, in all."""
    costs: Array
    """What it paid in all: for the spread and slippage, and for everything else."""


class Picker(NamedTuple):
    """An account that picks its trades without costs, which could end it early, and what those would be."""

    charged: Portfolio
    free: Portfolio
    costs: Array
    """The two kinds of `Earnings.costs` as rows, with a column a trade, in units of its symbol's volatility."""


def picker_of(trades: PreparedTrades, rules: Rules | None) -> Picker:
    """Risk parity and interest pick no trades. Without them, more of a sweep's trials share their controls."""
    market, rows = trades.market, trades.arrays.row
    rules = replace(Portfolio.of(trades, rules).rules, allocation="slots", risk_free=0.0)
    charged, worth = Portfolio(trades, rules), market.worth[rows]
    spread = charged.prices.spread[rows] if len(charged.prices.spread) else 0.0
    crossing = spread + 2 * rules.worse_by * worth
    costs = np.array([crossing, round_trip_costs(trades, rules) * worth - crossing])
    volatility = market.moves.volatility.take(rows + 1, mode="clip")
    costs = np.divide(costs, volatility, out=np.zeros(costs.shape), where=volatility > 0)
    return Picker(charged, Portfolio(trades, rules.without_costs), costs)


def earnings_of(picker: Picker, sizes: Array, ranks: Array) -> Earnings:
    """Of the trades that an account takes. Each risks as much as the others, times its size."""
    portfolio = picker.free
    positions = entered_positions(portfolio.run(sizes, ranks))
    if len(portfolio.trades.arrays.scalings):
        positions = positions.compress(positions["cause"] != BY_SCALING)
    market, taken = portfolio.trades.market, positions["trade"]
    positions["entry_price"] = portfolio.trades.arrays.entry_price[taken]  # before any addition or jump
    # A position that was trimmed has a record for each part.
    bets = sizes[taken] * (positions["quantity"] / np.bincount(taken, np.abs(positions["quantity"]))[taken])
    # Without opens, a bar's first half reaches to its close.
    halfway = AT_CLOSE if market.panel.open is None else AT_OPEN
    own, exposure, moves = np.zeros(len(market)), np.zeros((len(market), 2)), market.moves
    by_row = market.steps, market.panel.close, moves.volatility, moves.value, moves.own
    rows, total = portfolio.trades.arrays.row, 0.0
    for fills, shares in [(positions, bets), *_scalings(portfolio.trades, positions, bets)]:
        total += _add_earnings(fills, shares, rows[fills["trade"]], halfway, by_row, own, exposure)
    # A position and its renewals make one round trip.
    paid = picker.costs[:, taken] @ (np.abs(bets) * (positions["renews"] == 0))
    return Earnings(own[1:], exposure[1:], total, paid)


def _scalings(trades: PreparedTrades, positions: Array, bets: Array) -> list[tuple[Array, Array]]:
    """The scalings that came while the positions were held, each as a position up to the exit, and their bets."""
    if not len(trades.arrays.scalings):
        return []
    first = trades.arrays.first_scaling[positions["trade"]]
    counts = positions["next_scaling"] - first
    owner = np.repeat(np.arange(len(positions)), counts)
    scalings = trades.arrays.scalings[(first + counts - counts.cumsum())[owner] + np.arange(len(owner))]
    fills, leaves_inside = positions.take(owner), (scalings["share"] < 0) & (scalings["at"] == INSIDE)
    fills["entry_step"] = trades.market.calendar.searchsorted(scalings["timestamp"])
    fills["entry_price"] = scalings["price"]
    fills["entry_at"] = np.where(leaves_inside, AT_CLOSE, scalings["at"])
    return [(fills, bets[owner] * scalings["share"])]


@kernel
def _add_earnings(
    positions: Array,
    bets: Array,
    event_rows: Array,
    halfway: int,
    by_row: tuple[Array, ...],
    own: Array,
    exposure: Array,
) -> float:
    """Add to `own` and `exposure`, and answer with `Earnings.held`. `halfway` is the moment between the halves.

    A position that leaves within a bar is valued at that bar's close. A barrier's price is not always one that
    could be had, and a filter can learn when it flatters.
    """
    steps, close, volatility, value, moves = by_row
    total = 0.0
    for place, position in enumerate(positions):
        bet, first = bets[place], position.entry_step
        size = bet * np.sign(position.quantity)  # negative for what is scaled out
        last = len(own) if position.exit_step < 0 else position.exit_step
        for row in range(event_rows[place] + 1, position.stop):
            step = steps[row]
            if step > last or step >= len(own):
                break
            if step > first:
                own[step] += bet * moves[row, 0]
                exposure[step, 0] += bet * value[row]
                total += size
                if step == last and position.exit_at == halfway:
                    break
            if step > first or (step == first and position.entry_at == halfway):
                own[step] += bet * moves[row, 1]
                exposure[step, 1] += bet * value[row]
                total += size
            elif step == first and position.entry_at == INSIDE:
                move = (close[row] - position.entry_price) / volatility[row]
                own[step] += bet * min(max(move, -LARGEST_MOVE), LARGEST_MOVE)
                total += size * (move != 0)
    return total
