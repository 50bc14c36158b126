"""Where each trial of a sweep stands, and the mean Sharpe ratio across the grid."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from firsttouch.verdict import LEVEL

PASSES = (pl.col("verdict") == "helps") & (pl.col("deflated_sharpe") >= 1 - LEVEL)
"""Whether a trial could be the winner."""

_MOST_AXES = 4


def with_standing(trials: pl.DataFrame, winner: int | None) -> pl.DataFrame:
    """The finished trials with `passes`: "winner", "yes", or "no" and any reason that the verdict does not give."""
    cases = {
        "winner": pl.col("trial").eq_missing(winner),
        "yes": PASSES,
        "no: loses money": pl.col("total_return") < 0,
        "no: could be luck": pl.col("verdict") == "helps",
    }
    passes = pl.coalesce(*(pl.when(case).then(pl.lit(word)) for word, case in cases.items()), pl.lit("no"))
    return trials.filter(pl.col("error").is_null()).with_columns(passes=passes)


def grid_means(trials: pl.DataFrame, varied: Sequence[str]) -> list[pl.DataFrame]:
    """For each pair of the axes that matter most: their values, the mean `sharpe`, of how many `trials`, and
    whether the `winner` is among them. `trials` come from `with_standing`."""
    scored = trials.drop_nulls("sharpe").sort("trial")

    def means(names: Sequence[str]) -> pl.DataFrame:
        return scored.group_by(names, maintain_order=True).agg(
            pl.col("sharpe").mean(), trials=pl.len(), winner=(pl.col("passes") == "winner").any()
        )

    varied = [name for name in varied if scored[name].n_unique() > 1]
    names = sorted(varied, key=lambda name: -round(np.ptp(means([name])["sharpe"].to_numpy()), 9))[
        :_MOST_AXES
    ]
    pairs = combinations(names, min(len(names), 2)) if names else ()
    return [means(sorted(pair, key=lambda name: -scored[name].n_unique())) for pair in pairs]
