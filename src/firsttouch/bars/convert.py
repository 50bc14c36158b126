"""Tables and columns of any library to Polars, and back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from narwhals import dependencies
from numpy.typing import NDArray

from firsttouch.bars import pandas_frames
from firsttouch.bars.columns import Column, as_series, filled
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
    """The pandas type of the times, whose unit or zone Polars may lack."""

    def table(self, frame: pl.DataFrame, rows: NDArray[Any] | slice | None = None) -> Any:
        """`frame` in the caller's kind. For pandas, `rows` picks the index from the input's."""
        if self.kind == "pandas":
            return self.assemble(frame.to_dict(), None if rows is None else self.index[rows])
        return frame.to_arrow() if self.kind == "arrow" else frame

    def assemble(self, columns: Mapping[str, pl.Series | Column | NDArray[Any]], index: Any = None) -> Any:
        """A table of the caller's kind that takes over new arrays without copying them. NaN is null."""

        def finish(name: str) -> Any:
            if self.kind == "pandas":
                return pandas_frames.column_to_pandas(name, columns[name], self.time_dtype)
            return as_series(name, columns[name])

        some = next(iter(columns.values()), ())
        finished = by_column(finish, columns, len(some.values if isinstance(some, Column) else some))
        if self.kind == "pandas":
            return pandas_frames.pandas_table(finished, index)
        return self.table(pl.DataFrame(list(finished.values())))

    def aligned(self, values: Any, what: str, whose: str) -> Any:
        """A pandas Series in the order of the input's index. Anything else goes by position, as it is."""
        index = self.index
        if index is None or not dependencies.is_pandas_series(values) or values.index.equals(index):
            return values
        if values.index.is_unique and index.isin(values.index).all():
            return values.reindex(index)
        if values.index.equals(type(values)(range(len(index))).index):
            return values
        raise DataError(
            f"{what} has another index than the {whose}. Reindex it to theirs, or pass its .to_numpy()."
        )

    def column(self, values: pl.Series) -> Any:
        """One value for each row of the input, in the caller's kind."""
        if self.kind == "polars":
            return values
        return self.table(values.to_frame(), slice(None))[values.name]


def is_table(data: Any) -> bool:
    """Whether `data` has named columns, as against being one column."""
    return isinstance(data, pl.DataFrame | pl.LazyFrame | Mapping) or (
        hasattr(data, "columns") and not isinstance(data, pl.Series)
    )


def to_polars(
    data: Any, what: str, wanted: Collection[str] | None = None, *, lone_column: str | None = None
) -> tuple[pl.DataFrame, Caller]:
    """A table as Polars, with the standard column names in their standard spelling.

    A pandas index becomes `time`, or `time` and `symbol`, unless columns give those. `wanted` limits the
    columns that are converted. A Series or an array is accepted, under the name `lone_column`, if that is
    given. `what` names the argument in errors.
    """
    if not is_table(data):
        if lone_column is None or isinstance(data, str) or not hasattr(data, "__len__"):
            hint = " Read a file with ft.read_bars or ft.read_table first." if _is_path(data) else ""
            raise DataError(
                f"{what} must be a pandas, Polars or Arrow table, not {type(data).__name__}.{hint}"
            )
        if not dependencies.is_pandas_series(data):
            kind: Any = "arrow" if type(data).__module__.startswith("pyarrow") else "polars"
            return to_series(data, what).alias(lone_column).to_frame(), Caller(kind)
        data = data.to_frame(lone_column)
    if dependencies.is_pandas_dataframe(data):
        frame, index, time_dtype = pandas_frames.frame_from_pandas(data, what, wanted)
        return frame, Caller("pandas", index, time_dtype)
    caller = Caller("arrow" if type(data).__module__.startswith("pyarrow") else "polars")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    elif isinstance(data, Mapping):
        data = pl.DataFrame({str(name): to_series(values, str(name)) for name, values in data.items()})
    elif not isinstance(data, pl.DataFrame):
        data = nw.from_native(data, eager_only=True).to_polars()
    names = standard_names(data.columns, what, wanted)
    return pl.DataFrame([data.get_column(old).alias(new) for old, new in names.items()]), caller


def to_series(values: Any, what: str) -> pl.Series:
    """One column of any library, an array or a list, as Polars."""
    if isinstance(values, pl.Series):
        return values
    if dependencies.is_pandas_series(values) or dependencies.is_pandas_index(values):
        return pandas_frames.series_from_pandas(values, what)
    if isinstance(values, np.ndarray):
        return pandas_frames.series_from_numpy(values, what)
    try:
        return pl.Series(what, values, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(f"{what} must be a column of values, not {type(values).__name__}.") from error


def to_floats(values: pl.Series, what: str) -> NDArray[np.float64]:
    """A numeric column as float64, with NaN for null."""
    if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null)):
        numbers = values.cast(pl.String, strict=False).cast(pl.Float64, strict=False)
        unread = values.filter(numbers.is_null() & values.is_not_null())
        if len(unread):
            raise DataError(
                f"{what} holds {unread[0]!r}, which is not a number. "
                "ft.read_bars and ft.read_table read numbers as vendors write them."
            )
        values = numbers
    return filled(values.cast(pl.Float64), np.nan)


def require_columns(frame: pl.DataFrame, names: Collection[str], what: str) -> None:
    """Refuse a table that lacks one of the columns."""
    missing = [name for name in names if name not in frame.columns]
    if missing:
        raise DataError(f"{what} has no {' or '.join(missing)} column. It needs {', '.join(names)}.")


def _is_path(data: Any) -> bool:
    return isinstance(data, str) or hasattr(data, "__fspath__")
