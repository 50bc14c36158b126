"""From scores to the columns `accepted`, `size` and `rank`. Trades without scores are all accepted."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.errors import SettingError, did_you_mean
from firsttouch.features import fundamental_rank
from firsttouch.models.scorer import accepts
from firsttouch.research.inputs import Inputs
from firsttouch.research.settings.acceptance import AcceptanceSettings
from firsttouch.sizing import bet_size

_RANKS = ("score", "probability", "traded_value")


def add_sizes(trades: pl.DataFrame, settings: AcceptanceSettings) -> pl.DataFrame:
    """`size` is the share of a slot, and 0 where the signal is rejected. A decision that was stored stays."""
    if "size" in trades.columns:
        return trades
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


def add_decisions(trades: pl.DataFrame, bars: Bars, decisions: pl.DataFrame) -> pl.DataFrame:
    """The decisions of an earlier run, which spares training its models again. A signal that they lack is rejected.

    Trades of one bar and side had the same features, and so share a decision.
    """
    signals = bars.keys(trades["row"].to_numpy()).with_columns(trades["side"])
    keys, names = signals.columns, [name for name in ("score", "probability") if decisions[name].count()]
    stored = decisions.select(*keys, "accepted", "size", *names).cast(signals.schema)
    found = signals.join(stored.unique(keys, keep="first"), keys, "left", maintain_order="left")
    return trades.hstack(found.drop(keys)).with_columns(
        pl.col("size").fill_null(0.0), pl.col("accepted").fill_null(False)
    )


def add_rank(trades: pl.DataFrame, inputs: Inputs, settings: AcceptanceSettings) -> pl.DataFrame:
    """Who gets a free slot: by default the primary's own `rank`, or else the filter's score.

    Without a `rank` column, the portfolio goes by traded value.
    """
    name = settings.rank or ("rank" if "rank" in trades.columns else "score")
    if name.lower() == "traded_value":
        return trades.drop("rank", strict=False)
    if name.lower() in _RANKS or not settings.rank:
        return trades.with_columns(rank=name.lower()) if name.lower() in trades.columns else trades
    if "fundamentals" not in inputs.tables:
        raise SettingError(
            f"rank is {name!r}, but must be {', '.join(_RANKS)}, or a column of the fundamentals, "
            f"and there are none.{did_you_mean(name, _RANKS)}"
        )
    ranks = fundamental_rank(inputs.bars, inputs.tables["fundamentals"], name)
    return trades.with_columns(rank=ranks[trades["row"].to_numpy()])
