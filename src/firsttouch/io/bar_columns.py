"""Which of a sheet's columns hold the time, the symbol and each price."""

import re
from dataclasses import dataclass

import polars as pl

from firsttouch.bars.names import BAR_COLUMNS, PRICES
from firsttouch.errors import DataError
from firsttouch.io.numerals import share_of_numbers
from firsttouch.io.sheet import Sheet, as_text
from firsttouch.io.timestamps import find_time, has_clock, holds_clocks, holds_times
from firsttouch.io.vocabulary import BARS, EXTRAS, LETTERS, candidates, is_known, mapped_positions, spellings

EVERY_COLUMN = "*"
"""As the `close` of `columns`, this says that each column holds one symbol's closes."""

_NUMBERS = BAR_COLUMNS[2:]
_BY_COUNT = {1: ("close",), 2: ("close", "volume")}
# With no header: most vendors' order, Coinbase's, and that of KuCoin and Bitfinex.
_PRICE_ORDERS = (PRICES, ("low", "high", "open", "close"), ("open", "close", "high", "low"))
_NO_TICKERS = {"bid", "ask", "mid", "prev", "previous", "px", "side", "signal", "adj", "52w", "return"}
_LONE_VALUES = {"value", "nav", "wert", "valor", "valeur"}
_FIELD = r"open|high|low|close|volume|adj[ _.]?close|adjusted"
_PAIRS = (
    re.compile(rf"(?i)\('(?P<field>{_FIELD})', '(?P<symbol>.+)'\)"),
    re.compile(rf"(?i)\('(?P<symbol>.+)', '(?P<field>{_FIELD})'\)"),
    re.compile(rf"(?i)(?P<field>{_FIELD})[ _.](?P<symbol>\S+)"),
    re.compile(rf"(?i)(?P<symbol>\S+?)[ _.](?P<field>{_FIELD})"),
)


@dataclass(frozen=True)
class BarColumns:
    """Positions among a sheet's columns."""

    time: int | None
    clock: int | None
    symbol: int | None
    numbers: dict[str | None, dict[str, int]]
    """For each symbol that the header names, or else for None, the position of each price."""


def find_bar_columns(sheet: Sheet, columns: dict[str, str]) -> BarColumns:
    """Match the headers with the table of names, after the user's own."""
    wide = columns.get("close") == EVERY_COLUMN
    own = {
        name: header
        for name, header in columns.items()
        if name in (*BAR_COLUMNS, *EXTRAS) and header != EVERY_COLUMN
    }
    mapped = mapped_positions(sheet.headers, own, sheet.name)
    if not sheet.headed:
        return _by_position(sheet, mapped)
    lettered = len(sheet.headers) < 16 and all(candidates(sheet.headers, LETTERS[name]) for name in PRICES)
    names = {name: words + LETTERS.get(name, []) * lettered for name, words in BARS.items()}
    time, clock = find_time(sheet, names["time"], mapped.get("time"))
    if time is None:
        time = _time_by_content(sheet, mapped)
    rest = [at for at in range(len(sheet.headers)) if at not in (time, clock)]
    if sheet.tickers:
        return BarColumns(
            time, clock, None, _by_ticker(sheet, [(sheet.tickers[at], sheet.headers[at], at) for at in rest])
        )
    free = set(rest) - set(mapped.values())
    found = {name: _best(sheet, name, names[name], free) for name in BAR_COLUMNS[1:] if name not in mapped}
    chosen = {name: at for name, at in (found | mapped).items() if at is not None}
    numbers = {name: chosen[name] for name in _NUMBERS if name in chosen}
    if "close" not in numbers and "adj_close" in numbers:
        numbers["close"] = numbers.pop("adj_close")
    if "close" in numbers:
        for name, words in EXTRAS.items():
            extra = [
                at for at in candidates(sheet.headers, words) if at in free and _is_numeric(sheet.cells[at])
            ]
            if name in mapped or extra:
                numbers[name] = mapped[name] if name in mapped else extra[0]
        return BarColumns(time, clock, chosen.get("symbol"), {None: numbers})
    several = _in_headers(sheet, rest, wide, numbers) if time is not None and "symbol" not in chosen else None
    if several is None:
        raise DataError(
            f"{sheet.name} has no close column among {sheet.listed()}. Name it with columns (--columns "
            f"close=NAME), or with close={EVERY_COLUMN} if each column holds one symbol's closes."
        )
    return BarColumns(time, clock, None, several)


