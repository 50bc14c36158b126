"""Telling bars on which nothing traded from bars whose volume was not reported."""

import numpy as np

from firsttouch.bars.panel import Bars
from firsttouch.compiled import Array, kernel, share_out_symbols

_RECENT_BARS = 20
_LEAST_SHARE = 0.1


def untraded_bars(bars: Bars) -> Array | None:
    """For each row, whether it has no volume although its symbol has real volume; None if no row is so.

    Earlier bars alone decide what is real. A bar that did not move is untraded if its symbol ever had volume.
    One that moved is untraded only if a tenth of the recent bars that moved had volume: an index or a
    currency moves without any. A blank volume is unknown, and is not zero.
    """
    if (volume := bars.volume) is None or volume.min() > 0:
        return None
    untraded, prices = np.empty(len(bars), bool), bars.ohlc[1:]
    share_out_symbols(lambda some: _mark_untraded(some, *prices, volume, untraded), bars.starts, 250_000)
    return untraded if untraded.any() else None


@kernel
def _mark_untraded(starts: Array, high: Array, low: Array, close: Array, volume: Array, out: Array) -> None:
    for symbol in range(len(starts) - 1):
        first = starts[symbol]
        share, seen = 0.0, 0
        for place in range(first, starts[symbol + 1]):
            row, last_close = np.uint64(place), close[np.uint64(max(place - 1, first))]
            moved = (high[row] != last_close) | (low[row] != last_close)
            out[row] = (volume[row] == 0) & (share >= _LEAST_SHARE if moved else share > 0)
            if volume[row] > 0 or (moved and volume[row] == 0):
                seen += 1
                weight = 1 / seen if seen < _RECENT_BARS else 1 / _RECENT_BARS
                share = share * (1 - weight) + weight * (volume[row] > 0)
