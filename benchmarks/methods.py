"""CUSUM, trend scanning, fractional differencing, VPIN, resampling and HRP beside other libraries.

Run with the benchmark extra: python benchmarks/methods.py DATA

DATA is a folder with prices/tech.parquet (daily bars of many symbols) and intraday/ibm-trades-2013-10.parquet
(time, price, volume). Answers are compared on those files, and speed on a simulated tape of 10M trades.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pymlfinance
from finmlkit.bar import logic
from finmlkit.bar.base import comp_bar_ohlcv
from finmlkit.sampling.filters import cusum_filter
from ml4t.engineer import bars as ml4t_bars
from ml4t.engineer.features.fdiff import ffdiff
from ml4t.engineer.labeling import trend_scanning_labels
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform
from skfolio.optimization import HierarchicalRiskParity
from statsmodels.tsa.stattools import adfuller
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft

ROWS = 10_000_000
OHLCV = ["open", "high", "low", "close", "volume"]
Row = tuple[str, str, str]


def close_to(ours: Any, theirs: Any, tolerance: float = 1e-9) -> str:
    """Fail unless the answers agree, and say how well they do."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.shape == theirs.shape, (ours.shape, theirs.shape)
    gap = np.max(np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1))
    assert gap <= tolerance, gap
    return f"{len(ours):,} rows, " + (f"equal within {gap:.0e}" if gap else "equal")


def with_sides(tape: pl.DataFrame) -> pl.DataFrame:
    """The tape as ml4t-engineer wants it, with every trade given a side by the tick rule."""
    signs = pl.col("price").diff().sign().replace(0, None).forward_fill().fill_null(1)
    return tape.rename({"time": "timestamp"}).with_columns(side=signs)


def agreement_on_trades(tape: pl.DataFrame) -> Iterator[Row]:
    price, volume = tape["price"].to_numpy().copy(), tape["volume"].to_numpy().astype(float)
    events = ft.cusum(tape, 0.001).arg_true()
    yield "cusum", "finmlkit", close_to(events, cusum_filter(price, np.array([0.001])))
    yield "cusum", "pymlfinance", close_to(events, pymlfinance.data.cusum_filter(np.log(price), 0.001))

    signed = with_sides(tape)
    samplers = {
        ("tick", 100): ml4t_bars.TickBarSampler,
        ("volume", 20_000): ml4t_bars.VolumeBarSampler,
        ("dollar", 5e6): ml4t_bars.DollarBarSampler,
        ("imbalance", 40): ml4t_bars.FixedTickImbalanceBarSampler,
        ("volume-imbalance", 10_000): ml4t_bars.FixedVolumeImbalanceBarSampler,
    }
    for (by, size), sampler in samplers.items():
        theirs = sampler(size).sample(signed)[OHLCV]
        yield f"{by} bars", "ml4t-engineer", close_to(ft.resample(signed, by, size)[OHLCV], theirs)
    groups = tape.to_pandas().set_index("time").resample("1min", closed="left", label="right")
    minutes = groups["price"].ohlc().assign(volume=groups["volume"].sum()).dropna()[:-1]
    ours = ft.resample(tape, "time", "1m")
    assert ours["time"].to_list() == minutes.index.to_list()
    yield "time bars", "pandas", close_to(ours[OHLCV], minutes)
    carried = len(logic._dollar_bar_indexer(price, volume, 5e6)) - 1
    yield "dollar bars", "finmlkit", f"{len(ft.resample(tape, 'dollar', 5e6)):,} bars against {carried:,}"

    # With trades of one size no bucket overflows. The first, before any move, is a matter of convention.
    even = signed.with_columns(volume=1.0)
    theirs = pymlfinance.features.vpin(np.ones(len(tape)), price, 200.0, 50)
    ours = ft.vpin(even, 200)[200 * 50 - 1 :: 200].to_numpy()
    yield "vpin, sizes set to 1", "pymlfinance", close_to(ours[1:], theirs[1:])
    theirs = pymlfinance.features.vpin(volume, price, 20_000.0, 50)
    at_buckets = ft.vpin(tape, 20_000).drop_nulls().rle().struct["value"]
    yield "vpin, real sizes", "pymlfinance", f"mean {at_buckets.mean():.3f} against {theirs.mean():.3f}"


