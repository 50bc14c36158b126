"""The sequential bootstrap, exactly, with no matrix of trades by bars.

A try picks a trade and one of its bars with chance in proportion to 1 ÷ (the trade's bars × (1 + the drawn
trades that hold that bar)). Summed over the bars, that is the trade's uniqueness among the drawn ones. The
chances are worked out once a round, so they go stale; accepting a try with chance (1 + holders then) ÷
(1 + holders now) makes up for that exactly, and few tries are lost however much the trades overlap.
"""

import numpy as np

from firsttouch.bars.types import TableLike
from firsttouch.compiled import Array, frozen, kernel
from firsttouch.errors import DataError, check_count
from firsttouch.weights.spans import Spans, Trades


def sequential_bootstrap(
    trades: TableLike, size: int | None = None, seed: int | np.random.Generator | None = None
) -> Array:
    """Draw trades with replacement, preferring those that overlap little with the ones drawn so far.

    Each draw's chances are in proportion to the uniqueness that each trade would have among the drawn ones.
    Skipped rows are never drawn. See López de Prado, *Advances in Financial Machine Learning* (2018),
    section 4.5.

    Args:
        trades: A table with `bar`, `bars_held` and, for a panel, `symbol`.
        size: The number of draws. The default is the number of trades.
        seed: A whole number or a NumPy generator, for draws that repeat.

    Returns:
        Row numbers, in the order drawn, as a NumPy array.

    Examples:
        >>> import firsttouch as ft
        >>> len(ft.sequential_bootstrap({"bar": [0, 2, 4], "bars_held": [3, 2, 2]}, size=5, seed=1))
        5
    """
    taken = Trades(trades)
    spans = _with_a_slot_each(taken.spans)
    count = len(spans.first)
    size = count if size is None else check_count("size", size, 0)
    if size and not count:
        raise DataError("There is nothing to draw: trades has no rows, or only skipped ones.")
    random = np.random.default_rng(
        seed if seed is None or isinstance(seed, np.random.Generator) else check_count("seed", seed, 0)
    )
    draws, done = np.empty(size, np.int64), 0
    # A round's tries cost about as much as working out its chances.
    tries = max(256, (count + spans.slots) // 8)
    while done < size:
        sharers = 1 + spans.holders(np.sort(draws[:done]))
        running = spans.running_share(sharers)
        chances = spans.mean_share(running).cumsum()
        luck = random.random((3, max(tries, done // 4)))
        # The tries are looked up in order of chance, which moves through memory in one direction, and shuffled.
        luck[0].sort()
        tried = np.empty((luck.shape[1], 5), np.int64)
        _look_up(spans.first, spans.end, sharers, running, chances, luck, tried)
        tried = tried.take(random.permutation(len(tried)), axis=0)
        done = _draw(tried, luck[2], np.zeros(spans.slots + 2, np.int32), draws, done)
    return draws if taken.rows is None else taken.rows[draws]


def _with_a_slot_each(spans: Spans) -> Spans:
    """Give a trade that holds no bar one of its own, so that drawing it lowers its chance too."""
    empty = np.flatnonzero(spans.first == spans.end)
    first, end = spans.first.copy(), spans.end.copy()
    first[empty] = spans.slots + np.arange(len(empty))
    end[empty] = first[empty] + 1
    edges = spans.edges
    if edges is not None:
        edges = np.append(edges, edges[-1] + 1 + np.arange(len(empty)))
    return Spans(frozen(first, np.int64), frozen(end, np.int64), edges, spans.slots + len(empty))


@kernel
def _look_up(
    first: Array, end: Array, sharers: Array, running: Array, chances: Array, luck: Array, tried: Array
) -> None:
    """For each try: its trade, that trade's ends, the bar that it picked, and that bar's sharers."""
    trade = 0
    for attempt in range(len(tried)):
        level = luck[0, attempt] * chances[-1]
        while chances[trade] <= level and trade < len(chances) - 1:
            trade += 1
        low, high = first[trade], end[trade]
        level = running[low] + luck[1, attempt] * (running[high] - running[low])
        node = low + 1 + np.searchsorted(running[low + 1 : high], level, side="right")
        tried[attempt, 0], tried[attempt, 1], tried[attempt, 2] = trade, low, high
        tried[attempt, 3], tried[attempt, 4] = node, sharers[node - 1]


@kernel
def _draw(tried: Array, luck: Array, since: Array, draws: Array, done: int) -> int:
    """One round. `since` is a Fenwick tree of the holders that this round's draws have added."""
    for attempt in range(len(luck)):
        trade, low, high = tried[attempt, 0], tried[attempt, 1], tried[attempt, 2]
        node, then, added = tried[attempt, 3], tried[attempt, 4], 0
        while node > 0:
            added += since[node]
            node &= node - 1
        if luck[attempt] * (then + added) >= then:
            continue
        draws[done] = trade
        done += 1
        if done == len(draws):
            break
        # The two paths up the tree cancel once they meet.
        low, high = low + 1, high + 1
        while low != high and min(low, high) < len(since):
            if low < high:
                since[low] += 1
                low += low & -low
            else:
                since[high] -= 1
                high += high & -high
    return done