def _time_by_content(sheet: Sheet, mapped: dict[str, int]) -> int | None:
    """The first unknown column that holds times. Bars may have none, but then none may look like one."""
    unknown = [
        at for at, header in enumerate(sheet.headers) if not is_known(header) and at not in mapped.values()
    ]
    for at in unknown:
        # A large number alone is no epoch: it may be a market value.
        plausible = at == 0 or re.search("(?i)time|date|start", sheet.headers[at])
        if holds_times(sheet.cells[at]) and (plausible or not _is_numeric(sheet.cells[at])):
            return at
    for cells in (sheet.cells[at] for at in unknown):
        has_digits = not _is_numeric(cells) and as_text(cells.head(20)).str.contains(r"\d\d").any()
        if has_digits or cells.name.lower() in ("year", "month", "week", "day"):
            raise DataError(
                f"{sheet.name} has no column of dates among {sheet.listed()}. "
                "Write them like 2024-01-31, or name their column with columns (--columns time=NAME)."
            )
    return None


def _best(sheet: Sheet, name: str, words: list[str], free: set[int]) -> int | None:
    found = [at for at in candidates(sheet.headers, words) if at in free]
    if len(found) < 2:
        return found[0] if found else None
    best = sheet.cells[found[0]]
    for other in (sheet.cells[at] for at in found[1:]):
        if name != "volume" and spellings(other.name) == spellings(best.name) and not other.equals(best):
            raise DataError(f"{sheet.name} has two {name} columns that differ. Delete or rename one.")
    # MetaTrader fills one of its two volumes with zeros.
    filled = "[1-9]" if name == "volume" else r"[^0.\s]"
    return next((at for at in found if sheet.cells[at].cast(pl.String).str.contains(filled).any()), found[0])


