"""How often the verdict says "helps": on markets with no edge, and as a planted edge grows.

With stand-in filters, which need no training:

python benchmarks/verdict.py tilts [MARKETS]     filters with a tilt but no skill, on MARKETS of each kind
python benchmarks/verdict.py real FILE...        random filters on files of real daily bars
python benchmarks/verdict.py known [MARKETS]     a filter that knows the planted edge, MARKETS a size

With whole studies:

python benchmarks/verdict.py alarms [MARKETS]    one scenario a study, on MARKETS of each kind
python benchmarks/verdict.py barriers [MARKETS]  the same for momentum, with its shorts and barriers
python benchmarks/verdict.py eight [MARKETS]     all the default scenarios
python benchmarks/verdict.py power [MARKETS]     an edge that a feature of the user's shows, MARKETS a size
python benchmarks/verdict.py learned [MARKETS]   the simulator's edge, left to the default features
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from timing import print_table
from verdict_markets import NO_EDGE, with_shown_edge

import firsttouch as ft
from firsttouch.portfolio import Rules, open_market, prepare_trades, run_portfolio
from firsttouch.verdict import Filtered, judge

TESTED_BARS, WARM_UP = 882, 250  # three and a half years, and one
PRIMARIES = ("macd", "macd-rsi", "momentum")
EDGES = {"macd": (0.035, 0.05, 0.08), "macd-rsi": (0.02, 0.04, 0.055), "momentum": (0.025, 0.04, 0.06)}
LEARNED_EDGES = (0.05, 0.1)

RETURN = pl.col("close").pct_change()
TILTS = {
    "random": pl.col("noise"),
    "longs": pl.col("side") + pl.col("noise"),
    "calm symbols": -RETURN.rolling_std(60),
    "volatile symbols": RETURN.rolling_std(60),
    "high beta": pl.rolling_cov(RETURN, "market", window_size=120) / pl.col("market").rolling_var(120),
    "narrow bars": pl.col("low") / pl.col("high"),
    "against the last bar": -pl.col("side") * RETURN,
    "against the last year": -pl.col("side") * pl.col("close").pct_change(240),
    "few trades": pl.col("slow_noise"),
}


class Backtests:
    """One primary on one market, ready to judge any scores."""

    def __init__(self, bars, primary, start, rules=None):
        signals = ft.primary_signals(bars, primary)
        barriers = {"profit": 0.02, "stop": 0.01, "horizon": 5}
        exits = {"exits": signals["exit"]} if "exit" in signals.columns else barriers
        self.side, self.rules = signals["side"].fill_null(0).to_numpy(), rules
        trades = ft.triple_barrier(bars, self.side, entry="next", **exits)
        self.trades = prepare_trades(open_market(bars, start=start), trades)
        self.unfiltered = run_portfolio(self.trades, rules=rules).returns

    def judge(self, scores, cutoff, *, ranks=True):
        """`scores` has one value a bar."""
        scores = np.asarray(scores)[self.side != 0]
        size, rank = scores > cutoff, scores if ranks else None
        returns = run_portfolio(self.trades, size, rank, self.rules).returns
        filtered = Filtered("", self.trades, size, returns, self.unfiltered, rank, self.rules)
        (found,) = judge([filtered], random_filters=0)
        return {
            "helps": found.verdict == "helps",
            "hurts": found.verdict == "hurts",
            "t": found.t,
            "gain": found.sharpe_change,
            "detectable": found.detectable_gain,
        }


def noise(bars, random, life=1):
    """A random number for each bar, which lasts for `life` bars."""
    return random.random(len(bars) // life + 2).repeat(life)[random.integers(life) :][: len(bars)]


def tilted(name, seed):
    raw, random = NO_EDGE[name](seed, bars=WARM_UP + TESTED_BARS), np.random.default_rng([seed, 2])
    start = raw["time"][WARM_UP]
    bars = raw.with_columns(noise=noise(raw, random), slow_noise=noise(raw, random, 40))
    bars = bars.with_columns(market=RETURN.over("symbol")).with_columns(pl.mean("market").over("time"))
    if "high" not in bars.columns:
        bars = bars.with_columns(high=pl.col("close") * (1 + RETURN.abs()), low="close")
    primary = PRIMARIES[seed % len(PRIMARIES)]
    backtests, rows = Backtests(raw, primary, start), []
    earlier = (raw["time"] < start).to_numpy() & (backtests.side != 0)
    for tilt, formula in TILTS.items():
        scores = bars.with_columns(side=backtests.side).select(formula.over("symbol")).to_series().to_numpy()
        known = scores[earlier & np.isfinite(scores)]
        cutoff = np.quantile(known, 0.9 if tilt == "few trades" else 0.5) if len(known) else 0.0
        rows.append({"market": name, "primary": primary, "tilt": tilt} | backtests.judge(scores, cutoff))
    return rows


def random_on_real(path, primary, count=40):
    bars = ft.read_bars(path).sort("symbol", "time")
    times, random = bars["time"].unique().sort(), np.random.default_rng(0)
    rules = Rules(slots=20, fractional=True, fee_rate=0.0005)
    backtests = Backtests(bars, primary, times[len(times) // 3], rules)
    kinds = ((1, 0.5, True), (40, 0.5, True), (40, 0.9, True), (40, 0.5, False)) * (count // 4)
    return [
        {"bars": Path(path).stem} | backtests.judge(noise(bars, random, life), cutoff, ranks=ranks)
        for life, cutoff, ranks in kinds
    ]


def known_edge(primary, edge, seed, common=False):
    bars, state = with_shown_edge(ft.simulate(bars=100 + TESTED_BARS, seed=seed), edge, seed, common=common)
    backtests = Backtests(bars, primary, bars["time"][100])
    name = f"{primary}, timing only" if common else primary
    return [{"primary": name, "edge": edge} | backtests.judge(state * backtests.side, 0.0)]


def studied(bars, tested, seed, **settings):
    """Whether any scenario helps, whether any hurts, and the first one's change in Sharpe ratio."""
    start = bars["time"].unique().sort()[-tested]
    summary = ft.study(bars, start=start, seed=seed, progress=False, **settings).summary
    verdicts, sharpe = summary["verdict"].to_list(), summary["sharpe"].fill_null(0)
    gains = {"gain": sharpe[1] - sharpe[0], "random gain": summary["random_sharpe"][1] - sharpe[0]}
    return {"helps": "helps" in verdicts, "hurts": "hurts" in verdicts} | gains


