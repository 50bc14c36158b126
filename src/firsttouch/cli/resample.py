"""`firsttouch resample`: a file of trades becomes a file of bars."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from firsttouch.cli.reading_flags import Adjust, Columns, Dayfirst, Decimal, Timezone, parse_columns
from firsttouch.errors import DataError, check_choice


def resample(
    trades: Annotated[
        list[str],
        typer.Argument(help="Files, a folder or a glob of trades (time, price, size), or of finer bars."),
    ],
    by: Annotated[
        str, typer.Option(help="time, tick, volume, dollar, imbalance, volume-imbalance or dollar-imbalance.")
    ],
    size: Annotated[
        str, typer.Option(help="What fills a bar: a duration such as 5m, or a number such as 500 or 2e6.")
    ],
    out: Annotated[Path, typer.Option(help="The file to write, .csv or .parquet.")],
    columns: Columns = None,
    dayfirst: Dayfirst = None,
    decimal: Decimal = None,
    timezone: Timezone = None,
    adjust: Adjust = True,
) -> None:
    """Make time, tick, volume, dollar or imbalance bars from trades."""
    from firsttouch.bars import resampling
    from firsttouch.bars.tape import Tape
    from firsttouch.io import load_bars
    from firsttouch.io.options import Reading
    from firsttouch.io.sources import find_files
    from firsttouch.io.writing import check_table_path, write_table

    by = by.lower()
    check_choice("--by", by, resampling.KINDS)
    check_table_path(out, *find_files(trades)[0])
    reading = Reading(columns=parse_columns(columns), dayfirst=dayfirst, decimal=decimal, timezone=timezone)
    loaded = load_bars(trades, adjust=adjust, positive=resampling.price_rule(by), **reading)
    amount: str | float = size
    with suppress(ValueError):
        amount = float(size)
    bars = resampling.resample(Tape(loaded.panel, side=loaded.side), by, amount)
    if bars.is_empty():
        raise DataError(f"The {len(loaded.panel):,} rows complete no {by} bar of {size}. Lower --size.")
    write_table(bars, out)
    for note in loaded.notes:
        print(note)
    if by.endswith("imbalance"):
        source = "the tick rule" if loaded.side is None else "the side column"
        print(f"Buys and sells were told apart by {source}.")
    unfinished = len(loaded.panel) - bars["ticks"].sum()
    print(f"Wrote {len(bars):,} {by} bars to {out}. Rows left out, in unfinished bars: {unfinished:,}.")
