"""`firsttouch check`."""

from typing import Annotated

import typer

from firsttouch.cli.reading_flags import Adjust, Columns, Dayfirst, Decimal, Timezone, parse_columns


def check(
    bars: Annotated[list[str], typer.Argument(help="Files of bars, a folder or a glob.", show_default=False)],
    positive: Annotated[bool, typer.Option(help="Refuse prices at or below zero.")] = True,
    adjust: Adjust = True,
    columns: Columns = None,
    dayfirst: Dayfirst = None,
    decimal: Decimal = None,
    timezone: Timezone = None,
) -> None:
    """Show how a file of bars is understood, and what looks wrong in it."""
    from firsttouch.io import check_bars

    checked = check_bars(
        bars,
        adjust=adjust,
        columns=parse_columns(columns),
        dayfirst=dayfirst,
        decimal=decimal,
        timezone=timezone,
        positive=positive,
    )
    print(checked)
