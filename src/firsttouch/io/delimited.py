"""Text files: finding the separator, and cutting lines into cells."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from firsttouch.compiled import Array, kernel
from firsttouch.errors import DataError
from firsttouch.io.layout import HEAD_ROWS, Layout, find_layout
from firsttouch.io.sheet import Sheet, sheet_of
from firsttouch.io.sources import File, check_shape

# A comma comes late, since it may also be the decimal mark.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD_BYTES = 2**22
_QUOTE, _NEWLINE, _SPACE = b'"\n '


def read_delimited(file: File) -> Sheet:
    """A CSV or TSV file with every cell as text."""
    if len(file.content) < 4:
        raise DataError(f"{file.name} is empty. Export or download it again.")
    data = _with_plain_lines(as_utf8(file.content))
    separator, layout, skipped, width = _dialect(data, file.name)
    cells, rows = _cut(_with_plain_cells(data, separator), separator, skipped, width, file.name)
    unended = None if data.endswith(b"\n") or rows.is_empty() else rows["line"][-1]
    sheet = sheet_of(file.name, layout, cells.get_columns(), rows, "line")
    return replace(sheet, separator=separator, unended_line=unended)


def read_joined(files: Sequence[File]) -> Sheet:
    """CSV files that share their first line as one sheet, whose `rows` tell each row's `file`."""
    start = files[0].content.index(b"\n") + 1
    whole = [file.content if file.content.endswith(b"\n") else file.content + b"\n" for file in files]
    content = b"".join([whole[0], *(memoryview(one)[start:] for one in whole[1:])])
    sheet = read_delimited(replace(files[0], content=content))
    before = np.cumsum([0, *(one.count(b"\n", start) for one in whole)], dtype=np.uint32)
    lines = sheet.rows["line"].to_numpy()
    file = (np.searchsorted(before + 2, lines, "right") - 1).astype(np.uint32)
    return replace(sheet, rows=sheet.rows.with_columns(file=file, line=lines - before[file]))


def as_utf8(content: bytes) -> bytes:
    """Text in any of the usual encodings, as UTF-8."""
    from bs4.dammit import UnicodeDammit

    return (UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()


def _with_plain_lines(data: bytes) -> bytes:
    if re.search(rb"\r[^\n]", data[:65_536]):
        data = re.sub(rb"\r{1,2}\n|\r", b"\n", data)
    # A spreadsheet that took each line for one cell saves it in quotes.
    if re.match(rb'("[^",;\n]+[,;]([^"\n]|"")*"\r?\n){2}', data[:65_536]):
        data = re.sub(rb'(?m)^"|"\r?$', b"", data).replace(b'""', b'"')
    return data


def _with_plain_cells(data: bytes, separator: str) -> bytes:
    """Polars takes a quote for one only next to the separator."""
    if separator == " ":
        return re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"  +", b" ", data))
    mark = separator.encode()
    if b'"' in data and mark + b' "' in data:
        return re.sub(re.escape(mark) + rb' +"(?![\r\n' + re.escape(mark) + rb"])", mark + b'"', data)
    return data


def _dialect(data: bytes, name: str) -> tuple[str, Layout, int, int]:
    """The separator, the layout, the lines above the data, and the number of columns."""
    lines = [line.decode(errors="ignore") for line in islice(io.BytesIO(data[:_HEAD_BYTES]), 2 * HEAD_ROWS)]
    head = "".join(lines).strip()
    if not head:
        raise DataError(f"{name} is empty. Export or download it again.")
    if re.match(r'(?i)<(!doctype|html|\?xml)|[\[{]\s*["\[{]', head) or head[:200].count("\0") > 20:
        raise DataError(f"{name} is not a CSV, Parquet, Arrow or xlsx table: it starts with {head[:80]!r}.")
    readings: list[tuple[tuple[int, bool, int], str, Layout, list[int], int]] = []
    for separator in [mark for mark in _SEPARATORS if mark in head or mark == ","]:
        if separator == " " and any(shared for (_, shared, _), *_ in readings):
            break
        reader = csv.reader(
            (line.strip(" \r\n") for line in lines), delimiter=separator, skipinitialspace=True
        )
        rows, ends = [], [0]
        try:
            for row in islice(reader, HEAD_ROWS):
                check_shape(1, len(row), name)
                rows.append([cell.strip() for cell in row])
                ends.append(reader.line_num)
        except csv.Error:
            continue
        layout = find_layout(rows)
        body = [len(row) for row in rows[layout.first :] if any(row)]
        width = len(layout.headers) or max(body, key=body.count, default=0)
        shared = width > 1 and 2 * sum(count > 1 for count in body) >= len(body)
        if shared or separator != " ":
            readings.append(((layout.known, shared, -len(readings)), separator, layout, ends, width))
    if not readings or not max(readings)[-1]:
        raise DataError(f"{name} holds no table: it starts with {head[:80]!r}.")
    _, separator, layout, ends, width = max(readings)
    return separator, layout, ends[layout.first], width


def _cut(
    data: bytes, separator: str, skipped: int, width: int, name: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells below the first `skipped` lines, and the sheet's `rows`."""

    stream = io.BytesIO(data)
    body = memoryview(data)[sum(len(stream.readline()) for _ in range(skipped)) :]
    lines = data.count(b"\n") + 1
    check_shape(lines - skipped, max(width, 3), name)
    measures = np.zeros((3, lines), np.uint32)
    count, quoted = _measure(np.frombuffer(body, np.uint8), ord(separator), skipped + 1, measures)
    rows = pl.DataFrame(dict(zip(("line", "fields", "filled"), measures[:, :count], strict=True)))
    if quoted:
        raise DataError(
            f"{name}, line {rows['line'][-1]}: a quote opens and never closes, so the file may be cut off. "
            "Correct that line, or download the file again."
        )
    # Polars takes the number of columns from the first line.
    table = (separator.join(map(str, range(width))) + "\n").encode() + body
    with suppress(pl.exceptions.PolarsError):
        cells = pl.read_csv(table, separator=separator, infer_schema=False, truncate_ragged_lines=True)
        if len(cells) <= len(rows) and not rows["filled"][len(cells) :].sum():
            return cells, rows.head(len(cells))
    stray = re.search(rf'(?:^|[\n{separator}])[^"\n{separator}]+"'.encode(), body)
    line = skipped + 1 + bytes(body[: stray.end()]).count(b"\n") if stray else None
    raise DataError(
        f"{name}{f', line {line}' if line else ''}: a quote stands inside a value. "
        "Delete it, or double it and put the whole value in quotes."
    )


@kernel
def _measure(data: Array, separator: int, line: int, measures: Array) -> tuple[int, bool]:
    """Each row's line, number of fields and last filled field. Polars tells none of them."""
    count, fields, filled, quoted, began = 0, 1, 0, False, line
    for at in range(len(data)):
        byte = data[at]
        if byte == _QUOTE:
            quoted = not quoted
        elif byte == separator and not quoted:
            fields += 1
        elif byte > _SPACE:
            filled = fields
        line += byte == _NEWLINE
        if (byte == _NEWLINE and not quoted) or at == len(data) - 1:
            measures[0, count], measures[1, count], measures[2, count] = began, fields, filled
            count, fields, filled, began = count + 1, 1, 0, line
    return count, quoted
