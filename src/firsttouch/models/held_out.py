"""Scores for past trades from models that did not train on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.cv.timeline import Timeline
from firsttouch.models.calibration import from_log_odds, log_odds

_MEMORISING = 0.1


def held_out_scores(
    fit_and_score: Callable[[Array, Array], Array],
    labels: Array,
    folds: list[tuple[Array, Array]],
    wanted: Array,
) -> tuple[Array, Array]:
    """A score for each `wanted` row from a model trained on the other purged folds; NaN if there was none.

    `fit_and_score(train, test)` trains on some rows and scores others. The second answer has the folds brought to
    one level. A fold that won often is scored by a model that saw few wins, and to a calibration that would read
    as scores that point the wrong way.
    """
    scores, levels = np.full(len(wanted), np.nan), np.full(len(wanted), np.nan)
    for train, test in folds:
        tested = np.isin(wanted, test, kind="table")
        if tested.any() and labels[train].any() and not labels[train].all():
            scores[tested] = fit_and_score(train, wanted[tested])
            levels[tested] = log_odds(scores[tested]).mean()
    if np.isnan(scores).all():
        return scores, scores
    return scores, from_log_odds(log_odds(scores) - levels + np.nanmean(levels))


def memorised(own_scores: Array, held_out: Array, labels: Array) -> Array:
    """The part of each score that comes from having trained on that very trade.

    A model that memorises moves its score from the held-out one toward the label: the nearest neighbour all
    the way, a linear model hardly at all. The latter's own scores are the better guide to its next ones.
    """
    known = ~np.isnan(held_out)
    moved, surprise = np.where(known, own_scores - held_out, 0.0), (labels - held_out)[known]
    if known.any() and np.mean((surprise - surprise.mean()) * moved[known]) > _MEMORISING * surprise.var():
        return moved
    return np.zeros(len(labels))


def purged_folds(
    count: int, trades: pl.DataFrame | None, n_splits: int, embargo: Any
) -> list[tuple[Array, Array]]:
    """The training and test rows of `PurgedKFold`; without trades, of runs of rows. None if times are too few."""
    if trades is None:
        rows = np.arange(count)
        return [(np.delete(rows, test), test) for test in np.array_split(rows, n_splits)]
    if trades["time"].n_unique() < n_splits:
        return []
    timeline = Timeline(trades.select("time", "exit_time"), n_splits)
    masks = (timeline.masks(group, timeline.stretch(embargo, "embargo")) for group in range(n_splits))
    return [(np.flatnonzero(train), np.flatnonzero(test)) for test, train in masks]
