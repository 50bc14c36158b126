"""pandas and NumPy to Polars and back. Polars' own conversions need PyArrow, which pandas users may lack."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firsttouch.errors import DataError
from firsttouch.frames.columns import as_series
from firsttouch.frames.names import plain_name, standard_names


def series_from_numpy(values: NDArray[Any], name: str) -> pl.Series:
    """A one-dimensional array of any type and layout as a column."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise DataError(
            f"{name} has the shape {values.shape}. Pass one column, or a table with named columns."
        )
    if values.dtype.kind == "O":
        return pl.Series(name, [None if value != value else value for value in values.tolist()], strict=False)
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        is_date = values.dtype == np.dtype("M8[D]")
        values = values if is_date else values.astype(f"{values.dtype.kind}8[ms]")
    return pl.Series(name, np.ascontiguousarray(values, dtype=values.dtype.newbyteorder("=")))


def series_from_pandas(values: Any, name: str) -> pl.Series:
    """A pandas Series or Index as a column."""
    import pandas as pd

    dtype = values.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return series_from_pandas(pd.PeriodIndex(values).to_timestamp(), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        universal = series_from_numpy(values.array.tz_convert(None).to_numpy(), name)
        return universal.dt.convert_time_zone(_zone_name(dtype.tz))
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series_from_numpy(values.to_numpy(), name)
    if isinstance(values.array, pd.arrays.ArrowExtensionArray):
        return pl.Series(name, values.array.__arrow_array__())
    if dtype.kind in "iuf":
        whole = dtype.kind != "f" and not values.hasnans
        return pl.Series(name, values.to_numpy("int64") if whole else values.to_numpy(float, na_value=np.nan))
    codes, distinct = pd.factorize(values)
    return _decoded(codes, series_from_numpy(np.asarray(distinct), name))


def frame_from_pandas(data: Any, what: str, wanted: Collection[str] | None) -> tuple[pl.DataFrame, Any, Any]:
    """A pandas table as Polars, with its index and the pandas type of its times."""
    if data.columns.nlevels == 2:
        data = _stack_symbols(data)
    names = standard_names(data.columns, what, wanted)
    sources = {new: data[old] for old, new in names.items()}
    columns = {name: series_from_pandas(values, name) for name, values in sources.items()}
    for name, level in _index_levels(data.index, standard_names(data.columns, what, ("time", "symbol"))):
        if wanted is None or name in wanted:
            if data.index.nlevels == 1:
                sources[name] = data.index
                columns[name] = series_from_pandas(data.index, name)
            else:
                sources[name] = data.index.levels[level]
                columns[name] = _decoded(data.index.codes[level], series_from_pandas(sources[name], name))
    return pl.DataFrame(columns), data.index, sources["time"].dtype if "time" in sources else None


def frame_to_pandas(frame: pl.DataFrame, index: Any, time_dtype: Any) -> Any:
    """A Polars table as pandas, with its times in the unit and zone of `time_dtype`."""
    return columns_to_pandas(frame.to_dict(), index, time_dtype)


def columns_to_pandas(columns: Mapping[str, Any], index: Any, time_dtype: Any) -> Any:
    """The same for Polars columns, `Column`s and arrays."""
    import pandas as pd

    arrays = {
        name: values
        if isinstance(values, np.ndarray)
        else _to_pandas_array(as_series(name, values), time_dtype)
        for name, values in columns.items()
    }
    return pd.DataFrame(arrays, index=index, copy=False)


def _to_pandas_array(column: pl.Series, time_dtype: Any) -> Any:
    import pandas as pd

    if isinstance(column.dtype, pl.Enum):
        codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, column.dtype.categories.to_list(), validate=False)
    if column.dtype in (pl.String, pl.Categorical):
        distinct = column.unique().drop_nulls().cast(pl.String).sort()
        codes = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return pd.Index(distinct.to_list()).array.take(codes, allow_fill=True)
    if column.dtype == pl.Date and time_dtype == np.dtype("O"):
        return np.array(column.to_list(), dtype=object)
    if column.dtype.is_integer() and column.name.endswith("time") and column.has_nulls():
        # As floats, large whole-number times would lose their last digits.
        known = column.fill_null(0).to_numpy(writable=True)
        return pd.arrays.IntegerArray(known, column.is_null().to_numpy(writable=True))
    values = column.to_numpy(writable=True)
    if not isinstance(column.dtype, pl.Datetime):
        return values
    times = pd.DatetimeIndex(values, copy=False).array
    if column.dtype.time_zone:
        zone = getattr(time_dtype, "tz", None) or column.dtype.time_zone
        times = times.view("i8")
        times = pd.DatetimeIndex(
            times, dtype=pd.DatetimeTZDtype(column.dtype.time_unit, zone), copy=False
        ).array
    in_seconds = str(time_dtype).startswith("datetime64[s") and not (column.dt.millisecond() > 0).any()
    return times.as_unit("s") if in_seconds else times


def _decoded(codes: NDArray[Any], distinct: pl.Series) -> pl.Series:
    positions = pl.Series(codes)
    return distinct.gather(positions.set(positions < 0, None) if (codes < 0).any() else positions)


def _index_levels(index: Any, in_columns: dict[Any, str]) -> list[tuple[str, int]]:
    """The levels of the index that stand for `time` and `symbol`, where no column does."""
    import pandas as pd

    taken = set(in_columns.values())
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


def _zone_name(zone: Any) -> str:
    """The name that Polars knows a zone by. It has no fixed offsets but whole hours."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    if name:
        return str(name)
    offset = zone.utcoffset(None)
    hours, rest = divmod(int(offset.total_seconds()) if offset else 0, 3600)
    return f"Etc/GMT{-hours:+d}" if hours and not rest else "UTC"
