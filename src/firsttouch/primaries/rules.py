"""The built-in primaries."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from firsttouch.bars import Bars
from firsttouch.compiled import Array, kernel
from firsttouch.errors import check_choice, check_number
from firsttouch.indicators.by_symbol import check_period, in_batches
from firsttouch.indicators.oscillators import (
    awesome_line,
    check_fast_and_slow,
    macd_lines,
    middles,
    stochastic_rsi_line,
)
from firsttouch.primaries.signals import Signals

BUILT_IN = ("macd", "macd-rsi", "momentum")

# Two means that are equal can differ by rounding, which would then decide a signal.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Rules:
    macd_fast: int = 12
    macd_slow: int = 26
    awesome_fast: int = 5
    awesome_slow: int = 34
    rsi_period: int = 14
    rsi_low: float = 30.0
    rsi_high: float = 70.0
    momentum_bars: int = 20
    momentum_level: float = 0.01


def built_in_signals(panel: Bars, name: str, **periods_and_levels: Any) -> Signals:
    """The signals of a built-in primary. It ignores the periods and levels that belong to the others."""
    check_choice("primary", name, BUILT_IN)
    for setting in periods_and_levels:
        check_choice("A setting of the primary", setting, [known.name for known in fields(_Rules)])
    rules = _Rules(**periods_and_levels)
    return _momentum(panel, rules) if name == "momentum" else _trend(panel, rules, name == "macd-rsi")


def default_barriers(name: str) -> dict[str, Any]:
    """The `profit`, `stop` and `horizon` that a primary comes with; nothing, if it has a sell signal."""
    return {"profit": 0.02, "stop": 0.01, "horizon": 5} if name == "momentum" else {}


def _trend(panel: Bars, rules: _Rules, with_rsi: bool) -> Signals:
    macd_periods = check_fast_and_slow(rules.macd_fast, rules.macd_slow, "macd_")
    awesome_periods = check_fast_and_slow(rules.awesome_fast, rules.awesome_slow, "awesome_")
    if with_rsi:
        period = check_period("rsi_period", rules.rsi_period, 2)
        high = check_number("rsi_high", rules.rsi_high, 0, 100)
        low = check_number("rsi_low", rules.rsi_low, 0, high)
    enter, leave = np.empty(len(panel), bool), np.empty(len(panel), bool)

    def decide(part: slice, starts: Array) -> None:
        close = panel.close[part]
        line, _ = macd_lines(close, starts, *macd_periods, signal=1)
        awesome = awesome_line(middles(panel, part), starts, *awesome_periods)
        _agreement(close, line, awesome, enter[part], leave[part])
        if with_rsi:
            place = stochastic_rsi_line(close, starts, period, period)
            enter[part] &= place < low
            leave[part] |= place > high

    in_batches(decide, panel.starts)
    return Signals(enter.view(np.int8), exit_long=leave)


@kernel
def _agreement(close: Array, line: Array, awesome: Array, above: Array, below: Array) -> None:
    for row in range(len(close)):
        zero = _ROUNDING * abs(close[row])
        above[row] = (line[row] > zero) & (awesome[row] > zero)
        below[row] = (line[row] < -zero) & (awesome[row] < -zero)


def _momentum(panel: Bars, rules: _Rules) -> Signals:
    bars = check_period("momentum_bars", rules.momentum_bars)
    level = check_number("momentum_level", rules.momentum_level, 0, 1) + _ROUNDING
    move = np.full(len(panel), np.nan)
    move[bars:] = np.log(panel.close[bars:] / panel.close[:-bars])
    move[panel.bar_numbers() < bars] = np.nan
    side = (move > level).view(np.int8) - (move < -level).view(np.int8)
    return Signals(side, features={"confidence": np.minimum(1, 20 * np.abs(move))})
