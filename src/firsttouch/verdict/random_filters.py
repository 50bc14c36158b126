"""Filters that decide as often and as persistently as the real one, but at the wrong times."""

from collections.abc import Callable
from typing import Any

import numpy as np

from firsttouch.compiled import Array, in_threads
from firsttouch.portfolio import PreparedTrades, Rules, resolve_rules, run_portfolio


def random_filter_equity(
    trades: PreparedTrades,
    size: Any,
    rank: Any = None,
    rules: Rules | None = None,
    *,
    count: int = 100,
    seed: int = 0,
) -> Array:
    """The equity of `count` random filters: a row a filter and a column a close.

    Each one starts the real filter's decisions from another date, the same for all symbols, and wraps around.
    Every symbol keeps its own sizes, so the share accepted is the real one.
    """
    rules = resolve_rules(trades.market, rules or Rules(), trades.first_decision)
    sizes, ranks, steps = trades.sizes(size), trades.ranks(rank), len(trades.market)
    # A short shift would leave most of a persistent filter's skill in place.
    shifts = np.random.default_rng(seed).integers(steps // 10, steps - steps // 10, count)
    shifted = _shifter(trades, sizes)
    return np.array(
        in_threads(lambda shift: run_portfolio(trades, shifted(shift), ranks, rules).values, shifts)
    )


def _shifter(trades: PreparedTrades, sizes: Array) -> Callable[[int], Array]:
    arrays, steps = trades.arrays, len(trades.market)
    keys = arrays.queued_symbol.astype(np.int64) * steps + trades.market.steps[arrays.row[arrays.queue]]
    order = np.argsort(keys, kind="stable")
    keys, rows = keys[order], arrays.queue[order]
    symbols, firsts, counts = np.unique(keys // steps, return_index=True, return_counts=True)
    own, places, stops = sizes[rows], np.arange(len(rows)), np.repeat(firsts + counts, counts)
    lengths = np.repeat(counts, counts)

    def shifted(shift: int) -> Array:
        source = places + np.repeat(np.searchsorted(keys, symbols * steps + shift) - firsts, counts)
        result = np.zeros(len(sizes))
        result[rows] = own[source - lengths * (source >= stops)]
        return result

    return shifted
