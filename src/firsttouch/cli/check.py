"""`firsttouch check`."""

from typing import Annotated, Any

import typer

from firsttouch.cli.reading_flags import Adjust, Columns, Dayfirst, Decimal, Timezone, parse_columns
from firsttouch.errors import DataError


def check(
    bars: Annotated[list[str], typer.Argument(help="Files of bars, a folder or a glob.", show_default=False)],
    positive: Annotated[bool, typer.Option(help="Refuse prices at or below zero.")] = True,
    adjust: Adjust = True,
    columns: Columns = None,
    dayfirst: Dayfirst = None,
    decimal: Decimal = None,
    timezone: Timezone = None,
) -> None:
    """Show how files of bars are understood, and list all that looks wrong in them."""
    from firsttouch.io import check_bars
    from firsttouch.io.findings import RefusedBarsError

    reading: dict[str, Any] = {
        "columns": parse_columns(columns),
        "dayfirst": dayfirst,
        "decimal": decimal,
        "timezone": timezone,
    }
    try:
        print(check_bars(bars, adjust=adjust, positive=positive, **reading))
    except RefusedBarsError as error:
        raise DataError("\n".join(error.reasons)) from None
