"""Indicators that swing around a middle: MACD, the Awesome Oscillator, RSI and its stochastic."""

from typing import cast

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.types import BarsFor, BarsForColumn, Frame, Series
from firsttouch.compiled import Array, kernel
from firsttouch.errors import SettingError
from firsttouch.indicators.averages import rolling_mean
from firsttouch.indicators.by_symbol import check_period, closes_of, run_by_symbol

# While a price stands still its RSI moves by rounding alone, and that is no range.
_FLAT_RSI = 1e-9


def macd(bars: BarsFor[Frame], fast: int = 12, slow: int = 26, signal: int = 9) -> Frame:
    """Appel's moving average convergence/divergence, in price units, started as TA-Lib starts it.

    Args:
        bars: Bars of any kind, or closes.
        fast: The period of the fast EMA.
        slow: The period of the slow EMA.
        signal: The period of the signal line.

    Returns:
        A table of `macd` (fast EMA − slow EMA), `signal` (its EMA) and `histogram` (`macd` − `signal`),
        null in each symbol's first `slow` + `signal` − 2 bars.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.macd(ft.simulate(1, 100)).columns
        ['macd', 'signal', 'histogram']
    """
    periods = *check_fast_and_slow(fast, slow), check_period("signal", signal)
    panel = closes_of(bars)
    line, smoothed = macd_lines(panel.close, panel.starts, *periods)
    return cast(Frame, panel.table({"macd": line, "signal": smoothed, "histogram": line - smoothed}))


def awesome(bars: BarsForColumn[Series], fast: int = 5, slow: int = 34) -> Series:
    """Williams's Awesome Oscillator: the fast SMA of (high + low) ÷ 2 minus the slow one, in price units.

    Args:
        bars: Bars of any kind. Without highs and lows, the close stands for the bar's middle.
        fast: The period of the fast SMA.
        slow: The period of the slow SMA.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.awesome([1, 2, 4, 8], fast=1, slow=2).to_list()
        [None, 0.5, 1.0, 2.0]
    """
    periods, panel = check_fast_and_slow(fast, slow), closes_of(bars, "open", "high", "low")
    return cast(Series, panel.column("awesome", awesome_line(middles(panel), panel.starts, *periods)))


def rsi(bars: BarsForColumn[Series], period: int = 14) -> Series:
    """Wilder's relative strength index: 100 × mean gain ÷ (mean gain + mean loss).

    Args:
        bars: Bars of any kind, or closes. As in TA-Lib, a price that has never moved has an RSI of 0.
        period: Each bar moves the means 1 ÷ `period` of the way. The first `period` bars are null.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.rsi([10, 13, 12], 2).to_list()
        [None, None, 75.0]
    """
    period, panel = check_period("period", period, 2), closes_of(bars)
    return cast(Series, panel.column("rsi", rsi_line(panel.close, panel.starts, period)))


def stochastic_rsi(bars: BarsForColumn[Series], period: int = 14, window: int | None = None) -> Series:
    """Chande and Kroll's stochastic RSI, unsmoothed: 100 × (RSI − its lowest) ÷ (its highest − its lowest).

    Args:
        bars: Bars of any kind, or closes. As in TA-Lib, an RSI that has stood still gives 0.
        period: The RSI's period.
        window: The bars over which the RSI's lowest and highest are taken; by default, `period`.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.stochastic_rsi([10, 13, 12, 14, 11], 2).to_list()
        [None, None, None, 100.0, 0.0]
    """
    period = check_period("period", period, 2)
    window, panel = check_period("window", period if window is None else window, 2), closes_of(bars)
    return cast(
        Series, panel.column("stochastic_rsi", stochastic_rsi_line(panel.close, panel.starts, period, window))
    )


def check_fast_and_slow(fast: object, slow: object, prefix: str = "") -> tuple[int, int]:
    """Two periods, of which the fast one is the shorter."""
    periods = check_period(f"{prefix}fast", fast), check_period(f"{prefix}slow", slow)
    if periods[0] >= periods[1]:
        raise SettingError(f"{prefix}fast is {fast}, but must be less than {prefix}slow, which is {slow}.")
    return periods


def middles(panel: Bars, rows: slice = slice(None)) -> Array:
    """The middle of each bar's range, or its close."""
    if panel.high is None or panel.low is None:
        return panel.close[rows]
    middle: Array = panel.high[rows] + panel.low[rows]
    middle *= 0.5
    return middle


def macd_lines(close: Array, starts: Array, fast: int = 12, slow: int = 26, signal: int = 9) -> list[Array]:
    """The MACD line and its signal line."""
    return run_by_symbol(_macd, starts, close, fast, slow, signal, outputs=2)


