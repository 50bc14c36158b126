"""What sizing by risk needs to know of the market. None of it depends on a portfolio's path."""

import numpy as np

from firsttouch.bars import Bars
from firsttouch.compiled import Array, frozen
from firsttouch.indicators.averages import rolling_mean

VOLATILITY_BARS = 60
FEWEST_RETURNS = 20
WEIGHT_PERIOD = 21

_WINDOW = 252
_HIGHEST_CORRELATION = 0.9


def weights_at(panel: Bars, steps: Array, row_returns: Array, rows: Array, step: int) -> Array:
    """Risk parity weights from the returns up to a step, at which `rows` are the listed symbols' latest.

    Any other symbol, and one with too few returns or none that moves, gets the mean weight of 1.
    """
    from firsttouch.sizing.risk_parity import hrp_weights

    symbols = panel.codes[rows]
    recent = np.maximum(rows[:, None] - np.arange(_WINDOW), panel.starts[symbols, None])
    ages = step - steps[recent]
    known = (recent > panel.starts[symbols, None]) & (ages < _WINDOW)
    returns = np.zeros((len(symbols), _WINDOW))
    returns[np.nonzero(known)[0], ages[known]] = row_returns[recent[known]]
    counts = known.sum(axis=1)
    usable = (counts >= FEWEST_RETURNS) & returns.any(axis=1)
    weights = np.ones(panel.symbol_count)
    if usable.sum() > 1:
        # Each symbol's variance is over the bars that it has, or a new listing would look calm.
        scaled = returns[usable] / np.sqrt(counts[usable, None])
        weights[symbols[usable]] = hrp_weights(scaled @ scaled.T) * usable.sum()
    return weights


def diversification(returns: Array, volatility: Array, places: Array, closes: int) -> Array:
    """For each close: the most symbols that one has had so far, and their mean correlation over the last 60.

    `places` has each row's place among the closes.
    """
    scaled = np.divide(returns, volatility, out=np.zeros(len(volatility)), where=volatility > 0)
    count, total, squares = (np.bincount(places, part, closes)[:closes] for part in (None, scaled, scaled**2))
    # The products of all pairs add up to the square of the sum, less the squares.
    products, most = (
        rolling_mean(frozen(part), frozen([0, closes], np.int64), VOLATILITY_BARS, from_start=True)
        for part in (total**2 - squares, (count - 1) * squares)
    )
    mean = np.divide(products, most, out=np.zeros(closes), where=most > 0).clip(0.0, _HIGHEST_CORRELATION)
    return np.column_stack([np.maximum.accumulate(count), mean])
