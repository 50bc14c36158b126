"""What a filter earns that neither its primary nor the market's drift explains."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from firsttouch.compiled import Array, frozen, kernel
from firsttouch.indicators.dispersion import volatility_of
from firsttouch.portfolio import Market, PreparedTrades, Rules, run_portfolio

_FEWEST_CLOSES = 60
_FEWEST_HELD = 20

# So many slots make every stake so small that cash never limits the portfolio, and nothing ruins it.
_ROOM_FOR_ALL = Rules(slots=10**12, fractional=True, fee_rate=0.0)
_CALMEST = 0.25


@dataclass(frozen=True)
class _Earnings:
    """What a test portfolio earned into each close but the first."""

    returns: Array
    exposure: float
    """The mean of longs less shorts."""


# A study's scenarios and a sweep's trials share these.
_stakes: WeakKeyDictionary[Market, Array] = WeakKeyDictionary()
_of_all_signals: WeakKeyDictionary[PreparedTrades, _Earnings] = WeakKeyDictionary()


def skill_returns(trades: PreparedTrades, size: Any) -> Array:
    """One value for each close but the first, whose mean is the filter's skill.

    Two portfolios have a slot for every symbol and no costs: one takes all signals, and one the accepted
    ones at their sizes. Each position is scaled by 1 ÷ its symbol's volatility at the close before. The
    answer is the second's returns, less their regression on the first's, less the market's return on the mean
    exposure that remains. It is all zeros if there is too little to test, or the filter made no choice.
    """
    market = trades.market
    nothing = np.zeros(len(market) - 1)
    if len(market) < _FEWEST_CLOSES:
        return nothing
    if trades not in _of_all_signals:
        _of_all_signals[trades] = _earnings(trades, trades.full_size)
    every, accepted = _of_all_signals[trades], _earnings(trades, trades.sizes(size))
    if np.count_nonzero(accepted.returns) < _FEWEST_HELD or not every.returns.std() > 0:
        return nothing
    beta = ((every.returns - every.returns.mean()) * accepted.returns).mean() / every.returns.var()
    unexplained = accepted.returns - beta * every.returns
    if unexplained.std() <= 1e-9 * accepted.returns.std():
        return nothing
    # Where all prices drift up alike, merely preferring longs or calm symbols would otherwise pass for skill.
    drift = (accepted.exposure - beta * every.exposure) * market.equal_weight.returns
    return np.asarray(unexplained - drift)


def _earnings(trades: PreparedTrades, sizes: Array) -> _Earnings:
    market, panel = trades.market, trades.market.panel
    if market not in _stakes:
        _stakes[market] = _inverse_volatility(market)
    positions = run_portfolio(trades, sizes, trades.full_size, _ROOM_FOR_ALL).position_records
    returns = np.zeros(len(market))
    rows = trades.arrays.row[positions["trade"]]
    bets = sizes[positions["trade"]] * np.sign(positions["quantity"])
    opens = panel.close[:0] if panel.open is None else panel.open
    held = _add_returns(
        positions, rows, bets, _stakes[market], opens, panel.close, market.steps, panel.starts, returns
    )
    return _Earnings(returns[1:], held / (len(market) - 1))


def _inverse_volatility(market: Market) -> Array:
    """A stake for each row. A stale price looks calm, so no stake is more than four times the usual one."""
    volatility = volatility_of(market.panel)
    known = volatility[(market.steps >= 0) & (market.steps < len(market)) & (volatility > 0)]
    usual = np.median(known) if len(known) else 1.0
    return frozen(usual / np.maximum(np.where(volatility > 0, volatility, usual), _CALMEST * usual))


@kernel
def _add_returns(
    positions: Array,
    rows: Array,
    bets: Array,
    stakes: Array,
    opens: Array,
    close: Array,
    steps: Array,
    starts: Array,
    returns: Array,
) -> float:
    """Add each position's returns to their steps. The answer is the stakes times the bars they were held.

    A position that leaves within a bar is valued at that bar's close. Its own fill would carry the rule that
    the stop wins an ambiguous bar, and a filter that shuns wide bars would look skilled in any market.
    """
    held = 0.0
    for place in range(len(positions)):
        position, row = positions[place], rows[place] + 1
        price, stop = position.entry_price, starts[position.symbol + 1]
        last = len(returns) - 1 if position.exit_step < 0 else position.exit_step
        while row < stop and steps[row] <= last:
            if steps[row] >= position.entry_step:
                stake = bets[place] * stakes[row - 1]
                left_at_open = (
                    steps[row] == position.exit_step and len(opens) > 0 and position.exit_price == opens[row]
                )
                entered_at_close = steps[row] == position.entry_step and len(opens) == 0
                returns[steps[row]] += stake * ((opens[row] if left_at_open else close[row]) / price - 1)
                held += 0.0 if left_at_open or entered_at_close else stake
                price = close[row]
            row += 1
    return held
