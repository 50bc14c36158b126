"""Time triple-barrier labels against the peers. Needs the benchmark extra; ml4t-engineer joins on Python 3.12.

Run: python benchmarks/labels.py [FOLDER OF INTRADAY PARQUET FILES] [--quick]

Each peer gets arrays or a table that are ready for its own public call, and only that call is timed.
"""

import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pymlfinance
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft

QUICK = "--quick" in sys.argv
timed = partial(best_time, budget=0.3 if QUICK else 1.0)


def walk(symbols, count, volatility):
    steps = np.random.default_rng(0).normal(0, volatility, (symbols, count))
    return 100 * np.exp(steps.cumsum(1))


def as_table(closes):
    symbols, count = closes.shape
    bars = pl.DataFrame({"time": np.tile(np.arange(count), symbols), "close": closes.ravel()})
    names = pl.Series([f"S{symbol:03}" for symbol in range(symbols)])
    return bars.with_columns(symbol=names[np.arange(symbols).repeat(count)]) if symbols > 1 else bars


# Each of these gives the call to time, and how to read a label for each symbol and event from its answer.


def with_pymlfinance(closes, rows, profit, stop, horizon):
    config = pymlfinance.TripleBarrierConfig(profit, stop, horizon)
    ones, entries = np.ones(closes.shape[1]), rows.tolist()
    labeling = pymlfinance.labeling
    return (
        lambda: [labeling.get_bins(labeling.get_events(one, entries, config, ones)) for one in closes],
        np.array,
    )


def with_finmlkit(closes, rows, profit, stop, horizon):
    from finmlkit.label.tbm import triple_barrier

    times, ones = np.arange(closes.shape[1]) * 10**9, np.ones(len(rows))
    widths = (-np.log1p(-stop), np.log1p(profit))

    def labels(answers):
        gains = np.array([answer[2] for answer in answers])
        return (gains >= widths[1]).astype(np.int8) - (gains <= -widths[0])

    settings = (rows, ones, widths, float(horizon), 0.0, None, 0.0)
    return lambda: [triple_barrier(times, one, *settings) for one in closes], labels


def with_ml4t(closes, rows, profit, stop, horizon):
    from ml4t.engineer.config import LabelingConfig
    from ml4t.engineer.labeling import triple_barrier_labels

    config = LabelingConfig.triple_barrier(
        upper_barrier=profit, lower_barrier=stop, max_holding_period=horizon
    )
    table = as_table(closes).cast({"time": pl.Datetime("ms")})
    group = "symbol" if len(closes) > 1 else None
    return (
        lambda: triple_barrier_labels(table, config, "close", timestamp_col="time", group_col=group),
        lambda answer: answer["label"].to_numpy().reshape(closes.shape)[:, rows],
    )


def with_vectorbt(closes, rows, profit, stop, horizon):
    from vectorbt import BOLB

    return lambda: BOLB.run(
        closes.T, horizon, profit, stop
    ), lambda answer: answer.labels.to_numpy().reshape(-1, len(closes)).T[:, rows]


PEERS = {"pymlfinance": with_pymlfinance, "finmlkit": with_finmlkit}
if not QUICK:
    PEERS |= {"ml4t-engineer": with_ml4t} if sys.version_info >= (3, 12) else {}
    PEERS |= {"vectorbt (labels only)": with_vectorbt}


def against_peers(name, closes, every, profit, stop, horizon):
    symbols, count = closes.shape
    bars, rows = as_table(closes), np.arange(0, count - horizon, every)
    events = None if every == 1 else rows
    ours = partial(ft.triple_barrier, bars, events, profit=profit, stop=stop, horizon=horizon)
    own, times = timed(ours), {}
    for peer, build in PEERS.items():
        if every > 1 and build in (with_ml4t, with_vectorbt):
            continue  # they cannot label chosen events only
        call, read = build(closes, rows, profit, stop, horizon)
        labels = ours(expiry="sign" if build is with_pymlfinance else "zero")["label"]
        expected = labels.to_numpy().reshape(symbols, -1)[:, : len(rows)]
        assert np.mean(read(call()) == expected) > 0.9999, f"{peer} disagrees on {name}"
        times[peer] = timed(call)
        own = min(own, timed(ours, repeats=2))  # in turns, so that a busy moment falls on both
    fastest = min(time for peer, time in times.items() if "labels only" not in peer)
    return [
        name,
        seconds(own),
        *(seconds(times[p]) if p in times else "" for p in PEERS),
        f"{fastest / own:.1f}×",
    ]


