"""The types of public functions, which tell an editor that an answer has the kind of its input.

    def triple_barrier(bars: BarsFor[Frame], ...) -> Frame
    def rsi(bars: BarsForColumn[Series], ...) -> Series

pandas gives pandas and Arrow gives Arrow. Everything else gives Polars, which is the default of `Frame` and
`Series`. Tables and columns are recognised by their methods, so that pandas need not be installed.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

import polars as pl
from numpy.typing import NDArray
from typing_extensions import TypeVar

if TYPE_CHECKING:
    from firsttouch.bars.panel import Bars

_Kind = TypeVar("_Kind", covariant=True)


class AnyTable(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def join(self, *args: Any, **kwargs: Any) -> Any: ...


class AnyColumn(Protocol):
    """A pandas, Polars or Arrow column."""

    def __len__(self) -> int: ...
    def unique(self) -> Any: ...
    def value_counts(self) -> Any: ...


class _ColumnOf(Protocol[_Kind]):
    def to_frame(self) -> _Kind: ...


class _PandasTableOf(Protocol[_Kind]):
    def pop(self, name: str, /) -> _Kind: ...
    def itertuples(self) -> Any: ...


class _ArrowTableOf(Protocol[_Kind]):
    def column(self, name: str, /) -> _Kind: ...


Frame = TypeVar("Frame", bound=AnyTable, default=pl.DataFrame)
"""A table of the kind that came in."""
Series = TypeVar("Series", bound=AnyColumn, default=pl.Series)
"""A column of the kind that came in."""

_Values: TypeAlias = NDArray[Any] | Sequence[Any]
_Columns: TypeAlias = pl.LazyFrame | Mapping[str, Any]

ColumnLike: TypeAlias = AnyColumn | _Values
"""A column of any library, an array or a list."""
TableLike: TypeAlias = AnyTable | _Columns
"""A table of any library, or a dict of columns."""
BarsLike: TypeAlias = Union[TableLike, ColumnLike, _ColumnOf[Any], "Bars"]
"""A table of bars, or closes alone."""

TableFor: TypeAlias = Frame | _Columns
"""The table that decides the kind of a `Frame`."""
BarsFor: TypeAlias = Union[Frame, _ColumnOf[Frame], _Columns, _Values, "Bars"]
"""The bars that decide the kind of a `Frame`."""
ColumnFor: TypeAlias = Series | _Values
"""The column that decides the kind of a `Series`."""
TableForColumn: TypeAlias = _PandasTableOf[Series] | _ArrowTableOf[Series] | pl.DataFrame | _Columns
"""The table that decides the kind of a `Series`."""
BarsForColumn: TypeAlias = Union[TableForColumn[Series], ColumnFor[Series], "Bars"]
"""The bars that decide the kind of a `Series`."""
