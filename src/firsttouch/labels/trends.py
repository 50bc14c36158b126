"""Trend scanning: label each event by the clearest trend that starts on its bar."""

from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from firsttouch.bars.columns import Column
from firsttouch.bars.types import BarsFor, ColumnLike, Frame, TableLike
from firsttouch.compiled import Array, kernel, or_empty, share_out
from firsttouch.errors import SettingError, as_number, check_count
from firsttouch.events.placing import place_events
from firsttouch.indicators.by_symbol import check_period, closes_of
from firsttouch.labels.engine import NO_TIME, OPEN, SKIPPED, TIME
from firsttouch.labels.table import BARRIER_TYPE

# Less unexplained variance than this share is rounding. The floor keeps a straight line's t-value finite.
_PERFECT_FIT = 1e-12


def trend_scanning(
    bars: BarsFor[Frame],
    events: TableLike | ColumnLike | None = None,
    *,
    min_window: int = 5,
    max_window: int = 20,
    min_t: float = 0.0,
) -> Frame:
    """Fit a line to the closes from each event on, over windows of every length, and keep the largest |t|.

    See López de Prado, *Machine Learning for Asset Managers* (2020), section 5.4. The label depends on every
    bar of the longest window, so that is where the row exits, even if the trend ended sooner.

    Args:
        bars: Bars of any kind, or closes.
        events: As in `triple_barrier`; the default is every bar. An event between bars takes the next one.
        min_window: The closes in the shortest window, the event's own included; at least 3.
        max_window: The closes in the longest window.
        min_t: A trend whose |t| is below this has the label 0.

    Returns:
        One row an event, with `time`, `symbol`, `bar`, `bars_held`, `exit_time` and `barrier` as in a trades
        table, so that weights and splitters take it. `label` is the sign of `t_value`, the slope's
        t-statistic. `window` is the trend's closes, `trend_end` the time of its last, and `realized_return`
        the return up to there. These are null, and `barrier` is `open`, if the longest window does not fit.

    Examples:
        >>> import firsttouch as ft
        >>> trends = ft.trend_scanning([100, 101, 103, 102, 99, 97], min_window=3, max_window=4)
        >>> trends["label"].to_list(), trends["window"].to_list()
        ([1, -1, -1, None, None, None], [3, 4, 4, None, None, None])
    """
    shortest = check_count("min_window", min_window, 3)
    longest = check_period("max_window", max_window, shortest)
    if not as_number(min_t) >= 0:
        raise SettingError(f"min_t is {min_t!r}, but must be a t-value of 0 or more, such as 2.")
    panel = closes_of(bars)
    placed = place_events(panel, events, "after")
    count, events_at = len(placed), (or_empty(placed.order, np.int64), or_empty(placed.rows, np.int64))
    bar, bars_held, exit_time, trend_end = (np.empty(count, np.int64) for _ in range(4))
    barrier, label, window = np.empty(count, np.uint8), np.empty(count, np.int32), np.empty(count, np.int32)
    t_value, change = np.empty(count), np.empty(count)
    arrays = (panel.starts, panel.codes, panel.timestamps, panel.close, *events_at)
    answers = (bar, bars_held, exit_time, barrier, label, t_value, window, trend_end, change)
    share_out(partial(_scan, arrays, shortest, longest, float(min_t), answers), count, 400_000 // longest)
    closed = barrier == TIME
    columns: dict[str, Any] = {
        **placed.keys.to_dict(),
        "bar": Column(bar, pl.Int64(), barrier != SKIPPED),
        "bars_held": bars_held,
        "exit_time": Column(exit_time, panel.time.dtype, closed),
        "barrier": Column(barrier, BARRIER_TYPE),
        "label": Column(label, pl.Int32(), closed),
        "t_value": t_value,
        "window": Column(window, pl.Int32(), closed),
        "trend_end": Column(trend_end, panel.time.dtype, closed),
        "realized_return": change,
    }
    return cast(Frame, panel.caller.assemble(columns, placed.index))


@kernel
def _clearest_trend(close: Array, row: int, shortest: int, longest: int) -> tuple[float, int]:
    """The t-value and the window. Measuring from the first close keeps the sums small."""
    start = close[row]
    total = squares = moment = 0.0
    best_explained, best_rest, best_slope, best_window = 0.0, 1.0, 0.0, shortest
    for step in range(1, longest):
        move, size = close[np.uint64(row + step)] - start, step + 1.0
        total, squares, moment = total + move, squares + move * move, moment + step * move
        if size >= shortest:
            # t² = (n − 2) r² ÷ (1 − r²), compared without dividing.
            slope = moment - 0.5 * step * total
            whole = (size * squares - total * total) * (size * size - 1)
            fitted = 12 * slope * slope
            explained, rest = (size - 2) * fitted, max(whole - fitted, _PERFECT_FIT * whole)
            better = explained * best_rest > best_explained * rest
            best_explained, best_rest = (explained, rest) if better else (best_explained, best_rest)
            best_slope, best_window = (slope, step + 1) if better else (best_slope, best_window)
    return np.copysign(np.sqrt(best_explained / best_rest), best_slope), best_window


@kernel
def _scan(arrays: Any, shortest: int, longest: int, min_t: float, answers: Any, first: int, end: int) -> None:
    starts, codes, timestamps, close, order, rows = arrays
    bar, bars_held, exit_time, barrier, label, t_value, window, trend_end, change = answers
    for turn in range(first, end):
        event = order[turn] if len(order) else turn
        row = rows[event] if len(rows) else event
        bar[event] = bars_held[event] = label[event] = window[event] = 0
        exit_time[event] = trend_end[event] = NO_TIME
        t_value[event] = change[event] = np.nan
        barrier[event] = SKIPPED
        if row < 0:
            continue
        symbol = codes[row]
        bar[event], bars_held[event] = row - starts[symbol], min(longest, starts[symbol + 1] - row) - 1
        barrier[event] = OPEN
        if bars_held[event] == longest - 1:
            t, size = _clearest_trend(close, row, shortest, longest)
            barrier[event], t_value[event], window[event] = TIME, t, size
            label[event] = ((t > 0) - (t < 0)) * (abs(t) >= min_t)
            exit_time[event], trend_end[event] = timestamps[row + longest - 1], timestamps[row + size - 1]
            change[event] = close[row + size - 1] / close[row] - 1 if close[row] > 0 else np.nan
