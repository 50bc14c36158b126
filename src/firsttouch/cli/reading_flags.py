"""The flags that say how to read a file, for every command that reads one."""

from typing import Annotated

import typer

_PANEL = "Reading files"

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--columns",
        metavar="NAME=YOURS",
        help="Your file's name for a column, such as close=Px. Repeat it, or separate with commas.",
        rich_help_panel=_PANEL,
    ),
]
Dayfirst = Annotated[
    bool | None,
    typer.Option(
        "--dayfirst/--no-dayfirst",
        help="Whether 01/02/2024 is 1 February. Needed only where the file leaves it open.",
        show_default=False,
        rich_help_panel=_PANEL,
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option(
        "--decimal",
        metavar="MARK",
        help='The decimal mark, "." or ",". Needed only where the file leaves it open.',
        rich_help_panel=_PANEL,
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        metavar="ZONE",
        help="The market's time zone, such as America/New_York.",
        rich_help_panel=_PANEL,
    ),
]
Adjust = Annotated[
    bool,
    typer.Option(
        "--adjust/--no-adjust",
        help="Adjust prices for dividends, and take out false jumps such as unadjusted splits.",
        rich_help_panel=_PANEL,
    ),
]


def parse_columns(pairs: list[str] | None) -> dict[str, str] | None:
    """`["close=Px,time=Day"]` as `{"close": "Px", "time": "Day"}`; None if the flag was not given."""
    if not pairs:
        return None
    from firsttouch.research.settings import make_settings

    return make_settings({"columns": pairs}).columns
