"""Jumps in price that look like a split that nobody adjusted for."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import day_numbers
from firsttouch.compiled import Array

USUAL_SPLITS = (
    *((3, 2), (5, 2)),
    *((new, 1) for new in (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100)),
)
"""New shares and old, for the splits that are too large to be a day's move."""

_SPLITS = (*USUAL_SPLITS, *((old, new) for new, old in USUAL_SPLITS if old == 1))
_JUMPS = np.log([new / old for new, old in _SPLITS])
_NEARBY = 20


def suspected_splits(panel: Bars) -> pl.DataFrame:
    """The bars at which the price moves overnight by a usual split's ratio, stays there, and nothing happens.

    A crash can halve a price too, but it comes with a wild bar and a rush of trading. The result has the
    panel's `row` of the first bar after the split, its `symbol` and `time`, the `ratio` of new shares to old,
    and a `phrase` such as "2-for-1".
    """
    close = panel.close
    first = close if panel.open is None else panel.open
    with np.errstate(all="ignore"):
        moves = close[:-1] / first[1:]
    rows = 1 + np.flatnonzero((moves > 1.4) | ((moves < 0.55) & (moves > 0)))
    rows = rows[~np.isin(rows, panel.starts)]
    rows = rows[day_numbers(panel.time.gather(rows)) != day_numbers(panel.time.gather(rows - 1))]
    found = {row: split for row in rows.tolist() if (split := _split_at(panel, first, row))}
    at = np.array(list(found), np.int64)
    keys = panel.keys(at)
    return (
        pl.DataFrame({"row": at})
        .hstack(keys.select(reversed(keys.columns)))
        .with_columns(
            ratio=pl.Series([new / old for new, old in found.values()], dtype=pl.Float64),
            phrase=pl.Series([f"{new}-for-{old}" for new, old in found.values()], dtype=pl.String),
        )
    )


def _split_at(panel: Bars, first: Array, row: int) -> tuple[int, int] | None:
    symbol = int(np.searchsorted(panel.starts, row, "right"))
    start, stop = max(panel.starts[symbol - 1], row - _NEARBY), min(panel.starts[symbol], row + _NEARBY)
    if panel.close[start:stop].min() <= 0 or first[row] <= 0:
        return None
    before, after = np.log(panel.close[start:row]), np.log(panel.close[row:stop])
    jump = before[-1] - np.log(first[row])
    nearest = int(np.abs(_JUMPS - jump).argmin())
    size = _JUMPS[nearest]
    steps = np.abs(np.concatenate([np.diff(before), np.diff(after)]))
    usual_move = float(np.median(steps)) if len(steps) else 0.0
    # Prices fall by a third far more often than by nine tenths, so small ratios must fit closely.
    slack = min(0.03 + 2 * usual_move, 0.1 * abs(size), 0.15)
    if abs(size) > 1.3:
        slack = max(slack, 0.1)
    lasts = abs(np.median(before[-5:]) - np.median(after[:5]) - size) < 0.3 * abs(size)
    calm = abs(before[-1] - after[0] - size) < 2 * slack and usual_move < 0.1 * abs(size)
    if abs(jump - size) > slack or not lasts or not calm:
        return None
    if panel.open is None and min(_SPLITS[nearest]) > 1:
        return None  # from close to close, 3-for-2 is like any bad earnings day
    if panel.volume is not None and abs(size) < 1.3:
        # A split leaves the value traded as it was. Vendors may or may not have adjusted the volume.
        usual_volume = np.median(np.nan_to_num(panel.volume[start:row])) * max(1.0, np.exp(size))
        if usual_volume > 0 and panel.volume[row] > 3 * usual_volume and _are_daily(panel, start, stop):
            return None
    return _SPLITS[nearest]


def _are_daily(panel: Bars, start: int, stop: int) -> bool:
    """Within a day, the first bar always has a rush of trading."""
    return bool(np.diff(day_numbers(panel.time[start:stop])).all())
