"""The flags that say how to read a file, for every command that reads one."""

from typing import Annotated

import typer

from firsttouch.errors import SettingError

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
        help="Scale prices to the adjusted close, where there is one.",
        rich_help_panel=_PANEL,
    ),
]


def parse_columns(pairs: list[str] | None) -> dict[str, str] | None:
    """`["close=Px,time=Day"]` as `{"close": "Px", "time": "Day"}`; None if the flag was not given."""
    columns: dict[str, str] = {}
    for given in pairs or ():
        parts = given.split(",")
        # A comma may also be part of a column's own name.
        for pair in parts if all("=" in part for part in parts) else [given]:
            name, _, own = (part.strip() for part in pair.partition("="))
            if not name or not own:
                raise SettingError(f"--columns is {pair!r}. Write the standard name, then yours: close=Px.")
            columns[name] = own
    return columns or None
