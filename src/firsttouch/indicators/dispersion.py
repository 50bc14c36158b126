"""How far a price moves in one bar."""

from typing import cast

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.types import BarsForColumn, Series
from firsttouch.compiled import Array, kernel, or_empty
from firsttouch.errors import DataError, check_choice
from firsttouch.indicators.by_symbol import check_period, closes_of, run_by_symbol

_PARKINSON = 1 / (4 * float(np.log(2)))
_LEVEL_SPANS = 10
# Bars of one jump each need a correction of 4 ln 2. One far outside these limits comes from a bad print.
_LEAST_CORRECTION, _MOST_CORRECTION = 0.5, 3.0


def volatility(
    bars: BarsForColumn[Series], span: int = 20, *, method: str | None = None, unit: str = "return"
) -> Series:
    """The standard deviation of one-bar returns, close to close, as known at each close. It is not annual.

    `"close"` is the exponentially weighted standard deviation of the returns, as in López de Prado (2018),
    section 3.3. `"range"` is steadier: the weighted mean of gap² + (high − low)² ÷ 4 ln 2, after Parkinson
    (1980). Ranges run short on thinly traded bars, so that mean is rescaled by how it has compared with the
    squared returns over ten spans. After `span` bars in a row without a move, either estimate waits for
    the next move, so that a halt or a filled-in weekend does not shrink it to nothing.

    Args:
        bars: Bars of any kind, or closes.
        span: The newest bar weighs 2 ÷ (`span` + 1). The first `span` bars of each symbol are null.
        method: `"close"` or `"range"`; by default, `"range"` where there are highs and lows.
        unit: `"return"`, or `"price"` for changes in price, which also suits prices below zero.

    Returns:
        One value for each row of the bars, in their kind and order.

    Examples:
        >>> import firsttouch as ft
        >>> ft.volatility([100, 101, 100, 102], span=2).round(4).to_list()
        [None, None, 0.0141, 0.0183]
    """
    check_choice("unit", unit, ("return", "price"))
    ranges = () if method == "close" else ("open", "high", "low")
    way_out = 'Returns need positive prices; pass unit="price".'
    panel = closes_of(bars, *ranges, positive=unit == "return" and way_out)
    return cast(Series, panel.column("volatility", volatility_of(panel, span, method=method, unit=unit)))


def volatility_of(panel: Bars, span: int = 20, *, method: str | None = None, unit: str = "return") -> Array:
    """`volatility` as an array in the panel's order, with NaN in the warm-up."""
    span, relative = check_period("span", span, 2), unit == "return"
    if method is not None:
        check_choice("method", method, ("close", "range"))
    if method == "close" or (method is None and panel.high is None):
        return run_by_symbol(_from_closes, panel.starts, panel.close, span, relative)[0]
    if panel.high is None:
        raise DataError('The bars have no high and low, which method="range" needs. Pass method="close".')
    return run_by_symbol(_from_ranges, panel.starts, or_empty(panel.open), *panel.ohlc[1:], span, relative)[0]


@kernel
def _from_closes(starts: Array, close: Array, span: int, relative: bool, deviation: Array) -> None:
    decay = 1.0 - 2.0 / (span + 1)
    for symbol in range(len(starts) - 1):
        first, end_row = starts[symbol], starts[symbol + 1]
        deviation[first] = np.nan
        weights = squared_weights = moves = squares = 0.0
        still = 0
        for row in range(first + 1, end_row):
            before = close[np.uint64(row - 1)]
            move = (close[np.uint64(row)] - before) / (before if relative else 1.0)
            still = (still + 1) * (move == 0)
            if still <= span:
                weights, squared_weights = decay * weights + 1, decay * decay * squared_weights + 1
                moves, squares = decay * moves + move, decay * squares + move * move
            variance = max(squares * weights - moves * moves, 0.0) / (weights * weights - squared_weights)
            deviation[np.uint64(row)] = np.sqrt(variance) if row - first >= span else np.nan


@kernel
def _from_ranges(
    starts: Array,
    opens: Array,
    high: Array,
    low: Array,
    close: Array,
    span: int,
    relative: bool,
    deviation: Array,
) -> None:
    decay, slow_decay = 1.0 - 2.0 / (span + 1), 1.0 - 2.0 / (_LEVEL_SPANS * span + 1)
    for symbol in range(len(starts) - 1):
        first, end_row = starts[symbol], starts[symbol + 1]
        deviation[first] = np.nan
        weights = ranges = slow_ranges = slow_squares = 0.0
        still = 0
        for row in range(first + 1, end_row):
            at, before = np.uint64(row), close[np.uint64(row - 1)]
            scale = 1.0 / before if relative else 1.0
            opened = opens[at] if len(opens) else min(max(before, low[at]), high[at])
            gap, width = (opened - before) * scale, (high[at] - low[at]) * scale
            move = (close[at] - before) * scale
            estimate = gap * gap + _PARKINSON * width * width
            still = (still + 1) * (estimate == 0)
            if still <= span:
                weights, ranges = decay * weights + 1, decay * ranges + estimate
                slow_ranges = slow_decay * slow_ranges + estimate
                slow_squares = slow_decay * slow_squares + move * move
            level = min(max(slow_squares, _LEAST_CORRECTION * slow_ranges), _MOST_CORRECTION * slow_ranges)
            variance = ranges * level / (weights * slow_ranges) if ranges > 0 else 0.0
            deviation[at] = np.sqrt(variance) if row - first >= span else np.nan
