"""Hierarchical risk parity: share out capital along a tree of similar assets."""

from typing import Any

import numpy as np
import polars as pl
from narwhals import dependencies
from scipy.cluster.hierarchy import leaves_list, linkage

from firsttouch.bars import Bars, Caller, as_bars, to_polars
from firsttouch.bars.convert import is_table, to_floats
from firsttouch.bars.names import plain_name
from firsttouch.bars.types import BarsLike
from firsttouch.compiled import Array, frozen, inner_kernel, kernel
from firsttouch.errors import DataError, SettingError, some

_MOST_ASSETS = 10_000


def hrp(returns: BarsLike | None = None, *, covariance: BarsLike | None = None) -> Any:
    """Long-only weights that sum to 1, from a clustering of the assets' correlations c.

    Assets are ordered by single linkage on the distances between the rows of √((1 − c) ÷ 2). The order is
    then halved again and again, and each half gets capital in inverse proportion to its variance. See López
    de Prado, *Advances in Financial Machine Learning* (2018), chapter 16. Every row counts, so pass only
    those before the decision.

    Args:
        returns: A table or array with one column of returns an asset, at most 10,000; a `time` column is
            left out. Or bars with `symbol` and `close`. An asset with missing returns keeps the variance of
            those it has.
        covariance: The assets' covariance matrix, in place of `returns`.

    Returns:
        One weight a column; for pandas, indexed by the columns' names. For bars, a table of `symbol` and
        `weight`.

    Examples:
        >>> import firsttouch as ft
        >>> ft.hrp(covariance=[[1.0, 0.0], [0.0, 4.0]]).round(3).to_list()
        [0.8, 0.2]
    """
    if (returns is None) == (covariance is None):
        raise SettingError("Give either returns or covariance.")
    if covariance is not None:
        matrix, _, caller = _columns(covariance, "covariance")
        return caller.column(pl.Series("weight", hrp_weights(_checked_covariance(matrix))))
    if _are_bars(returns):
        panel = as_bars(returns, columns=("time", "symbol", "close", "adj_close"))
        if panel.symbols is None:
            raise DataError("The bars have no symbol column, so there is nothing to share out.")
        weights = hrp_weights(_covariance(_returns_of(panel), panel.symbols.to_list()))
        return panel.caller.assemble({"symbol": panel.symbols, "weight": weights})
    matrix, names, caller = _columns(returns, "returns")
    return caller.column(pl.Series("weight", hrp_weights(_covariance(matrix, names))))


