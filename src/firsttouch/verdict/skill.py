"""What a filter's trades earn that neither its primary, nor the luck of the slots, nor a tilt explains."""

import zlib
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from firsttouch.compiled import Array, in_threads
from firsttouch.portfolio import Market, PreparedTrades, Rules, resolve_rules, run_portfolio
from firsttouch.verdict.moves import Earnings, Moves, moves_of
from firsttouch.verdict.random_filters import in_equal_slots, signal_order

_FEWEST_CLOSES = 60
_FEWEST_HELD = 20
_RUNS = 20
# A size so small that cash never limits the portfolio, and nothing ruins it.
_TINY = 1e-9

# A study's scenarios and a sweep's trials share these. The inner key is the slots and a checksum of the ranks.
_moves: WeakKeyDictionary[Market, Moves] = WeakKeyDictionary()
_unskilled: WeakKeyDictionary[PreparedTrades, dict[tuple[int, int | None], Earnings]] = WeakKeyDictionary()


def skill_returns(
    trades: PreparedTrades, size: Any, rank: Any = None, rules: Rules | None = None, primary_rank: Any = None
) -> Array:
    """One value for each close but the first, whose mean is the filter's skill.

    It is what the trades that got a slot earned before costs, less its regression on four portfolios with no
    skill: the unfiltered one, and those that accept at random, rank at random, or have a slot for every symbol.
    The unit is the standard deviation of the filtered portfolio, so the mean is about the gain in Sharpe ratio
    of one bar. All values are 0 if there is too little to test, or the filter made no choice.

    The arguments are the fields of `Filtered` with the same names.
    """
    market = trades.market
    nothing = np.zeros(len(market) - 1)
    if len(market) < _FEWEST_CLOSES:
        return nothing
    if market not in _moves:
        _moves[market] = moves_of(market)
    moves, rules = (
        _moves[market],
        in_equal_slots(resolve_rules(market, rules or Rules(), trades.first_decision)),
    )

    def earnings(sizes: Array, ranks: Any) -> Earnings:
        positions = run_portfolio(trades, sizes, ranks, replace(rules, slippage=0.0)).position_records
        return moves.earnings(market, positions, sizes, trades.arrays.row)

    filtered = earnings(trades.sizes(size), primary_rank if rank is None else rank)
    whole = filtered.own + (filtered.exposure * moves.market_returns).sum(axis=1)
    if np.count_nonzero(whole) < _FEWEST_HELD:
        return nothing
    controls = [
        earnings(trades.full_size, primary_rank),
        _mean_of_runs(trades, moves, rules.slots or 1, trades.ranks(primary_rank)),
        _mean_of_runs(trades, moves, rules.slots or 1),
        _mean_of_runs(trades, moves, market.panel.symbol_count),
    ]
    selection = _unexplained(filtered.own, [control.own for control in controls])
    exposure = _unexplained(filtered.exposure, [control.exposure for control in controls])
    # Only changes in exposure count. Its level earns the market's drift, which takes no skill.
    exposure -= exposure.mean(axis=0)
    timing = (exposure * (moves.market_returns + _hindsight(moves.market_returns))).sum(axis=1)
    skill = selection + _timing_weight(moves, selection, exposure) * timing
    return skill / whole.std() if skill.std() > 1e-6 * whole.std() > 0 else nothing


def _mean_of_runs(trades: PreparedTrades, moves: Moves, slots: int, ranks: Array | None = None) -> Earnings:
    """The mean of portfolios with no costs that choose at random.

    With `ranks` they accept a random half of the signals. Without, they accept all and rank them at random.
    """
    market, known = trades.market, _unskilled.setdefault(trades, {})
    key = slots, None if ranks is None else zlib.crc32(ranks.data)
    if key not in known:
        rules, order = Rules(slots=slots, fractional=True, fee_rate=0.0), signal_order(trades)

        def earnings(run: int) -> Earnings:
            draws = np.zeros(len(trades))
            draws[order] = np.random.default_rng([_RUNS, run]).random(len(order))
            choice = (_TINY, draws) if ranks is None else (_TINY * (draws < 0.5), ranks)
            positions = run_portfolio(trades, *choice, rules).position_records
            return moves.earnings(market, positions, trades.full_size, trades.arrays.row)

        all_alike = ranks is None and slots >= market.panel.symbol_count
        own, exposure = zip(*in_threads(earnings, range(1 if all_alike else _RUNS)), strict=True)
        known[key] = Earnings(np.mean(own, axis=0), np.mean(exposure, axis=0))
    return known[key]


def _unexplained(values: Array, controls: list[Array]) -> Array:
    """`values` less their regression on the controls, with the intercept left in."""
    centred = np.column_stack([(control - control.mean(axis=0)).ravel() for control in controls])
    slopes = np.linalg.lstsq(centred, values.ravel(), rcond=1e-6)[0]
    return np.asarray(values - np.tensordot(slopes, controls, 1))


def _hindsight(returns: Array) -> Array:
    """What to add to each return, because the mean exposure is known only at the end.

    A filter that buys after falls has a high mean exposure in just the periods that fell, so taking that mean
    off would flatter it, and wrong one that follows trends. The bias is the covariance of the exposure with the
    sum of earlier returns, over the number of periods. The last third of the period stands for "earlier".
    """
    lags = len(returns) // 3
    sums = np.cumsum(np.pad(returns - returns.mean(axis=0), ((lags + 1, 0), (0, 0))), axis=0)
    return np.asarray((sums[lags:-1] - sums[: -lags - 1]) / len(returns))


def _timing_weight(moves: Moves, selection: Array, exposure: Array) -> float:
    """How much the timing of the market counts beside the choice of symbols, up to 1.

    Independent picks move the exposure by chance, which adds the market's noise to the test and tells nothing.
    So timing counts by how far the exposure varies beyond that, and at least as much as one symbol.
    """
    varied = np.mean(exposure**2) * moves.own_variance
    by_chance = selection.var()
    return 1.0 if varied >= 2 * by_chance else max(float(varied / by_chance) - 1, 1 / moves.symbols)
