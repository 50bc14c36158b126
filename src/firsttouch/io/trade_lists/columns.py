"""Which column of a trade list holds what, and the refusal of one that would be ignored."""

import re
from collections.abc import Mapping

import polars as pl

from firsttouch.bars.names import MISSING
from firsttouch.bars.sides import side_of
from firsttouch.errors import DataError
from firsttouch.io.sheet import Sheet, as_text
from firsttouch.io.timestamps import has_clock, holds_clocks, holds_times, with_clock
from firsttouch.io.trade_lists.rows import TIMES, Rows
from firsttouch.io.trade_lists.vendors import OTHER_LAYOUTS, Vendor, find_columns

FILLED = r"(fully )?filled|fill|executed|completed?|closed?|done|traded|settled|success(ful)?|ok|ausgeführt"
UNFILLED = (
    r"(.* )?(cancell?ed|cancel|rejected|expired|failed|invalid|pending|submitted|replaced|deleted|void(ed)?)( .*)?"
    r"|cancelpending|updatesubmitted|working|new|accepted|inactive|open|unfilled|storniert"
)
OPENING, CLOSING = "open|entry|enter|in", "close|exit|out"
SPARE = "spare "
"""How the name of a column starts that has no known meaning."""
_NAMES_NO_ACCOUNTS = (
    r"(?i)venue|exch|route|liq|maker|type|force|tif|qty|quant|amount|size|price|value|time|date"
)
_FILL_TIME, _ORDER_TIME = "(?i)fill|exec|clos|updat|trad|transact", "(?i)order|place|submit|sent"
_TICKER = r"[A-Z0-9^][A-Z0-9 ./:_=!-]{0,20}|[a-z]{1,4}|[a-z/_-]{3,9}usdt?"
_NAMES_SYMBOLS = r"(?i)name|descr|stock|share|token|code|asset|instr|secur|tick|symb|pair|coin|ccy pair"
_NAMES_NO_SYMBOLS = (
    r"(?i)(\b|_)id$|ID$|order|ref|tag|note|comment|reason|type|curr|ccy|exch|venue|route|liquid|force|tif|strategy"
    r"|account|barrier|signal|setup|time|date|(entry|exit).?name"
)


def rows_of(sheet: Sheet, vendor: Vendor, named: Mapping[str, int]) -> Rows:
    """The columns of a layout under our names. `named` has the positions that the user gave."""
    chosen = {"fee 0" if name == "fee" else name: at for name, at in named.items()}
    clocks = {}
    for name, patterns in vendor.columns.items():
        found = [at for at in find_columns(sheet.headers, patterns) if at not in chosen.values()]
        if name == "fee":
            # A column of total fees has the others in it already.
            total = [at for at in found if "total" in sheet.headers[at].lower()][:1]
            fees = [] if "fee" in named else total or found
            chosen |= {f"fee {number}": at for number, at in enumerate(fees)}
        elif name in TIMES:
            days = [at for at in found if not _holds_clocks(sheet.cells[at])]
            if name in chosen or days:
                day = chosen.setdefault(name, days[0] if days else 0)
                clock = next((at for at in found if at not in days or _is_packed_clock(sheet, at, day)), None)
                if clock is not None and not has_clock(sheet.cells[day]):
                    clocks[name] = clock
        elif name not in chosen and (found := [at for at in found if _fits(sheet, at, name, vendor)]):
            chosen[name] = found[0]
    if "time" in vendor.needed and "time" not in chosen and (index := index_column(sheet)) is not None:
        chosen["time"] = index
    used = {*chosen.values(), *clocks.values()}
    if vendor in OTHER_LAYOUTS:
        _refuse_unused(sheet, chosen, used, vendor)
    cells = {name: sheet.cells[at] for name, at in chosen.items()}
    headers = {name: sheet.headers[at] for name, at in chosen.items()}
    for name, at in clocks.items():
        cells[name] = with_clock(cells[name], sheet.cells[at])
        headers[name] += f" and {sheet.headers[at]}"
    if vendor.kind == "fills" and "account" not in chosen:
        spare = (at for at in range(len(sheet.cells)) if at not in used and _may_name_accounts(sheet, at))
        cells |= {f"{SPARE}{sheet.headers[at]}": sheet.cells[at] for at in spare}
    # A list of orders gives the time when each was sent, unless the header or the user says otherwise.
    header = headers.get("time", "")
    is_doubtful = "status" in chosen and "time" not in named
    if re.search(_FILL_TIME, header) or not (is_doubtful or re.search(_ORDER_TIME, header)):
        cells.pop("order_type", None)
    return Rows(sheet, pl.DataFrame(cells).with_row_index("row"), headers)


def _may_name_accounts(sheet: Sheet, at: int) -> bool:
    cells = sheet.cells[at]
    if re.search(_NAMES_NO_ACCOUNTS, sheet.headers[at]) or not 2 <= cells.n_unique() <= len(cells) / 2:
        return False
    return as_text(cells).str.contains(r"[A-Za-z]|^\d+$").fill_null(False).all()


def index_column(sheet: Sheet) -> int | None:
    """The position of a pandas index that may hold the fills' times. A saved one has no name."""
    for at, header in enumerate(sheet.headers):
        if header == "index" or (header in ("", "Unnamed: 0") and holds_times(sheet.cells[at])):
            return at
    return None


def fill_side(word: str) -> int | None:
    """The side of a fill, which may also be written as "Open Long", "Exit short" or "Long > Short"."""
    if found := re.fullmatch(rf"(?i)({OPENING}|{CLOSING})[ _](long|short)", word):
        return 1 if bool(re.fullmatch(OPENING, found[1].lower())) == (found[2].lower() == "long") else -1
    word = re.sub(r"(?i)^reinvest shares$", "buy", word)
    return side_of(re.sub(r"(?i)^((long|short) >|advanced? trade) ", "", word))


