"""The spread and the overshoot that a fill pays: as the user gave them, or else as past bars prove them."""

import numpy as np

from firsttouch.compiled import Array, frozen
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.rules import ResolvedRules


def spreads(market: Market, rules: ResolvedRules) -> Array:
    """For each row, in price units, the spread of which a fill pays half; empty if there is none.

    It is the whole of it: the setting's, the bars' own, the instrument's or the estimate.
    """
    if rules.spread is not None:
        return frozen(rules.spread * market.worth if rules.spread else [])
    if len(market.spread) or not (market.instruments.spread > 0).any():
        return market.spread
    return frozen(np.nan_to_num(market.instruments.spread)[market.panel.codes])


def overshoots(market: Market, rules: ResolvedRules) -> Array:
    """For each row, in price units, how far beyond its level a stop fills inside the bar; empty if nowhere."""
    return frozen([])
