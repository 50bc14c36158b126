"""`firsttouch study`."""

from pathlib import Path
from typing import Annotated, Any

import typer

Bars = Annotated[
    list[str] | None,
    typer.Argument(
        help="Price files, folders or globs. Without any, a simulated market.", show_default=False
    ),
]
Config = Annotated[
    Path | None, typer.Option(help="A TOML file of settings, which flags override.", metavar="FILE")
]


def study(
    bars: Bars = None,
    config: Config = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The folder to write. By default a new one, such as study-1.", metavar="DIR"),
    ] = None,
    **settings: Any,
) -> None:
    """Test whether a filter improves a trading rule, and write the report."""
    from firsttouch.research.saved.folder import new_folder
    from firsttouch.research.studies import run_study, settings_and_out

    chosen, folder = settings_and_out(config, settings, bars or None, out)
    result = run_study(chosen, folder, progress=True)
    if folder is None:
        result.save(folder := new_folder("study"))
    print(result.text(f"The report is {folder / 'report.html'}, beside the study's other files."))
