"""The highest high and lowest low of blocks of bars, which let a long trade leap over quiet stretches."""

import numpy as np

from firsttouch.compiled import Array, frozen, kernel, share_out


def block_extremes(high: Array, low: Array) -> Array:
    """Pairs of (highest, lowest) for each whole block of 16 rows, then of 256, then of 4,096."""
    small, middle, large = (len(high) >> shift for shift in (4, 8, 12))
    pairs = np.empty((small + middle + large, 2))

    def fill(first: int, stop: int) -> None:
        _extremes(high[16 * first : 16 * stop], low[16 * first : 16 * stop], pairs[first:stop])

    share_out(fill, small, 30_000)
    for finer, coarser in (
        (pairs[:small], pairs[small : small + middle]),
        (pairs[small : small + middle], pairs[small + middle :]),
    ):
        _extremes(frozen(finer[:, 0]), frozen(finer[:, 1]), coarser)
    return frozen(pairs.ravel())


@kernel
def _extremes(high: Array, low: Array, pairs: Array) -> None:
    for block in range(len(pairs)):
        highest, lowest = -np.inf, np.inf
        for step in range(16):
            row = np.uint64(16 * block + step)
            highest, lowest = max(highest, high[row]), min(lowest, low[row])
        pairs[block, 0], pairs[block, 1] = highest, lowest