def agreement_on_bars(bars: pl.DataFrame) -> Iterator[Row]:
    close = bars.filter(symbol="AAPL")["adj_close"]
    logs = np.log(close.to_numpy())
    ours = ft.fracdiff(close, 0.4, form="log").drop_nulls()
    theirs = pymlfinance.sampling.frac_diff_ffd(logs, 0.4, 1e-4)
    yield "fracdiff", "pymlfinance", close_to(ours, theirs[-len(ours) :])
    yield "fracdiff", "ml4t-engineer", close_to(ours, ffdiff(pl.Series(logs), 0.4, 1e-4)[-len(ours) :])

    def passes(d: float) -> bool:
        return (
            adfuller(ffdiff(pl.Series(logs), d, 1e-4)[len(ft.fracdiff_weights(d)) - 1 :], 1, autolag=None)[1]
            <= 0.05
        )

    found = ft.smallest_stationary_d(close, form="log")
    assert found == next(step / 20 for step in range(21) if passes(step / 20))
    yield "smallest d", "statsmodels' adfuller", f"{found}, equal"
    yield (
        "smallest d",
        "pymlfinance",
        f"{found} against {pymlfinance.sampling.find_min_d(logs, 1, 0.05, 1e-4):.2f}",
    )

    trends = ft.trend_scanning(close)["t_value", "window"].drop_nulls()
    scans = pymlfinance.labeling.trend_scanning_labels(close.to_numpy(), None, 20, 5)[: len(trends)]
    yield (
        "trend scanning",
        "pymlfinance",
        close_to(trends, [(one.t_stat, one.best_window) for one in scans], 1e-6),
    )
    table = trend_scanning_labels(close[-1000:].to_frame("close"), 5, 20)["t_value", "optimal_window"][:981]
    yield "trend scanning", "ml4t-engineer", close_to(trends[-981:], table, 1e-6)

    wide = bars.pivot("symbol", index="date", values="adj_close").sort("date").drop("date").tail(1001)
    returns = wide.select(pl.all().pct_change())[1:].to_numpy()
    returns = np.ascontiguousarray(returns[:, ~np.isnan(returns).any(axis=0)])
    ours = ft.hrp(returns).to_numpy()
    distance = np.sqrt(np.clip(1 - np.corrcoef(returns.T), 0, None) / 2)
    yield "hrp", "SciPy's order, bisected in NumPy", close_to(ours, bisected(returns, pdist(distance)))
    others = {
        "the same, clustering the distances themselves": bisected(
            returns, squareform(distance, checks=False)
        ),
        "pymlfinance": pymlfinance.features.hrp_weights(returns),
        "skfolio": HierarchicalRiskParity().fit(returns).weights_,
    }
    for name, theirs in others.items():
        risks = " against ".join(f"{(returns @ weights).std():.3%}" for weights in (ours, theirs))
        yield "hrp", name, f"{np.abs(ours - theirs).sum() / 2:.1%} of capital differs; daily risk {risks}"


