"""`firsttouch score`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from firsttouch.cli.live_flags import LatestBars, Live, StudyDir, with_live_flags


@with_live_flags
def score(
    study_dir: StudyDir,
    bars: LatestBars,
    symbol: Annotated[
        list[str] | None, typer.Option(help="Whose signal it is. By default every symbol's.", metavar="NAME")
    ] = None,
    side: Annotated[str, typer.Option(help="long or short; 1 or -1.", metavar="WORD")] = "long",
    out: Annotated[
        Path | None, typer.Option(help="Also write the scores, as CSV or Parquet.", metavar="FILE")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON a symbol, for a program.")
    ] = False,
    *,
    live: Live,
) -> None:
    """Print whether the filter accepts a signal on the newest bar."""
    from firsttouch.bars.times import show_time
    from firsttouch.io.writing import check_table_path, write_table
    from firsttouch.report.order_sheet import score_sheet

    if out is not None:
        check_table_path(out, *live.inputs(study_dir, bars))
    result = live.load(study_dir).score(bars, symbol or None, side, **live.keywords)
    if out is not None:
        write_table(result.table, out)
    if not as_json:
        print(score_sheet(result.time, result.table.drop("time"), result.notes))
        return
    for row in json.loads(result.table.write_json()):
        print(json.dumps(row | {"time": show_time(result.time), "notes": result.notes}))
