"""How long a live call takes: `score` in a bot, and `score` and `orders` from the command.

Run: python benchmarks/live.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import polars as pl

import firsttouch as ft

BARS, WINDOW, LIVE = 2500, 300, 40


def milliseconds(call, arguments):
    """The median CPU time of one call."""
    spent = []
    for argument in arguments:
        began = time.process_time()
        call(argument)
        spent.append(time.process_time() - began)
    return f"{1000 * median(spent):.1f} ms"


def seconds(*arguments):
    """The best time of three, after a first run that may refit."""
    spent = []
    for _ in range(4):
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "firsttouch", *arguments], check=True, capture_output=True)
        spent.append(time.perf_counter() - began)
    return f"{min(spent[1:]):.2f} s (the first time {spent[0]:.2f} s)"


def measure(symbols, folder):
    bars = ft.simulate(symbols, BARS, edge=0.1)
    days, symbol = bars["time"].unique().sort(), bars["symbol"][0]
    past = bars.filter(pl.col("time") <= days[-LIVE - 1])
    ft.study(past, primary="macd", refit="monthly", progress=False, out=folder / "study")
    windows = [
        bars.filter(pl.col("time").is_between(days[last - WINDOW], days[last])) for last in range(-LIVE, 0)
    ]
    print(f"\n{symbols} symbols of {BARS:,} bars, windows of {WINDOW}")
    for kind, convert in (("Polars", lambda table: table), ("pandas", pl.DataFrame.to_pandas)):
        tables = [convert(window) for window in windows]
        strategy = ft.Strategy.load(folder / "study")
        print(f"  {kind}: all symbols on a new bar", milliseconds(strategy.score, tables))
        if symbols < 20:
            alone = [convert(window.filter(symbol=symbol)) for window in windows]
            print(
                f"  {kind}: one symbol on a new bar",
                milliseconds(ft.Strategy.load(folder / "study").score, alone),
            )
    windows[-1].write_parquet(latest := folder / "latest.parquet")
    print("  firsttouch score", seconds("score", folder / "study", latest, "--symbol", symbol))
    print("  firsttouch orders", seconds("orders", folder / "study", latest, "--force"))


if __name__ == "__main__":
    for count in (1, 10, 500):
        with tempfile.TemporaryDirectory() as place:
            measure(count, Path(place))
