"""How often whole studies say "helps": on markets with no edge, and as a planted edge grows.

python benchmarks/verdict.py alarms [MARKETS]    one logistic scenario a study, MARKETS of each kind
python benchmarks/verdict.py barriers [MARKETS]  the same for momentum, with its shorts and barriers
python benchmarks/verdict.py eight [MARKETS]     the default eight scenarios with the network
python benchmarks/verdict.py power [MARKETS]     an edge that a feature of the user's shows, MARKETS a size
python benchmarks/verdict.py learned [MARKETS]   the simulator's edge, left to the standard features
"""

import sys

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy.signal import lfilter
from timing import print_table

import firsttouch as ft

TESTED_BARS = 882  # three and a half years
ONE_SCENARIO = {"primary": "macd", "refit": "monthly", "model": "logistic"}
NO_EDGE = {
    "drift, correlation 0.3": {},
    "no drift, no correlation": {"drift": 0.0, "correlation": 0.0},
    "strong drift, correlation 0.6": {"drift": 0.0008, "correlation": 0.6},
    "fat tails (t with 3 degrees)": {"tails": 3},
    "closes only, 1% bid-ask bounce": {"closes_only": True, "bounce": 0.01},
    "one symbol": {"symbols": 1},
}
SHOWN_EDGES, LEARNED_EDGES = (0.02, 0.04, 0.06, 0.08, 0.1, 0.12), (0.05, 0.1)


def with_shown_edge(bars, edge, seed):
    """Adds to each return a state with a half-life of 20 bars, and gives that state as a feature."""
    shape, memory = (bars["symbol"].n_unique(), -1), 0.5 ** (1 / 20)
    shocks = np.random.default_rng([seed, 1]).normal(size=len(bars)).reshape(shape)
    state = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)
    growth = np.exp(edge * 0.018 * (state.cumsum(axis=1) - state)).ravel()
    features = bars.select("time", "symbol", state=state.ravel())
    return bars.with_columns(pl.col("open", "high", "low", "close") * growth), {"features": features}


def outcome(market, tested, settings):
    """Whether any scenario helps, whether any hurts, and the first one's change in Sharpe ratio."""
    market = dict(market)
    shown = market.pop("shown_edge", None)
    bars = ft.simulate(**market)
    if shown is not None:
        bars, own = with_shown_edge(bars, shown, market["seed"])
        settings = settings | own | {"standard_features": False}
    start = bars["time"].unique().sort()[-tested]
    summary = ft.study(bars, start=start, seed=market["seed"], progress=False, **settings).summary
    verdicts = summary["verdict"].to_list()
    return "helps" in verdicts, "hurts" in verdicts, (summary["sharpe"][1] or 0.0) - summary["sharpe"][0]


def outcomes(market, seeds, tested, settings):
    jobs = (delayed(outcome)(market | {"seed": seed}, tested, settings) for seed in seeds)
    return np.array(Parallel(-1)(jobs))


def share(flags):
    return f"{int(flags.sum())} ({flags.mean():.1%})"


def false_alarms(count, size, tested, settings, first_seed):
    found = {}
    for at, (name, kind) in enumerate(NO_EDGE.items()):
        seeds = range(first_seed + 10_000 * at, first_seed + 10_000 * at + count)
        found[name] = outcomes(size | kind, seeds, tested, settings)
    found["all"] = np.vstack(list(found.values()))
    rows = [(name, len(rows), share(rows[:, 0]), share(rows[:, 1])) for name, rows in found.items()]
    print_table(("Market with no edge", "Studies", "Any helps", "Any hurts"), rows)


def power(count, kind, edges):
    rows = []
    for edge in edges:
        found = outcomes({kind: edge}, range(200_000, 200_000 + count), TESTED_BARS, ONE_SCENARIO)
        gain = f"{found[:, 2].mean():+.2f} ± {found[:, 2].std() / np.sqrt(count):.2f}"
        rows.append((edge, gain, count, share(found[:, 0])))
    print_table(("Planted edge", "Mean change in Sharpe ratio", "Studies", "Helps"), rows)


def main(part, count=None):
    if part == "alarms":
        false_alarms(int(count or 40), {}, TESTED_BARS, ONE_SCENARIO, 0)
    elif part == "barriers":
        false_alarms(
            int(count or 20),
            {"symbols": 10, "bars": 1250},
            504,
            ONE_SCENARIO | {"primary": "momentum"},
            300_000,
        )
    elif part == "eight":
        false_alarms(int(count or 70), {"symbols": 10, "bars": 1250}, 252, {}, 100_000)
    elif part == "power":
        power(int(count or 60), "shown_edge", SHOWN_EDGES)
    else:
        power(int(count or 30), "edge", LEARNED_EDGES)


if __name__ == "__main__":
    main(*sys.argv[1:])
