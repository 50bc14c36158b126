"""The numbers behind the report's charts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch import stats
from firsttouch.compiled import Array
from firsttouch.strategy.scenario import Scenario
from firsttouch.walkforward import Probe

_STRETCHES = 10
# The 97.5th percentile of Student's t, with 1 to 9 degrees of freedom.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def drawdown(values: Array, starting_equity: float) -> Array:
    """How far each value lies under the highest so far, as a negative share."""
    return np.asarray(values / np.maximum(np.maximum.accumulate(values), starting_equity) - 1)


def period_gains(values: Array, starting_equity: float, periods: Array) -> Array:
    """The return from each period's last close to the next one's; NaN after ruin."""
    last = np.zeros(periods.max() + 1, np.int64)
    np.maximum.at(last, periods, np.arange(len(periods)))
    before = np.append(starting_equity, values[last[:-1]])
    return np.asarray(_ratio(values[last], before) - 1)


def group_means(groups: Array, values: Array, count: int) -> Array:
    """The mean of each of `count` groups; NaN for an empty one."""
    return _ratio(np.bincount(groups, values, count), np.bincount(groups, minlength=count))


def by_decile(key: Array, outcome: Array, steps: Array) -> pl.DataFrame:
    """The `decile`, `count`, mean `key`, mean `outcome` and its 95% `margin`, for each tenth of the keys.

    Rows with a missing value are left out. Equal keys stay together, so some tenths may be missing.
    """
    known = np.isfinite(key) & np.isfinite(outcome)
    key, outcome, steps = key[known], outcome[known], steps[known]
    ordered = np.sort(key)
    middle_ranks = np.searchsorted(ordered, key, "left") + np.searchsorted(ordered, key, "right")
    tenths = middle_ranks * 5 // max(len(key), 1)
    cells = _stretches(steps) * 10 + tenths
    sums, counts = (np.bincount(cells, part, _STRETCHES * 10).reshape(-1, 10) for part in (outcome, None))
    without_each = _ratio(sums.sum(axis=0) - sums, counts.sum(axis=0) - counts)
    table = {
        "decile": np.arange(1, 11),
        "count": counts.sum(axis=0),
        "key": group_means(tenths, key, 10),
        "outcome": group_means(tenths, outcome, 10),
        "margin": _margins(without_each[counts.any(axis=1)]),
    }
    return pl.DataFrame(table).filter(pl.col("count") > 0)


def importance(probe: Probe, labels: Array, steps: Array) -> pl.DataFrame:
    """Each `feature`'s `fall` in AUC when it is swapped and the 95% `margin`, largest first.

    `labels` and `steps` have one value for each tested signal. It is empty if there is no AUC.
    """
    known = np.isfinite(labels[probe.tested]) & np.isfinite(probe.scores).all(axis=0)
    won, stretches = labels[probe.tested][known] == 1, _stretches(steps[probe.tested][known])
    pairs = np.outer(*(np.bincount(stretches[side], minlength=_STRETCHES) for side in (won, ~won)))
    in_order = np.array([_pairs_in_order(scores[known], won, stretches) for scores in probe.scores])
    lost = in_order[0] - in_order[1:]

    def without_each(table: Array) -> Array:
        own = table.sum(axis=-1) + table.sum(axis=-2) - np.diagonal(table, axis1=-2, axis2=-1)
        return np.asarray(table.sum(axis=(-2, -1))[..., None] - own)

    table = {
        "feature": probe.names,
        "fall": _ratio(lost.sum(axis=(1, 2)), np.asarray(pairs.sum())),
        "margin": _margins(_ratio(without_each(lost), without_each(pairs)).T[np.unique(stretches)]),
    }
    return pl.DataFrame(table).drop_nans("fall").sort("fall", descending=True, maintain_order=True)


def aucs(labels: Array, scores: Array, groups: Array, count: int) -> Array:
    """The AUC of all the signals, and then of each of `count` groups."""
    parts = (stats.auc(labels[groups == group], scores[groups == group]) for group in range(count))
    return np.array([stats.auc(labels, scores), *parts])


def by_cutoff(scenario: Scenario, count: int) -> pl.DataFrame:
    """`precision`, `recall` and `sharpe` at each `cutoff`: a `keep`, or a `threshold` if one is set."""
    assert scenario.scores is not None
    settings, labels, rows = scenario.plan.settings, scenario.scores.label, []
    name, cutoffs = "keep", np.arange(1, count + 1) / count
    if settings.threshold is not None:
        name = "threshold"
        cutoffs = np.quantile(np.nan_to_num(scenario.scores.probability), 1 - cutoffs).round(4)
    for cutoff in sorted({*cutoffs.tolist(), getattr(settings, name)}):
        plan = replace(scenario.plan, settings=settings.model_copy(update={name: cutoff}))
        moved = replace(scenario, plan=plan)
        quality = stats.precision(labels, moved.accepted), stats.recall(labels, moved.accepted)
        rows.append((cutoff, *quality, moved.backtest.summary["sharpe"]))
    return pl.DataFrame(rows, ["cutoff", "precision", "recall", "sharpe"], orient="row")


def by_slippage(scenario: Scenario, slippages: Sequence[float]) -> Array:
    """The Sharpe ratio of the same decisions at each slippage."""
    rules = (replace(scenario.plan.rules, slippage=slippage) for slippage in slippages)
    return np.array([scenario.rerun(scenario.size, one).summary["sharpe"] for one in rules])


def _stretches(steps: Array) -> Array:
    """Ten runs of time with about as many signals each. Signals of one close stay together."""
    return np.asarray(np.searchsorted(np.sort(steps), steps) * _STRETCHES // max(len(steps), 1))


def _margins(without_each: Array) -> Array:
    """Half a 95% interval, from a statistic's values with each stretch left out in turn (the jackknife).

    Trades that overlap in time move together, so margins from single trades would be far too narrow.
    """
    count = len(without_each)
    if count < 2:
        return np.full(without_each.shape[1], np.nan)
    return np.asarray(_T[count - 2] * np.sqrt((count - 1) * without_each.var(axis=0)))


def _pairs_in_order(scores: Array, won: Array, stretches: Array) -> Array:
    """For winners of each stretch and losers of each, the pairs in which the winner scores higher."""
    order, losers = np.argsort(scores[~won]), scores[~won]
    below = np.zeros((len(order) + 1, _STRETCHES))
    below[np.arange(1, len(order) + 1), stretches[~won][order]] = 1
    below = below.cumsum(axis=0)
    ordered, winners = losers[order], scores[won]
    beaten = (
        below[ordered.searchsorted(winners, "left")] + below[ordered.searchsorted(winners, "right")]
    ) / 2
    return np.array([np.bincount(stretches[won], column, _STRETCHES) for column in beaten.T]).T


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0))