def awesome_line(middle: Array, starts: Array, fast: int = 5, slow: int = 34) -> Array:
    """The Awesome Oscillator."""
    line = rolling_mean(middle, starts, fast)
    line -= rolling_mean(middle, starts, slow)
    return line


def rsi_line(close: Array, starts: Array, period: int = 14) -> Array:
    """Wilder's RSI."""
    return run_by_symbol(_rsi, starts, close, period)[0]


def stochastic_rsi_line(close: Array, starts: Array, period: int, window: int) -> Array:
    """Where the RSI stands in its own range, from 0 to 100."""
    strength = rsi_line(close, starts, period)
    return run_by_symbol(_place_in_range, starts, strength, period, window, outputs=2)[0]


@kernel
def _macd(starts: Array, close: Array, fast: int, slow: int, signal: int, line: Array, smooth: Array) -> None:
    fast_weight, slow_weight, signal_weight = 2.0 / (fast + 1), 2.0 / (slow + 1), 2.0 / (signal + 1)
    for symbol in range(len(starts) - 1):
        first, end_row = starts[symbol], starts[symbol + 1]
        ready = min(first + slow + signal - 1, end_row)
        fast_ema = slow_ema = mean = 0.0
        # Each mean starts as a plain one, and both means of the close start on the same bar.
        for row in range(first, ready):
            seen = row - first + 1
            slow_ema += (close[row] - slow_ema) * (slow_weight if seen > slow else 1.0 / seen)
            if seen > slow - fast:
                fast_ema += (close[row] - fast_ema) * (
                    fast_weight if seen > slow else 1.0 / (seen - slow + fast)
                )
            if seen >= slow:
                mean += (fast_ema - slow_ema - mean) / (seen - slow + 1)
            whole = seen == slow + signal - 1
            line[row], smooth[row] = (fast_ema - slow_ema, mean) if whole else (np.nan, np.nan)
        # From here the means are kept as distances from the close, which is both quicker and more exact.
        fast_ema, slow_ema = fast_ema - close[ready - 1], slow_ema - close[ready - 1]
        for row in range(ready, end_row):
            at = np.uint64(row)
            change = close[at] - close[np.uint64(row - 1)]
            fast_ema, slow_ema = (
                (1 - fast_weight) * (fast_ema - change),
                (1 - slow_weight) * (slow_ema - change),
            )
            mean = (1 - signal_weight) * mean + signal_weight * (fast_ema - slow_ema)
            line[at], smooth[at] = fast_ema - slow_ema, mean


@kernel
def _rsi(starts: Array, close: Array, period: int, strength: Array) -> None:
    decay = 1.0 - 1.0 / period
    for symbol in range(len(starts) - 1):
        first, end_row = starts[symbol], starts[symbol + 1]
        strength[first] = np.nan
        gains = moves = value = 0.0
        for row in range(first + 1, end_row):
            change = close[np.uint64(row)] - close[np.uint64(row - 1)]
            kept = decay if row - first > period else 1.0
            gains = kept * gains + (change + abs(change)) * 0.5
            moves = kept * moves + abs(change)
            # Over a long standstill both sums would fade to nothing; their ratio stays as it was.
            if moves > 1e-290:
                value = 100.0 * (gains / moves)
            strength[np.uint64(row)] = value if row - first >= period else np.nan


@kernel
def _place_in_range(starts: Array, values: Array, skip: int, window: int, place: Array, lows: Array) -> None:
    # A window is the tail of one block and the head of the next. `place` holds the tail's highs until used.
    for symbol in range(len(starts) - 1):
        first, end_row = starts[symbol], starts[symbol + 1]
        for block in range(first + skip, end_row, window):
            size = min(window, end_row - block)
            high, low = -np.inf, np.inf
            for step in range(window - 1 if block > first + skip else size - 1, -1, -1):
                if step < size:
                    place[np.uint64(block + step)], lows[np.uint64(block + step)] = high, low
                if block > first + skip:
                    value = values[np.uint64(block - window + step)]
                    high, low = max(high, value), min(low, value)
            high, low = -np.inf, np.inf
            for step in range(size):
                at = np.uint64(block + step)
                high, low = max(high, values[at]), min(low, values[at])
                lowest = min(low, lows[at])
                width = max(high, place[at]) - lowest
                place[at] = 100.0 * ((values[at] - lowest) / width) if width > _FLAT_RSI else 0.0
        for row in range(first, min(first + skip + window - 1, end_row)):
            place[row] = np.nan
