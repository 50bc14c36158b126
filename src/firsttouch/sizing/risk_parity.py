"""Hierarchical risk parity: share out capital along a tree of similar assets."""

from typing import Any

import numpy as np
import polars as pl
from narwhals import dependencies
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from firsttouch.bars import Bars, Caller, as_bars, to_polars
from firsttouch.bars.convert import is_table, to_floats
from firsttouch.bars.names import plain_name
from firsttouch.bars.types import BarsLike
from firsttouch.compiled import Array, frozen, kernel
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
    _check_size(count := len(covariance))
    order = _cluster_order(covariance) if count > 2 else np.arange(count)
    inverse = 1 / covariance.diagonal()[order]
    weighted = covariance[order].take(order, axis=1) * inverse * inverse[:, None]
    return _bisect(frozen(weighted), inverse)[np.argsort(order)]


@kernel
def _bisect(weighted: Array, inverse: Array) -> Array:
    """Weights for assets in order, from their `inverse` variances and the covariance `weighted` by those."""
    weights, runs = np.ones(len(inverse)), [(0, len(inverse))]
    while runs:
        first, end = runs.pop()
        if end - first > 1:
            middle = (first + end) // 2
            left = max(weighted[first:middle, first:middle].sum(), 0.0) / inverse[first:middle].sum() ** 2
            right = max(weighted[middle:end, middle:end].sum(), 0.0) / inverse[middle:end].sum() ** 2
            to_left = right / (left + right) if left + right > 0 else 0.5
            for place in range(first, end):
                weights[place] *= to_left if place < middle else 1 - to_left
            runs += [(first, middle), (middle, end)]
    return weights


def _cluster_order(covariance: Array) -> Array:
    """The assets, with similar ones side by side."""
    scales = 1 / np.sqrt(covariance.diagonal())
    distance = np.sqrt(np.maximum(1 - covariance * scales[:, None] * scales, 0.0) / 2)
    # One matrix product gives all the distances between rows, several times faster than pdist.
    products = distance @ distance.T
    squares = squareform(products.diagonal()[:, None] + products.diagonal() - 2 * products, checks=False)
    return np.asarray(leaves_list(linkage(np.sqrt(np.maximum(squares, 0.0)), "single")))


def _checked_covariance(matrix: Array) -> Array:
    variance = matrix.diagonal()
    if len(matrix) != matrix.shape[1]:
        raise DataError(f"covariance has the shape {matrix.shape}, but must be square.")
    if (bad := ~(np.isfinite(matrix).all(axis=0) & (variance > 0))).any():
        raise DataError(
            f"Column {bad.argmax()} of covariance has no variance, or a missing value. Drop that asset."
        )
    correlation = matrix / np.sqrt(np.outer(variance, variance))
    if np.abs(correlation - correlation.T).max() > 1e-6 or np.abs(correlation).max() > 1 + 1e-6:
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
        times = [_is_time(name, dtype.kind == "M", dtype.kind == "f") for name, dtype in data.dtypes.items()]
        data = data.loc[:, np.logical_not(times)]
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
