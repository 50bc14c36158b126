"""Moving averages."""

from typing import cast

import numpy as np

from firsttouch.bars.types import BarsForColumn, Series
from firsttouch.compiled import Array, kernel
from firsttouch.indicators.by_symbol import check_period, closes_of, run_by_symbol


def sma(bars: BarsForColumn[Series], period: int = 20) -> Series:
    """The mean of the last `period` closes.

    Args:
        bars: Bars of any kind, or closes.
        period: The number of bars. The first `period` − 1 of each symbol are null.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.sma([1, 2, 3, 6], 2).to_list()
        [None, 1.5, 2.5, 4.5]
    """
    period, panel = check_period("period", period), closes_of(bars)
    return cast(Series, panel.column("sma", rolling_mean(panel.close, panel.starts, period)))


def ema(bars: BarsForColumn[Series], period: int = 20) -> Series:
    """The exponential mean of the closes: each bar moves it 2 ÷ (`period` + 1) of the way to the close.

    Args:
        bars: Bars of any kind, or closes.
        period: It starts, as TA-Lib's does, from the plain mean of this many closes.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.ema([1, 2, 3, 6], 3).to_list()
        [None, None, 2.0, 4.0]
    """
    period, panel = check_period("period", period), closes_of(bars)
    return cast(
        Series, panel.column("ema", run_by_symbol(_exponential_mean, panel.starts, panel.close, period)[0])
    )


def rolling_mean(values: Array, starts: Array, period: int, *, from_start: bool = False) -> Array:
    """The mean of each symbol's last `period` values; before that NaN or, `from_start`, of those so far."""
    return run_by_symbol(_rolling_mean, starts, values, period, from_start)[0]


@kernel
def _rolling_mean(starts: Array, all_values: Array, period: int, from_start: bool, means: Array) -> None:
    # A window is the tail of one block of `period` bars and the head of the next. Nothing is ever subtracted,
    # so no error builds up, and a NaN or a huge value touches only the windows that hold it.
    for symbol in range(len(starts) - 1):
        first, end_row = starts[symbol], starts[symbol + 1]
        total = 0.0
        for row in range(first, min(first + period, end_row)):
            total += all_values[row]
            count = row - first + 1
            means[row] = total / count if from_start or count == period else np.nan
        share = 1.0 / period
        for block in range(first + period, end_row, period):
            size = min(period, end_row - block)
            tail = 0.0
            for step in range(period - 1, -1, -1):
                if step < size:
                    means[np.uint64(block + step)] = tail
                tail += all_values[np.uint64(block - period + step)]
            head = 0.0
            for step in range(size):
                at = np.uint64(block + step)
                head += all_values[at]
                means[at] = (means[at] + head) * share


@kernel
def _exponential_mean(starts: Array, all_values: Array, period: int, all_means: Array) -> None:
    weight = 2.0 / (period + 1)
    decay = 1 - weight
    for symbol in range(len(starts) - 1):
        first, end_row = starts[symbol], starts[symbol + 1]
        values, means = all_values[first:end_row], all_means[first:end_row]
        mean = 0.0
        for bar in range(min(period, len(values))):
            mean += (values[bar] - mean) / (bar + 1)
            means[bar] = mean if bar == period - 1 else np.nan
        # Two bars at a time halve the chain of steps that wait for each other.
        for bar in range(period, len(values), 2):
            fresh = weight * values[np.uint64(bar)]
            means[np.uint64(bar)] = decay * mean + fresh
            if bar + 1 < len(values):
                mean = decay * decay * mean + (decay * fresh + weight * values[np.uint64(bar + 1)])
                means[np.uint64(bar + 1)] = mean