def _holds_clocks(cells: pl.Series) -> bool:
    return holds_clocks(cells) and as_text(cells.head(200)).str.contains(":").any()


def _is_packed_clock(sheet: Sheet, at: int, day: int) -> bool:
    """Whether a column holds times such as 093000, beside one of dates."""
    return at != day and holds_times(sheet.cells[day]) and holds_clocks(sheet.cells[at])


def _words(cells: pl.Series) -> list[str]:
    text = as_text(cells).str.strip_chars().drop_nulls().unique(maintain_order=True).head(1000)
    return text.filter(~text.str.contains(MISSING)).to_list()


def _names_sides(words: list[str]) -> bool:
    return any(fill_side(word) and re.search(r"(?i)^(?!true|btc)[a-z]", word) for word in words)


def _fits(sheet: Sheet, at: int, name: str, vendor: Vendor) -> bool:
    """Whether a column also holds the right kind of values. "Type" may hold sides, or Market and Limit."""
    header, cells = sheet.headers[at].lower(), sheet.cells[at]
    if name in ("total", "exchange_rate", "stop"):
        return any(re.fullmatch(r"[^\w%]*\d[\d.,' e-]*[^\w%]*", word) for word in _words(cells))
    if name != "side" or " " not in vendor.columns["side"] or header in ("side", "direction", "action"):
        return name != "quantity" or header != "position" or not _names_sides(_words(cells))
    return header.startswith("is") or _names_sides(_words(cells))


def _refuse_unused(sheet: Sheet, chosen: Mapping[str, int], used: set[int], vendor: Vendor) -> None:
    for at, (header, cells) in enumerate(zip(sheet.headers, sheet.cells, strict=True)):
        if at in used or cells.dtype.is_temporal() or not (words := _words(cells)):
            continue
        if header == "fills" and any(len(re.findall(r"share\W: \d", word)) > 1 for word in words):
            raise DataError(
                f"{sheet.name} has positions that were added to. Give the list that it was made from."
            )
        if vendor.kind == "fills" and _says_what_closes(sheet, chosen, words):
            raise DataError(
                f"{sheet.name}: the column {header!r} says which fills close a position, so long and short "
                "could be the sides of the fills or of their positions. Give each fill's side as buy or sell."
            )
        if _holds_other_sides(sheet, chosen, at, words):
            name, things = "side", "sides"
        elif vendor.kind != "positions" and "status" not in chosen and _holds_statuses(words):
            name, things = "status", "the statuses of orders"
        elif "symbol" not in chosen and _holds_symbols(header, words):
            name, things = "symbol", "symbols"
        else:
            continue
        raise DataError(
            f"{sheet.name}: the column {header!r} holds {things}, such as {words[0]!r}, but would not be used. "
            f'Name it with columns={{"{name}": "{header}"}} (--columns "{name}={header}"), or delete it.'
        )


def _says_what_closes(sheet: Sheet, chosen: Mapping[str, int], words: list[str]) -> bool:
    """Whether a column holds Open and Close, beside one that holds only Long and Short."""
    sides = {word.lower() for word in _words(sheet.cells[chosen["side"]])} if "side" in chosen else {""}
    is_effect = all(re.fullmatch(f"{OPENING}|{CLOSING}", word.lower()) for word in words)
    return sides <= {"long", "short"} and len(words) > 1 and is_effect


def _holds_other_sides(sheet: Sheet, chosen: Mapping[str, int], at: int, words: list[str]) -> bool:
    """Whether a column holds sides that the list does not give in another way."""
    in_words = _names_sides(words) and 2 * sum(fill_side(word) is not None for word in words) >= len(words)
    if "side" in chosen or "short" in chosen:
        # Beside buys and sales, "long" and "short" name the position that a fill belongs to.
        if not in_words or ("time" in chosen and {word.lower() for word in words} <= {"long", "short"}):
            return False
        pairs = set(zip(as_text(sheet.cells[chosen.get("side", at)]), as_text(sheet.cells[at]), strict=True))
        return any((side_of(one or "") or 0) * (fill_side(other or "") or 0) < 0 for one, other in pairs)
    if "quantity" in chosen and as_text(sheet.cells[chosen["quantity"]]).str.contains(r"^\s*[-−(]").any():
        return False
    is_flag = re.search(r"(?i)short|long|buy|sell|side|dir", sheet.headers[at]) or "-1" in words
    is_label = re.search(r"(?i)label|win|result|outcome|pn?l|profit|return", sheet.headers[at])
    return in_words or bool(is_flag and not is_label and all(side_of(word) is not None for word in words))


def _holds_statuses(words: list[str]) -> bool:
    lowered = [word.lower() for word in words]
    # "Open" and "Close" say what a fill does to the position.
    unfilled = any(re.fullmatch(UNFILLED, word) and word not in ("open", "new") for word in lowered)
    known = sum(bool(re.fullmatch(f"{FILLED}|{UNFILLED}", word)) for word in lowered)
    return unfilled and 2 * known >= len(words)


def _holds_symbols(header: str, words: list[str]) -> bool:
    has_sides = any(side_of(word) for word in words[:20] if len(word) > 3)
    if len(words) < 2 or has_sides or re.search(_NAMES_NO_SYMBOLS, header):
        return False
    if any(re.match(r"[^A-Za-z]*$|\d+[-/:]|[-+$\d.,]+e", word) for word in words):
        return False
    return bool(re.search(_NAMES_SYMBOLS, header)) or all(re.fullmatch(_TICKER, word) for word in words)
