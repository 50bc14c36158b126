"""The 32 standard features."""

from typing import Any

import numpy as np

from firsttouch.bars import Bars, as_bars
from firsttouch.compiled import Array, frozen, inline_kernel, kernel, share_out
from firsttouch.features.block import FeatureBlock
from firsttouch.indicators.by_symbol import in_batches
from firsttouch.indicators.oscillators import awesome_line, macd_lines, middles, rsi_line

_SPANS = (1, 3, 5, 10, 20, 60)
_STEPS = (3, 5, 10, 15)

_OF_PRICES = (
    *(f"return_{span}" for span in _SPANS),
    "macd",
    "macd_histogram",
    "rsi_minus_50",
    "awesome",
    *(
        f"{name}_change_{step}"
        for name in ("macd", "macd_signal", "macd_histogram", "rsi")
        for step in _STEPS
    ),
)
OF_VOLUME = tuple(f"volume_change_{span}" for span in _SPANS)


def standard_features(bars: Any) -> Any:
    """The features that a study's filter sees by default: 32, or 26 without volume.

    They are the return and the relative change in volume over 1, 3, 5, 10, 20 and 60 bars; MACD, its
    histogram, RSI − 50 and the Awesome Oscillator; and the difference in MACD, its signal line, its histogram
    and RSI over 3, 5, 10 and 15 bars. What is in price units is divided by the close, because an adjusted
    price's level tells of later splits.

    Args:
        bars: Bars of any kind, or closes.

    Returns:
        A table of float32 with one row for each row of the bars, in their kind and order. A feature is null
        in its warm-up, which is 60 bars at most, and a change from no volume is null too.

    >>> import firsttouch as ft
    >>> ft.standard_features(ft.simulate(2, 100)).shape
    (200, 32)
    """
    panel = as_bars(bars)
    names = _names(panel)
    columns = np.empty((len(names), len(panel)), np.float32)
    _fill(panel, np.arange(len(panel)), columns.T)
    return panel.table(dict(zip(names, columns, strict=True)))


class Standard:
    """The family of `standard_features`."""

    name = "standard"
    warm_up = max(_SPANS)

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        names = _names(bars)
        values = np.empty((len(rows), len(names)), np.float32)
        if (rows[1:] >= rows[:-1]).all():
            _fill(bars, frozen(rows, np.int64), values)
        else:
            order = np.argsort(rows)
            values[order] = self.columns(bars, rows[order]).values
        return FeatureBlock(names, values, np.arange(len(names)) < len(_OF_PRICES))


def _names(panel: Bars) -> tuple[str, ...]:
    return _OF_PRICES if panel.volume is None else _OF_PRICES + OF_VOLUME


def _fill(panel: Bars, rows: Array, values: Array) -> None:
    """Write the features of sorted `rows` into `values`, which may be in C or Fortran order."""
    flat = values.ravel("K")
    row_step, column_step = (stride // values.itemsize for stride in values.strides)

    def fill_symbols(part: slice, starts: Array) -> None:
        low, high = np.searchsorted(rows, (part.start, part.stop))
        if low == high:
            return
        chosen, close = frozen(rows[low:high] - part.start, np.int64), panel.close[part]
        series = (
            close,
            close[:0] if panel.volume is None else panel.volume[part],
            *macd_lines(close, starts),
            rsi_line(close, starts),
            awesome_line(middles(panel, part), starts),
        )

        def fill_rows(first: int, stop: int) -> None:
            out = flat[(low + first) * row_step :]
            _features(out, row_step, column_step, starts, chosen[first:stop], *map(frozen, series))

        share_out(fill_rows, len(chosen))

    in_batches(fill_symbols, panel.starts)


@inline_kernel
def _earlier(values: Array, row: int, bars: int, first: int) -> float:
    return values[np.uint64(row - bars)] if row - bars >= first else np.nan


@kernel
def _features(
    out: Array,
    row_step: int,
    column_step: int,
    starts: Array,
    rows: Array,
    close: Array,
    volume: Array,
    line: Array,
    signal: Array,
    strength: Array,
    awesome: Array,
) -> None:
    symbol = 0
    for position in range(len(rows)):
        row, at = rows[position], position * row_step
        while starts[symbol + 1] <= row:
            symbol += 1
        first, per_price = starts[symbol], 1.0 / close[row]
        for column in range(6):
            before = _earlier(close, row, _SPANS[column], first)
            out[np.uint64(at + column * column_step)] = close[row] / before - 1
        out[np.uint64(at + 6 * column_step)] = line[row] * per_price
        out[np.uint64(at + 7 * column_step)] = (line[row] - signal[row]) * per_price
        out[np.uint64(at + 8 * column_step)] = strength[row] - 50
        out[np.uint64(at + 9 * column_step)] = awesome[row] * per_price
        for column in range(4):
            step = _STEPS[column]
            line_change = (line[row] - _earlier(line, row, step, first)) * per_price
            signal_change = (signal[row] - _earlier(signal, row, step, first)) * per_price
            strength_change = strength[row] - _earlier(strength, row, step, first)
            out[np.uint64(at + (10 + column) * column_step)] = line_change
            out[np.uint64(at + (14 + column) * column_step)] = signal_change
            out[np.uint64(at + (18 + column) * column_step)] = line_change - signal_change
            out[np.uint64(at + (22 + column) * column_step)] = strength_change
        if len(volume):
            for column in range(6):
                before = _earlier(volume, row, _SPANS[column], first)
                change = volume[row] / before - 1 if before > 0 else np.nan
                out[np.uint64(at + (26 + column) * column_step)] = change
