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
FUTURE = r"^(?:\w+:|[/@])?(\w+?)(?: \d\d-\d\d| [A-Z]{3} ?\d\d|[FGHJKMNQUVXZ](?:20\d\d|\d\d?)(?:\.[A-Z]{3,5})?|\d!|=F)$"
"""A futures contract, such as ES 12-24, ES DEC24, ESZ4 or CME_MINI:ES1!. The group is its market."""
# AAA250221C00050000, AAA 02/21/2025 50.00 C or AAA Feb 21 2025 Call $50.
_OPTION = r"\d{6}[CP][\d.]+$|\d [CP]$|(?i)\d.*\b(call|put)\b"

_SYMBOL = pl.col("symbol").cast(pl.String)
_WORTH = (pl.col("quantity") * pl.col("price")).abs()
POINT_VALUE = _SYMBOL.str.extract(FUTURE).replace_strict(_POINT_VALUES, default=None)


def add_multipliers(rows: Rows) -> None:
    """Fill in `multiplier`. A list's own profits show it best, then its totals, and then its symbols."""
    own, rate = pl.col("multiplier"), pl.col("exchange_rate")
    converts = rows.has("exchange_rate") and rows.has("total")
    if rows.has("symbol") and not rows.where(pl.col("profit") != 0).any():
        shown = _shown_by_totals() if rows.has("total") and not converts else None
        in_pence = pl.when(rows.says("currency", "gbx") & (not converts)).then(0.01)
        option = pl.when(_SYMBOL.str.contains(_OPTION)).then(100.0)
        rows.set(multiplier=pl.coalesce(own, shown, POINT_VALUE, option, in_pence))
        if len(unknown := rows.table.filter(own.is_null() & _SYMBOL.str.contains(FUTURE))["symbol"]):
            rows.notes.append(
                f"The list does not say what a point of {some(unknown.unique().sort())} is worth, so its "
                "profit is in points. Add a Multiplier column."
            )
    rows.set(multiplier=own.fill_null(1.0))
    rows.refuse(own <= 0, "multiplier", "but must be above 0.")
    if converts:
        # Brokers quote the rate either way round, and the total shows which.
        paid = pl.col("total").abs() / _WORTH / own
        rate = pl.when(rate.log() * paid.log() > 0).then(rate).otherwise(1 / rate)
        rows.set(multiplier=own * pl.coalesce(rate, paid, 1.0))
    elif (rows.has("currency") and rows.table["currency"].drop_nulls().n_unique() > 1) or (
        rows.has("exchange_rate") and rows.where(rate != 1).any()
    ):
        rows.notes.append("Each profit is in the currency of its trade's prices, not in the account's.")


def _shown_by_totals() -> pl.Expr:
    """The one round number, well away from 1, that all of a symbol's totals show before or after their fees."""
    found = []
    for fee in (0, pl.col("side") * pl.col("fee")):
        ratio = ((pl.col("total").abs() - fee) / _WORTH).fill_nan(None)
        size = ratio.median().round_sig_figs(2)
        found.append(pl.when(((ratio / size - 1).abs().max() < 0.003) & (size.log().abs() > 0.6)).then(size))
    return pl.coalesce(found).over("symbol")
