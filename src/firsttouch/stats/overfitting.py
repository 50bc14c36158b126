"""How often the best of many backtests is no better than their median on other data."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from firsttouch.bars.types import TableLike
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, check_count
from firsttouch.stats.samples import as_columns

_MOST_BLOCKS = 20
_CELLS_AT_ONCE = 50_000


def probability_of_overfitting(
    returns: TableLike | Array | Sequence[Sequence[float]], *, blocks: int = 16
) -> float:
    """The probability of backtest overfitting, by combinatorially symmetric cross-validation.

    The periods are cut into `blocks`. For every way to pick half of them, the trial with the best Sharpe
    ratio on that half is ranked on the other. The answer is the share of picks in which it falls below the
    median, with the median itself counted as half, so that luck alone gives 0.5 on average. From Bailey,
    Borwein, López de Prado and Zhu, "The Probability of Backtest Overfitting" (2017).

    Args:
        returns: A table or matrix with a row a period and a column a trial. A missing return is 0.
        blocks: An even number, up to 20. 16 blocks make 12,870 picks.

    Example:
        >>> import numpy as np
        >>> import firsttouch as ft
        >>> returns = np.random.default_rng(0).normal(0, 0.01, (1000, 20))
        >>> returns[:, 0] += 0.005
        >>> ft.stats.probability_of_overfitting(returns)
        0.0
    """
    from threadpoolctl import threadpool_limits

    if check_count("blocks", blocks, 2) % 2 or blocks > _MOST_BLOCKS:
        raise SettingError(f"blocks is {blocks}, but must be an even number up to {_MOST_BLOCKS}.")
    values = as_columns(returns, "returns")
    if values.ndim != 2 or values.shape[1] < 2:
        raise DataError("returns needs a column for each trial, and at least two trials.")
    if len(values) < 2 * blocks:
        raise DataError(f"{len(values)} periods are too few for {blocks} blocks of two. Lower blocks.")
    values = np.where(np.isnan(values), 0.0, values)
    edges = np.arange(blocks + 1) * len(values) // blocks
    sums, squares = (np.add.reduceat(powers, edges[:-1]) for powers in (values, values * values))
    # Each pick that holds block 0 is tried together with its mirror image.
    others = np.array(list(combinations(range(1, blocks), blocks // 2 - 1)), np.int64)
    picks = np.zeros((len(others), blocks))
    picks[:, 0] = 1
    np.put_along_axis(picks, others, 1, axis=1)
    below, stride = 0.0, max(1, _CELLS_AT_ONCE // values.shape[1])
    # The products are too small to share out: on a busy machine, BLAS threads would only wait for each other.
    with threadpool_limits(1, "blas"):
        for first in range(0, len(picks), stride):
            some = picks[first : first + stride]
            one, other = (_merit(half @ sums, half @ squares) for half in (some, 1 - some))
            below += _times_below_median(one, other) + _times_below_median(other, one)
    return below / (2 * len(picks))


def _merit(sums: Array, squares: Array) -> Array:
    """Among trials of one length, this rises with the Sharpe ratio. A trial that never trades gets 0."""
    merit = sums * np.abs(sums) / (squares + 1e-300)
    # Equal trials must tie, though a matrix product may round their columns differently.
    return np.asarray(merit, np.float32)


def _times_below_median(inside: Array, outside: Array) -> float:
    chosen = np.take_along_axis(outside, inside.argmax(axis=1)[:, None], axis=1)
    lead = np.count_nonzero(outside < chosen, axis=1) - np.count_nonzero(outside > chosen, axis=1)
    return float((lead < 0).sum() + (lead == 0).sum() / 2)
