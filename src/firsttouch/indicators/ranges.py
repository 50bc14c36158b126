"""The average true range."""

from typing import cast

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.types import BarsForColumn, Series
from firsttouch.compiled import Array, kernel
from firsttouch.indicators.by_symbol import check_period, closes_of, run_by_symbol


def atr(bars: BarsForColumn[Series], period: int = 14) -> Series:
    """Wilder's average true range, in price units, as known at each close.

    The true range is the bar's high less its low, stretched to hold the previous close. With closes only, it
    is the size of the move. Each bar moves the average 1 ÷ `period` of the way to its own true range.

    Args:
        bars: Bars of any kind, or closes.
        period: It starts, as TA-Lib's does, from the plain mean of this many true ranges. The first `period`
            bars of each symbol are null.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.atr([10, 11, 8, 12], 2).to_list()
        [None, None, 2.0, 3.0]
    """
    panel = closes_of(bars, "open", "high", "low")
    return cast(Series, panel.column("atr", atr_of(panel, check_period("period", period))))


def atr_of(panel: Bars, period: int) -> Array:
    """`atr` as an array in the panel's order, with NaN in the warm-up."""
    return run_by_symbol(_average_true_range, panel.starts, *panel.ohlc[1:], period)[0]


@kernel
def _average_true_range(
    starts: Array, high: Array, low: Array, close: Array, period: int, out: Array
) -> None:
    weight = 1 / period
    for symbol in range(len(starts) - 1):
        first, mean = starts[symbol], 0.0
        out[first] = np.nan
        for place in range(first + 1, starts[symbol + 1]):
            row, last_close = np.uint64(place), close[np.uint64(place - 1)]
            true_range = max(high[row], last_close) - min(low[row], last_close)
            mean = mean * (1 - weight if place - first > period else 1.0) + weight * true_range
            out[row] = mean if place - first >= period else np.nan
