"""Finding the tables in a trade list: a data frame, a CSV file, a workbook, an HTML report or JSON."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from html.parser import HTMLParser
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import polars as pl
from narwhals import dependencies

from firsttouch.bars.convert import is_table, to_polars, to_series
from firsttouch.errors import DataError, some
from firsttouch.io.formats import open_sheet, typed_sheet
from firsttouch.io.layout import HEAD_ROWS, Layout
from firsttouch.io.remarks import data_rows
from firsttouch.io.sheet import Sheet, as_text, sheet_of
from firsttouch.io.sources import MAX_COLUMNS, File, unpack
from firsttouch.io.timestamps import holds_times
from firsttouch.io.trade_lists.vendors import recognise
from firsttouch.io.vocabulary import is_known

_Line = tuple[int, Sequence[str]]
_ZIP = b"PK\x03\x04"
_BINARY = (b"\xd0\xcf\x11\xe0", b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
_MOST_CELLS_SPANNED = 50


def tables_in_frame(frame: Any, name: str) -> list[Sheet]:
    """The table of a data frame, or the tables in it if it holds a whole report, titles and all."""
    if not is_table(frame):
        raise DataError(
            f"{name} must be a file or a pandas, Polars or Arrow table, not {type(frame).__name__}."
        )
    if dependencies.is_pandas_dataframe(frame):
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
    if recognise(headers):
        return [sheet]
    text = [as_text(column).fill_null("") for column in columns if column.dtype in (pl.String, pl.Null)]
    # Titles above the header make every column text.
    is_report = len(text) > len(columns) / 2
    cells = zip(*(as_text(column).fill_null("") for column in columns), strict=True)
    return (_sections(enumerate(cells), name, "row") if is_report else []) or [sheet]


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
            return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
    elif str(column.dtype) != "object":
        return _plain_column(to_series(column, "ledger"))
    missing = column.is_null() if isinstance(column, pl.Series) else column.isna()
    return _from_objects(
        [None if gone else cell for cell, gone in zip(column.to_list(), missing, strict=True)]
    )


def _from_objects(cells: list[Any]) -> pl.Series:
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds <= {int, float} or kinds == {bool}:
        return pl.Series(cells, dtype=pl.Float64 if float in kinds else None, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def tables_in_file(path: Path) -> list[Sheet]:
    """The vendors' tables in a file or, if it has none, its one table."""
    files = unpack(path)
    files = _freqtrade_results(path) or files
    if len(files) > 1:
        raise DataError(f"{path} holds several files, but a trade list is one. Unpack it, and name the file.")
    (file,) = files
    if file.content.startswith(_ZIP):
        file = _with_utf8_sheets(file)
        sheets = _workbook_tables(file)
    elif file.content.startswith(_BINARY):
        sheets = []
    else:
        sheets = _text_tables(file)
    return [
        data_rows(sheet, 0, timed=False, whole_rows=False) if sheet.separator else sheet
        for sheet in sheets or [open_sheet(file)]
    ]


def _freqtrade_results(path: Path) -> list[File]:
    """freqtrade packs its settings and the market's prices beside a backtest's result."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name.endswith(".json")}
    return [
        File(f"{name} in {path}", path.stem, content)
        for name, content in members.items()
        if re.match(rb'\s*\{\s*"(strategy|metadata)"\s*:\s*\{', content)
    ]


def _text_tables(file: File) -> list[Sheet]:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(file.content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if re.match(r"\s*(\{|\[\s*[{\]])", text):
        return [_json_table(text, file.name)]
    if re.match(r"\s*<", text):
        report = _Report()
        report.feed(text)
        tables = [_records_table(records, file.name) for records in report.records.values()]
        if found := tables + _sections(report.lines, file.name, "line"):
            return found
        raise DataError(
            f"{file.name} holds no table of trades that is known. Export it in English, or as CSV."
        )
    separator = max("\t;|,", key=text[:65_536].count)

    def lines() -> Iterator[_Line]:
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True
        )
        return ((reader.line_num, cells) for cells in reader)

    try:
        # An activity statement has many tables above its trades.
        if re.match(r"\W*Statement\W+Header", text) or _sections(
            islice(lines(), HEAD_ROWS), file.name, "line"
        ):
            unended = None if text.endswith("\n") else text.count("\n") + 1
            sheets = _sections(lines(), file.name, "line", separator)
            return [replace(sheet, unended_line=unended) for sheet in sheets]
    except csv.Error:
        pass  # The reader of plain tables names the line at fault.
    return []


def _json_table(text: str, name: str) -> Sheet:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{name} is cut off or damaged ({error}). Export it again.") from None
    if isinstance(found, dict) and isinstance(strategies := found.get("strategy"), dict):
        if len(strategies) > 1:
            raise DataError(
                f"{name} holds the backtests of {some(strategies)}. Backtest one strategy, or pass the data "
                "frame from freqtrade's load_backtest_data(path, strategy)."
            )
        found = next(iter(strategies.values()), None)
    records = found.get("trades") if isinstance(found, dict) else found
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise DataError(
            f"{name} holds no list of trades. Give freqtrade's backtest result, not its .meta.json."
        )
    if not records:
        raise DataError(f"{name} holds no trades.")
    return _records_table(records, name)


def _records_table(records: list[dict[str, Any]], name: str) -> Sheet:
    headers = dict.fromkeys(key for record in records for key in record)
    table = pl.DataFrame({key: _from_objects([record.get(key) for record in records]) for key in headers})
    return replace(typed_sheet(name, table, first_row=1), unit="record")


class _Report(HTMLParser):
    """The rows of all tables in a page, and the records of a Flex statement in XML."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[tuple[int, list[str]]] = []
        self.records: dict[str, list[dict[str, Any]]] = {}
        self._cell: int | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag in ("trade", "openposition"):
            self.records.setdefault(tag, []).append(attributes)
        elif tag == "tr":
            self.lines.append((self.getpos()[0], []))
            self._cell = None
        # MetaTrader 5 has a hidden cell in each position's row, and none in the header.
        elif tag in ("td", "th") and self.lines and attributes.get("class") != "hidden":
            cells, span = self.lines[-1][1], attributes.get("colspan") or ""
            self._cell = len(cells)
            cells += [""] * min(max(int(span[:4]) if span.isdecimal() else 1, 1), _MOST_CELLS_SPANNED)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self.lines[-1][1][self._cell] += data


