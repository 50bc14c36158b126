"""Reading a clean and a messy CSV file against `polars.read_csv`, and a folder against `polars.scan_csv`.

python benchmarks/reading.py [--rows 5000000] [--files 400] [--memory-files 6000] [--exports FOLDER]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft

PRICES = ("open", "high", "low", "close")
READERS = {
    "ft.read_bars": "ft.read_bars(folder)",
    "polars.scan_csv": "pl.scan_csv(folder + '/*.csv').collect()",
    "the same, with dates and file names": (
        "pl.scan_csv(folder + '/*.csv', try_parse_dates=True, include_file_paths='file').collect()"
    ),
}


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


def write_folder(folder: Path, files: int) -> None:
    """Files as Yahoo exports them. Past 100, they are copies under other names."""
    bars = ft.simulate(symbols=min(files, 100), bars=4000).with_columns(
        pl.col("volume").cast(pl.Int64), adj_close=pl.col("close") * 0.9
    )
    for number, part in enumerate(bars.partition_by("symbol", include_key=False)):
        part.write_csv(folder / f"S{number}.csv", float_precision=6)
    for number in range(100, files):
        shutil.copy(folder / f"S{number % 100}.csv", folder / f"S{number}.csv")


def folder_times(folder: str) -> list[list[object]]:
    costs = {
        name: best_time(partial(eval, code, {"ft": ft, "pl": pl, "folder": folder}), repeats=5)
        for name, code in READERS.items()
    }
    return [[name, seconds(cost), f"{costs['ft.read_bars'] / cost:.2f}"] for name, cost in costs.items()]


def folder_memory(folder: str) -> list[list[object]]:
    """The peak of a new process, in the units of Linux."""
    costs = {}
    for name, code in READERS.items():
        script = (
            f"import resource, polars as pl, firsttouch as ft; folder = {folder!r}; {code}; "
            "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
        )
        costs[name] = int(subprocess.check_output([sys.executable, "-c", script])) / 2**20
    return [[name, f"{cost:.2f} GiB", f"{costs['ft.read_bars'] / cost:.2f}"] for name, cost in costs.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--files", type=int, default=400)
    parser.add_argument("--memory-files", type=int, default=0, help="6000 need 1.7 GB of disk and of memory")
    parser.add_argument("--exports", type=Path, help="a folder of vendors' CSV files, each timed alone")
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        table = [
            row
            for rows in (10_000, arguments.rows // 10, arguments.rows)
            for row in compare(rows, Path(folder))
        ]
    print_table(["Rows", "File", "ft.read_bars", "polars.read_csv, clean file", "Ratio"], table)
    for files, compared in ((arguments.files, folder_times), (arguments.memory_files, folder_memory)):
        if files:
            with tempfile.TemporaryDirectory() as folder:
                write_folder(Path(folder), files)
                print_table(
                    [f"{files:,} files of 4,000 bars", "Cost", "ft.read_bars over it"], compared(folder)
                )
    if arguments.exports:
        files = sorted(arguments.exports.glob("*.csv"))
        times = [[path.name, seconds(best_time(partial(ft.read_bars, path), budget=0.2))] for path in files]
        print_table(["File", "ft.read_bars"], times)


if __name__ == "__main__":
    main()
