"""Many CSV files as one sheet, where programs wrote them under one header. That spares most of the work."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import polars as pl

from firsttouch.io.bar_columns import BarColumns, find_bar_columns
from firsttouch.io.delimited import line_count, read_delimited
from firsttouch.io.options import Options
from firsttouch.io.sheet import Sheet
from firsttouch.io.sources import File, check_shape
from firsttouch.io.vocabulary import BARS, candidates

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?[\w ]*,[\w ,./()]*\r?\n")
_TOP_LINES = 30
_DATE = re.compile(rb"[12]\d{3}-\d\d-\d\d,")


def plain_header(file: File) -> bytes | None:
    """A file's first line, if that could be a header that a program wrote."""
    found = _HEADER.match(file.content, 0, 2000)
    return found[0] if found else None


def plain_columns(file: File, options: Options) -> tuple[Sheet, BarColumns] | None:
    """The top of a file and its columns, if the header alone tells them and the numbers need no care."""
    top = read_delimited(replace(file, content=b"".join(islice(io.BytesIO(file.content), _TOP_LINES))))
    found = find_bar_columns(top, options.columns)
    simple = (
        top.headed
        and top.separator == ","
        and options.decimal != ","
        and top.rows["line"].first() == 2
        and found.time is not None
        and found.clock is None
        and None in found.numbers
        and len(candidates(top.headers, BARS["volume"])) < 2
        and not any(re.search(r"[^\d.e+-]", top.cells[at][0] or "") for at in found.numbers[None].values())
    )
    return (top, found) if simple else None


def joined_sheet(files: Sequence[File], top: Sheet, found: BarColumns) -> tuple[Sheet, list[int]]:
    """The rows of files that share a header, and the positions of the files that are too odd to be among them.

    Raises:
        PolarsError: If some file has a cell or a line that does not fit.
    """
    start = files[0].content.index(b"\n") + 1
    counts = np.array([line_count(file.content, start) for file in files])
    for file, count in zip(files, counts, strict=True):
        check_shape(count, len(top.headers), file.name)
    types: list[type[pl.DataType]] = [pl.String] * len(top.headers)
    for at in found.numbers[None].values():
        types[at] = pl.Float64
    if found.time == 0 and all(_DATE.match(file.content, start) for file in files):
        types[0] = pl.Date
    pieces: list[bytes | memoryview] = [files[0].content]
    for before, file in pairwise(files):
        pieces += [b"" if before.content.endswith(b"\n") else b"\n", memoryview(file.content)[start:]]
    schema = {str(at): dtype for at, dtype in enumerate(types)}
    cells = pl.read_csv(b"".join(pieces), has_header=False, skip_lines=1, schema=schema)
    if len(cells) != counts.sum():
        raise pl.exceptions.ShapeError("a value spans two lines")
    numbers = np.repeat(np.arange(len(files), dtype=np.uint32), counts)
    lines = np.concatenate([np.arange(2, count + 2, dtype=np.uint32) for count in counts])
    named = [column.alias(own.name) for column, own in zip(cells, top.cells, strict=True)]
    sheet = replace(top, cells=named, rows=pl.DataFrame({"line": lines, "file": numbers}), unended_line=None)
    # An empty cell at either end may be a remark or a line that is cut off, and so may an unended close.
    odd = set(np.flatnonzero(counts == 0).tolist())
    for column in (named[found.time or 0], named[-1]):
        if column.has_nulls():
            odd.update(np.unique(numbers[column.is_null().to_numpy()]).tolist())
    if found.numbers[None]["close"] == len(named) - 1:
        odd.update(at for at, file in enumerate(files) if not file.content.endswith(b"\n"))
    return sheet.filter(~sheet.rows["file"].is_in(odd)) if odd else sheet, sorted(odd)
