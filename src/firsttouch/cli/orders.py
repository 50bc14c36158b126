"""`firsttouch orders`."""

from pathlib import Path
from typing import Annotated

import typer

from firsttouch.cli.live_flags import LatestBars, Live, StudyDir, with_live_flags


@with_live_flags
def orders(
    study_dir: StudyDir,
    bars: LatestBars,
    positions: Annotated[
        Path | None,
        typer.Option(
            help="What you hold, as your broker exports it. By default the study's.", metavar="FILE"
        ),
    ] = None,
    cash: Annotated[
        float | None, typer.Option(help="The account's cash; in a margin account, the wallet.", metavar="X")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Also write the orders and the holdings' exits, as CSV or Parquet.", metavar="FILE"
        ),
    ] = None,
    *,
    live: Live,
) -> None:
    """Print the orders for the next open. Nothing is placed with a broker."""
    from firsttouch.io.writing import check_table_path, write_table

    if out is not None:
        check_table_path(out, *live.inputs(study_dir, bars), *([positions] if positions else []))
    result = live.load(study_dir).orders(bars, positions=positions, cash=cash, **live.keywords)
    if out is not None:
        write_table(result.table, out)
    print(result)
