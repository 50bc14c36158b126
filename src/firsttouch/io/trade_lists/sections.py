"""Cutting a report, with its titles and totals, into the tables that stand under vendors' headers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

import polars as pl

from firsttouch.io.layout import Layout
from firsttouch.io.sheet import Sheet, sheet_of
from firsttouch.io.sources import MAX_COLUMNS
from firsttouch.io.trade_lists.vendors import recognise
from firsttouch.io.vocabulary import is_known

Line = tuple[int, Sequence[str]]
"""A line's number and its cells."""


def sections(lines: Iterable[Line], name: str, unit: str, separator: str = "") -> list[Sheet]:
    """Each table that stands under a vendor's header."""
    found: list[tuple[list[str], list[Line]]] = []
    inside = in_report = False
    for number, cells in lines:
        if not any(cell[:1].isdigit() for cell in cells):
            words = [cell.strip() for cell in cells]
            if not any(words):
                continue
            if 4 <= len(words) <= MAX_COLUMNS and (vendor := recognise(words)):
                found.append((words, []))
                inside, in_report = True, vendor.in_report
                continue
            if in_report and _ends_table(words, has_rows=bool(found[-1][1])):
                inside = False
        if inside:
            found[-1][1].append((number, cells))
    return [_as_sheet(headers, body, name, unit, separator) for headers, body in found]


def _ends_table(words: list[str], has_rows: bool) -> bool:
    """Whether a row of a report is the next table's title or header."""
    filled = [word for word in words if word]
    titles = "orders|deals|open (positions|trades)|working orders|results|summary|details"
    is_header = (
        sum(map(is_known, filled)) >= 2
        and not re.search(r"\d", "".join(filled))
        and "data" not in map(str.lower, words[:2])
    )
    return (is_header and has_rows) or bool(
        re.fullmatch(f"(?i)({titles}):?", filled[0]) and len(set(filled)) == 1
    )


def _as_sheet(headers: list[str], body: list[Line], name: str, unit: str, separator: str) -> Sheet:
    # Interactive Brokers starts each row with the name of its table, or with its kind.
    if "header" in (marks := [word.lower() for word in headers[:2]]):
        start = "data" if marks[0] == "header" else marks[0]
        body = [line for line in body if line[1][0].strip().lower() == start]
    columns = islice(zip_longest(*(cells for _, cells in body)), len(headers))
    text = [pl.Series(column, dtype=pl.String).str.strip_chars().replace("", None) for column in columns]
    measures = [
        (number, len(cells), len(cells) if "".join(cells[len(headers) :]).strip() else 0)
        for number, cells in body
    ]
    lines = pl.DataFrame(measures, dict.fromkeys(("line", "fields", "filled"), pl.UInt32), orient="row")
    return replace(sheet_of(name, Layout(0, headers, [], 0), text, lines, unit), separator=separator)
