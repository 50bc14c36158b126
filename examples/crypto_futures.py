"""Hourly perpetual futures, long and short: python examples/crypto_futures.py CANDLES FUNDING"""

import sys

import polars as pl

import firsttouch as ft


def breakout(bars: pl.DataFrame):
    """Long at the highest close of two days, short at the lowest."""
    close = pl.col("close")
    side = (close >= close.rolling_max(48)).cast(int) - (close <= close.rolling_min(48)).cast(int)
    return bars.select(side=side.over("symbol"))


candles, funding = sys.argv[1:]  # both may be freqtrade's futures folder
exits = {"unit": "atr", "stop": 3, "profit": 6, "horizon": 72}
account = {"leverage": 3, "risk": 0.005, "fee_rate": 0.0005, "funding": funding}
result = ft.study(candles, primary=breakout, refit="monthly", **exits, **account)
print(result)
