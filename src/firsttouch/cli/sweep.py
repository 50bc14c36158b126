"""`firsttouch sweep`."""

from pathlib import Path
from typing import Annotated

from firsttouch.cli.flags import argument, option


def sweep(
    file: Annotated[Path, argument("A TOML file of a study's settings, and a grid table of lists.")],
    bars: Annotated[
        list[str] | None, argument("Price files, folders or globs, in place of the file's.")
    ] = None,
    actions: Annotated[
        str | None, option("FILE", "Splits, dividends and rolls, in place of the file's.")
    ] = None,
    out: Annotated[
        Path | None,
        option(
            "DIR", "The folder to write, and to carry on from. By default NAME-results, beside NAME.toml."
        ),
    ] = None,
    holdout: Annotated[
        str | None,
        option(
            "DATE",
            "Hide the bars from this date on, or the last share such as 20%, and test only the winner on them.",
        ),
    ] = None,
    workers: Annotated[int | None, option("N", "The cores to use. By default all.")] = None,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Run on the Dask cluster that has this scheduler.")
    ] = None,
) -> None:
    """Try a grid of settings, rank the trials, and say how much of the best is luck.

    The file takes every setting that `firsttouch study --help-all` lists.
    """
    from firsttouch.research.sweeps.grid import read_grid
    from firsttouch.research.sweeps.running import run_sweep

    given = {name: value for name, value in {"bars": bars, "actions": actions}.items() if value}
    grid, in_file = read_grid(file, None, given)
    folder = Path(out or in_file["out"] or file.with_name(f"{file.stem}-results"))
    result = run_sweep(grid, folder, holdout or in_file["holdout"], workers, scheduler, progress=True)
    print(result.text(f"The report is {folder / 'report.html'}, and trials.csv beside it has every trial."))
