"""`firsttouch sweep`."""

from pathlib import Path
from typing import Annotated

import typer


def sweep(
    file: Annotated[
        Path,
        typer.Argument(
            help="A TOML file of a study's settings, and a grid table of lists.", show_default=False
        ),
    ],
    bars: Annotated[
        list[str] | None,
        typer.Argument(help="Price files, folders or globs, in place of the file's.", show_default=False),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The folder to write, and to carry on from. By default NAME-results, beside NAME.toml.",
            metavar="DIR",
        ),
    ] = None,
    holdout: Annotated[
        str | None,
        typer.Option(
            help="Hide the bars from this date on, or the last share such as 20%, and test only the winner on them.",
            metavar="DATE",
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="The cores to use. By default all.", metavar="N")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Run on the Dask cluster that has this scheduler.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Try a grid of settings, rank the trials, and say how much of the best is luck."""
    from firsttouch.research.sweeps.grid import read_grid
    from firsttouch.research.sweeps.running import run_sweep

    grid, in_file = read_grid(file, None, {"bars": bars} if bars else {})
    folder = Path(out or in_file["out"] or file.with_name(f"{file.stem}-results"))
    result = run_sweep(grid, folder, holdout or in_file["holdout"], workers, scheduler, progress=True)
    print(result.text(f"The report is {folder / 'report.html'}, and trials.csv beside it has every trial."))
