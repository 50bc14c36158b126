"""Monthly long-short momentum: python examples/long_short_momentum.py [BARS]"""

import sys

import polars as pl

import firsttouch as ft


def deciles(bars: pl.DataFrame):
    """At each month's end, buy the best tenth of the past year (skipping a month), and short the worst."""
    last = pl.col("time") == pl.col("time").max().over(pl.col("time").dt.truncate("1mo"))
    bars = bars.with_columns(gain=(pl.col("close").shift(21) / pl.col("close").shift(252)).over("symbol"))
    place, count = pl.col("gain").rank("ordinal").over("time"), pl.col("gain").count().over("time")
    side = (place > count - count // 10).cast(int) - (place <= count // 10).cast(int)
    return bars.filter(last).select("time", "symbol", side=side)


bars = sys.argv[1:] or ft.simulate(symbols=100)
account = {"cash": 1_000_000, "max_net": 0.1, "borrow_rate": 0.005}
balanced = {"refit": "monthly", "keep_by": ["side", "time"]}
result = ft.study(bars, primary=deciles, signal_kind="holdings", **balanced, **account)
print(result)
