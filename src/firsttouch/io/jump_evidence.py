"""What the bars say about each large jump from one close to the next open.

Only the jump's own bar and earlier ones are read, so no later bar changes what is made of a jump.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import DAY, day_numbers, resolution_of
from firsttouch.compiled import Array

_SMALLEST = 1.22  # just under a 5-for-4 split
_HISTORY = 20
_AT_ONCE = 100_000  # jumps, which bounds the memory for prices that jump all the time
_WEEKEND = 4  # days between two bars that are no pause in trading


def jump_evidence(panel: Bars) -> Iterator[pl.DataFrame]:
    """Tables with one row for each jump, in order. A measure that the bars lack is null.

    Yields:
        `row`: the first bar after the jump. `fall`: the close before it over its open, or over its close if
        it has no open. `gapped`: whether it has an open. `noise`: the root mean square of the 20 log returns
        before, scaled to the length of any pause. `thin`: whether many of those are 0. `volume_ratio`: the bar's
        volume over the usual one, after any rise that a split would explain. `log_range`: the log of its high over
        its low. `range_ratio`: that over the usual one. `undoes`: the row of a move that the jump reverses, or -1.
        `halted`: whether a week of daily bars, or a whole longer bar, is missing before it.
    """
    first, gapped = panel.close, np.zeros(len(panel), bool)
    if panel.open is not None:
        first, gapped = panel.open, ~gapped
        if panel.missing_open is not None:
            first, gapped = np.where(panel.missing_open, panel.close, first), ~panel.missing_open
    with np.errstate(divide="ignore", invalid="ignore"):
        falls = panel.close[:-1] / first[1:]
    falls[panel.starts[1:-1] - 1] = 1
    rows = 1 + np.flatnonzero((falls > _SMALLEST) | (falls < 1 / _SMALLEST))
    if len(rows):
        # Prices that reach zero, such as a spread's, double and halve all the time.
        lowest = np.minimum.reduceat(panel.close if panel.low is None else panel.low, panel.starts[:-1])
        rows = rows[lowest[np.searchsorted(panel.starts, rows, "right") - 1] > 0]
    for start in range(0, len(rows), _AT_ONCE):
        part = rows[start : start + _AT_ONCE]
        yield _measures(panel, part, falls[part - 1], gapped[part])


def _measures(panel: Bars, rows: Array, fall: Array, gapped: Array) -> pl.DataFrame:
    past, pause = _comparable_rows(panel, rows)

    def before(values: Array) -> Array:
        return np.where(past < 0, np.nan, values[past])

    moves = np.diff(np.log(before(panel.close)))
    known = np.count_nonzero(~np.isnan(moves), axis=1)
    volume_ratio = log_range = range_ratio = np.full(len(rows), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.where(known > 1, np.sqrt(np.nansum(moves**2, axis=1) / known * pause), np.nan)
        still = np.count_nonzero(moves == 0, axis=1) / known
        # The size of a single trade says nothing of how busy the market is.
        if panel.volume is not None and (panel.high is not None or panel.is_daily):
            # A split multiplies the volume, unless the vendor has adjusted it.
            volume_ratio = panel.volume[rows] / _median(before(panel.volume)) / np.maximum(fall, 1)
        if panel.high is not None and panel.low is not None:
            log_range = np.log(panel.high[rows] / panel.low[rows])
            range_ratio = log_range / _median(np.log(before(panel.high) / before(panel.low)))
    # A price that has never moved is pegged, unless it is so low that one cent would be a jump.
    cents = panel.traded_close[rows - 1] < 1
    thin = (still >= 0.3) & ((still < 1) | cents)
    measures = {
        "noise": noise,
        "volume_ratio": volume_ratio,
        "log_range": log_range,
        "range_ratio": range_ratio,
    }
    table = pl.DataFrame(measures).select(pl.when(pl.all().is_finite()).then(pl.all()))
    return table.with_columns(
        row=rows, fall=fall, gapped=gapped, thin=thin, halted=pause >= 2, undoes=_undone(panel, rows, fall)
    )


def _comparable_rows(panel: Bars, rows: Array) -> tuple[Array, Array]:
    """The earlier rows that each jump is compared with, or -1; and how many usual steps its own step spans.

    A day's first bar is always busy, so it is compared with the first bars of earlier days.
    """
    earliest = _first_rows(panel, rows)
    back = np.arange(-_HISTORY - 1, 0)
    past = rows[:, None] + back
    resolution = resolution_of(panel.time.dtype)
    if resolution is None:
        return np.where(past < earliest, -1, past), np.ones(len(rows))
    if not panel.is_daily:
        openings = np.flatnonzero(np.append(True, np.diff(day_numbers(panel.time)) != 0))
        overnight = np.isin(rows, openings)
        days = np.searchsorted(openings, rows[overnight])[:, None] + back
        past[overnight] = np.where(days < 0, -1, openings[days.clip(0)])
    past = np.where(past < earliest, -1, past)
    times = panel.timestamps
    usual = np.fmax(_median(np.diff(np.where(past < 0, np.nan, times[past]))), _WEEKEND * DAY // resolution)
    return past, np.maximum((times[rows] - times[rows - 1]) / usual, 1)


def _undone(panel: Bars, rows: Array, fall: Array) -> Array:
    recent = rows[:, None] - np.arange(1, _HISTORY + 1)
    real = recent > _first_rows(panel, rows)
    recent = np.where(real, recent, rows[:, None])
    left = np.log(panel.close[recent] / panel.close[recent - 1] / fall[:, None])
    undone = real & (np.abs(left) < 0.2 * np.minimum(np.abs(np.log(fall)), 2)[:, None])
    return np.where(undone.any(axis=1), rows - 1 - undone.argmax(axis=1), -1)


def _first_rows(panel: Bars, rows: Array) -> Array:
    """The first row of each row's symbol, as a column."""
    return panel.starts[np.searchsorted(panel.starts, rows, "right") - 1][:, None]


def _median(values: Array) -> Array:
    """Each row's upper median, less its NaNs. NumPy's `nanmedian` warns of rows that have no other value."""
    middle = np.count_nonzero(~np.isnan(values), axis=1) // 2
    medians: Array = np.sort(values)[np.arange(len(values)), middle]
    return medians
