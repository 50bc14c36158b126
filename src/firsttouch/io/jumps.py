"""Proposing which jumps in price may be splits that nobody declared."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.actions import reaches_zero
from firsttouch.bars.times import show_time
from firsttouch.compiled import Array

_FORWARD = np.array([4 / 3, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50, 100, 1000])
_RATIOS = np.append(_FORWARD, 1 / _FORWARD)
_HISTORY = 20  # bars that show what is usual


def find_jumps(panel: Bars) -> pl.DataFrame:
    """The jumps from a close to the next open that may be splits, and of which nothing is declared.

    Only the jump's own bar and earlier ones are read, so no later bar changes what is made of a jump.

    Returns:
        The panel's `row` of the first bar after the jump, its `time` and `symbol`; the `ratio` of new shares
        to old if the jump is false; and its likely reading, `split`: that ratio, or 1 if it is likely real.
    """
    rows, fall = undeclared_gaps(panel, 1.3, 1.9)
    size = np.abs(np.log(fall))
    past = np.maximum(rows[:, None] - np.arange(_HISTORY, 0, -1), panel.starts[panel.codes[rows], None])
    noise = np.abs(np.diff(np.log(panel.close[past]))).mean(axis=1)
    log_range = np.log(panel.ohlc[1][rows] / panel.ohlc[2][rows])
    doubtful = (size > 5 * noise) & (size > 2 * log_range)
    nearest = _RATIOS[np.abs(np.log(fall[:, None] / _RATIOS)).argmin(axis=1)]
    ratio = np.where(np.abs(np.log(fall / nearest)) < 0.08, nearest, fall)
    readings = {"split": np.where(fall < 30, ratio, 1.0), "ratio": ratio}
    return pl.DataFrame({"row": rows, **panel.keys(rows).to_dict(), **readings}).filter(doubtful)


def undeclared_gaps(panel: Bars, least_fall: float, least_rise: float) -> tuple[Array, Array]:
    """The rows with no split or roll that open so many times below or above the last close; and their falls.

    A fall is that close over the open. Prices that reach zero, such as a spread's, have none.
    """
    first = panel.ohlc[0]
    if panel.missing_open is not None:
        first = np.where(panel.missing_open, panel.close, first)
    before = panel.close[:-1]
    rows = 1 + np.flatnonzero((before > least_fall * first[1:]) | (least_rise * before < first[1:]))
    if len(rows):
        rows = rows[~np.isin(rows, panel.starts) & ~reaches_zero(panel)[panel.codes[rows]]]
    for record in (panel.split, panel.roll):
        rows = rows if record is None else rows[np.isnan(record[rows])]
    return rows, panel.close[rows - 1] / first[rows]


def named_jumps(jumps: pl.DataFrame) -> list[str]:
    """Each jump in words, such as "AAPL on 2020-08-31 (-75%, likely a split of 4)"."""
    on = "at bar" if jumps["time"].dtype.is_integer() else "on"
    return [
        f"{jump.get('symbol', 'the series')} {on} {show_time(jump['time'])} ({1 / jump['ratio'] - 1:+,.1%}, "
        + ("likely real)" if jump["split"] == 1 else f"likely a split of {jump['split']:.4g})")
        for jump in jumps.iter_rows(named=True)
    ]
