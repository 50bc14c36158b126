"""What a portfolio's positions earn from the symbols' own moves, and how exposed they are to the market's."""

from typing import NamedTuple

import numpy as np

from firsttouch.bars.fills import AT_CLOSE, AT_OPEN
from firsttouch.compiled import Array, kernel
from firsttouch.portfolio.books import Portfolio
from firsttouch.portfolio.moves import LARGEST_MOVE
from firsttouch.portfolio.positions import entered_positions


class Earnings(NamedTuple):
    """A portfolio's sums, with a row for each close but the first."""

    own: Array
    """What it earned from the symbols' own moves."""
    exposure: Array
    """The value of longs less shorts, in each half of the bar."""
    held: float
    """The positions' sizes times the half bars that they were held, in all."""


def earnings_of(portfolio: Portfolio, sizes: Array, ranks: Array) -> Earnings:
    """Of the trades that a portfolio takes. Each risks as much as the others, times its size."""
    positions = entered_positions(portfolio.run(sizes, ranks))
    market, taken = portfolio.trades.market, positions["trade"]
    # A position that was trimmed has a record for each part.
    bets = sizes[taken] * (positions["quantity"] / np.bincount(taken, np.abs(positions["quantity"]))[taken])
    # Without opens, a bar's first half reaches to its close.
    halfway = AT_CLOSE if market.panel.open is None else AT_OPEN
    own, exposure, moves = np.zeros(len(market)), np.zeros((len(market), 2)), market.moves
    by_row = market.steps, market.panel.close, moves.volatility, moves.value, moves.own
    total = _add_earnings(positions, bets, portfolio.trades.arrays.row[taken], halfway, by_row, own, exposure)
    return Earnings(own[1:], exposure[1:], total)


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

    A position that leaves within a bar is valued at that bar's close. Its own fill would carry a guess at the
    path within the bar, whose error depends on the bar's width.
    """
    steps, close, volatility, value, moves = by_row
    total = 0.0
    for place, position in enumerate(positions):
        bet, first = bets[place], position.entry_step
        last = len(own) if position.exit_step < 0 else position.exit_step
        for row in range(event_rows[place] + 1, position.stop):
            step = steps[row]
            if step > last or step >= len(own):
                break
            if step > first:
                own[step] += bet * moves[row, 0]
                exposure[step, 0] += bet * value[row]
                total += abs(bet)
                if step == last and position.exit_at == halfway:
                    break
            if step > first or (step == first and position.entry_at == halfway):
                own[step] += bet * moves[row, 1]
                exposure[step, 1] += bet * value[row]
                total += abs(bet)
            elif step == first:
                move = (close[row] - position.entry_price) / volatility[row]
                own[step] += bet * min(max(move, -LARGEST_MOVE), LARGEST_MOVE)
                total += abs(bet) * (move != 0)
    return total
