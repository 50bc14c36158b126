"""Fills held against their bars, which shows dividends, later splits and a wrong time zone."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.io.trade_lists.fill_bars import FillTimes

NEAR = 0.01
"""How far outside its bar a fill may lie: a spread, slippage, or another vendor's prices."""
FAR = 0.3
"""How far outside its bar, in logs, a price is no fill of that bar at all."""

_HALF_HOUR = 1800 * 10**9
_PRODUCTS = np.array(
    [2**a * 3**b * 5**c * 7**d for a in range(11) for b in range(5) for c in range(5) for d in (0, 1)]
)
_FORWARD = np.unique([1.5, 2.25, 2.5, 4.5, *_PRODUCTS[_PRODUCTS <= 10_000]])
_SPLITS = np.concatenate([1 / _FORWARD[:0:-1], _FORWARD])


def _nearest_split(ratio: float) -> float:
    return float(_SPLITS[np.abs(np.log(_SPLITS / ratio)).argmin()])


def price_range(bars: Bars, rows: Array) -> tuple[Array, Array]:
    """The low and high of some bars. For closes alone, the range from the close before."""
    if bars.low is not None and bars.high is not None:
        return bars.low[rows], bars.high[rows]
    before = bars.close[np.maximum(rows - 1, bars.starts[bars.codes[rows]])]
    return np.minimum(before, bars.close[rows]), np.maximum(before, bars.close[rows])


def distance(price: Array, low: Array, high: Array) -> Array:
    """How far outside a range each price lies, in logs. Prices of 0 or less have no such distance."""
    with np.errstate(all="ignore"):
        gap = np.abs(np.log(price / np.clip(price, low, high)))
    return np.where(np.isfinite(gap), gap, 0.0)


def adjustments(bars: Bars, rows: Array, price: Array) -> tuple[Array, Array]:
    """For each fill, the splits to divide its price by and the dividends to multiply it by, for the bars' terms.

    They are the bars' own adjustments, and the later splits that their vendor has taken out without a word.
    """
    splits, scale = np.ones(len(rows)), np.ones(len(rows))
    placed = np.flatnonzero((rows >= 0) & (price > 0))
    placed = placed[np.argsort(rows[placed], kind="stable")]
    for fills in filter(len, np.split(placed, np.flatnonzero(np.diff(bars.codes[rows[placed]])) + 1)):
        at, paid = rows[fills], price[fills]
        low, high = price_range(bars, at)
        if bars.raw_close is not None:
            own = bars.close[at] / bars.raw_close[at]
            plain, scaled = distance(paid, low, high), distance(paid * own, low, high)
            # A backtest that ran on adjusted bars has their prices already.
            if plain.sum() >= scaled.sum() or np.median(plain) > NEAR:
                scale[fills], splits[fills] = own, _splits_in_bars(bars, at)
        later = _later_splits(paid * scale[fills], low, high)
        scale[fills], splits[fills] = scale[fills] / later, splits[fills] * later
    dividends = scale * splits
    # An adjusted close that was rounded to cents is no dividend.
    return splits, np.where((splits != 1) & (np.abs(dividends - 1) < 5e-4), 1.0, dividends)


def _splits_in_bars(bars: Bars, rows: Array) -> Array:
    """For rows of one symbol, the shares that one share has become by its last bar."""
    assert bars.raw_close is not None
    first, end_row = rows[0], bars.starts[bars.codes[rows[0]] + 1]
    scale = bars.close[first:end_row] / bars.raw_close[first:end_row]
    jumps, splits = scale[1:] / scale[:-1], np.ones(len(rows))
    for at in np.flatnonzero(np.abs(np.log(jumps)) > np.log(1.2)):
        ratio = min(_nearest_split(jumps[at]), 1.25, 4 / 3, key=lambda one: abs(one - jumps[at]))
        # Any other jump is a large dividend or a spin-off, which leaves the number of shares alone.
        if abs(ratio / jumps[at] - 1) < 0.01:
            splits[rows <= first + at] *= ratio
    return splits


def _later_splits(price: Array, low: Array, high: Array) -> Array:
    """For one symbol's fills in order, the ratio by which each stands off its bar, where splits explain it."""
    ratios, far = np.ones(len(price)), distance(price, low, high) > FAR
    # A split changes all the bars before it.
    count = len(far) if far.all() else int(far.argmin())
    if count == 0 or (low[:count] <= 0).any():
        return ratios
    seen = price[:count] / np.sqrt(low[:count] * high[:count])
    for first, end_row in pairwise([0, *(np.flatnonzero(np.abs(np.diff(np.log(seen))) > FAR) + 1), count]):
        part = slice(first, end_row)
        ratio = _nearest_split(float(np.median(seen[part])))
        if np.median(distance(price[part] / ratio, low[part], high[part])) <= 2 * NEAR:
            ratios[part] = ratio
    return ratios


def are_dated_at_end(bars: Bars, times: FillTimes, price: Array, place: Callable[[int], str]) -> bool:
    """Whether the fills show that a bar's time is its end. Refuse times that fit much better when moved.

    `price` is in the bars' terms, and NaN for a fill that says nothing.
    """
    count = int(np.isfinite(price).sum())
    if bars.low is None or times.unit is None or not count:
        return False

    def within(rows: Array, during: Array) -> Array:
        low, high = price_range(bars, rows)
        room = 0.1 * (high - low) + 5e-5 * np.abs(high)
        return np.asarray(during & (low - room <= price) & (price <= high + room))

    rows, during = times.rows()
    fitting = within(rows, during)
    # A quarter more of the fills must fit. Fewer will do if nearly all fit then, since neighbouring bars overlap.
    enough = min(fitting.sum() + count / 4, max(0.98 * count, fitting.sum() + 5 + count / 25))
    if enough > count:
        return False
    moved = {}
    if times.unit < _HALF_HOUR and not bars.is_daily:
        # Whole hours come first, and win a tie.
        for half in sorted(range(-28, 29), key=lambda half: (half % 2, abs(half)))[1:]:
            span = pl.Series([abs(half) * _HALF_HOUR], dtype=pl.Duration("ns")).dt.to_string("polars")[0]
            shifted = times.rows(half * _HALF_HOUR // times.unit)
            moved[f"{span} {'later' if half > 0 else 'earlier'}"] = within(*shifted)
    for step, way in ((1, "later"), (-1, "earlier")):
        moved[f"one bar {way}"] = within(np.clip(rows + step, 0, len(bars) - 1), rows >= 0)
    best = max(moved, key=lambda way: moved[way].sum())
    fits = moved[best].sum()
    if within(*times.rows(dated_at_end=True)).sum() >= max(enough, 0.9 * count, 0.97 * fits):
        return True
    # With much slippage few fills fit either way, and a small gain may be chance.
    if fits < max(enough, fitting.sum() + 2, count / 2, min(0.85 * count, 2 * fitting.sum())):
        return False
    raise DataError(
        f"{place(int((moved[best] & ~fitting).argmax()))}: this fill lies outside its bar. Only "
        f"{fitting.sum():,} of {count:,} fills lie within theirs, but {fits:,} would if they were {best}. "
        "The list is probably in another time zone than the bars. Name its zone with timezone "
        "(ledger_timezone in a study), or correct its times."
    )
