"""The rules that follow MACD and the Awesome Oscillator."""

from dataclasses import dataclass

import numpy as np

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.errors import check_number
from firsttouch.indicators.by_symbol import check_period, in_batches
from firsttouch.indicators.oscillators import (
    awesome_line,
    check_fast_and_slow,
    macd_lines,
    middles,
    stochastic_rsi_line,
)
from firsttouch.primaries.signals import ROUNDING, Signals


@dataclass(frozen=True)
class Macd:
    """Long while the MACD line and the Awesome Oscillator are both above 0, until both are below."""

    macd_fast: int = 12
    macd_slow: int = 26
    awesome_fast: int = 5
    awesome_slow: int = 34

    def signals(self, bars: Bars) -> Signals:
        macd_periods = check_fast_and_slow(self.macd_fast, self.macd_slow, "macd_")
        awesome_periods = check_fast_and_slow(self.awesome_fast, self.awesome_slow, "awesome_")
        enter, leave = np.empty(len(bars), bool), np.empty(len(bars), bool)

        def decide(part: slice, starts: Array) -> None:
            line, _ = macd_lines(bars.close[part], starts, *macd_periods, signal=1)
            awesome = awesome_line(middles(bars, part), starts, *awesome_periods)
            zero = ROUNDING * np.abs(bars.close[part])
            enter[part], leave[part] = np.minimum(line, awesome) > zero, np.maximum(line, awesome) < -zero

        in_batches(decide, bars.starts)
        return Signals(enter.view(np.int8), exit_long=leave)


@dataclass(frozen=True)
class MacdRsi(Macd):
    """As `Macd`, but it enters only at a low stochastic RSI, and also leaves at a high one."""

    rsi_period: int = 14
    rsi_low: float = 30.0
    rsi_high: float = 70.0

    def signals(self, bars: Bars) -> Signals:
        period = check_period("rsi_period", self.rsi_period, 2)
        high = check_number("rsi_high", self.rsi_high, 0, 100)
        low = check_number("rsi_low", self.rsi_low, 0, high)
        trend = super().signals(bars)

        def narrow(part: slice, starts: Array) -> None:
            assert trend.exit_long is not None
            place = stochastic_rsi_line(bars.close[part], starts, period, period)
            trend.side[part] &= place < low
            trend.exit_long[part] |= place > high

        in_batches(narrow, bars.starts)
        return trend
