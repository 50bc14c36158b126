"""The 32 standard features."""

from typing import cast

import numpy as np

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.types import BarsFor, Frame
from firsttouch.compiled import Array, frozen, inline_kernel, kernel, share_out
from firsttouch.features.block import FeatureBlock
from firsttouch.indicators.by_symbol import in_batches
from firsttouch.indicators.oscillators import awesome_line, macd_lines, middles, rsi_line

_SPANS = (1, 3, 5, 10, 20, 60)
_STEPS = (3, 5, 10, 15)

_LINES = {
    "macd": "MACD",
    "macd_signal": "MACD's signal line",
    "macd_histogram": "MACD's histogram",
    "rsi": "RSI",
}

_OF_PRICES = {
    **{f"return_{span}": f"the return over {span} bars" for span in _SPANS},
    "macd": "MACD over the close",
    "macd_histogram": "MACD's histogram over the close",
    "rsi_minus_50": "RSI less 50",
    "awesome": "the Awesome Oscillator over the close",
    **{
        f"{name}_change_{step}": f"the change in {line} over {step} bars"
        for name, line in _LINES.items()
        for step in _STEPS
    },
}
OF_VOLUME = {f"volume_change_{span}": f"the relative change in volume over {span} bars" for span in _SPANS}
MEANINGS = _OF_PRICES | OF_VOLUME

# Where the kernel writes each feature, or the first of a run of them.
_place = list(MEANINGS).index
_RETURN, _VOLUME_CHANGE = _place("return_1"), _place("volume_change_1")
_MACD, _MACD_HISTOGRAM = _place("macd"), _place("macd_histogram")
_RSI_MINUS_50, _AWESOME = _place("rsi_minus_50"), _place("awesome")
_MACD_CHANGE, _SIGNAL_CHANGE = _place("macd_change_3"), _place("macd_signal_change_3")
_HISTOGRAM_CHANGE, _RSI_CHANGE = _place("macd_histogram_change_3"), _place("rsi_change_3")


def standard_features(bars: BarsFor[Frame]) -> Frame:
    """The features of the published study: 32, or 26 without volume.

    They are the return and the relative change in volume over 1, 3, 5, 10, 20 and 60 bars; MACD, its
    histogram, RSI − 50 and the Awesome Oscillator; and the difference in MACD, its signal line, its histogram
    and RSI over 3, 5, 10 and 15 bars. What is in price units is divided by the close, because an adjusted
    price's level tells of later splits.

    Args:
        bars: Bars of any kind, or closes.

    Returns:
        A table of float32 with one row for each row of the bars, in their kind and order. A feature is null
        in its warm-up, which is 60 bars at most, and a change from no volume is null too.

    Examples:
        >>> import firsttouch as ft
        >>> ft.standard_features(ft.simulate(2, 100)).shape
        (200, 32)
    """
    panel = as_bars(bars)
    names = _names(panel)
    columns = np.empty((len(names), len(panel)), np.float32)
    _fill(panel, np.arange(len(panel)), columns.T)
    return cast(Frame, panel.table(dict(zip(names, columns, strict=True))))


class Standard:
    """The family of `standard_features`."""

    name = "standard"
    warm_up = max(_SPANS)
    reach = 600  # by then the averages have forgotten their start, in float32

    def reads_peers(self, bars: Bars) -> bool:
        return False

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
    return tuple(_OF_PRICES if panel.volume is None else MEANINGS)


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
            out[np.uint64(at + (_RETURN + column) * column_step)] = close[row] / before - 1
        out[np.uint64(at + _MACD * column_step)] = line[row] * per_price
        out[np.uint64(at + _MACD_HISTOGRAM * column_step)] = (line[row] - signal[row]) * per_price
        out[np.uint64(at + _RSI_MINUS_50 * column_step)] = strength[row] - 50
        out[np.uint64(at + _AWESOME * column_step)] = awesome[row] * per_price
        for column in range(4):
            step = _STEPS[column]
            line_change = (line[row] - _earlier(line, row, step, first)) * per_price
            signal_change = (signal[row] - _earlier(signal, row, step, first)) * per_price
            strength_change = strength[row] - _earlier(strength, row, step, first)
            out[np.uint64(at + (_MACD_CHANGE + column) * column_step)] = line_change
            out[np.uint64(at + (_SIGNAL_CHANGE + column) * column_step)] = signal_change
            out[np.uint64(at + (_HISTOGRAM_CHANGE + column) * column_step)] = line_change - signal_change
            out[np.uint64(at + (_RSI_CHANGE + column) * column_step)] = strength_change
        if len(volume):
            for column in range(6):
                before = _earlier(volume, row, _SPANS[column], first)
                change = volume[row] / before - 1 if before > 0 else np.nan
                out[np.uint64(at + (_VOLUME_CHANGE + column) * column_step)] = change
