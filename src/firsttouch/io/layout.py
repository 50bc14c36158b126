"""Finding the header among the first rows of a file, below any title and above any second header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from firsttouch.io.dates import looks_like_time
from firsttouch.io.vocabulary import is_known, spellings

HEAD_ROWS = 120
"""How many rows are searched for the header."""

_NUMBER = re.compile(r"[-+(−$€£]*\d[\d.,]*(e[-+]?\d+)?[)%KMB]?", re.IGNORECASE)
_TICKER_ROW = {"ticker", "tickers", "symbol", "symbols"}


@dataclass(frozen=True)
class Layout:
    """Where a table starts, and what its columns are called."""

    first: int
    """The first row below the header."""
    headers: list[str]
    """Empty if the file has no header."""
    tickers: list[str]
    """Each column's symbol, where a second header row gives one."""
    known: int
    """How many of the headers have a meaning."""


def find_layout(rows: Sequence[Sequence[str]]) -> Layout:
    """The layout of a table that starts with these rows of stripped cells."""
    filled = [sum(map(bool, row)) for row in rows]
    timed = [any(map(looks_like_time, row[:40])) for row in rows]
    data = [at for at, row in enumerate(rows) if timed[at] or any(map(_NUMBER.fullmatch, row))]
    usual = Counter(filled[at] for at in reversed(data)).most_common(1)[0][0] if data else 1
    first_full = next(
        (at for at in data if timed[at] and filled[at] >= usual), data[0] if data else len(rows)
    )
    best = (0, 0, 0)
    for at, row in enumerate(rows):
        if timed[at] or not filled[at] or (data and at > data[-1] and any(timed)):
            continue
        known = len({cell for cell in row if is_known(cell)})
        could_be = at <= first_full and filled[at] >= usual - 1 and not _NUMBER.fullmatch(row[0])
        if known >= 2 or (could_be and (known or len(row) >= usual > 1) and (filled[at] > 1 or usual < 3)):
            # Of equals, the last above the data wins: the others are titles.
            best = max(best, (known, filled[at], at + 1 if at <= first_full and not known else -at))
    if not best[1]:
        return Layout(next((at for at in data if filled[at] > 1 or usual == 1), len(rows)), [], [], 0)
    at = best[2] - 1 if best[2] > 0 else -best[2]
    return _with_tickers(rows, at, best[0], timed)


def _with_tickers(rows: Sequence[Sequence[str]], at: int, known: int, timed: list[bool]) -> Layout:
    """yfinance writes a row of tickers below or above the row of fields."""
    headers = list(rows[at])
    named = [header for header in headers[1:] if header]
    repeats = len(named) >= 2 * len(set(named)) or len(named) < len(headers) / 2
    for other in (at + 1, at - 1):
        if not 0 <= other < len(rows) or timed[other] or len(rows[other]) != len(headers):
            continue
        row = rows[other]
        labelled = spellings(row[0])[0] in _TICKER_ROW
        if any(row[1:2]) and (labelled or (repeats and all(row[1:]))):
            fields, tickers = ["Date"], [""]
            for field, ticker in zip(headers[1:], row[1:], strict=True):
                # Merged cells have their text in the first column only.
                fields.append(field or fields[-1] * bool(ticker))
                tickers.append(ticker or tickers[-1])
            return Layout(max(at, other) + 1, fields, tickers, known)
    return Layout(at + 1, headers, [], known)
