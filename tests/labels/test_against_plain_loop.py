import numpy as np
import polars as pl
import pytest
from labels.plain_exits import plain_trade

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.labels.draws import path_draws

COLUMNS = (
    *("barrier", "bars_held", "entry_price", "exit_price", "max_favorable", "max_adverse", "ambiguous"),
    *("exit_signal_time", "entry_at", "exit_at"),
)


def random_bars(rng, count, step, full):
    path = (100 * np.exp(np.cumsum(rng.normal(0, step, 4 * count)))).round(2).reshape(count, 4)
    bars = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, 3]}
    return bars if full else {"close": bars["close"]}


@pytest.mark.filterwarnings("ignore:There is no open")
@pytest.mark.parametrize("seed", range(192))
def test_every_column_matches_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    full, enter_next, long_run = seed & 1, bool(seed & 2), seed % 12 > 7
    count = 9_000 if long_run else 200
    bars = random_bars(rng, count, 0.0002 if long_run else 0.005, full)
    if seed >= 96:
        bars["volume"] = np.append([1] * 5, rng.random(count - 5) > 0.2)
        if full:
            bars["open"] = np.where(rng.random(count) < 0.3, np.nan, bars["open"])
    ties = rng.choice(["odds", "path", "stop"])
    sides = rng.choice([-1, 1], count) * (rng.random(count) < (0.001 if long_run else 0.7))
    widths = {
        name: rng.choice([0.002, 0.01, 0.02, 0.06], count) if rng.random() < 0.6 else None
        for name in ("profit", "stop", "trail")
    }
    if ties == "odds":
        widths["trail"] = None  # test_paths.py holds a drawn trail against real paths
    luck = (path_draws(as_bars(bars)) + 0.5) / 2**32
    horizon = rng.integers(1, 9_000 if long_run else 90, count)
    exits = [rng.random(count) < rng.choice([0, 0.0002 if long_run else 0.1]) for _ in range(2)]
    entry = "next" if enter_next else "close"
    trades = ft.triple_barrier(
        bars, sides, horizon=horizon, exits=tuple(exits), entry=entry, ties=ties, **widths
    )
    lists = {name: values.tolist() for name, values in bars.items()}
    for t, row in zip(np.flatnonzero(sides), trades.select(COLUMNS).rows(), strict=True):
        own = {name: None if values is None else values[t] for name, values in widths.items()}
        rules = {
            "horizon": horizon[t],
            "exits": exits[int(sides[t] < 0)],
            "enter_next": enter_next,
            "ties": ties,
            "luck": luck,
        }
        assert row == pytest.approx(plain_trade(lists, t, int(sides[t]), **own, **rules), abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_row_order_and_later_data_change_no_closed_trade(seed):
    rng = np.random.default_rng(seed)
    parts = [
        pl.DataFrame({"time": pl.Series(range(120)).cast(pl.Date), **random_bars(rng, 120, 0.004, seed & 1)})
        .with_columns(symbol=pl.lit(name))
        .filter(~pl.int_range(120).is_between(gap := rng.integers(20, 90), gap + length))
        for name, length in (("A", -1), ("B", 8), ("C", 9), ("D", 200))
    ]
    bars = pl.concat(parts)

    def closed(bars, until):
        trades = ft.triple_barrier(bars, profit=0.05, trail=0.04, horizon="15d")
        assert trades.select("time", "symbol").equals(bars.select("time", "symbol"))
        return trades.filter(pl.col("exit_time").to_physical() <= until).sort("symbol", "time")

    assert set(closed(bars, 120).filter(barrier="delisted")["symbol"]) == {"D"}
    assert set(closed(bars, 120).filter(barrier="delisted").drop_nulls("exit_price")["exit_at"]) == {"close"}
    for until in range(15, 120, 7):
        cut = bars.filter(pl.col("time").to_physical() <= until).sample(fraction=1, shuffle=True, seed=seed)
        # Only later bars tell a long halt from a delisting.
        early = closed(cut, until).filter((pl.col("barrier") != "delisted") | (pl.col("symbol") == "D"))
        assert early.equals(closed(bars, until))
