"""How much each closed trade counts: as a classifier's weight, or as the size of a regressor's target."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.models.examples import Examples
from firsttouch.weights import sample_weights
from firsttouch.weights.returns import payoffs
from firsttouch.weights.spans import Trades


def trade_weights(examples: Examples, method: str, decay: float | None) -> Array | None:
    """One weight for each closed trade; None if all are equal."""
    given = None if examples.given_weights is None else examples.given_weights[examples.closed]
    if method == "none" and decay is None:
        return given
    # Winners last longer, so raw counts of overlap would move the base rate.
    classes = examples.labels if method in ("uniqueness", "overlap") else None
    weights = sample_weights(
        examples.closed_trades, method=method, decay=decay, bars=examples.bars, classes=classes
    )
    return np.asarray(weights.to_numpy() * (1 if given is None else given))


def returns_a_root_bar(trades: pl.DataFrame) -> pl.Series:
    """Each return divided by the square root of the bars held, so that long trades do not dominate a fit."""
    if "bars_held" not in trades.columns:
        return trades["realized_return"]
    return trades["realized_return"] / trades["bars_held"].fill_null(1).clip(1).sqrt()


@dataclass(frozen=True)
class Payoffs:
    """The cap and the mean of the training trades' `returns_a_root_bar` over their volatility, without signs."""

    cap: float
    mean: float

    @classmethod
    def learn(cls, examples: Examples, *, required: bool) -> tuple["Payoffs | None", Array | float]:
        """These, and each closed trade's size. Where nothing says what trades earned, every size is 1."""
        columns = [] if examples.trades is None else examples.trades.columns
        known = "realized_return" in columns and ("volatility" in columns or examples.bars is not None)
        if not (known or required):
            return None, 1.0
        trades = examples.closed_trades
        if "realized_return" in columns:
            trades = trades.with_columns(realized_return=returns_a_root_bar(trades))
        sizes = payoffs(Trades(trades, "time", "realized_return", "volatility"), examples.bars)
        return (cls(sizes.max(), sizes.mean()), sizes / sizes.mean()) if sizes.any() else (None, 1.0)

    def sizes(self, returns: Array, volatility: Array) -> Array:
        """Of later trades. One whose volatility is unknown has the mean size."""
        with np.errstate(all="ignore"):
            return np.where(
                volatility > 0, np.minimum(np.abs(returns) / volatility, self.cap) / self.mean, 1.0
            )