def _with_utf8_sheets(file: File) -> File:
    """MetaTrader 5 writes a workbook's parts in UTF-16, which the reader of workbooks does not take."""
    book, copy = zipfile.ZipFile(io.BytesIO(file.content)), io.BytesIO()
    if not book.read("xl/workbook.xml").startswith(b"\xff\xfe"):
        return file
    with zipfile.ZipFile(copy, "w") as plain:
        for name in book.namelist():
            part = book.read(name)
            if part.startswith(b"\xff\xfe"):
                part = re.sub(r"^<\?xml.*?\?>", "", part.decode("utf-16", "replace")).encode()
            plain.writestr(name, part)
    return replace(file, content=copy.getvalue())


def _workbook_tables(file: File) -> list[Sheet]:
    import fastexcel

    try:
        book = fastexcel.read_excel(file.content)
        grids = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
    except fastexcel.FastExcelError:
        return []  # The reader of plain tables names the damage.
    lines = (enumerate(pl.DataFrame(grid).fill_null("").iter_rows(), 1) for grid in grids)
    return [sheet for rows in lines for sheet in _sections(rows, file.name, "row")]


def _sections(lines: Iterable[_Line], name: str, unit: str, separator: str = "") -> list[Sheet]:
    """Each table that stands under a vendor's header."""
    sections: list[tuple[list[str], list[_Line]]] = []
    inside = in_report = False
    for number, cells in lines:
        if not any(cell[:1].isdigit() for cell in cells):
            words = [cell.strip() for cell in cells]
            if not any(words):
                continue
            if 4 <= len(words) <= MAX_COLUMNS and (vendor := recognise(words)):
                sections.append((words, []))
                inside, in_report = True, vendor.in_report
                continue
            if in_report and _ends_table(words, has_rows=bool(sections[-1][1])):
                inside = False
        if inside:
            sections[-1][1].append((number, cells))
    return [_as_sheet(headers, body, name, unit, separator) for headers, body in sections]


def _ends_table(words: list[str], has_rows: bool) -> bool:
    """Whether a row of a report is the next table's title or header."""
    filled = [word for word in words if word]
    titles = "orders|deals|open (positions|trades)|working orders|results|summary|details"
    is_header = (
        sum(map(is_known, filled)) >= 2 and not re.search(r"\d", "".join(filled)) and "Data" not in words[:2]
    )
    return (is_header and has_rows) or bool(
        re.fullmatch(f"(?i)({titles}):?", filled[0]) and len(set(filled)) == 1
    )


def _as_sheet(headers: list[str], body: list[_Line], name: str, unit: str, separator: str) -> Sheet:
    # Interactive Brokers starts each row with the name of its table, or with its kind.
    if headers[1] == "Header" or headers[0] == "HEADER":
        start = "DATA" if headers[0] == "HEADER" else headers[0]
        body = [line for line in body if line[1][0] == start]
    columns = islice(zip_longest(*(cells for _, cells in body)), len(headers))
    text = [pl.Series(column, dtype=pl.String).str.strip_chars().replace("", None) for column in columns]
    measures = [
        (number, len(cells), len(cells) if "".join(cells[len(headers) :]).strip() else 0)
        for number, cells in body
    ]
    lines = pl.DataFrame(measures, dict.fromkeys(("line", "fields", "filled"), pl.UInt32), orient="row")
    return replace(sheet_of(name, Layout(0, headers, [], 0), text, lines, unit), separator=separator)
