"""Weights, the sequential bootstrap and the splitters, beside the libraries that do the same jobs.

Run with the benchmark extra: python benchmarks/weights.py
"""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numba
import numpy as np
import pandas as pd
import polars as pl
import pymlfinance
from finmlkit.label.weights import average_uniqueness
from ml4t.engineer.labeling import uniqueness as ml4t
from skfolio.model_selection import CombinatorialPurgedCV
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.weights import METHODS

MILLION = 1_000_000


def trades_of(count: int, longest: int, shortest: int = 1) -> pl.DataFrame:
    """A trade on every bar."""
    bar, held = np.arange(count), np.random.default_rng(0).integers(shortest, longest + 1, count)
    return pl.DataFrame({"bar": bar, "bars_held": held, "time": bar, "exit_time": bar + held})


def once(call: Callable[[], Any]) -> float:
    """For a peer that is too slow to repeat, and needs no warming."""
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def row(work: str, ours: float, peers: dict[str, float]) -> list[str]:
    fastest = min(peers.values())
    others = ", ".join(f"{name} {seconds(took)}" for name, took in sorted(peers.items(), key=lambda p: p[1]))
    return [work, seconds(ours), others, f"{fastest / ours:,.1f}×"]


def use_up(splits: Iterable[Any]) -> None:
    for _ in splits:
        pass


def uniqueness(longest: int) -> list[str]:
    trades = trades_of(MILLION, longest)
    first, last = trades["bar"].to_numpy() + 1, trades["exit_time"].to_numpy().copy()
    pairs, bars = list(zip(first.tolist(), last.tolist(), strict=True)), int(last.max()) + 1
    numba.set_num_threads(1)  # finmlkit starts its threads once a trade, and is faster with one
    peers = {
        "pymlfinance": lambda: pymlfinance.sampling.average_uniqueness(pairs, bars),
        "finmlkit": lambda: average_uniqueness(np.empty(bars, np.int64), first, last)[0],
    }
    for peer in peers.values():
        np.testing.assert_allclose(ft.uniqueness(trades), peer(), rtol=1e-8)
    times = {name: best_time(peer, budget=1) for name, peer in peers.items()}
    return row(
        f"uniqueness, 1M trades of up to {longest:,} bars", best_time(lambda: ft.uniqueness(trades)), times
    )


def bootstrap() -> list[str]:
    trades = trades_of(2000, 10)
    first, last = trades["bar"].to_numpy() + 1, trades["exit_time"].to_numpy()
    pairs, draws = list(zip(first.tolist(), last.tolist(), strict=True)), []

    def with_matrix() -> None:
        matrix = pymlfinance.sampling.get_indicator_matrix(pairs, int(last.max()) + 1)
        draws.extend(pymlfinance.sampling.seq_bootstrap(matrix, 2000, 0))

    few = once(lambda: ml4t.sequential_bootstrap(first, last, n_draws=50, random_state=0))
    times = {"pymlfinance": once(with_matrix), "ml4t-engineer (50 draws, times 40)": 40 * few}
    # The draws are random, so compare what they are for: the share of distinct trades among them.
    distinct = [len(set(ft.sequential_bootstrap(trades, seed=seed))) for seed in range(50)]
    assert abs(len(set(draws)) - np.mean(distinct)) < 4 * np.std(distinct)
    ours = best_time(lambda: ft.sequential_bootstrap(trades, seed=0), repeats=20)
    return row("sequential bootstrap, 2,000 trades", ours, times)


def k_fold() -> list[str]:
    trades = trades_of(MILLION, 10)
    pairs = trades["time", "exit_time"].rows()

    def peer() -> Any:
        folds = pymlfinance.modeling.PurgedKFold(10).split(pairs, MILLION)
        return ((fold.train, fold.test) for fold in folds)  # the rows reach Python only when they are read

    for (train, test), fold in zip(ft.PurgedKFold(trades, 10).split(), peer(), strict=True):
        assert np.array_equal(test, fold[1])
        assert np.array_equal(train, fold[0])
    ours = best_time(lambda: use_up(ft.PurgedKFold(trades, 10).split()))
    return row(
        "purged 10-fold, 1M trades", ours, {"pymlfinance": best_time(lambda: use_up(peer()), budget=1)}
    )


def combinatorial() -> list[str]:
    """skfolio purges a fixed number of rows, so here every trade is as long as that."""
    trades, X = trades_of(MILLION, 5, shortest=5), np.empty((MILLION, 1))
    peer = CombinatorialPurgedCV(10, 2, purged_size=5)
    for ours, theirs in zip(ft.CombinatorialPurgedCV(trades, 10, 2).split(), peer.split(X), strict=True):
        assert np.array_equal(ours[0], theirs[0])
        assert np.array_equal(ours[1], np.concatenate(theirs[1]))
    took = best_time(lambda: use_up(ft.CombinatorialPurgedCV(trades, 10, 2).split()))
    times = {"skfolio": best_time(lambda: use_up(peer.split(X)), budget=2)}
    return row("combinatorial (10, 2), 1M trades", took, times)


def alone() -> list[list[str]]:
    """Work that no peer does, or does at this size."""
    calls: dict[str, Callable[[], Any]] = {}
    for count, longest in ((MILLION // 10, 10), (MILLION, 10), (MILLION, 1000)):
        work = f"sequential bootstrap, {count:,} trades of up to {longest:,} bars"
        calls[work] = partial(ft.sequential_bootstrap, trades_of(count, longest), seed=0)
    calls["uniqueness, 1M trades, pandas"] = partial(
        ft.uniqueness, pd.DataFrame(trades_of(MILLION, 10).to_dict())
    )
    calls["uniqueness, 10M trades"] = partial(ft.uniqueness, trades_of(10 * MILLION, 10))
    calls["uniqueness, 2,500 trades"] = partial(ft.uniqueness, trades_of(2500, 10))
    panel = as_bars(ft.simulate(symbols=100, bars=3000))
    closed = ft.triple_barrier(panel, profit=0.04, stop=0.03, horizon=20).drop_nulls("exit_time")
    closed = closed.sort("exit_time", maintain_order=True)
    for method in METHODS[1:]:
        weigh = partial(ft.sample_weights, closed, method, bars=panel, classes=closed["label"] > 0)
        calls[f"{method} weights, 300,000 trades of 100 symbols"] = weigh
    calls["the same, with decay"] = partial(weigh, decay=0.5)
    calls["purged 5-fold of those"] = lambda: use_up(ft.PurgedKFold(closed, 5, embargo=5).split())
    return [[work, seconds(best_time(call, budget=1))] for work, call in calls.items()]


if __name__ == "__main__":
    print_machine("pymlfinance", "finmlkit", "ml4t-engineer", "skfolio")
    compared = [uniqueness(10), uniqueness(1000), bootstrap(), k_fold(), combinatorial()]
    print_table(["Work", "firsttouch", "Peers", "Against the fastest"], compared)
    print_table(["Work", "firsttouch"], alone())
