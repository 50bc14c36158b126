"""Telling a split from a dividend or an ordinary move, by the numbers that it leaves."""

from fractions import Fraction

import numpy as np

from firsttouch.compiled import Array

SAME_PRICE = 0.01
"""Two downloads may differ by this share and still show one price."""

_SMALLEST = np.log(1.2)


def split_at_seam(fall: float, volume_ratio: float | None, *, exact: bool) -> tuple[float, float]:
    """The new shares for each old one, where a vendor has divided its past prices by `fall`; and volume's scale.

    Unless it is `exact`, the fall may hold dividends too.
    """
    size = abs(np.log(fall))
    if size < 2 * SAME_PRICE:
        split = 1.0
    elif exact:
        split = _simple_ratio(fall)
    elif volume_ratio and abs(np.log(fall / volume_ratio)) < size / 2:
        split = _simple_ratio(volume_ratio)  # vendors adjust volume for splits, and never for dividends
    else:
        split = 1.0 if size < np.log(1.2 if volume_ratio is None else 1.4) else nearest_split(fall)
    follows = volume_ratio and abs(np.log(volume_ratio / split)) < abs(np.log(volume_ratio))
    return split, split if follows else 1.0


def splits_taken_out(adjustment: Array) -> float:
    """The product of the splits in one symbol's close ÷ raw close. Unlike a dividend, each is an exact fraction."""
    steps = adjustment[1:] / adjustment[:-1]
    large = steps[np.abs(np.log(steps)) >= _SMALLEST]
    return float(np.prod([ratio for step in large if abs((ratio := _simple_ratio(step)) / step - 1) < 1e-9]))


def nearest_split(ratio: float) -> float:
    """The usual split, or 1, that is nearest to a ratio of prices or quantities."""
    larger = max(ratio, 1 / ratio)
    step = 0.5 if larger < 2.75 else 1 if larger < 12.5 else 5
    usual = round(larger / step) * step
    return float(usual if ratio >= 1 else 1 / usual)


def _simple_ratio(ratio: float) -> float:
    larger = Fraction(max(ratio, 1 / ratio))
    simple = next(
        near for most in (1, 4, 100) if abs((near := larger.limit_denominator(most)) / larger - 1) < 0.005
    )
    return float(simple if ratio > 1 else 1 / simple)
