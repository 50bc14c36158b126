"""What the test compares a filter with: the mean of random filters that are like it.

Which trades a portfolio ends up with depends on how many signals its filter accepts, and on how long it keeps an
opinion. Both are rounded to a few levels, so that a sweep's trials share their controls.
"""

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from firsttouch.compiled import Array, frozen, in_threads
from firsttouch.portfolio import PreparedTrades
from firsttouch.portfolio.books import Portfolio
from firsttouch.verdict.earnings import Earnings, earnings_of

_RUNS = 32
_LONGEST_LIFE = 1024

# Each control is 32 backtests, so all filters of the same trades share them, for as long as those trades exist.
_controls: WeakKeyDictionary[PreparedTrades, dict[object, dict[object, Earnings]]] = WeakKeyDictionary()


def control_earnings(
    portfolio: Portfolio, sizes: Array, own_rank: Array | None, primary_rank: Array
) -> Earnings:
    """A mix of the two controls whose accepted shares lie on either side of the filter's."""
    trades, order = portfolio.trades, portfolio.trades.by_symbol
    ranked_by = primary_rank.tobytes() if own_rank is None else None
    known = _controls.setdefault(trades, {}).setdefault((portfolio.rules, ranked_by), {})
    accepted = liked = sizes[order] > 0
    if own_rank is None:
        # Each rejection moves a slot down the primary's order, so the levels must lie closer.
        share_factor, life_factor = math.sqrt(0.5), 2
    else:
        share_factor, life_factor = 0.5, 4
        scores = np.nan_to_num(own_rank[order], nan=-np.inf)
        liked = (scores > np.quantile(scores, 0.5, method="lower")) | (scores == scores.max())
    gaps = _gaps(trades, order)
    life = _life(liked, gaps, life_factor)

    def control(level: int) -> Earnings:
        unfiltered = level == 0 and own_rank is None
        key = level, 1 if unfiltered else life
        if key not in known:
            clock = np.cumsum(np.minimum(gaps, life))

            def run(number: int) -> Earnings:
                random, draws = np.random.default_rng([_RUNS, number]), np.zeros(len(trades))
                spells = (clock + random.integers(life)) // life
                draws[order] = random.random(spells[-1] + 1)[spells]
                size = trades.sizes(draws >= 1 - share_factor**level)
                return earnings_of(portfolio, size, primary_rank if own_rank is None else frozen(draws))

            runs = in_threads(run, range(1 if unfiltered else _RUNS))
            known[key] = _mix(runs, [1 / len(runs)] * len(runs))
        return known[key]

    level, past = divmod(round(math.log(accepted.mean(), share_factor), 1), 1)
    weights = {int(level): 1 - past} | ({int(level) + 1: past} if past else {})
    return _mix([control(level) for level in weights], list(weights.values()))


def _gaps(trades: PreparedTrades, order: Array) -> Array:
    """The bars since the symbol's signal before. Its first signal gets the longest life."""
    rows, symbols = trades.arrays.row[order], trades.arrays.symbol[order]
    gaps = np.where(np.diff(symbols, prepend=-1) == 0, np.diff(rows, prepend=0), _LONGEST_LIFE)
    return np.asarray(np.minimum(gaps, _LONGEST_LIFE))


def _life(liked: Array, gaps: Array, factor: int) -> int:
    """For how many bars a random filter keeps its draw, to change its mind as often. It is a power of `factor`."""
    lives = factor ** np.arange(round(math.log(_LONGEST_LIFE, factor)) + 1)
    counts, share = np.bincount(gaps), liked.mean()
    new_draws = np.minimum(np.arange(len(counts)) / lives[:, None], 1) @ counts
    changes = np.count_nonzero(liked[1:] != liked[:-1])
    return int(lives[np.abs(np.log((2 * share * (1 - share) * new_draws + 1) / (changes + 1))).argmin()])


def _mix(portfolios: Sequence[Earnings], weights: Sequence[float]) -> Earnings:
    own, exposure, held = (np.tensordot(weights, values, 1) for values in zip(*portfolios, strict=True))
    return Earnings(own, exposure, float(held))
