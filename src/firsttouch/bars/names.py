"""The column names that have a meaning, in whatever letter case they come."""

from collections.abc import Collection, Iterable
from typing import Any

from firsttouch.errors import DataError

PRICES = ("open", "high", "low", "close")
ACTIONS = ("split", "dividend", "roll")
BAR_NUMBERS = (*PRICES, "volume", "raw_close", "spread", *ACTIONS)
"""The arrays of numbers that checked bars may have."""
ENTRY_PRICES = ("entry_limit", "entry_stop")
ENTRY_COLUMNS = (*ENTRY_PRICES, "entry_bars")
"""What makes a signal an order that waits for its price."""
BAR_COLUMNS = ("time", "symbol", *PRICES, "volume", "adj_close", "raw_close")

MISSING = r"(?i)^\s*(|null|nan|nat|none|nil|#?n/?[adv]( n/a)?|<na>|n\.[ad]\.|k\.a\.|\\n|missing|[-–—.]+)\s*$"
"""How people and programs write a cell that has no value."""

STANDARD_NAMES = {
    *BAR_COLUMNS,
    *(*ENTRY_COLUMNS, "weight"),
    *("side", "exit", "exit_long", "exit_short", "confidence", "profit", "stop", "trail", "horizon", "rank"),
    *("price", "quantity", "entry_time", "entry_price", "exit_time", "exit_price", "sector"),
}
# These count only where no column has the standard name.
_STAND_INS = {
    "date": "time",
    "datetime": "time",
    "timestamp": "time",
    "ticker": "symbol",
    "adjclose": "adj_close",
}


def plain_name(name: Any) -> str:
    """A column name in lower case, with underscores for spaces."""
    return str(name).strip().lower().replace(" ", "_")


def standard_names(
    columns: Iterable[Any], what: str, wanted: Collection[str] | None = None
) -> dict[Any, str]:
    """Each wanted column's own name, mapped to its standard one.

    Other names stay as they are written.
    """
    plain = [(column, plain_name(column)) for column in columns]
    taken = {name for _, name in plain}
    owners: dict[str, Any] = {}
    for column, name in plain:
        if name in _STAND_INS and _STAND_INS[name] not in taken:
            name = _STAND_INS[name]
            taken.add(name)
        elif name not in STANDARD_NAMES and (wanted is None or name not in wanted):
            name = str(column)
        if wanted is not None and name not in wanted:
            continue
        if name in owners:
            raise DataError(f"{what} has two {name} columns, {owners[name]!r} and {column!r}. Drop one.")
        owners[name] = column
    return {column: name for name, column in owners.items()}
