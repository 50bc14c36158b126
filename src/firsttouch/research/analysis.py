"""Measures of a scenario beyond its summary: over time, and under other cutoffs and costs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch import stats
from firsttouch.compiled import Array
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.steps.account import Scenario
from firsttouch.stats.jackknife import ratio


def drawdown(values: Array, starting_equity: float) -> Array:
    """How far each value lies under the highest so far, as a negative share."""
    return np.asarray(values / np.maximum(np.maximum.accumulate(values), starting_equity) - 1)


def period_gains(values: Array, starting_equity: float, periods: Array) -> Array:
    """The return from each period's last close to the next one's; NaN after ruin."""
    last = np.zeros(periods.max() + 1, np.int64)
    np.maximum.at(last, periods, np.arange(len(periods)))
    before = np.append(starting_equity, values[last[:-1]])
    return np.asarray(ratio(values[last], before) - 1)


def aucs(labels: Array, scores: Array, groups: Array, count: int) -> Array:
    """The AUC of all the signals, and then of each of `count` groups."""
    parts = (stats.auc(labels[groups == group], scores[groups == group]) for group in range(count))
    return np.array([stats.auc(labels, scores), *parts])


def by_cutoff(pipeline: Pipeline, refit: str, count: int) -> pl.DataFrame:
    """`precision`, `recall` and `sharpe` at each `cutoff`: a `keep`, or a `threshold` if one is set."""
    scores, rows = pipeline.scores[refit], []
    name, cutoffs = "keep", np.arange(1, count + 1) / count
    if pipeline.settings.threshold is not None:
        name, cutoffs = "threshold", np.quantile(scores["probability"].fill_null(0), 1 - cutoffs).round(4)
    for cutoff in sorted({*cutoffs.tolist(), getattr(pipeline.settings, name)}):
        moved = pipeline.with_settings(**{name: cutoff}).scenario(refit)
        pair = scores["won"].to_numpy(), moved.trades["accepted"].to_numpy()
        rows.append((cutoff, stats.precision(*pair), stats.recall(*pair), moved.backtest.summary["sharpe"]))
    return pl.DataFrame(rows, ["cutoff", "precision", "recall", "sharpe"], orient="row")


def by_slippage(scenario: Scenario, slippages: Sequence[float]) -> Array:
    """The Sharpe ratio of the same decisions at each slippage."""
    moved = (replace(scenario, rules=replace(scenario.rules, slippage=slippage)) for slippage in slippages)
    return np.array([one.backtest.summary["sharpe"] for one in moved])
