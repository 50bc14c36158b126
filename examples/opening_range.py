"""An opening-range breakout that is flat at the close: python examples/opening_range.py INTRADAY_BARS"""

import sys

import polars as pl

import firsttouch as ft


def opening_range(bars: pl.DataFrame):
    """Follow a close outside the first half hour's range. The stop is as far away as the range's other end."""
    clock, day, close = pl.col("time").dt.time(), pl.col("time").dt.date(), pl.col("close")
    early = clock.is_between(pl.time(9, 30), pl.time(10), closed="left")
    high, low = pl.col("high").filter(early).max().over(day), pl.col("low").filter(early).min().over(day)
    side = pl.when(clock < pl.time(10)).then(0).when(close > high).then(1).when(close < low).then(-1)
    return bars.select(side=side, stop=pl.when(side > 0).then(close - low).when(side < 0).then(high - close))


hours = {"session": "09:30-16:00", "timezone": "America/New_York", "horizon": "session", "session_trades": 1}
files = sys.argv[1:] or sys.exit(__doc__)
result = ft.study(files, primary=opening_range, per_symbol=True, unit="price", refit="weekly", **hours)
print(result)
