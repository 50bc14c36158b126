"""Columns and tables of any library as the plain arrays that statistics are taken of."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series

from firsttouch.bars.convert import are_row_numbers, is_table, rows_by_index, to_floats, to_series
from firsttouch.compiled import Array
from firsttouch.errors import DataError


def as_column(values: Any, what: str) -> Array:
    """One column as float64, with NaN for what is missing."""
    if is_table(values):
        raise DataError(f"{what} is a table. Pass one of its columns.")
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    return to_floats(to_series(values, what), what)


def as_columns(values: Any, what: str) -> Array:
    """One column, or a table or matrix of them with a row a period."""
    if not is_table(values) and np.ndim(values) != 2:
        return as_column(values, what)
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "biuf" or any(
        getattr(dtype, "is_temporal", bool)() for dtype in getattr(values, "dtypes", ())
    ):
        raise DataError(f"{what} must hold numbers only. Drop its time and text columns.")
    return matrix.astype(np.float64, copy=False)


def as_pair(first: Any, second: Any, names: tuple[str, str]) -> tuple[Array, Array]:
    """Two columns of one length, without the rows in which either is missing. pandas goes by index."""
    left, right = as_column(first, names[0]), as_column(second, names[1])
    if is_pandas_series(first) and is_pandas_series(second):
        if are_row_numbers(first.index) and len(left) == len(right):
            rows = rows_by_index(first.index, second.index, *names)
            left = left if rows is None else left[rows]
        else:
            rows = rows_by_index(second.index, first.index, names[1], names[0])
            right = right if rows is None else right[rows]
    if len(left) != len(right):
        raise DataError(
            f"{names[0]} has {len(left):,} values and {names[1]} has {len(right):,}. Line them up row by row."
        )
    missing = np.isnan(left) | np.isnan(right)
    return (left[~missing], right[~missing]) if missing.any() else (left, right)
