"""Hudson & Thames' meta-labeling simulation, through the public functions.

    python benchmarks/hudson_thames.py [RUNS]      the reported figures, on seeds from 0
    python benchmarks/hudson_thames.py --choose    the comparison that chose our model, on seeds from 100,000

The experiment and the published means are from github.com/hudson-and-thames/meta-labeling (ensemble_learning).
"""

import sys

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from timing import print_table

import firsttouch as ft

BLOCKS, STEPS, NOISE = 333, 30, 0.014543365
COEFFICIENTS, FIRST_LAGS = np.array([0.25, -0.20, 0.35]), np.array([0.032, 0.020, -0.042])
LAGS, ALL = ["r0", "r1", "r2"], ["r0", "r1", "r2", "flag"]

PUBLISHED = {
    "primary alone": (-1.221, None, None),
    "logistic regression on three lagged returns": (0.006, LAGS, {"model": "logistic"}),
    "the same, plus the late regime flag": (0.792, ALL, {"model": "logistic"}),
    "LightGBM with its defaults": (1.343, ALL, {"model": LGBMClassifier(verbose=-1, n_jobs=1)}),
}
CONTENDERS = {
    "boosting": {"model": "boosting"},
    "network": {"model": "network"},
    "network, 60 epochs": {"model": ft.Network(epochs=60)},
    "network, 60 epochs, 3 seeds": {"model": ft.Network(epochs=60), "seeds": 3},
    "network, 60 epochs, rate 0.003, 3 seeds": {
        "model": ft.Network(epochs=60, learning_rate=0.003),
        "seeds": 3,
    },
}
CHOSEN = "network, 60 epochs, 3 seeds"


def market(seed):
    """Closes, and what is known at each: the last three returns and the regime five steps ago."""
    random = np.random.default_rng(seed)
    regime = random.choice(3, BLOCKS, p=(0.64, 0.20, 0.16))
    lags, steps = np.tile(FIRST_LAGS, (BLOCKS, 1)), []
    for _ in range(STEPS):
        expected = np.where(regime > 0, -0.0001 - lags @ COEFFICIENTS, lags @ COEFFICIENTS)
        steps.append(expected + random.normal(0, NOISE * np.where(regime == 2, 2, 1)))
        lags = np.column_stack([steps[-1], lags[:, :2]])
    table = pl.DataFrame({"r0": np.column_stack(steps).ravel(), "flag": np.repeat(regime > 0, STEPS) * 1.0})
    r0 = pl.col("r0")
    return table.with_columns(
        close=(1 + r0).cum_prod(), r1=r0.shift(1), r2=r0.shift(2), flag=pl.col("flag").shift(5)
    ).drop_nulls()


def sharpe_ratios(seed, strategies):
    table = market(seed)
    signal = table["r0"] > 0
    trades = ft.triple_barrier(table["close"], signal, horizon=1)
    closed = trades["realized_return"].is_not_null()
    trades, features, split = (
        trades.filter(closed),
        table.filter(signal).filter(closed),
        int(0.6 * len(table)),
    )
    past = trades["bar"] + trades["bars_held"] <= split
    tested, ratios = trades.filter(~past), []
    for columns, settings in strategies:
        taken = np.ones(len(tested))
        if settings:
            labeler = ft.MetaLabeler(weights="none", threshold=0.5, random_state=seed, **settings)
            labeler.fit(features[columns].filter(past), ft.meta_labels(trades.filter(past)))
            taken = labeler.predict(features[columns].filter(~past))
        returns = np.zeros(len(table) - split)
        returns[tested["bar"] - split] = taken * tested["realized_return"].to_numpy()
        ratios.append(ft.stats.sharpe_ratio(returns, periods_per_year=252))
    return ratios


def means(seeds, strategies):
    ratios = np.array(Parallel(-1)(delayed(sharpe_ratios)(seed, strategies) for seed in seeds))
    errors = ratios.std(axis=0) / np.sqrt(len(ratios))
    return [f"{mean:.3f} ± {error:.3f}" for mean, error in zip(ratios.mean(axis=0), errors, strict=True)]


def main(arguments):
    if arguments == ["--choose"]:
        found = means(range(100_000, 100_040), [(ALL, settings) for settings in CONTENDERS.values()])
        return print_table(("Model", "Mean Sharpe ratio"), list(zip(CONTENDERS, found, strict=True)))
    rows = PUBLISHED | {f"their best ensemble; our {CHOSEN}": (1.411, ALL, CONTENDERS[CHOSEN])}
    rows["their best ensemble; our default model"] = (1.411, ALL, {"model": "ridge"})
    found = means(range(int(arguments[0]) if arguments else 200), [row[1:] for row in rows.values()])
    published = [row[0] for row in rows.values()]
    return print_table(("Strategy", "Published", "Ours"), list(zip(rows, published, found, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1:])
