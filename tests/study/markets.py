"""Small markets, and tables to go with them, for the tests of whole studies."""

from datetime import date, timedelta

import numpy as np
import polars as pl

import firsttouch as ft

BARS = ft.simulate(6, 620, edge=0.1, seed=3)
DAYS = BARS["time"].unique().sort()
SYMBOLS = BARS["symbol"].unique().sort().to_list()
START = DAYS[540]
QUICK = {"primary": "macd", "model": "logistic", "refit": "monthly", "start": START, "progress": False}


def ragged(bars=BARS):
    """One symbol lists late, one is halted for three days, and one is delisted during the test."""
    time, symbol = pl.col("time"), pl.col("symbol")
    return bars.filter(
        ~((symbol == SYMBOLS[0]) & (time < DAYS[500])),
        ~((symbol == SYMBOLS[1]) & time.is_between(DAYS[570], DAYS[572])),
        ~((symbol == SYMBOLS[2]) & (time > DAYS[574])),
    )


def fundamentals(bars=BARS, seed=0):
    """A filing a quarter, for all symbols but the last."""
    random, first = np.random.default_rng(seed), bars["time"].min()
    symbols = bars["symbol"].unique().sort()[:-1]
    rows = [
        (first + timedelta(91 * quarter + at), name)
        for quarter in range(40)
        for at, name in enumerate(symbols)
    ]
    table = pl.DataFrame(rows, ["time", "symbol"], orient="row").filter(pl.col("time") <= bars["time"].max())
    figures = ("pe", "eps", "roe", "net_income", "pb")
    return table.with_columns(**{name: random.lognormal(size=len(table)) for name in figures})


def up_to(table, day: date):
    return table.filter(pl.col("time") <= day)


def scrambled_after(bars, day):
    """Every later bar is rescaled at random."""
    noise = pl.Series(np.random.default_rng(1).uniform(0.9, 1.1, len(bars)))
    scale = pl.when(pl.col("time") > day).then(noise).otherwise(1.0)
    return bars.with_columns(pl.col("open", "high", "low", "close", "volume") * scale)
