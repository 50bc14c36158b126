"""Intervals for statistics of trades that overlap in time, and so move together."""

import numpy as np
import polars as pl

from firsttouch.compiled import Array

STRETCHES = 10


def stretches_of(steps: Array) -> Array:
    """Ten runs of time with about as many signals each. Signals of one close stay together."""
    steps = steps - steps.min(initial=0)
    counts = np.bincount(steps)
    return np.asarray(((counts.cumsum() - counts) * STRETCHES // max(len(steps), 1))[steps])


def margins(without_each: Array) -> Array:
    """Half a 95% interval, from a statistic's values with each stretch left out in turn."""
    from scipy.special import stdtrit

    count = len(without_each)
    if count < 2:
        return np.full(without_each.shape[1], np.nan)
    return np.asarray(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * without_each.var(axis=0)))


def ratio(part: Array, whole: Array) -> Array:
    """NaN where the whole is not above 0."""
    return np.asarray(np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0))


def group_means(groups: Array, values: Array, count: int) -> Array:
    """The mean of each of `count` groups; NaN for an empty one."""
    return ratio(np.bincount(groups, values, count), np.bincount(groups, minlength=count))


def by_quantile(key: Array, outcome: Array, steps: Array, parts: int = 10) -> pl.DataFrame:
    """The `quantile`, `count`, mean `key`, mean `outcome` and its 95% `margin`, for equal parts of the keys.

    Rows with a missing value are left out. Equal keys stay together, so some parts may be missing.
    """
    known = np.isfinite(key) & np.isfinite(outcome)
    key, outcome, steps = key[known], outcome[known], steps[known]
    part = _parts_of(key, parts)
    cells = stretches_of(steps) * parts + part
    sums, counts = (np.bincount(cells, one, STRETCHES * parts).reshape(-1, parts) for one in (outcome, None))
    without_each = ratio(sums.sum(axis=0) - sums, counts.sum(axis=0) - counts)
    table = {
        "quantile": np.arange(1, parts + 1),
        "count": counts.sum(axis=0),
        "key": group_means(part, key, parts),
        "outcome": group_means(part, outcome, parts),
        "margin": margins(without_each[counts.any(axis=1)]),
    }
    return pl.DataFrame(table).filter(pl.col("count") > 0)


def _parts_of(key: Array, parts: int) -> Array:
    """Each key's part, by its rank. A run of equal keys goes to the part in which its middle lies."""
    if not len(key):
        return np.empty(0, np.int64)
    ordered, borders = np.sort(key), np.arange(1, parts) * len(key)
    edges = ordered[borders // parts]
    is_above = (
        ordered.searchsorted(edges, "left") + ordered.searchsorted(edges, "right")
    ) * parts >= 2 * borders
    edges = np.where(is_above, edges, np.nextafter(edges, np.inf))
    return np.asarray((key >= edges[:, None]).sum(axis=0, dtype=np.uint8), np.int64)
