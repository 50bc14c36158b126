"""The highest high and lowest low of blocks of bars, which let a long trade leap over quiet stretches."""

from functools import partial

import numpy as np

from firsttouch.compiled import Array, frozen, kernel, share_out


def block_extremes(high: Array, low: Array) -> Array:
    """Pairs of (highest, lowest) for each whole block of 16 rows, then of 256, then of 4,096."""
    levels = []
    for _ in range(3):
        pairs = np.empty((len(high) // 16, 2))
        share_out(partial(_extremes, frozen(high), frozen(low), pairs), len(pairs), 30_000)
        levels.append(pairs)
        high, low = pairs.T
    return frozen(np.concatenate(levels).ravel())


@kernel
def _extremes(high: Array, low: Array, pairs: Array, first: int, end: int) -> None:
    for block in range(first, end):
        highest, lowest = -np.inf, np.inf
        for step in range(16):
            row = np.uint64(16 * block + step)
            highest, lowest = max(highest, high[row]), min(lowest, low[row])
        pairs[block, 0], pairs[block, 1] = highest, lowest
