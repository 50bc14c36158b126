"""`firsttouch download`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from firsttouch.cli.flags import argument, option
from firsttouch.errors import counted


def download(
    symbols: Annotated[list[str], argument("Yahoo's symbols, such as AAPL SAP.DE.")],
    out: Annotated[Path, option("FILE", "The .csv or .parquet file to write.")] = Path("bars.csv"),
    start: Annotated[str | None, option("DATE", "The first date, like 2020-01-31.")] = None,
    end: Annotated[str | None, option("DATE", "The last date, which is included.")] = None,
    interval: Annotated[str, option("SIZE", "The bar size, such as 5m, 1h, 1d or 1wk.")] = "1d",
) -> None:
    """Download bars from Yahoo Finance. If symbols are missing, it names them and ends with exit code 1."""
    from firsttouch.io.writing import check_table_path, write_table
    from firsttouch.io.yahoo import fetch

    check_table_path(out)
    downloaded = fetch(symbols, start, end, interval)
    bars = downloaded.bars
    if downloaded.missing and out.expanduser().exists():
        print(f"{out} is left as it was, since the download is not whole.", file=sys.stderr)
        out = out.with_stem(f"{out.stem}.partial")
    write_table(bars, out)
    written = counted(bars["symbol"].n_unique(), "symbol")
    print(f"Wrote {len(bars):,} bars of {written} to {out}.")
    for note in downloaded.notes:
        print(note, file=sys.stderr)
    if downloaded.missing:
        raise typer.Exit(1)
