"""Hierarchical risk parity in place of equal slots."""

import numpy as np

from firsttouch.compiled import Array
from firsttouch.portfolio.market import Market

_WINDOW = 252
_FEWEST_RETURNS = 20


def risk_parity_scales(market: Market, symbols: Array, rows: Array, step: int) -> Array:
    """Each symbol's weight among these, as a multiple of an equal one, from the returns up to its row.

    A symbol with too little history, or none that moves, gets an equal weight.
    """
    from firsttouch.sizing.risk_parity import hrp_weights

    panel = market.panel
    recent = rows[:, None] - np.arange(_WINDOW)
    known = recent > panel.starts[symbols, None]
    recent = np.where(known, recent, rows[:, None])
    ages = step - market.steps[recent]
    known &= ages < _WINDOW
    returns = np.zeros((len(symbols), _WINDOW))
    seen = recent[known]
    returns[np.nonzero(known)[0], ages[known]] = panel.close[seen] / panel.close[seen - 1] - 1
    counts = known.sum(axis=1)
    usable = (counts >= _FEWEST_RETURNS) & returns.any(axis=1)
    scales = np.ones(len(symbols))
    if usable.sum() > 1:
        # Each symbol's variance is over the bars that it has, or a new listing would look calm.
        scaled = returns[usable] / np.sqrt(counts[usable, None])
        scales[usable] = hrp_weights(scaled @ scaled.T) * usable.sum()
    return scales
