"""Sides, however people and programs write them: 1 to buy or be long, -1 to sell or be short, 0 for neither."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl

from firsttouch.bars.names import MISSING
from firsttouch.errors import DataError

# "Sell to close" is a sale, but "short cover" and "long-term gain" name no side.
_WORDS = {
    1: r"\+?1|true|b|l|bot|bto|btc|bc|cover|long|(market |limit |you )?(buy|bought|kauf|compra|achat)\b.*",
    -1: r"-1|\(1\)|1-|ss?|sld|sto|stc|short( sell| sale)?"
    r"|(market |limit |you )?(sell|sold|verkauf|venta|vente)\b.*",
    0: r"-?0|false|flat|hold|neutral",
}
_ALLOWED = "1, -1 or 0, buy or sell, long or short"


def bare_word(cell: str) -> str:
    """A cell in lower case, without padding, a final full stop, or the zeros of `1.00`."""
    word = re.sub(r"[\0\u200b\ufeff]", "", unicodedata.normalize("NFKC", cell)).strip()
    word = word.lower().replace("−", "-").replace("_", " ")
    return re.sub(r"(?<=\d)([.,]0*)?(e\+?0+)?(?=$|[)-])|\.$", "", word)


def side_of(cell: str) -> int | None:
    """The side that a word or number names, if any.

    Examples:
        >>> [side_of(word) for word in ("Buy to Cover", "SLD", "0.0", "Dividend")]
        [1, -1, 0, None]
    """
    word = bare_word(cell)
    return next((side for side, words in _WORDS.items() if re.fullmatch(words, word)), None)


def as_sides(column: pl.Series, where: str | Callable[[int], str]) -> pl.Series:
    """Numbers, booleans or words as an Int8 column of 1, -1 and 0, with null for a missing value.

    Args:
        column: The sides as they were given.
        where: The table's name, or a function that names a row's place, for the error.

    Raises:
        DataError: For a value that names no side.

    Examples:
        >>> as_sides(pl.Series("side", ["Buy", "short", "n/a"]), "signals").to_list()
        [1, -1, None]
    """
    if column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Int8)
    if column.dtype.is_numeric():
        numbers = column if column.dtype.is_integer() else column.cast(pl.Float64).fill_nan(None)
        sides, wrong = numbers.cast(pl.Int8, strict=False), numbers != numbers.sign()
    else:
        words = column.cast(pl.String, strict=False)
        distinct = words.unique().drop_nulls()
        meanings = pl.Series([side_of(word) for word in distinct], dtype=pl.Int8)
        sides = words.replace_strict(distinct, meanings, default=None, return_dtype=pl.Int8)
        wrong = words.is_in(distinct.filter(meanings.is_null() & ~distinct.str.contains(MISSING)).implode())
    if wrong.any():
        row = wrong.arg_true()[0]
        place = f"Row {row} of {where}" if isinstance(where, str) else where(row)
        raise DataError(
            f"{place}: {column.name or 'side'} is {column[row]!r}, but must be {_ALLOWED}. "
            "Correct or delete that row."
        )
    return sides