def bisected(returns: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """HRP for the single-linkage order of these distances."""
    weights, variance, clusters = (
        np.ones(returns.shape[1]),
        returns.var(axis=0),
        [leaves_list(linkage(distances))],
    )
    for assets in clusters:
        if len(assets) > 1:
            halves = np.split(assets, [len(assets) // 2])
            risks = [np.average(returns[:, half], 1, 1 / variance[half]).var() for half in halves]
            for half, risk in zip(halves, risks, strict=True):
                weights[half] *= 1 - risk / sum(risks)
            clusters += halves
    return weights


def simulated_tape() -> pl.DataFrame:
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "time": pl.Series(1_700_000_000 * 10**9 + random.integers(0, 10**9, ROWS).cumsum()).cast(
                pl.Datetime("ns")
            ),
            "price": 100 * np.exp(random.normal(0, 1e-4, ROWS).cumsum()),
            "volume": random.integers(1, 500, ROWS).astype(float),
        }
    )


def speeds() -> Iterator[list[str]]:
    tape = simulated_tape()
    ticks, price, volume = (column.to_physical().to_numpy().copy() for column in tape)
    tenth, closes = ROWS // 10, tape.select(close="price")
    signed = with_sides(tape)

    def race(
        work: str, ours: Callable[[Any], Any], data: Any, peers: dict[str, Callable[[], Any]]
    ) -> list[str]:
        """A peer whose name ends in * is timed on a tenth of the rows, and its time multiplied by ten."""
        took, small = (
            best_time(lambda: ours(data), budget=1),
            best_time(lambda: ours(data[: len(data) // 10])),
        )
        times = {
            name: best_time(peer, repeats=3, budget=0.7) * (10 if name[-1] == "*" else 1)
            for name, peer in peers.items()
        }
        listed = ", ".join(f"{name} {seconds(times[name])}" for name in sorted(times, key=times.__getitem__))
        return [work, seconds(small), seconds(took), listed, f"{min(times.values()) / took:.1f}×"]

    peers: dict[str, Callable[[], Any]] = {
        "pymlfinance": lambda: pymlfinance.data.cusum_filter(np.log(price), 0.002),
        "finmlkit": lambda: cusum_filter(price, np.array([0.002])),
    }
    yield race("cusum", lambda data: ft.cusum(data, 0.002), closes, peers)
    peers = {"pymlfinance*": lambda: pymlfinance.labeling.trend_scanning_labels(price[:tenth], None, 20, 5)}
    yield race("trend scanning, 5 to 20", ft.trend_scanning, closes, peers)
    peers = {
        "pymlfinance": lambda: pymlfinance.sampling.frac_diff_ffd(price, 0.4, 1e-4),
        "ml4t-engineer*": lambda: ffdiff(tape["price"][:tenth], 0.4, 1e-4),
    }
    yield race("fracdiff, 282 weights", lambda data: ft.fracdiff(data, 0.4), closes, peers)
    rising = price + np.arange(ROWS) / 10_000  # so that neither stops at d = 0
    yield race(
        "smallest d, in steps of 0.5",
        lambda data: ft.smallest_stationary_d(data, step=0.5),
        rising,
        {"pymlfinance*": lambda: pymlfinance.sampling.find_min_d(rising[:tenth], 1, 0.5, 1e-4)},
    )
    peers = {"pymlfinance": lambda: pymlfinance.features.vpin(volume, price, 25_000.0, 50)}
    yield race("vpin", lambda data: ft.vpin(data, 25_000), tape.drop("time"), peers)

    def finmlkit(cut: Callable[[], Any]) -> dict[str, Callable[[], Any]]:
        return {"finmlkit": lambda: comp_bar_ohlcv(price, volume, np.array(cut(), np.int64))}

    def ml4t(sampler: Any, rows: int = ROWS) -> dict[str, Callable[[], Any]]:
        return {"ml4t-engineer" + "*" * (rows < ROWS): lambda: sampler.sample(signed[:rows])}

    bars = {
        ("time", "5m"): finmlkit(lambda: logic._time_bar_indexer(ticks, 300.0)[1]),
        ("tick", 1000): finmlkit(lambda: logic._tick_bar_indexer(ticks, 1000))
        | ml4t(ml4t_bars.TickBarSampler(1000)),
        ("volume", 250_000): finmlkit(lambda: logic._volume_bar_indexer(volume, 250_000.0))
        | ml4t(ml4t_bars.VolumeBarSampler(250_000), tenth),
        ("dollar", 25e6): finmlkit(lambda: logic._dollar_bar_indexer(price, volume, 25e6))
        | ml4t(ml4t_bars.DollarBarSampler(25e6), tenth),
        ("imbalance", 32): ml4t(ml4t_bars.FixedTickImbalanceBarSampler(32), tenth),
    }
    for (by, size), peers in bars.items():
        yield race(f"{by} bars", lambda data, by=by, size=size: ft.resample(data, by, size), tape, peers)

    random = np.random.default_rng(0)
    returns = 0.01 * (
        random.normal(size=(1000, 500)) + random.normal(size=(1000, 5)) @ random.normal(size=(5, 500))
    )
    peers = {
        "pymlfinance": lambda: pymlfinance.features.hrp_weights(returns),
        "skfolio": lambda: HierarchicalRiskParity().fit(returns),
    }
    yield race("hrp, 500 assets, 1,000 rows", ft.hrp, returns, peers)
    reading = best_time(lambda: (ticks.max(), price.max(), volume.max()))
    yield ["(one thread reading the tape's three columns once)", "", seconds(reading), "", ""]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore", FutureWarning)
    print_machine("pymlfinance", "finmlkit", "ml4t-engineer", "skfolio")
    folder = Path(sys.argv[1])
    agreed = [
        *agreement_on_trades(pl.read_parquet(folder / "intraday" / "ibm-trades-2013-10.parquet")),
        *agreement_on_bars(pl.read_parquet(folder / "prices" / "tech.parquet")),
    ]
    print_table(["Method", "Compared with", "Result"], agreed)
    print_table(["Work", "A tenth of the rows", "10M rows", "Peers", "Against the fastest"], list(speeds()))
    print("\n\\* Timed on a tenth of the rows, and multiplied by ten.")
