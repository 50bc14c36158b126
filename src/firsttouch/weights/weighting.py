"""Sample weights: a method, then a rescaling within classes, then time decay."""

from typing import Any, cast

import numpy as np
import polars as pl

from firsttouch.bars import to_series
from firsttouch.bars.times import to_timestamps
from firsttouch.bars.types import BarsLike, ColumnLike, Series, TableForColumn
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, as_number, check_choice
from firsttouch.weights.concurrency import mean_uniqueness, overlap_counts
from firsttouch.weights.returns import attributed_returns, payoffs
from firsttouch.weights.spans import Trades

METHODS = ("none", "uniqueness", "overlap", "return", "payoff")


def sample_weights(
    trades: TableForColumn[Series],
    method: str = "uniqueness",
    decay: float | None = None,
    bars: BarsLike | None = None,
    classes: ColumnLike | None = None,
) -> Series:
    """One weight a trade, with mean 1, for a model's `sample_weight`. Skipped rows have 0.

    See López de Prado, *Advances in Financial Machine Learning* (2018), sections 4.4, 4.6 and 4.7.

    Args:
        trades: A table with `bar`, `bars_held` and, for a panel, `symbol`.
        method: `uniqueness`, as in `ft.uniqueness`. `overlap`: 1 ÷ the trades whose span meets this one's,
            ends inclusive, itself too. `return`: the size of the sum, over the trade's bars, of the log
            return ÷ the trades that hold the bar. `payoff`: the size of `realized_return` ÷ the event's
            volatility, capped at its 99th percentile, and 0 for an open trade. `none`: all alike.
        decay: The factor at the oldest end. It rises to 1 for the newest trade, in step with the uniqueness
            that has passed, by `time` across symbols. From 0 down to −1, that share of the past gets 0.
        bars: The bars that the trades were made from. `return` needs them, and so does `payoff` unless the
            trades have a `volatility` column. A missing volatility takes the median.
        classes: One label a row. Each class is rescaled to the same mean weight before any decay, so that
            a class whose trades last longer keeps its base rate.

    Returns:
        One weight a row, in the caller's kind of column.

    Examples:
        >>> import firsttouch as ft
        >>> trades = {"bar": [0, 2, 4], "bars_held": [3, 2, 2]}
        >>> ft.sample_weights(trades, method="overlap").round(3).to_list()
        [1.125, 0.75, 1.125]
    """
    check_choice("method", method, METHODS)
    if decay is not None and not -1 < as_number(decay) <= 1:
        raise SettingError(f"decay is {decay!r}, but must be above -1 and at most 1, which is no decay.")
    more = ["time"] if decay is not None or (bars is not None and method in ("return", "payoff")) else []
    taken = Trades(trades, *more, *(("realized_return", "volatility") if method == "payoff" else ()))
    weights = _raw_weights(taken, method, bars)
    if not weights.any():
        weights = np.ones(len(weights))
    if classes is not None:
        weights = _level_classes(weights, _class_codes(classes, taken))
    if decay is not None and len(weights):
        unique = weights if method == "uniqueness" and classes is None else mean_uniqueness(taken.spans)
        decayed = weights * _decay_factors(unique, _clock(taken), decay)
        if not decayed.any():
            raise SettingError(f"A decay of {decay} leaves no trade any weight. Raise it.")
        weights = decayed
    if len(weights):
        weights *= taken.length / weights.sum()
    return cast(Series, taken.column("weight", weights))


def _raw_weights(trades: Trades, method: str, bars: Any) -> Array:
    if method == "uniqueness":
        return mean_uniqueness(trades.spans)
    if method == "overlap":
        return 1 / overlap_counts(trades.spans)
    if method == "none":
        return np.ones(len(trades.table))
    return (payoffs if method == "payoff" else attributed_returns)(trades, bars)


def _class_codes(classes: Any, trades: Trades) -> Array:
    """Small whole numbers for the labels. A missing label is a class of its own."""
    labels = to_series(trades.caller.aligned(classes, "classes", "trades"), "classes")
    if len(labels) != trades.length:
        raise DataError(f"classes has {len(labels):,} labels for {trades.length:,} trades. Give one a row.")
    labels = labels if trades.rows is None else labels.gather(trades.rows)
    if labels.dtype in (pl.Boolean, pl.Int8) and not labels.has_nulls():
        return labels.cast(pl.Int8).to_numpy().view(np.uint8).astype(np.intp)
    return labels.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def _level_classes(weights: Array, codes: Array) -> Array:
    counts, totals = np.bincount(codes), np.bincount(codes, weights)
    levelled: Array = weights * np.divide(counts, totals, out=np.zeros(len(counts)), where=totals > 0)[codes]
    return levelled


def _clock(trades: Trades) -> Array:
    """What orders the trades in time. Within one symbol the bars do, and tell equal times apart."""
    if "time" not in trades.table.columns or "symbol" not in trades.table.columns:
        return trades.counts("bar")
    return to_timestamps(trades.event_times())


def _decay_factors(unique: Array, clock: Array, decay: float) -> Array:
    """Linear in the uniqueness that has passed. Trades of one time share a factor."""
    _, moments = np.unique(clock, return_inverse=True)
    passed = np.bincount(moments, unique).cumsum()
    slope = 1 - decay if decay >= 0 else 1 / (1 + decay)
    factors: Array = np.maximum(1 - slope * (1 - passed / passed[-1]), 0)[moments]
    return factors