def study_without_edge(name, seed, size, tested, settings):
    return [{"market": name} | studied(NO_EDGE[name](seed, **size), tested, seed, **settings)]


def study_of_shown_edge(primary, edge, seed):
    bars, state = with_shown_edge(ft.simulate(seed=seed), edge, seed)
    own = {"features": bars.select("time", "symbol", state=state), "standard_features": False}
    found = studied(bars, TESTED_BARS, seed, primary=primary, refit="monthly", **own)
    return [{"primary": primary, "edge": edge} | found]


def study_of_learned_edge(edge, seed):
    bars = ft.simulate(edge=edge, seed=seed)
    return [{"edge": edge} | studied(bars, TESTED_BARS, seed, primary="macd", refit="monthly")]


def run(work, jobs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about the flawed opens, which are meant
        found = Parallel(-1)(delayed(work)(*job) for job in jobs)
    return pl.DataFrame([row for rows in found for row in rows]).fill_nan(None)


def show(rows, *by):
    """The counts of each verdict, and the means of the other measures."""
    means = [name for name in ("t", "gain", "random gain", "detectable") if name in rows.columns]
    lines = []
    for key, part in [*rows.group_by(by, maintain_order=True), (("all", "")[: len(by)], rows)]:
        counts = [f"{part[word].sum()} ({part[word].mean():.1%})" for word in ("helps", "hurts")]
        lines.append((*key, len(part), *counts, *(f"{part[name].mean():+.2f}" for name in means)))
    print_table((*by, "verdicts", "helps", "hurts", *(f"mean {name}" for name in means)), lines)


def without_edge(count, first_seed):
    return [
        (name, first_seed + 10_000 * at + seed) for at, name in enumerate(NO_EDGE) for seed in range(count)
    ]


def with_edge(count):
    return [
        (name, edge, 200_000 + seed) for name in PRIMARIES for edge in EDGES[name] for seed in range(count)
    ]


def main(part="", *arguments):
    count = int(arguments[0]) if arguments and part != "real" else 60
    small, monthly = {"symbols": 10, "bars": 1250}, {"refit": "monthly"}
    studies = {
        "alarms": (0, {}, TESTED_BARS, monthly | {"primary": "macd"}),
        "barriers": (300_000, small, 504, monthly | {"primary": "momentum"}),
        "eight": (100_000, small, 252, {}),
    }
    if part in studies:
        first_seed, *terms = studies[part]
        show(run(study_without_edge, [(*job, *terms) for job in without_edge(count, first_seed)]), "market")
    elif part == "real":
        show(run(random_on_real, [(path, name) for path in arguments for name in PRIMARIES]), "bars")
    elif part == "tilts":
        rows = run(tilted, without_edge(count, 400_000))
        show(rows, "market")
        show(rows, "tilt")
    elif part == "known":
        timing = [("macd", 0.11, 200_000 + seed, True) for seed in range(count)]
        show(run(known_edge, with_edge(count) + timing), "primary", "edge")
    elif part == "power":
        show(run(study_of_shown_edge, with_edge(count)), "primary", "edge")
    elif part == "learned":
        jobs = [(edge, 200_000 + seed) for edge in LEARNED_EDGES for seed in range(count)]
        show(run(study_of_learned_edge, jobs), "edge")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
