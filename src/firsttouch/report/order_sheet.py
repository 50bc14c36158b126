"""Live orders as text."""

from typing import Any

import polars as pl

from firsttouch.bars.times import show_time
from firsttouch.errors import some
from firsttouch.live.orders import Orders
from firsttouch.report.display import aligned

_FORMATS = {"quantity": "+,.10g", "probability": ".3f"}
_LEVELS = ("profit", "stop", "trail")


def order_sheet(result: Orders, entry: str) -> str:
    """The orders, what stays held, and the notes."""
    when = "at that close" if entry == "close" else "for the next open"
    parts = [f"The newest bar is {show_time(result.time)}, and the account is worth {result.equity:,.2f}."]
    parts.append(f"Orders {when}:\n{_table(result.orders)}" if len(result.orders) else f"No orders {when}.")
    if len(result.holdings):
        parts.append(f"Still held:\n{_table(result.holdings)}")
    notes = list(result.notes)
    if result.stale:
        notes.insert(0, f"Left out as stale, with no bar at that time: {some(result.stale, 30)}.")
    if entry != "close" and any(result.orders[name].count() for name in _LEVELS):
        notes.append("An entry's barriers are measured from the newest close. Move them with the fill.")
    if (
        result.orders["expiry"].dtype.is_integer()
        and result.orders["expiry"].count() + result.holdings["expiry"].count()
    ):
        notes.append("expiry counts bars: at 1, leave at the next bar's close.")
    return "\n\n".join([*parts, *(["\n".join(notes)] if notes else [])])


def _table(table: pl.DataFrame) -> str:
    columns = [column for column in table if column.count()]
    rows = [[_cell(column.name, column[row]) for column in columns] for row in range(len(table))]
    return aligned(
        [[column.name for column in columns], *rows], [not column.dtype.is_numeric() for column in columns]
    )


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float):
        return format(value, _FORMATS.get(name, ",.6g"))
    return "" if value is None else show_time(value)
