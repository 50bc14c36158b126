"""Tables and columns of any library to Polars, and back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from narwhals import dependencies
from numpy.typing import NDArray

from firsttouch.bars.columns import Column, as_series, from_arrow, from_numpy
from firsttouch.bars.forks import refuse_broken_fork
from firsttouch.bars.names import standard_names
from firsttouch.compiled import by_column
from firsttouch.errors import DataError


@dataclass(frozen=True)
class Caller:
    """The kind of table that came in, so that answers can leave as the same kind."""

    kind: Literal["polars", "pandas", "arrow"] = "polars"
    index: Any = None
    """The pandas index."""
    time_dtype: Any = None
    """The pandas or Arrow type of the times, whose unit or zone Polars may lack."""

    def table(self, frame: pl.DataFrame, rows: NDArray[Any] | slice | None = None) -> Any:
        """`frame` in the caller's kind. For pandas, `rows` picks the index from the input's."""
        if self.kind == "pandas":
            return self.assemble(frame.to_dict(), None if rows is None else self.index[rows])
        return _to_arrow(frame, self.time_dtype) if self.kind == "arrow" else frame

    def assemble(self, columns: Mapping[str, pl.Series | Column | NDArray[Any]], index: Any = None) -> Any:
        """A table of the caller's kind that takes over new arrays without copying them. NaN is null."""
        some = next(iter(columns.values()), ())
        rows = len(some.values if isinstance(some, Column) else some)
        if self.kind != "pandas":
            return self.table(
                pl.DataFrame(by_column(lambda name: as_series(name, columns[name]), columns, rows))
            )
        from firsttouch.bars.pandas_frames import pandas_table

        return pandas_table(columns, rows, index, self.time_dtype)

    def aligned(self, values: Any, what: str, whose: str) -> Any:
        """A pandas Series in the order of the input's index. Anything else goes by position, as it is."""
        if self.index is None or not dependencies.is_pandas_series(values):
            return values
        rows = rows_by_index(values.index, self.index, what, f"the {whose}")
        return values if rows is None else values.iloc[rows]

    def column(self, values: pl.Series | NDArray[Any], name: str = "") -> Any:
        """One value for each row of the input, in the caller's kind. An array needs a name; its NaN is null."""
        name = name or values.name  # type: ignore[union-attr]
        return self.assemble({name: values}, None if self.index is None else self.index.view())[name]


def rows_by_index(index: Any, wanted: Any, what: str, other: str) -> NDArray[np.intp] | None:
    """The row of a pandas `index` that has each label of `wanted`; None if rows go by position.

    They do if the two are equal, or if `index` is only row numbers and `wanted` holds other labels.
    """
    if index.equals(wanted):
        return None
    if index.is_unique and index.nlevels == wanted.nlevels:
        rows: NDArray[np.intp] = index.get_indexer(wanted)
        if (rows >= 0).all():
            return rows
    if len(index) == len(wanted) and are_row_numbers(index):
        return None
    raise DataError(
        f"{what} has another index than {other}. Give both one index, or pass .to_numpy() to go by position."
    )


