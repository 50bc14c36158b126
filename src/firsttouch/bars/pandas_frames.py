"""pandas and NumPy to Polars and back. Polars' own conversions need PyArrow, which pandas users may lack."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firsttouch.bars.columns import Column, as_series, filled
from firsttouch.bars.grouping import encode
from firsttouch.bars.names import plain_name, standard_names
from firsttouch.bars.times import DAY, resolution_of, to_timestamps
from firsttouch.compiled import by_column
from firsttouch.errors import DataError

_NAT = np.iinfo(np.int64).min
_POLARS_UNITS: dict[Any, Any] = {np.dtype(f"M8[{unit}]"): unit for unit in ("ms", "us", "ns")}
_POLARS_UNITS[np.dtype("M8[s]")] = "ms"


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
    if unit := _POLARS_UNITS.get(values.dtype):
        # Several times quicker than NumPy's change of unit and Polars' search for NaT.
        timestamps, in_seconds = np.ascontiguousarray(values).view(np.int64), values.dtype == "M8[s]"
        return as_series(
            name,
            Column(timestamps * 1000 if in_seconds else timestamps, pl.Datetime(unit), timestamps != _NAT),
        )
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
    codes, distinct = _factorized(values)
    return _decoded(codes, series_from_numpy(np.asarray(distinct), name))


def frame_from_pandas(data: Any, what: str, wanted: Collection[str] | None) -> tuple[pl.DataFrame, Any, Any]:
    """A pandas table as Polars, with its index and the pandas type of its times."""
    if data.columns.nlevels == 2:
        data = _stack_symbols(data)
    names = standard_names(data.columns, what, wanted)
    sources = {new: data[old] for old, new in names.items()}
    columns = by_column(lambda name: series_from_pandas(sources[name], name), sources, len(data))
    for name, level in _index_levels(data.index, standard_names(data.columns, what, ("time", "symbol"))):
        if wanted is None or name in wanted:
            if data.index.nlevels == 1:
                sources[name] = data.index
                columns[name] = series_from_pandas(data.index, name)
            else:
                sources[name] = data.index.levels[level]
                columns[name] = _decoded(data.index.codes[level], series_from_pandas(sources[name], name))
    return pl.DataFrame(columns), data.index, sources["time"].dtype if "time" in sources else None


def pandas_table(arrays: Mapping[str, Any], index: Any) -> Any:
    """A pandas table that takes over the arrays."""
    import pandas as pd

    return pd.DataFrame(arrays, index=index, copy=False)


def column_to_pandas(name: str, column: pl.Series | Column | NDArray[Any], time_dtype: Any) -> Any:
    """A column as an array for pandas, with times in the unit and zone of `time_dtype`."""
    import pandas as pd

    if isinstance(column, np.ndarray):
        return column
    if isinstance(column.dtype, pl.Enum):
        codes = column.values if isinstance(column, Column) else _enum_codes(column)
        categories = _categories(tuple(column.dtype.categories.to_list()))
        return pd.Categorical.from_codes(codes, dtype=categories, validate=False)
    if column.dtype == pl.Datetime or (column.dtype == pl.Date and time_dtype != np.dtype("O")):
        return _pandas_times(column, time_dtype)
    series = as_series(name, column)
    if series.dtype in (pl.String, pl.Categorical):
        distinct, codes = encode(series)
        return pd.Index(distinct.to_list()).array.take(codes, allow_fill=series.has_nulls())
    if series.dtype == pl.Date:
        return np.array(series.to_list(), dtype=object)
    if series.dtype.is_integer() and name.endswith("time") and series.has_nulls():
        # As floats, large whole-number times would lose their last digits.
        known = np.require(filled(series, 0), requirements="W")
        return pd.arrays.IntegerArray(known, series.is_null().to_numpy(writable=True))
    return series.to_numpy(writable=True)


def _enum_codes(column: pl.Series) -> NDArray[Any]:
    return filled(column.to_physical().cast(pl.Int32), -1)


@lru_cache(maxsize=8)
def _categories(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.CategoricalDtype(list(names))


def _pandas_times(column: pl.Series | Column, time_dtype: Any) -> Any:
    import pandas as pd

    if isinstance(column, Column):
        timestamps, known = np.require(column.values, np.int64, "W"), column.known
    else:
        timestamps = np.array(to_timestamps(column))
        known = column.is_not_null().to_numpy() if column.has_nulls() else None
    dtype, resolution = column.dtype, resolution_of(column.dtype) or DAY
    unit, zone = (dtype.time_unit, dtype.time_zone) if isinstance(dtype, pl.Datetime) else ("s", None)
    if dtype == pl.Date:
        timestamps *= 86_400
    elif str(time_dtype).startswith("datetime64[s"):
        seconds = timestamps // (10**9 // resolution)
        if np.all(seconds * (10**9 // resolution) == timestamps, where=True if known is None else known):
            timestamps, unit = seconds, "s"
    if known is not None:
        timestamps[~known] = _NAT
    if zone is None:
        return timestamps.view(f"M8[{unit}]")
    zoned = pd.DatetimeTZDtype(unit, getattr(time_dtype, "tz", None) or zone)
    return pd.DatetimeIndex(timestamps, dtype=zoned, copy=False).array


def _factorized(values: Any) -> tuple[NDArray[Any], Any]:
    """`pd.factorize`, which for long runs of equal objects needs to hash only the first of each."""
    import pandas as pd

    if values.dtype == object and len(objects := values.to_numpy()) > 2_000:
        with suppress(TypeError):  # pd.NA is neither equal nor unequal
            if np.count_nonzero(objects[1:1_001] != objects[:1_000]) < 100:
                firsts = np.flatnonzero(np.append(True, objects[1:] != objects[:-1]))
                codes, distinct = pd.factorize(objects[firsts])
                return codes.repeat(np.diff(firsts, append=len(objects))), distinct
    return pd.factorize(values)  # type: ignore[no-any-return]


def _decoded(codes: NDArray[Any], distinct: pl.Series) -> pl.Series:
    """The values that codes stand for. The code -1 finds the null at the end."""
    return pl.concat([distinct, pl.Series([None], dtype=distinct.dtype)], rechunk=True)[codes]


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
