"""Numbers as people write them: decimal commas, thousands marks, currency signs, K, M and B."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from firsttouch.bars.names import MISSING
from firsttouch.compiled import in_threads
from firsttouch.io.sheet import Sheet, as_text, first_true

_FORMULA_ERROR = r"^\s*#[A-Z/0]+[!?]\s*$"

_SIGNS = "$€£¥₹₩₽₿"
_SPACES = " \t\u00a0\u202f\u2009"
_CODES = "USD[TC]?|EUR|GBP|GBp|GBX|CHF|JPY|CAD|AUD|INR|HKD|CNY|SEK|NOK|DKK|Rs\\.?|(?:US|HK|[ACR])\\$"
_SCALES = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "T": "e12", "%": "e-2"}
_SCALE_WORDS = {r"Tsd\.?": "K", r"Mio\.?": "M", r"Mrd\.?|Md|bn": "B"}
_DROPPED = dict.fromkeys(f"{_SIGNS}{_SPACES}'’)\r", "")
_WIDE_DIGITS = {chr(0xFEE0 + ord(plain)): plain for plain in "0123456789.,-"}


def _pattern(mark: str) -> str:
    """A whole cell whose decimal mark is `mark`. Indian groups have two digits, but the last."""
    group = f"[{',' if mark == '.' else '.'}'’{_SPACES}]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    digits = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    money = f"(?:[{_SIGNS}{_SPACES}]|{_CODES})*"
    scale = f"(?:[eE][-+]?[0-9]+|[{_SPACES}]?(?:[{''.join(_SCALES)}]|{'|'.join(_SCALE_WORDS)}))?"
    amount = f"{money}{digits}{scale}{money}"
    return rf"^{money}(?:'?[-+−–]?{amount}|\({amount}\)|{amount}-)\s*$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_INFINITE = r"(?i)^\s*[-+]?inf(inity)?\s*$"


@dataclass(frozen=True)
class _Column:
    text: pl.Series
    plain: pl.Series | None
    """The numbers, if every cell is one as a program would write it."""
    fits: dict[str, pl.Series]
    """For each decimal mark, the cells that are numbers with it."""

    def proofs(self) -> dict[str, int]:
        """For each decimal mark, how many cells are numbers only with it."""
        return {mark: int((self.fits[mark] & ~self.fits[other]).sum()) for mark, other in (".,", ",.")}


def share_of_numbers(text: pl.Series) -> float:
    """The share of a text column's values that are numbers; 1 if it has no values."""
    text = text.gather_every(len(text) // 10_000 + 1)
    if _plain(text) is not None:
        return 1.0
    text = text.filter(~text.str.contains(f"{MISSING}|{_FORMULA_ERROR}"))
    numeric = text.str.contains("|".join((*_PATTERNS.values(), _INFINITE)))
    return int(numeric.sum()) / len(text) if len(text) else 1.0


def read_numbers(
    sheet: Sheet, columns: Sequence[pl.Series], decimal: str | None, *, failed_formulas: bool = False
) -> list[pl.Series]:
    """Columns of a sheet as floats. A column that leaves the decimal mark open follows the others.

    With `failed_formulas`, a cell such as `#DIV/0!` is a missing value and not an error.
    """
    text = [as_text(column) for column in columns if not _is_typed(column)]
    plain = in_threads(_plain, text)
    if all(numbers is not None for numbers in plain) and decimal != "," and not _may_be_grouped(sheet, text):
        read = iter(plain)
    else:
        blank = f"{MISSING}|{_FORMULA_ERROR}" if failed_formulas else MISSING
        studied = in_threads(lambda at: _study(text[at], plain[at], blank), range(len(text)))
        proven = {mark for column in studied for mark, count in column.proofs().items() if count}
        read = iter(in_threads(lambda column: _read(sheet, column, decimal, proven), studied))
    return [_typed(column) if _is_typed(column) else next(read) for column in columns]  # type: ignore[misc]


def _is_typed(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Null, pl.Boolean)


def _typed(column: pl.Series) -> pl.Series:
    return column if column.dtype.is_float() else column.cast(pl.Float64)


def _plain(text: pl.Series) -> pl.Series | None:
    for part in (text.head(100), text):
        numbers = part.cast(pl.Float64, strict=False)
        if numbers.null_count() > part.null_count():
            return None
    return numbers


def _may_be_grouped(sheet: Sheet, text: list[pl.Series]) -> bool:
    """Whether 1.234 could be a thousand and more: in a file with semicolons, and no other kind of point."""
    proof = r"\.([0-9]{1,2}|[0-9]{4,})$|^0\."
    return sheet.separator == ";" and not any(column.head(1000).str.contains(proof).any() for column in text)


def _study(text: pl.Series, plain: pl.Series | None, blank: str) -> _Column:
    def fitting(cells: pl.Series) -> dict[str, pl.Series]:
        return {mark: cells.str.contains(pattern).fill_null(False) for mark, pattern in _PATTERNS.items()}

    fits = fitting(text)
    if plain is None and (~(fits["."] | fits[","]) & text.is_not_null()).any():
        odd = ~(fits["."] | fits[","])
        mended = text.filter(odd).str.replace_many(_WIDE_DIGITS)
        mended = mended.set(mended.str.contains(blank).fill_null(False), None)
        rows = odd.arg_true()
        text = text.zip_with(~odd, mended.gather((odd.cum_sum().cast(pl.Int64) - 1).clip(0)))
        infinite = mended.str.contains(_INFINITE).fill_null(False)
        fits = {mark: fits[mark].scatter(rows, fit | infinite) for mark, fit in fitting(mended).items()}
    return _Column(text, plain, fits)


def _read(sheet: Sheet, column: _Column, decimal: str | None, proven: set[str]) -> pl.Series:
    text, proofs = column.text, column.proofs()
    # One setting serves all files of a study, and some of them may be plain.
    if column.plain is not None and (proofs["."] or proven == {"."}):
        return column.plain
    if decimal is not None:
        mark = decimal
    elif any(proofs.values()):
        mark = max(proofs, key=proofs.__getitem__)
    elif len(proven) == 1:
        (mark,) = proven
    else:
        mark = "."
        either = column.fits["."] & text.str.contains("[.,]" if proven or sheet.separator == ";" else ",")
        if (row := first_true(either)) is not None:
            raise sheet.fault(
                row,
                text,
                "which could be a decimal or a number with a thousands mark. "
                'Say which mark is the decimal one: decimal="." or decimal="," (--decimal).',
            )
    if column.plain is not None and mark == ".":
        return column.plain
    if (row := first_true(~column.fits[mark] & text.is_not_null())) is not None:
        if column.fits["," if mark == "." else "."][row]:
            raise sheet.fault(row, text, f'but the decimal mark is "{mark}". Write all numbers one way.')
        raise sheet.fault(row, text, "which is not a number. Correct it, or leave the cell empty.")
    return _converted(text, mark)


def _converted(text: pl.Series, mark: str) -> pl.Series:
    """Cells that fit the pattern for `mark` as numbers. A scale becomes an exponent, which rounds nothing."""
    marks = {",": ""} if mark == "." else {".": "", ",": "."}

    def plainly(cells: pl.Series) -> pl.Series:
        cells = cells.str.strip_chars(_SIGNS + _SPACES)
        for written, meant in marks.items():
            cells = cells.str.replace_all(written, meant, literal=True)
        return cells

    # Most columns need no more than this, which takes half the time.
    if _plain(plainly(text.head(100))) is not None and (numbers := _plain(plainly(text))) is not None:
        return numbers
    if text.str.contains(r"[A-Za-z][A-Za-z$]|-\s*$").any():
        text = text.str.replace_all(_CODES, "").str.replace(r"^(.*)-\s*$", "-$1")
        for words, letter in _SCALE_WORDS.items():
            text = text.str.replace(words, letter)
        text = text.str.replace(r"(?i)inf(inity)?", "inf")
    return text.str.replace_many(_DROPPED | _SCALES | marks | dict.fromkeys("(−–", "-")).cast(pl.Float64)
