"""Telling a barrier that was given as a price, such as 98.5, or in pips, from its distance to the entry."""

import warnings

import numpy as np

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError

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


def refuse_unreachable(bars: Bars, rows: Array | None, widths: Array, what: str) -> None:
    """Refuse distances in price that are out of reach for half of the symbols; if for fewer, warn.

    No price falls by more than its highest, unless it can pass zero. A target gets twice that room.
    """
    if not np.isfinite(widths).any():
        return
    highest = np.maximum.reduceat(bars.ohlc[1], bars.starts[:-1])
    highest[np.minimum.reduceat(bars.ohlc[2], bars.starts[:-1]) <= 0] = np.inf
    codes = np.arange(bars.symbol_count) if len(widths) == 1 else bars.codes
    codes = codes if rows is None or len(widths) == 1 else codes[rows]
    narrowest = np.full(bars.symbol_count, np.inf)
    np.fmin.at(narrowest, codes, widths)
    given = np.isfinite(narrowest)
    if not (far := given & (narrowest >= highest * (2 if what == "profit" else 1))).any():
        return
    code = int(far.argmax())
    fault = (
        f"{what} is {narrowest[code]:g} in price, which can never be touched: {bars.describe(bars.starts[code])[0]} "
        f"is never above {highest[code]:g}. Give the distance in the bars' own prices, such as 0.002 for 20 pips."
    )
    if 2 * far.sum() >= given.sum():
        raise SettingError(fault)
    warnings.warn(fault, stacklevel=3)
