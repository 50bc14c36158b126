"""Reading a clean and a messy CSV file, against `polars.read_csv` with dates parsed on the clean one.

python benchmarks/reading.py [--rows 10000000] [--exports FOLDER]
"""

import argparse
import tempfile
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft

PRICES = ("open", "high", "low", "close")


def minute_bars(rows: int, symbols: int = 10) -> pl.DataFrame:
    random = np.random.default_rng(0)
    each = rows // symbols
    close = 1500 * np.exp(np.cumsum(random.normal(0, 1e-4, each * symbols)))
    first = datetime(2015, 1, 1)
    minutes = pl.datetime_range(first, first + timedelta(minutes=each - 1), "1m", eager=True)
    return pl.DataFrame(
        {
            "time": pl.concat([minutes] * symbols),
            "symbol": pl.Series([f"S{number}" for number in range(symbols)]).gather(
                np.arange(len(close)) // each
            ),
            "open": (close + random.uniform(-1, 1, len(close))).round(2),
            "high": (close + 1.5).round(2),
            "low": (close - 1.5).round(2),
            "close": close.round(2),
            "volume": random.integers(1, 10**6, len(close)),
        }
    )


def write_messy(bars: pl.DataFrame, path: Path) -> None:
    """German names, dates and numbers, newest first, with a title, a total and Windows line ends."""
    cents = {name: (pl.col(name) * 100).round().cast(pl.Int64) for name in PRICES}
    written = {
        name: pl.when(value >= 100_000)
        .then(pl.format("{}.{}", value // 100_000, (value // 100 % 1000).cast(pl.String).str.zfill(3)))
        .otherwise((value // 100).cast(pl.String))
        + pl.format(",{} €", (value % 100).cast(pl.String).str.zfill(2))
        for name, value in cents.items()
    }
    with path.open("wb") as file:
        file.write("Kurse\r\n\r\nDatum;Symbol;Eröffnung;Hoch;Tief;Schlusskurs;Volumen\r\n".encode())
        bars.reverse().with_columns(**written).write_csv(
            file,
            include_header=False,
            separator=";",
            datetime_format="%d.%m.%Y %H:%M",
            line_terminator="\r\n",
        )
        file.write(b"Summe;;;;;;123\r\n")


def compare(rows: int, folder: Path) -> list[list[object]]:
    bars = minute_bars(rows)
    clean, messy = folder / "clean.csv", folder / "messy.csv"
    bars.write_csv(clean, datetime_format="%Y-%m-%d %H:%M:%S")
    write_messy(bars, messy)
    expected = bars.cast({"volume": pl.Float64})
    polars = best_time(partial(pl.read_csv, clean, try_parse_dates=True), repeats=3)
    table = []
    for name, path in (("clean", clean), ("messy", messy)):
        read = partial(ft.read_bars, path, dayfirst=True)
        assert read().equals(expected)
        ours = best_time(read, repeats=3)
        table.append([f"{rows:,}", name, seconds(ours), seconds(polars), f"{ours / polars:.2f}"])
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--exports", type=Path, help="a folder of vendors' CSV files, each timed alone")
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        table = [row for rows in (10_000, arguments.rows) for row in compare(rows, Path(folder))]
    print_table(["Rows", "File", "ft.read_bars", "polars.read_csv, clean file", "Ratio"], table)
    if arguments.exports:
        files = sorted(arguments.exports.glob("*.csv"))
        times = [[path.name, seconds(best_time(partial(ft.read_bars, path), budget=0.2))] for path in files]
        print_table(["File", "ft.read_bars"], times)


if __name__ == "__main__":
    main()
