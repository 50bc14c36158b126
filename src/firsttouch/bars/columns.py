"""A kernel's arrays as Polars columns, with their nulls, without a copy; and back.

Labelling keeps clear of the Polars methods that wait for its pool of threads (`fill_null`, `sort`, an
unordered `unique`), because a forked process has no such pool and would wait for ever.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray


class Column(NamedTuple):
    """Whole numbers that stand for another type: timestamps for times, or codes for an Enum."""

    values: NDArray[Any]
    dtype: pl.DataType
    known: NDArray[Any] | None = None
    """False where the value is null."""


def filled(column: pl.Series, value: Any) -> NDArray[Any]:
    """A column as an array, with `value` for null."""
    if column.has_nulls():
        column = column.zip_with(column.is_not_null(), pl.Series([value], dtype=column.dtype))
    return column.to_numpy()


def as_series(name: str, values: pl.Series | Column | NDArray[Any]) -> pl.Series:
    """Any of the three as a Polars column. NaN in an array becomes null."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if not isinstance(values, Column):
        return pl.Series(name, values, nan_to_null=True)
    if isinstance(values.dtype, pl.Enum):
        return pl.Series(name, values.dtype.categories, values.dtype)[values.values]
    series = pl.Series(name, values.values.astype(np.int32) if values.dtype == pl.Date else values.values)
    if values.known is not None and not values.known.all():
        series = series.zip_with(pl.Series(values.known), pl.Series([None], dtype=series.dtype))
    return series if series.dtype == values.dtype else series.cast(values.dtype)


def holds(column: pl.Series | None, word: str) -> Any:
    """Where a column of any type holds `word`, such as a barrier's name; a single False if it cannot."""
    # An Enum compares fastest as it is, but only with one of its own words.
    if column is None or (
        isinstance(column.dtype, pl.Enum) and word not in column.dtype.categories.to_list()
    ):
        return np.False_
    text = column if column.dtype in (pl.Enum, pl.Categorical) else column.cast(pl.String)
    return text.eq_missing(word).to_numpy()