def other_paths():
    path = walk(1, 4_000_000, 0.005).reshape(-1, 4)
    bars = pl.DataFrame({"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, 3]})
    bars = bars.with_columns(time=(pl.int_range(len(bars)) * 60_000).cast(pl.Datetime("ms")))
    rng, box = np.random.default_rng(1), {"profit": 0.02, "stop": 0.01, "horizon": 5}
    work = {
        "1M full bars": (bars, {}),
        "per-bar widths": (bars, {"profit": rng.uniform(0.01, 0.03, len(bars))}),
        "exit signals": (bars, {"exits": rng.random(len(bars)) < 0.1}),
        "trail": (bars, {"trail": 0.01}),
        "a duration": (bars, {"horizon": "5m"}),
        "widths in ATRs": (bars, {"unit": "atr", "profit": 2, "stop": 1}),
        "sessions": (bars, {"horizon": "session", "session": "09:30-16:00"}),
        "a tenth without volume": (bars.with_columns(volume=(rng.random(len(bars)) > 0.1) * 1.0), {}),
        "1M finer bars": (ft.resample(bars, "time", "10m"), {"detail": bars}),
        "pandas": (bars.to_pandas().set_index("time"), {}),
        "NumPy closes": (path[:, 3], {}),
        "2,500 bars": (bars[:2500], {}),
        "2,500 bars, pandas": (bars[:2500].to_pandas(), {}),
    }
    for folder in (one for one in sys.argv[1:] if not one.startswith("--")):
        for file in sorted(Path(folder).glob("*.parquet")):
            work[file.name] = (pl.read_parquet(file), {"profit": 0.001, "stop": 0.001, "horizon": "30m"})
    return [
        [name, seconds(timed(partial(ft.triple_barrier, data, **box | more)))]
        for name, (data, more) in work.items()
    ]


def memory():
    """Run in a process of its own, which builds the bars in place so that its peak so far is the input."""
    close = np.random.default_rng(0).normal(0, 0.0001, 50_000_000)
    np.exp(close.cumsum(out=close), out=close)
    bars = pl.DataFrame({"time": np.arange(len(close)), "close": close})
    ft.triple_barrier(bars, np.arange(0, len(bars), 50), profit=0.01, stop=0.01, horizon=10_000)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = bars.estimated_size()
    print(
        f"\n50M bars, 1M events: the input is {size / 1e6:,.0f} MB, and the whole process peaks at "
        f"{peak / 1e6:,.0f} MB ({peak / size:.2f}×)."
    )


if __name__ == "__main__" and "--memory" in sys.argv:
    memory()
elif __name__ == "__main__":
    print_machine(*(name.split()[0] for name in PEERS))
    # A child starts with its parent's peak, so this comes first.
    subprocess.run([sys.executable, __file__, "--memory"], check=True)
    print_table(
        ["Work", "firsttouch", *PEERS, "Against the fastest"],
        [
            against_peers("1M closes, 5 bars", walk(1, 1_000_000, 0.01), 1, 0.02, 0.01, 5),
            against_peers("1M closes, 1,000 bars", walk(1, 1_000_000, 0.001), 1, 0.022, 0.022, 1000),
            against_peers("10M closes, 100,000 events", walk(1, 10_000_000, 0.001), 100, 0.07, 0.07, 10_000),
            against_peers("500 symbols × 5,000 bars", walk(500, 5000, 0.01), 1, 0.02, 0.01, 5),
        ],
    )
    print_table(["Work", "firsttouch"], other_paths())
