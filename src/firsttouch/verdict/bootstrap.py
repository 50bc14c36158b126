"""Resampling returns in blocks. Every draw is a row of a matrix, so thousands of series cost one product."""

import numpy as np

from firsttouch.compiled import Array

LEVEL = 0.05
"""The p-value at or below which there is evidence."""

_DRAWS = 4999
_INTERVAL_DRAWS = 2000
_MOST_BLOCKS = 500
_TEST_BLOCK = 0.5
_SERIES_AT_ONCE = 512


def max_t_test(series: Array, seed: int = 0) -> tuple[Array, Array, Array]:
    """Test whether any column's mean is above 0, and whether any is below, allowing for all that were tried.

    The periods are cut into short blocks, and t is the sum over its standard error from the blocks' sums.
    Each draw flips the signs of random blocks, in all columns alike (a wild block bootstrap), so that similar
    columns cost little more than one. A p-value is the share of draws whose largest t reaches the column's.

    Args:
        series: A row a period and a column a scenario, such as `skill_returns` or a portfolio's returns.
        seed: Fixes the draws.

    Returns:
        For each column its t, the p-value for a mean above 0, and that for a mean below 0. A column of
        zeros has a t of NaN and p-values of 1.
    """
    return flip_signs(series, seed)[:3]


def flip_signs(series: Array, seed: int) -> tuple[Array, Array, Array, float]:
    """The answers of `max_t_test`, and the t that a column needs for a p-value of `LEVEL`."""
    t, above, below = np.full(series.shape[1], np.nan), np.ones(series.shape[1]), np.ones(series.shape[1])
    if len(series) < 2:
        return t, above, below, np.nan
    sums = np.add.reduceat(series, _block_starts(len(series), _TEST_BLOCK), axis=0, dtype=np.float64)
    lengths = np.sqrt((sums * sums).sum(axis=0))
    varied = lengths > 0
    # Flips keep a column's length, so this ratio is an increasing function of t that needs no new variance.
    units = sums[:, varied] / lengths[varied]
    observed, blocks = units.sum(axis=0), len(sums)
    signs = np.random.default_rng(seed).integers(0, 2, (_DRAWS, blocks), np.int8) * np.float32(2) - 1
    highest, lowest = np.full(_DRAWS, -np.inf), np.full(_DRAWS, np.inf)
    for first in range(0, units.shape[1], _SERIES_AT_ONCE):
        drawn = units[:, first : first + _SERIES_AT_ONCE].T.astype(np.float32) @ signs.T
        highest, lowest = np.maximum(highest, drawn.max(axis=0)), np.minimum(lowest, drawn.min(axis=0))
    t[varied] = _as_t(observed, blocks)
    above[varied], below[varied] = _share_reaching(highest, observed), _share_reaching(-lowest, -observed)
    needed = _as_t(np.quantile(highest, 1 - LEVEL), blocks) if varied.any() else np.nan
    return t, above, below, float(needed)


def _as_t(ratio: Array | np.floating, blocks: int) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(ratio * np.sqrt((blocks - 1) / np.maximum(blocks - ratio**2, 0.0)))


def _share_reaching(drawn: Array, observed: Array) -> Array:
    """The data count as one draw, and so does a tie, within the rounding of the draws."""
    short = np.searchsorted(np.sort(drawn), observed - 1e-5)
    return np.asarray((1 + len(drawn) - short) / (1 + len(drawn)))


def standard_error(series: Array) -> float:
    """Of the mean of one series, from the same blocks as its t."""
    sums = np.add.reduceat(series, _block_starts(len(series), _TEST_BLOCK))
    return float(sums.std(ddof=1) * np.sqrt(len(sums)) / len(series))


def sharpe_change_interval(
    returns: Array, primary_returns: Array, periods_per_year: float, *, seed: int = 0
) -> tuple[float, float]:
    """A 95% interval for the Sharpe ratio of `returns` less that of `primary_returns`.

    Both are resampled in the same blocks. It is for one scenario alone, with no allowance for others.
    """
    starts = _block_starts(len(returns), 1.0)
    if len(starts) < 3:
        return np.nan, np.nan
    picks = np.random.default_rng(seed).integers(0, len(starts), (_INTERVAL_DRAWS, len(starts)))
    count = np.diff(starts, append=len(returns))[picks].sum(axis=1)

    def drawn_ratios(values: Array) -> Array:
        mean, square = (
            np.add.reduceat(part, starts)[picks].sum(axis=1) / count for part in (values, values**2)
        )
        spread = np.sqrt(np.maximum(square - mean**2, 0.0) * count / (count - 1))
        return np.asarray(np.divide(mean, spread, out=np.zeros(len(mean)), where=spread > 0))

    changes = (drawn_ratios(returns) - drawn_ratios(primary_returns)) * np.sqrt(periods_per_year)
    low, high = np.quantile(changes, (0.025, 0.975))
    return float(low), float(high)


def _block_starts(periods: int, scale: float) -> Array:
    """Blocks about `scale` times the cube root of the periods long."""
    blocks = min(periods // max(1, round(scale * periods ** (1 / 3))), _MOST_BLOCKS)
    return np.arange(blocks) * periods // max(blocks, 1)
