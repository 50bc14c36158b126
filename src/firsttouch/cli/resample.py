"""`firsttouch resample`: a file of trades becomes a file of bars."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from firsttouch.cli.flags import argument, option
from firsttouch.errors import DataError, check_choice


def resample(
    trades: Annotated[
        list[str], argument("Files, a folder or a glob of trades (time, price, size), or of finer bars.")
    ],
    by: Annotated[
        str, option("KIND", "time, tick, volume, dollar, imbalance, volume-imbalance or dollar-imbalance.")
    ],
    size: Annotated[
        str, option("X", "What fills a bar: a duration such as 5m, or a number such as 500 or 2e6.")
    ],
    out: Annotated[Path, option("FILE", "The file to write, .csv or .parquet.")],
    **settings: Any,
) -> None:
    """Make time, tick, volume, dollar or imbalance bars from trades."""
    from firsttouch.bars import resampling
    from firsttouch.bars.tape import Tape
    from firsttouch.io import load_bars
    from firsttouch.io.sources import find_files
    from firsttouch.io.writing import check_table_path, write_table
    from firsttouch.research.settings import make_settings

    by = by.lower()
    check_choice("--by", by, resampling.KINDS)
    chosen = make_settings(settings)
    check_table_path(out, *find_files([*trades, chosen.actions] if chosen.actions else trades)[0])
    loaded = load_bars(
        trades,
        actions=chosen.actions,
        adjust=chosen.adjust,
        positive=resampling.price_rule(by),
        **chosen.reading,
    )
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
