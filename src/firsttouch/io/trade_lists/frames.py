"""The tables in a data frame."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from narwhals import dependencies

from firsttouch.bars.convert import is_table, to_polars, to_series
from firsttouch.errors import DataError
from firsttouch.io.layout import Layout
from firsttouch.io.sheet import Sheet, as_text, sheet_of
from firsttouch.io.timestamps import holds_times
from firsttouch.io.trade_lists.sections import sections
from firsttouch.io.trade_lists.vendors import recognise
from firsttouch.io.vocabulary import is_known


def tables_in_frame(frame: Any, name: str) -> list[Sheet]:
    """The table of a data frame, or the tables in it if it holds a whole report, titles and all."""
    if not is_table(frame):
        raise DataError(
            f"{name} must be a file or a pandas, Polars or Arrow table, not {type(frame).__name__}."
        )
    if dependencies.is_pandas_dataframe(frame):
        if frame.index.nlevels > 2 and not any(frame.index.names):  # pandas took a title for the header
            frame = frame.reset_index()
        headers = [str(header) for header in frame.columns]
        columns = [_plain_column(frame.iloc[:, at]) for at in range(len(headers))]
        for header, column in _index_columns(frame.index, any(map(holds_times, columns))):
            if header not in headers:
                headers.append(header)
                columns.append(column)
    else:
        if isinstance(frame, Mapping):
            frame = pl.DataFrame({str(key): to_series(values, str(key)) for key, values in frame.items()})
        table = frame if isinstance(frame, pl.DataFrame) else to_polars(frame, name)[0]
        headers, columns = table.columns, [_plain_column(column) for column in table]
    lines = pl.int_range(len(columns[0]) if columns else 0, eager=True).to_frame("line")
    sheet = sheet_of(name, Layout(0, headers, [], 0), columns, lines, "row")
    # Titles above the header make every column text.
    filled = [column for column in columns if column.count()]
    if recognise(headers) or 2 * sum(column.dtype == pl.String for column in filled) <= len(filled):
        return [sheet]
    cells = zip(*(as_text(column).fill_null("") for column in columns), strict=True)
    return sections(enumerate(cells), name, "row") or [sheet]


def _index_columns(index: Any, has_times: bool) -> Iterator[tuple[str, pl.Series]]:
    """The levels of a pandas index that hold times, symbols or bar numbers, or have one of the usual names."""
    for level, title in enumerate(index.names):
        column = _plain_column(index.get_level_values(level))
        if is_known(str(title)):
            yield str(title), column
        elif holds_times(column) or (
            column.dtype.is_integer() and not has_times and not hasattr(index, "step")
        ):
            yield "index", column
        elif index.nlevels == 2 and column.dtype == pl.String:
            yield "ticker", column


def _plain_column(column: Any) -> pl.Series:
    """Cells that are objects of any other kind, such as tags, tuples and lists of orders, become text."""
    if isinstance(column, pl.Series):
        if not (column.dtype.is_nested() or column.dtype == pl.Object):
            plain = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
            return plain.fill_nan(None) if plain.dtype.is_float() else plain
    elif str(column.dtype) != "object":
        return _plain_column(to_series(column, "ledger"))
    missing = column.is_null() if isinstance(column, pl.Series) else column.isna()
    return from_objects(
        [None if gone else cell for cell, gone in zip(column.to_list(), missing, strict=True)]
    )


def from_objects(cells: list[Any]) -> pl.Series:
    """Python objects as numbers, as true and false, or else as text."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds <= {int, float} or kinds == {bool}:
        return pl.Series(cells, dtype=pl.Float64 if float in kinds else None, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
