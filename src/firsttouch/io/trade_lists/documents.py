"""The tables in a trade list's file: CSV, a workbook, an HTML report or JSON."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from html.parser import HTMLParser
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.errors import DataError, some
from firsttouch.io.delimited import as_utf8
from firsttouch.io.formats import open_sheet, typed_sheet
from firsttouch.io.layout import HEAD_ROWS
from firsttouch.io.remarks import data_rows
from firsttouch.io.sheet import Sheet
from firsttouch.io.sources import File, unpack
from firsttouch.io.trade_lists.frames import from_objects
from firsttouch.io.trade_lists.sections import Line, sections

_ZIP = b"PK\x03\x04"
_BINARY = (b"\xd0\xcf\x11\xe0", b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
_MOST_CELLS_SPANNED = 50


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
    else:
        sheets = [] if file.content.startswith(_BINARY) else _text_tables(file)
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
    text = as_utf8(file.content).decode()
    if re.match(r"\s*(\{|\[\s*[{\]])", text):
        return [_json_table(text, file.name)]
    if re.match(r"\s*<", text):
        report = _ReportParser()
        report.feed(text)
        tables = [_records_table(records, file.name) for records in report.records.values()]
        if found := tables + sections(report.lines, file.name, "line"):
            return found
        raise DataError(
            f"{file.name} has no table of trades in a layout that we know. Export it in English, or as CSV."
        )
    separator = max("\t;|,", key=text[:65_536].count)

    def lines() -> Iterator[Line]:
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True
        )
        return ((reader.line_num, cells) for cells in reader)

    try:
        # An activity statement has many tables above its trades.
        if re.match(r"\W*Statement\W+Header", text) or sections(
            islice(lines(), HEAD_ROWS), file.name, "line"
        ):
            unended = None if text.endswith("\n") else text.count("\n") + 1
            sheets = sections(lines(), file.name, "line", separator)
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
    table = pl.DataFrame({key: from_objects([record.get(key) for record in records]) for key in headers})
    return replace(typed_sheet(name, table, first_row=1), unit="record")


class _ReportParser(HTMLParser):
    """The rows of all tables in a page, and the records of a Flex statement in XML."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[tuple[int, list[str]]] = []
        self.records: dict[str, list[dict[str, Any]]] = {}
        self._cell: int | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag in ("trade", "tradeconfirm", "openposition"):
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
    return [sheet for rows in lines for sheet in sections(rows, file.name, "row")]
