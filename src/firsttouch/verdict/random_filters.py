"""Filters that decide as often and as persistently as the real one, but know nothing."""

from typing import Any

import numpy as np

from firsttouch.compiled import Array, frozen, in_threads
from firsttouch.portfolio import PreparedTrades, Rules
from firsttouch.portfolio.books import Portfolio

RANDOM_FILTERS = 40


def random_filter_equity(
    trades: PreparedTrades,
    size: Any,
    rank: Any = None,
    rules: Rules | None = None,
    primary_rank: Any = None,
    *,
    count: int = RANDOM_FILTERS,
    seed: int = 0,
) -> Array:
    """The equity of `count` random filters: a row a filter and a column a close.

    The signals are put in order of symbol and then time, and each random filter moves the real one's sizes and
    ranks along that order, wrapping around. A signal thus gets the answer that belonged to another symbol and
    date. The other arguments are the fields of `Filtered` with the same names.
    """
    order = trades.by_symbol
    portfolio = Portfolio.of(trades, rules)
    sizes, ranks = trades.sizes(size)[order], None if rank is None else trades.ranks(rank)[order]
    fixed_ranks = trades.ranks(primary_rank if rank is None else 0)

    def equity(shift: int) -> Array:
        def moved(values: Array) -> Array:
            result = np.zeros(len(trades))
            result[order] = np.roll(values, shift)
            return frozen(result)

        return np.asarray(
            portfolio.run(moved(sizes), fixed_ranks if ranks is None else moved(ranks)).curves[0]
        )

    # A short shift would leave most of a persistent filter's skill in place.
    shifts = np.random.default_rng(seed).uniform(0.1, 0.9, count) * len(order)
    return np.array(in_threads(equity, shifts.astype(int))).reshape(count, len(trades.market))
