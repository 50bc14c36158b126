"""The money that a price move of 1 is worth: a contract's size, and the rate of the account's currency."""

import polars as pl

from firsttouch.errors import some
from firsttouch.io.trade_lists.rows import Rows

# From CME Group's contract specifications.
_POINT_VALUES = {
    **{"ES": 50.0, "MES": 5, "NQ": 20, "MNQ": 2, "YM": 5, "MYM": 0.5, "RTY": 50, "M2K": 5},
    **{"CL": 1000, "MCL": 100, "NG": 10_000, "GC": 100, "MGC": 10, "SI": 5000, "HG": 25_000},
    **{"ZB": 1000, "ZN": 1000, "ZF": 1000, "6E": 125_000, "M6E": 12_500},
}
FUTURE = r"^(?:\w+:|/)?(\w+?)(?: \d\d-\d\d| [A-Z]{3} ?\d\d|[FGHJKMNQUVXZ](?:20\d\d|\d\d?)|\d!)$"
"""A futures contract, such as ES 12-24, ES DEC24, ESZ4 or CME_MINI:ES1!. The group is its market."""
# AAA250221C00050000, AAA 02/21/2025 50.00 C or AAA 21FEB25 50 C.
_OPTION = r"^[-.]?[A-Z.]+\d? *(\d{6}[CP][\d.]+|(\d\d/\d\d/\d{4}|\d\d[A-Z]{3}\d\d) [\d.]+ [CP])$"

_SYMBOL = pl.col("symbol").cast(pl.String)
POINT_VALUE = _SYMBOL.str.extract(FUTURE).replace_strict(_POINT_VALUES, default=None)


def add_multipliers(rows: Rows) -> None:
    """Fill in `multiplier`. A list's own profits show it better than the symbols do, so they come first."""
    own = pl.col("multiplier")
    if rows.has("symbol") and not rows.where(pl.col("profit") != 0).any():
        rows.set(multiplier=pl.coalesce(own, POINT_VALUE, pl.when(_SYMBOL.str.contains(_OPTION)).then(100.0)))
        if len(unknown := rows.table.filter(own.is_null() & _SYMBOL.str.contains(FUTURE))["symbol"]):
            rows.notes.append(
                f"The list does not say what a point of {some(unknown.unique().sort())} is worth, so its "
                "profit is in points. Add a Multiplier column."
            )
    rows.set(multiplier=own.fill_null(1.0))
    rows.refuse(own <= 0, "multiplier", "but must be above 0.")
    if rows.has("exchange_rate") and rows.has("total"):
        # Brokers quote the rate either way round, and the total shows which.
        rate, paid = (
            pl.col("exchange_rate"),
            (pl.col("total") / pl.col("quantity") / pl.col("price") / own).abs(),
        )
        rate = pl.when(rate.log() * paid.log() > 0).then(rate).otherwise(1 / rate)
        rows.set(multiplier=own * pl.coalesce(rate, paid, 1.0))
    elif rows.has("currency") and len(names := rows.table["currency"].drop_nulls().unique().sort()) > 1:
        rows.notes.append(
            f"Each profit is in its trade's own currency ({some(names)}), so they do not add up."
        )