def hrp_weights(covariance: Array) -> Array:
    """`hrp` from a covariance matrix to an array. Every variance must be above 0."""
    count = len(covariance)
    if covariance.shape != (count, count) or not count:
        raise DataError(f"covariance has the shape {covariance.shape}, but must be square.")
    _check_size(count)
    covariance, variance = frozen(covariance), covariance.diagonal()
    if not (np.isfinite(covariance.sum()) and variance.min() > 0):
        asset = (~np.isfinite(covariance).all(axis=0) | ~(variance > 0)).argmax()
        raise DataError(f"Column {asset} of covariance has no variance, or a missing value. Drop that asset.")
    distance, order = np.empty((count, count)), np.arange(count)
    _distances(covariance, 1 / np.sqrt(variance), distance)
    if count > 2:
        # One matrix product gives all the distances between rows, several times faster than pdist.
        between = np.empty(count * (count - 1) // 2)
        products = distance @ distance.T
        _between_rows(products, products.diagonal().copy(), between)
        order = leaves_list(linkage(between, "single")).astype(np.int64)
    weights = np.ones(count)
    _bisect(covariance, order, 1 / variance[order], np.empty((2 * count, 2), np.int64), weights)
    return weights


def _checked_covariance(matrix: Array) -> Array:
    variance = matrix.diagonal()
    if matrix.shape == (len(variance),) * 2 and variance.min() > 0:
        correlation = matrix / np.sqrt(np.outer(variance, variance))
        if np.abs(correlation - correlation.T).max() > 1e-6 or 1 + 1e-6 < np.abs(correlation).max() < np.inf:
            raise DataError("covariance is not symmetric, or implies a correlation beyond 1. Is it returns?")
    return matrix


def _check_size(assets: int) -> None:
    if assets > _MOST_ASSETS:
        raise DataError(f"There are {assets:,} assets, and the limit is {_MOST_ASSETS:,}. Give one a column.")


def _are_bars(data: Any) -> bool:
    if isinstance(data, Bars):
        return True
    if not is_table(data):
        return False
    columns = data.collect_schema() if isinstance(data, pl.LazyFrame) else getattr(data, "column_names", None)
    names = (part for name in columns or getattr(data, "columns", data) for part in np.ravel([name]))
    return any(plain_name(name) in ("close", "adj_close") for name in names)


def _columns(data: Any, what: str) -> tuple[Array, list[Any], Caller]:
    """A table's or an array's numbers, with the names of the columns."""
    caller, names = Caller(), None
    if dependencies.is_pandas_dataframe(data):
        data = data[
            [
                name
                for name, dtype in data.dtypes.items()
                if not _is_time(name, dtype.kind == "M", dtype.kind == "f")
            ]
        ]
        caller, names = Caller("pandas", data.columns), list(data.columns)
    elif is_table(data):
        table, caller = to_polars(data, what)
        names = [
            name
            for name, dtype in table.schema.items()
            if not _is_time(name, dtype.is_temporal(), dtype.is_float())
        ]
        data = np.transpose([to_floats(table[name], name) for name in names])
    try:
        matrix = np.asarray(data if caller.index is None else data.astype(float), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must hold numbers only, one column an asset: {error}") from None
    if matrix.ndim != 2 or not matrix.size:
        raise DataError(f"{what} has the shape {matrix.shape}. Give some rows, and one column an asset.")
    return matrix, names or [f"column {number}" for number in range(matrix.shape[1])], caller


def _is_time(name: Any, temporal: bool, fractions: bool) -> bool:
    """TIME is also a ticker, so the name alone does not decide."""
    return temporal or (plain_name(name) in ("time", "date") and not fractions)


def _returns_of(panel: Bars) -> Array:
    """Times × symbols. Of several bars at one time, the last counts."""
    _check_size(panel.symbol_count)
    closes = np.full((len(panel.calendar), panel.symbol_count), np.nan)
    closes[np.searchsorted(panel.calendar, panel.timestamps), panel.codes] = panel.close
    known = pl.DataFrame(closes, orient="row", nan_to_null=True).fill_null(strategy="forward").to_numpy()
    changes: Array = closes[1:] / known[:-1] - 1
    return changes


def _covariance(returns: Array, names: list[Any]) -> Array:
    """A missing return adds nothing to any sum, which keeps the matrix a true covariance."""
    _check_size(returns.shape[1])
    highest = np.fmax.reduce(returns, initial=-np.inf)
    lowest = np.fmin.reduce(returns, initial=np.inf)
    if (bad := ~(np.isfinite(highest - lowest) & (highest > lowest))).any():
        raise DataError(
            f"The returns of {some(names[asset] for asset in np.flatnonzero(bad))} never vary, or are "
            "infinite, so their risk is unknown. Drop them, or pass more rows."
        )
    if lowest.min() > 0 and highest.max() > 1:
        raise DataError("The returns are all above 0, and look like prices. Pass their changes, or bars.")
    missing = np.isnan(returns)
    counts = len(returns) - missing.sum(axis=0)
    centred = np.where(missing, 0.0, returns)
    centred -= centred.sum(axis=0) / counts
    centred /= np.sqrt(counts - 1)
    centred[missing] = 0.0
    covariance: Array = centred.T @ centred
    return covariance


@kernel
def _distances(covariance: Array, scales: Array, distance: Array) -> None:
    for one in range(len(scales)):
        for other in range(len(scales)):
            correlation = covariance[one, other] * scales[one] * scales[other]
            distance[one, other] = np.sqrt(max(1 - correlation, 0.0) / 2)


@kernel
def _between_rows(products: Array, squares: Array, between: Array) -> None:
    """The distance of each pair of rows, in SciPy's order, from their dot products."""
    pair = 0
    for one in range(len(products)):
        for other in range(one + 1, len(products)):
            between[pair] = np.sqrt(max(squares[one] + squares[other] - 2 * products[one, other], 0.0))
            pair += 1


@inner_kernel
def _cluster_variance(covariance: Array, order: Array, inverse: Array, first: int, stop: int) -> float:
    """The variance of a run of the order, weighted by the assets' `inverse` variances."""
    variance = total = 0.0
    for one in range(first, stop):
        mixed = 0.0
        for other in range(first, one):
            mixed += covariance[order[one], order[other]] * inverse[other]
        variance, total = variance + (2 * mixed + 1) * inverse[one], total + inverse[one]
    return max(variance, 0.0) / (total * total)


@kernel
def _bisect(covariance: Array, order: Array, inverse: Array, waiting: Array, weights: Array) -> None:
    waiting[0, 0], waiting[0, 1], count = 0, len(weights), 1
    while count:
        count -= 1
        first, stop = waiting[count, 0], waiting[count, 1]
        if stop - first > 1:
            middle = (first + stop) // 2
            left = _cluster_variance(covariance, order, inverse, first, middle)
            right = _cluster_variance(covariance, order, inverse, middle, stop)
            to_left = right / (left + right) if left + right > 0 else 0.5
            for place in range(first, stop):
                weights[order[place]] *= to_left if place < middle else 1 - to_left
            waiting[count, 1], waiting[count + 1, 0], waiting[count + 1, 1] = middle, middle, stop
            count += 2
