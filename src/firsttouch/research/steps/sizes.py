"""From scores to the columns `accepted`, `size` and `rank`. Trades without scores are all accepted."""

import numpy as np
import polars as pl

from firsttouch.errors import SettingError, did_you_mean
from firsttouch.features import fundamental_rank
from firsttouch.models.labeler import accepts
from firsttouch.research.inputs import Inputs
from firsttouch.research.settings.acceptance import AcceptanceSettings
from firsttouch.sizing import bet_size

_RANKS = ("traded_value", "probability")


def add_sizes(trades: pl.DataFrame, settings: AcceptanceSettings) -> pl.DataFrame:
    """`size` is the share of a slot, and 0 where the signal is rejected."""
    if "score" not in trades.columns:
        return trades.with_columns(accepted=True, size=1.0)
    probability = trades["probability"].to_numpy()
    accepted = accepts(probability, trades["percentile"].to_numpy(), settings.keep, settings.threshold)
    if settings.size == "full":
        size = np.ones(len(trades))
    elif settings.size == "ecdf":
        size = bet_size(trades["ecdf"].to_numpy(), "probability", break_even=0.0, steps=settings.size_steps)
    else:
        size = bet_size(
            probability,
            settings.size,
            break_even=trades["break_even"].fill_null(0).to_numpy(),
            steps=settings.size_steps,
            kelly_fraction=settings.kelly_fraction,
        )
    return trades.with_columns(accepted=accepted, size=np.where(accepted, size, 0.0))


def add_rank(trades: pl.DataFrame, inputs: Inputs, settings: AcceptanceSettings) -> pl.DataFrame:
    """Who gets a free slot. Without a `rank` column, the portfolio goes by traded value."""
    name = settings.rank
    if name.lower() in _RANKS:
        by_probability = name.lower() == "probability" and "probability" in trades.columns
        return trades.with_columns(rank="probability") if by_probability else trades
    if "fundamentals" not in inputs.tables:
        raise SettingError(
            f"rank is {name!r}, but must be {' or '.join(_RANKS)}, or a column of the fundamentals, "
            f"and there are none.{did_you_mean(name, _RANKS)}"
        )
    ranks = fundamental_rank(inputs.bars, inputs.tables["fundamentals"], name)
    return trades.with_columns(rank=ranks[trades["row"].to_numpy()])
