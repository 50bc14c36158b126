"""What PyArrow's conversion of pandas leaves to us: the index, yfinance's column pairs, the type of times."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from firsttouch.bars.columns import Column, as_series, filled, from_arrow, from_numpy
from firsttouch.bars.names import plain_name, standard_names
from firsttouch.bars.times import to_timestamps
from firsttouch.compiled import Array, by_column


class _ListsDtype(pd.ArrowDtype):  # type: ignore[misc]
    """Under Arrow's own name for lists, pandas could not read the Parquet file that it wrote."""

    name = "object"

    def construct_array_type(self) -> type:
        return _Lists


class _Lists(pd.arrays.ArrowExtensionArray):  # type: ignore[misc]
    """A column of lists that stays in Arrow, as making Python's would take longer than all else."""

    @property
    def dtype(self) -> Any:
        return _ListsDtype(self.__arrow_array__().type)


def series_from_pandas(values: Any, name: str) -> pl.Series:
    """A pandas Series or Index as a column."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _decoded(values.array.codes, values.dtype.categories, name)
    if isinstance(values.dtype, np.dtype | pd.SparseDtype):
        return from_numpy(values.to_numpy(), name)
    return from_arrow(pa.array(values.array), name)


def columns_from_pandas(
    data: Any, what: str, wanted: Collection[str] | None
) -> tuple[dict[str, pl.Series], Any, Any]:
    """The columns of a pandas table, its index, and the pandas type of its times."""
    if data.columns.nlevels == 2:
        data = _stack_symbols(data)
    index, labels = data.index, data.columns.tolist()
    sources = {new: data[old] for old, new in standard_names(labels, what, wanted).items()}
    columns = by_column(lambda name: series_from_pandas(sources[name], name), sources, len(index))
    for name, level in _index_levels(index, standard_names(labels, what, ("time", "symbol")).values()):
        if wanted is not None and name not in wanted:
            continue
        if isinstance(index, pd.MultiIndex):
            sources[name] = index.levels[level]
            columns[name] = _decoded(index.codes[level], sources[name], name)
        else:
            sources[name], columns[name] = index, series_from_pandas(index, name)
    return columns, index, sources["time"].dtype if "time" in sources else None


def pandas_table(columns: Mapping[str, Any], rows: int, index: Any, time_dtype: Any) -> Any:
    """A pandas table that takes over the columns' arrays."""
    arrays = by_column(lambda name: pandas_array(name, columns[name], time_dtype), columns, rows)
    if index is not None and not arrays.keys().isdisjoint(index.names):
        # pandas will not group or sort by a name that is both a column and a level of the index.
        index = index.set_names([None] * index.nlevels)
    return pd.DataFrame(arrays, index=index, copy=False)


def pandas_array(name: str, column: pl.Series | Column | Array, time_dtype: Any) -> Any:
    """A column as a writable array for pandas, with times in the unit and zone of `time_dtype`."""
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column.dtype, pl.Enum):
        codes = (
            column.values if isinstance(column, Column) else filled(column.to_physical().cast(pl.Int32), -1)
        )
        return pd.Categorical.from_codes(codes, column.dtype.categories.to_list(), validate=False)
    if column.dtype == pl.Datetime or (column.dtype == pl.Date and time_dtype != np.dtype("O")):
        return _pandas_times(column, time_dtype)
    series = as_series(name, column)
    if series.dtype in (pl.String, pl.Categorical):
        return series.cast(pl.String).to_arrow().to_pandas().array
    if series.dtype == pl.List:
        return _Lists(series.to_arrow())
    if series.dtype == pl.Date:
        return np.fromiter(series.to_list(), object, len(series))
    if series.dtype.is_integer() and name.endswith("time") and series.has_nulls():
        # As floats, large whole-number times would lose their last digits.
        return pd.arrays.IntegerArray(filled(series, 0), series.is_null().to_numpy(), copy=True)
    return series.to_numpy(writable=True)


def _pandas_times(column: pl.Series | Column, time_dtype: Any) -> Any:
    if isinstance(column, Column):
        counts, known = np.require(column.values, np.int64, "W"), column.known
    else:
        counts = np.array(to_timestamps(column))
        known = column.is_not_null().to_numpy() if column.has_nulls() else None
    if column.dtype == pl.Date:
        counts *= 86_400
    values = counts.view(f"M8[{getattr(column.dtype, 'time_unit', 's')}]")
    if known is not None:
        values[~known] = "NaT"
    times = pd.array(values, copy=False)
    if str(time_dtype).startswith("datetime64[s"):
        with suppress(ValueError):  # some are not whole seconds
            times = times.as_unit("s", round_ok=False)
    if getattr(arrow_type := getattr(time_dtype, "pyarrow_dtype", None), "tz", None):
        time_dtype = arrow_type.to_pandas_dtype()  # type: ignore[union-attr]
    zone, given = getattr(column.dtype, "time_zone", None), getattr(time_dtype, "tz", None)
    if zone:
        return pd.array(times.asi8, pd.DatetimeTZDtype(times.unit, given or zone), copy=False)
    # Times at an offset that Polars has no name for were kept as their clocks showed them.
    return times.tz_localize(given) if given and given.utcoffset(None) else times


def _decoded(codes: Array, distinct: Any, name: str) -> pl.Series:
    """The values that codes stand for. The code -1 finds the null at the end."""
    values = series_from_pandas(distinct, name)
    if name in ("barrier", "entry_at", "exit_at") and values.dtype == pl.String:
        values = values.cast(pl.Enum(values))  # these are only compared, which is slow for text
    return values.extend_constant(None, 1).rechunk()[codes]


def _index_levels(index: Any, taken: Collection[str]) -> list[tuple[str, int]]:
    """The levels of the index that stand for `time` and `symbol`, where no column does."""
    numbered = index.nlevels == 1 and index.name is None and index.dtype.kind == "i"
    if numbered and "symbol" in taken:
        return []  # row numbers are no clock that symbols share
    labels = [f"level {level}" if name is None else name for level, name in enumerate(index.names)]
    named = standard_names(labels, "The index", ("time", "symbol"))
    found = {name: labels.index(label) for label, name in named.items()}
    for level, values in enumerate(index.levels if index.nlevels > 1 else [index]):
        if level not in found.values():
            is_text = index.nlevels > 1 and pd.api.types.is_string_dtype(values.astype(object))
            is_time = values.dtype.kind == "M" or not (is_text or "time" in found)
            found.setdefault("time" if is_time else "symbol", level)
    return [(name, level) for name, level in found.items() if name not in taken]


def _stack_symbols(data: Any) -> Any:
    """Columns of (field, symbol) pairs, as yfinance returns them, as one row for each time and symbol."""
    fields_first = "close" in {plain_name(name) for name in data.columns.get_level_values(0)}
    return data.stack(1 if fields_first else 0, future_stack=True).rename_axis(["time", "symbol"])
