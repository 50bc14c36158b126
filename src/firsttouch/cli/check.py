"""`firsttouch check`."""

from typing import Annotated

import typer

from firsttouch.cli.reading_flags import Adjust, Columns, Dayfirst, Decimal, Timezone, parse_columns
from firsttouch.errors import DataError


def check(
    bars: Annotated[
        list[str],
        typer.Argument(help="Files of bars, a folder or a glob; or a trade list.", show_default=False),
    ],
    positive: Annotated[bool, typer.Option(help="Refuse prices at or below zero.")] = True,
    adjust: Adjust = True,
    columns: Columns = None,
    dayfirst: Dayfirst = None,
    decimal: Decimal = None,
    timezone: Timezone = None,
) -> None:
    """Show how bars or a trade list are understood, and list all that looks wrong in them."""
    from firsttouch.io import check_bars
    from firsttouch.io.findings import RefusedBarsError
    from firsttouch.io.options import Reading
    from firsttouch.io.trade_lists import describe_trade_list

    reading = Reading(columns=parse_columns(columns), dayfirst=dayfirst, decimal=decimal, timezone=timezone)
    trade_list = describe_trade_list(bars[0], **reading) if len(bars) == 1 else None
    try:
        print(trade_list or check_bars(bars, adjust=adjust, positive=positive, **reading))
    except RefusedBarsError as error:
        raise DataError("\n".join(error.reasons)) from None