def _is_numeric(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or (cells.dtype == pl.String and share_of_numbers(cells.head(200)) > 0.5)


def _by_ticker(sheet: Sheet, columns: list[tuple[str, str, int]]) -> dict[str | None, dict[str, int]]:
    """Positions by symbol and name, from each column's symbol, header and position."""
    names = {
        word: name for name in (*_NUMBERS, "yahoo_split", "yahoo_dividend") for word in (BARS | EXTRAS)[name]
    }
    several: dict[str | None, dict[str, int]] = {}
    for symbol, header, at in columns:
        if (name := names.get(spellings(header)[-1])) and several.setdefault(symbol, {}).setdefault(
            name, at
        ) != at:
            raise DataError(f"{sheet.name} has two {name} columns for {symbol}. Delete one.")
    for numbers in several.values():
        if "close" not in numbers and "adj_close" in numbers:
            numbers["close"] = numbers.pop("adj_close")
    if not several or any("close" not in numbers for numbers in several.values()):
        raise DataError(f"{sheet.name} needs a close column for each symbol, but has {sheet.listed()}.")
    return several


def _in_headers(
    sheet: Sheet, rest: list[int], wide: bool, numbers: dict[str, int]
) -> dict[str | None, dict[str, int]] | None:
    """The symbols of a table that names them in its header: as AAPL, or as AAPL.Close and the like."""
    headers = {at: sheet.headers[at] for at in rest if sheet.headers[at] and _is_numeric(sheet.cells[at])}
    pairs = [
        (pair["symbol"], pair["field"], at)
        for at, header in headers.items()
        if (pair := next(filter(None, (pattern.fullmatch(header) for pattern in _PAIRS)), None))
    ]
    if pairs and not wide:
        named = not any(symbol.lower() in _NO_TICKERS for symbol, _, _ in pairs)
        return _by_ticker(sheet, pairs) if named else None
    if len(headers) == 1 and next(iter(headers.values())).lower() in _LONE_VALUES:
        return {None: {"close": next(iter(headers))}}
    # LOW and OPEN are tickers too.
    like_tickers = all(
        re.fullmatch(r"[^a-z]{1,24}( Equity| Index)?", header)
        and header.isascii()
        and header.lower() not in _NO_TICKERS
        for header in headers.values()
    ) and (not numbers or (set(numbers) <= {"low", "open"} and len(headers) > len(numbers) + 1))
    if not headers or not (wide or like_tickers):
        return None
    return _by_ticker(sheet, [(header, "close", at) for at, header in headers.items()])


def _by_position(sheet: Sheet, mapped: dict[str, int]) -> BarColumns:
    """With no header: perhaps a symbol, the time in one column or two, and then prices in the usual order."""
    cells = sheet.cells
    time = mapped.get("time", next((at for at, column in enumerate(cells[:3]) if holds_times(column)), None))
    rest = [at for at in range(0 if time is None else time + 1, len(cells)) if cells[at].count()]
    clock = None
    if (
        time is not None
        and not has_clock(cells[time])
        and len(rest) > 1
        and rest[0] not in mapped.values()
        and _is_clock(cells[rest[0]], len(rest))
    ):
        clock = rest.pop(0)
    others = [
        at for at in range(min(3, len(cells))) if at not in (time, clock) and not _is_numeric(cells[at])
    ]
    symbol = mapped.get("symbol", others[0] if others else None)
    rest = [at for at in rest if at not in others]
    names = _BY_COUNT.get(len(rest), ()) if len(rest) < 4 else _unnamed_prices([cells[at] for at in rest])
    numbers = {name: at for name, at in mapped.items() if name in _NUMBERS}
    if "close" in numbers:
        return BarColumns(time, clock, symbol, {None: numbers})
    if not names or (time is None and len(cells) > 1):
        raise DataError(
            f"{sheet.name} has no header, and its columns are not time, open, high, low, close and volume. "
            "Add a header, or number them with columns (--columns time=1,close=2)."
        )
    placed = {name: at for name, at in zip(names, rest, strict=False) if name in _NUMBERS}
    return BarColumns(time, clock, symbol, {None: placed | numbers})


def _unnamed_prices(cells: list[pl.Series]) -> tuple[str, ...]:
    """The names of four or more columns, in the known order in which the high and the low hold the others."""
    values = [column.head(200).cast(pl.Float64, strict=False) for column in cells[:5]]

    def share_within(order: tuple[str, ...], *others: pl.Series) -> float:
        bar = dict(zip(order, values, strict=False))
        inside = [
            price.is_between(bar["low"], bar["high"]) for price in others or (bar["open"], bar["close"])
        ]
        return min(int(flags.sum()) / max(flags.count(), 1) for flags in inside)

    order = next((order for order in _PRICE_ORDERS if share_within(order) > 0.95), PRICES)
    if len(cells) == 6 and _moves_with(cells[4], cells[3]):
        return (*order, "adj_close", "volume")
    if len(cells) == 7 and share_within(order, values[4]) > 0.5:
        return (*order, "vwap", "volume")  # Kraken's
    return (*order, "volume")


def _moves_with(cells: pl.Series, close: pl.Series) -> bool:
    """Yahoo puts the adjusted close where others put the volume."""
    ratio = cells.head(10).cast(pl.Float64, strict=False) / close.head(10).cast(pl.Float64, strict=False)
    return ratio.count() > 1 and bool(
        (ratio.is_between(1e-9, 1.001) & (ratio.pct_change().abs() < 0.05).fill_null(True)).all()
    )


def _is_clock(cells: pl.Series, columns_left: int) -> bool:
    """093000 could be a price too, unless it has a leading zero or four prices and a volume follow."""
    text = cells.head(2000).cast(pl.String).str.strip_chars()
    packed = text.str.contains(r"^([01]?\d|2[0-3])[0-5]\d(00)?$").all()
    return holds_clocks(cells) and bool(
        text.str.contains(r":|^0\d").any()
        or (packed and columns_left == 6 and text.str.ends_with("00").any())
    )