def are_row_numbers(index: Any) -> bool:
    """Whether a pandas index is 0, 1, 2…, which is what pandas gives rows that have no labels."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def is_table(data: Any) -> bool:
    """Whether `data` has named columns, as against being one column."""
    return isinstance(data, pl.DataFrame | pl.LazyFrame | Mapping) or hasattr(data, "columns")


def to_polars(
    data: Any,
    what: str,
    wanted: Collection[str] | None = None,
    *,
    lone_column: str | None = None,
) -> tuple[pl.DataFrame, Caller]:
    """A table as Polars, with the standard column names in their standard spelling.

    A pandas index becomes `time`, or `time` and `symbol`, unless columns give those. `wanted` limits the
    columns that are converted. A Series or an array is accepted under the name `lone_column`, if that is
    given. `what` names the argument in errors.
    """
    refuse_broken_fork()
    if not is_table(data):
        if lone_column is None or isinstance(data, str) or not hasattr(data, "__len__"):
            is_path = isinstance(data, str | PathLike)
            hint = " Read a file with ft.read_bars or ft.read_table first." if is_path else ""
            raise DataError(
                f"{what} must be a pandas, Polars or Arrow table, not {type(data).__name__}.{hint}"
            )
        if not dependencies.is_pandas_series(data):
            return to_series(data, what).to_frame(lone_column), Caller(
                "arrow" if _is_arrow(data) else "polars"
            )
        data = data.to_frame(lone_column)
    if dependencies.is_pandas_dataframe(data):
        from firsttouch.bars.pandas_frames import columns_from_pandas

        columns, index, time_dtype = columns_from_pandas(data, what, wanted)
        return pl.DataFrame(columns), Caller("pandas", index, time_dtype)
    if _is_arrow(data):
        arrays = {new: data[old] for old, new in standard_names(data.column_names, what, wanted).items()}
        caller = Caller("arrow", None, arrays["time"].type if "time" in arrays else None)
        return pl.DataFrame([from_arrow(array, name) for name, array in arrays.items()]), caller
    if isinstance(data, Mapping):
        data = _from_mapping(data, what)
    elif isinstance(data, pl.LazyFrame):
        data = data.collect()
    elif not isinstance(data, pl.DataFrame):
        data = nw.from_native(data, eager_only=True).to_polars()
    names = standard_names(data.columns, what, wanted)
    return pl.DataFrame({new: data.get_column(old) for old, new in names.items()}), Caller()


def _from_mapping(data: Mapping[Any, Any], what: str) -> pl.DataFrame:
    """A dict of columns as a table. pandas Series among them are lined up with the first of their kind."""
    first = next((name for name, values in data.items() if dependencies.is_pandas_series(values)), None)
    caller = Caller() if first is None else Caller("pandas", data[first].index)
    columns = [
        to_series(caller.aligned(values, f"The column {name}", f"column {first}"), str(name)).alias(str(name))
        for name, values in data.items()
    ]
    if len(lengths := {len(column) for column in columns}) > 1:
        raise DataError(
            f"The columns of {what} have {min(lengths):,} to {max(lengths):,} values. Give them one length."
        )
    return pl.DataFrame(columns)


def to_series(values: Any, what: str) -> pl.Series:
    """One column of any library, an array or a list, as Polars."""
    refuse_broken_fork()
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray):
        return from_numpy(values, what)
    if dependencies.is_pandas_series(values) or dependencies.is_pandas_index(values):
        from firsttouch.bars.pandas_frames import series_from_pandas

        return series_from_pandas(values, what)
    if _is_arrow(values) and not is_table(values):
        return from_arrow(values, what)
    if isinstance(values, list | tuple) and values and getattr(values[0], "tzinfo", None):
        return from_numpy(np.array(values, object), what)  # Polars would turn a fixed offset into UTC
    try:
        return pl.Series(what, values, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(f"{what} must be a column of values, not {type(values).__name__}.") from error


def to_floats(values: pl.Series, what: str) -> NDArray[np.float64]:
    """A numeric column as float64, with NaN for null."""
    if values.dtype == pl.Float64:
        return values.to_numpy()
    if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
        is_text = values.dtype in (pl.String, pl.Categorical, pl.Enum)
        text = values.cast(pl.String) if is_text else pl.Series(dtype=pl.String).clear(len(values))
        numbers = text.cast(pl.Float64, strict=False)
        unread = values.filter(numbers.is_null() & values.is_not_null())
        if len(unread):
            raise DataError(
                f"{what} holds {unread[0]!r}, which is not a number. Turn the column into numbers, or drop it. "
                "ft.read_bars and ft.read_table read numbers as vendors write them."
            )
        values = numbers
    return values.cast(pl.Float64).to_numpy()


def require_columns(frame: pl.DataFrame, names: Collection[str], what: str) -> None:
    """Refuse a table that lacks one of the columns."""
    missing = [name for name in names if name not in frame.columns]
    if missing:
        raise DataError(f"{what} has no {' or '.join(missing)} column. It needs {', '.join(names)}.")


def _to_arrow(frame: pl.DataFrame, time_dtype: Any) -> Any:
    """An Arrow table whose times have the zone that came in, even if Polars has no name for that."""
    import pyarrow as pa
    import pyarrow.compute as pc

    table, zone = frame.to_arrow(), getattr(time_dtype, "tz", None)
    for position, field in enumerate(table.schema):
        if zone and pa.types.is_timestamp(field.type) and field.type.tz != zone:
            times = table[position] if field.type.tz else pc.assume_timezone(table[position], zone)
            table = table.set_column(position, field.name, times.cast(pa.timestamp(field.type.unit, zone)))
    return table


def _is_arrow(data: Any) -> bool:
    return type(data).__module__.startswith("pyarrow")
