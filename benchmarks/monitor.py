"""How often the monitor raises a false alarm, and how soon it sees a planted edge vanish.

Each market is simulated for ten years and studied from its fourth. The last year counts as live, with one look a
day. Live decisions equal a study's, so the study's own stand in for the journal.

Run: python benchmarks/monitor.py [MARKETS]
"""

import sys

import numpy as np
import polars as pl

import firsttouch as ft
from firsttouch.live.shortfall import ClosedTrades, look, without_extremes

BARS, START, YEAR = 2500, 750, 250
PRICES = pl.col("open", "high", "low", "close")
RULES = {
    "macd, 30 symbols": (30, {"primary": "macd"}),
    "macd for 10 bars, 30 symbols": (30, {"primary": "macd", "horizon": 10}),
    "momentum, 30 symbols": (30, {"primary": "momentum"}),
    "macd for 10 bars, 3 symbols": (3, {"primary": "macd", "horizon": 10}),
}


def market(symbols, seed, edge, edge_when_live):
    """With fat tails. One seed gives the same surprises whatever the edge, so the two parts join."""
    before, after = (
        ft.simulate(symbols, BARS, edge=one, seed=seed, tails=4) for one in (edge, edge_when_live)
    )
    bar = pl.int_range(pl.len()).over("symbol")
    scale = (pl.col("before") / pl.col("close")).get(BARS - YEAR - 1).over("symbol")
    after = after.with_columns(before=before["close"]).with_columns(PRICES * scale).drop("before")
    return pl.concat([before.filter(bar < BARS - YEAR), after.filter(bar >= BARS - YEAR)])


def first_alarm(bars, rule):
    """The live day on which the monitor first says "worse", or inf."""
    days = bars["time"].unique().sort()
    study = ft.study(bars, **rule, refit="monthly", start=days[START], progress=False)
    decided = study.decisions.filter(refit="monthly").select("time", "symbol", "accepted")
    trades = study.trades.join(decided, on=["time", "symbol"]).drop_nulls("realized_return")
    steps = (days.search_sorted(trades[name]).to_numpy().astype(int) for name in ("time", "exit_time"))
    every, first = (
        ClosedTrades(*steps, trades["realized_return"].to_numpy(), trades["accepted"].to_numpy()),
        BARS - YEAR,
    )
    tested, live = without_extremes(every.where(every.closed < first), every.where(every.signalled >= first))
    looks = (look(tested, live, first, first + day) for day in range(YEAR))
    return next((day + 1 for day, seen in enumerate(looks) if seen and seen.is_worse), np.inf)


if __name__ == "__main__":
    markets = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    print(f"{'rule':30} {'edge':>12} {'alarms':>8} {'in 60 days':>11} {'median day':>11}")
    for name, (symbols, rule) in RULES.items():
        for edges in ((0.0, 0.0), (0.1, 0.1), (0.1, 0.0), (0.2, 0.0)):
            days = np.array(
                [first_alarm(market(symbols, seed, *edges), rule) for seed in range(1000, 1000 + markets)]
            )
            edge = "{:g} to {:g}".format(*edges)
            alarms, early = np.isfinite(days).mean(), (days <= 60).mean()
            print(f"{name:30} {edge:>12} {alarms:8.0%} {early:11.0%} {np.median(days):11.0f}")
