"""Opening a file of any format as a Sheet. Its first bytes tell the format, whatever its name."""

import io
import json
import logging
import re
from dataclasses import replace

import polars as pl

from firsttouch.errors import DataError
from firsttouch.io.delimited import read_delimited
from firsttouch.io.layout import HEAD_ROWS, Layout, find_layout
from firsttouch.io.sheet import Sheet, numbered, sheet_of
from firsttouch.io.sources import File, check_shape
from firsttouch.io.timestamps import as_dates

# Otherwise each empty column of a workbook prints a warning.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def open_sheet(file: File) -> Sheet:
    """The table in a file."""
    if file.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{file.name} is an old or locked Excel file. Save it as xlsx or CSV.")
    if file.content.startswith(b"PK\x03\x04"):
        return _read_workbook(file)
    if file.content.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        return typed_sheet(file.name, _read_columnar(file), first_row=1)
    return _read_candles(file) if holds_candles(file) else read_delimited(file)


def holds_candles(file: File) -> bool:
    """Whether a file is a JSON list of lists that start with a number, as freqtrade and exchanges write."""
    return bool(re.match(rb"\s*\[\s*\[\s*\d", file.content))


def typed_sheet(name: str, frame: pl.DataFrame, first_row: int) -> Sheet:
    """A sheet of columns that have their types already. Lists and structs are left out."""
    cells = [column for column in frame.get_columns() if not column.dtype.is_nested()]
    layout = Layout(0, [column.name for column in cells], [], 0)
    return sheet_of(name, layout, cells, numbered(first_row, len(frame)), "row")


def _read_columnar(file: File) -> pl.DataFrame:
    source = io.BytesIO(file.content)
    try:
        if file.content.startswith(b"\xff"):
            return pl.read_ipc_stream(source)
        table = pl.scan_parquet(source) if file.content.startswith(b"PAR1") else pl.scan_ipc(source)
        check_shape(table.select(pl.len()).collect().item(), len(table.collect_schema()), file.name)
        return table.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(file, error) from None


def _read_candles(file: File) -> Sheet:
    try:
        rows = json.loads(file.content)
        columns = [pl.Series(column, strict=False) for column in zip(*rows, strict=True)]
    except (ValueError, TypeError, RecursionError, pl.exceptions.PolarsError) as error:
        raise _damaged(file, error) from None
    return sheet_of(file.name, Layout(0, [], [], 0), columns, numbered(1, len(rows)), "candle")


def _read_workbook(file: File) -> Sheet:
    """The sheet whose header means the most; of equals, the first."""
    import fastexcel

    try:
        book = fastexcel.read_excel(file.content)
        layouts = []
        for name in book.sheet_names:
            head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            rows = [[(cell or "").strip() for cell in row] for row in pl.DataFrame(head).iter_rows()]
            if (layout := find_layout(rows)).first < len(rows):
                layouts.append((name, layout))
        if not layouts:
            raise DataError(f"{file.name} is empty. Export or download it again.")
        name, layout = max(layouts, key=lambda found: found[1].known)
        body = pl.DataFrame(
            book.load_sheet(name, header_row=None, skip_rows=layout.first, schema_sample_rows=None)
        )
    except fastexcel.FastExcelError as error:
        raise _damaged(file, error) from None
    label = file.name if len(book.sheet_names) == 1 else f"{file.name}, sheet {name!r}"
    sheet = sheet_of(label, layout, body.get_columns(), numbered(layout.first + 1, len(body)), "row")
    return replace(sheet, cells=[_as_written(column) for column in sheet.cells])


def _as_written(column: pl.Series) -> pl.Series:
    """A workbook stores every date as a datetime, and a time of day as one in 1899."""
    if column.dtype != pl.Datetime:
        return column
    column = column.cast(pl.Datetime("us"))
    if (column.dt.year() < 1900).all():
        return column.dt.time()
    return as_dates(column)


def _damaged(file: File, error: BaseException) -> DataError:
    reason = str(error).partition("\n")[0]
    return DataError(f"{file.name} is cut off or damaged ({reason}). Export or download it again.")
