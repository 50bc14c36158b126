"""How much each feature adds to the filter, out of sample: the AUC that is lost when it is swapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.features.block import FeatureNames
from firsttouch.models.fitted import FittedFilter
from firsttouch.models.history import History
from firsttouch.models.preparation import evenly
from firsttouch.stats.jackknife import STRETCHES, margins, ratio, stretches_of

IMPORTANCE_SCHEMA = pl.Schema(
    {"feature": pl.String, "importance": pl.Float64, "low": pl.Float64, "high": pl.Float64}
    | {"direction": pl.Int8, "group": pl.String}
    | dict.fromkeys(("group_importance", "group_low", "group_high"), pl.Float64)
)

_SCORED_ROWS = 400_000
"""Signals times swaps, over the whole study."""
_GROUPING_ROWS = 5_000
_TOGETHER = 0.7
"""The mean rank correlation from which features form a group."""


class Sample(NamedTuple):
    """Some tested signals, scored again with each swap."""

    rows: Array
    scores: Array
    """Swaps × signals."""
    won: Array
    direction: Array
    """For each feature, how much higher values raised the scores."""


@dataclass(frozen=True, eq=False)
class Permutations:
    """Scores a sample of the tested signals again, with a feature or a group taken from a random past signal."""

    history: History
    features: FeatureNames
    start: int
    """The timestamp from which signals are tested."""

    @cached_property
    def _groups(self) -> Array:
        """A number for each feature. Those that move together, either way, share one."""
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        if len(self.features.names) == 1:
            return np.zeros(1, np.int64)
        rows = evenly(self.history.count(self.start), _GROUPING_ROWS)
        sample = pl.DataFrame(self.history.values[rows], orient="row")
        ranks = sample.fill_nan(None).select(pl.all().rank().fill_null(strategy="mean")).fill_null(0)
        with np.errstate(all="ignore"):
            alike = np.abs(np.nan_to_num(np.corrcoef(ranks.to_numpy().T)))
        tree = linkage(squareform(1 - alike, checks=False), "average")
        return np.asarray(fcluster(tree, 1 - _TOGETHER, "distance") - 1)

    @cached_property
    def _swaps(self) -> tuple[Array, Array]:
        """The distinct sets of features to swap, the first being none; and each feature's and its group's."""
        alone, together = np.eye(len(self._groups), dtype=bool), self._groups[:, None] == self._groups
        sets, places = np.unique(np.vstack([alone[:1] & False, alone, together]), axis=0, return_inverse=True)
        return sets, places.ravel()[1:].reshape(2, -1)

    def sample(self, fitted: FittedFilter, rows: slice, seed: int) -> Sample:
        """Score a sample of some rows of the history, which the filter has not seen."""
        values, (sets, (alone, _)), count = self.history.values, self._swaps, rows.stop - rows.start
        share = _SCORED_ROWS / len(sets) / (len(values) - self.history.count(self.start))
        picked = rows.start + evenly(count, max(1, round(count * share)))
        own, side = values[picked], self.history.side[picked]
        donors = values[np.random.default_rng(seed).integers(rows.start, size=len(picked))]
        swapped = np.where(sets[:, None, :], donors, own).reshape(-1, values.shape[1])
        scores = fitted.assess_values(swapped, np.tile(side, len(sets))).score.reshape(len(sets), -1)
        toward = np.where(self.features.directional & fitted.scorer.encoder.sided, side[:, None], 1)
        direction = np.nansum(np.sign(donors - own) * toward * (scores[alone] - scores[0]).T, axis=0)
        return Sample(picked, scores, self.history.wins(fitted.min_return)[picked], direction)

    def table(self, samples: Sequence[Sample], steps: Array) -> pl.DataFrame:
        """One row a feature, the most important first. `steps` has the close of each row of the bars."""
        if not samples:
            return pl.DataFrame(schema=IMPORTANCE_SCHEMA)
        picked, scores, won, _ = map(np.hstack, zip(*samples, strict=True))
        falls, margin = auc_falls(scores, won, steps[self.history.trades["row"].to_numpy()[picked]])
        table = {"feature": self.features.names, "group": self._groups}
        for prefix, places in zip(("", "group_"), self._swaps[1], strict=True):
            ends = {"importance": falls, "low": falls - margin, "high": falls + margin}
            table |= {prefix + name: values[places] for name, values in ends.items()}
        return (
            pl.DataFrame(table, nan_to_null=True)
            .with_columns(direction=np.sign(sum(sample.direction for sample in samples)))
            .sort("importance", descending=True, maintain_order=True)
            .with_columns(group=pl.col("feature").first().over("group"))
            .select(IMPORTANCE_SCHEMA.names())
            .cast(IMPORTANCE_SCHEMA)
        )


def auc_falls(scores: Array, labels: Array, steps: Array) -> tuple[Array, Array]:
    """The AUC of the first row of scores less that of each row, and its 95% margin. NaN if there is no AUC."""
    known = np.isfinite(labels) & np.isfinite(scores).all(axis=0)
    won, stretches = labels[known] == 1, stretches_of(steps[known])
    pairs = np.outer(*(np.bincount(stretches[side], minlength=STRETCHES) for side in (won, ~won)))
    in_order = np.array([_pairs_in_order(row[known], won, stretches) for row in scores])
    lost = in_order[0] - in_order

    def without_each(table: Array) -> Array:
        own = table.sum(axis=-1) + table.sum(axis=-2) - np.diagonal(table, axis1=-2, axis2=-1)
        return np.asarray(table.sum(axis=(-2, -1))[..., None] - own)

    falls = ratio(lost.sum(axis=(1, 2)), np.asarray(pairs.sum()))
    return falls, margins(ratio(without_each(lost), without_each(pairs)).T[np.unique(stretches)])


def _pairs_in_order(scores: Array, won: Array, stretches: Array) -> Array:
    """For winners of each stretch and losers of each, the pairs in which the winner scores higher."""
    order, losers = np.argsort(scores[~won]), scores[~won]
    below = np.zeros((len(order) + 1, STRETCHES))
    below[np.arange(1, len(order) + 1), stretches[~won][order]] = 1
    below = below.cumsum(axis=0)
    ordered, winners = losers[order], scores[won]
    beaten = (
        below[ordered.searchsorted(winners, "left")] + below[ordered.searchsorted(winners, "right")]
    ) / 2
    return np.array([np.bincount(stretches[won], column, STRETCHES) for column in beaten.T]).T
