"""From a file of trades to weighted labels: dollar bars, CUSUM events, the triple barrier, sample weights.

python examples/dollar_bars.py TRADES

TRADES is a CSV or Parquet file of one symbol's trades, with a time, a price and a size.
"""

import sys

import polars as pl

import firsttouch as ft

BARS_WANTED = 2000


def weighted_labels(path: str) -> pl.DataFrame:
    """One row for each event whose trade has closed, with its label and weight."""
    tape = ft.read_bars(path)
    if "volume" not in tape.columns:
        raise ft.DataError(f"{path} has no size or volume column, which dollar bars need.")

    # The size comes from the first fifth of the tape, so that no bar of the rest depends on its future.
    first, rest = tape[: len(tape) // 5], tape[len(tape) // 5 :]
    size = 4 * (first["close"] * first["volume"]).sum() / BARS_WANTED
    bars = ft.resample(rest, "dollar", size)
    print(f"{len(rest):,} trades make {len(bars):,} bars of {size:,.0f} dollars.")

    events = ft.cusum(bars)
    print(f"{events.sum():,} of them are CUSUM events.")

    width = 3 * ft.volatility(bars)
    trades = ft.triple_barrier(bars, events, profit=width, stop=width, horizon=20).drop_nulls("label")
    return trades.with_columns(ft.uniqueness(trades), ft.sample_weights(trades, "return", bars=bars))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        labelled = weighted_labels(sys.argv[1])
    except ft.FirstTouchError as error:
        sys.exit(f"Error: {error}")
    means = pl.col("bars_held", "realized_return", "uniqueness", "weight").mean()
    print(labelled.group_by("barrier").agg(pl.len().alias("trades"), means).sort("barrier"))
