"""Telling a barrier that was given as a price, such as 98.5, from its distance to the entry."""

import numpy as np

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.errors import DataError

_SAMPLE = 500


def refuse_price_levels(bars: Bars, rows: Array | None, widths: Array, what: str) -> None:
    """Refuse the widths of some rows, or of all, if they stay near the close and move with it."""
    picked = np.arange(0, len(widths), len(widths) // _SAMPLE + 1)
    rows, widths = picked if rows is None else rows[picked], widths[picked]
    known = (rows >= 0) & np.isfinite(widths)
    rows, widths = rows[known], widths[known]
    close = bars.close[rows]
    if len(rows) < 2 or np.mean(np.abs(widths - close) < 0.25 * close) <= 0.9:
        return
    # A true distance can be near a small price by chance, but then it does not follow it.
    if np.std(widths - close) < 0.9 * np.std(close):
        who, when = bars.describe(rows[0])
        raise DataError(
            f"{what} is {widths[0]:g} for {who} {when}, where the close is {close[0]:g}. That looks like a "
            'price. Give its distance from the close, and set unit="price".'
        )
