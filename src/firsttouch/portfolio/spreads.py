"""The spread and the overshoot that a fill pays: as the user gave them, or else as past bars prove them."""

from firsttouch.compiled import Array, frozen
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.rules import ResolvedRules


def spreads(market: Market, rules: ResolvedRules) -> Array:
    """For each row, in price units, the spread of which a fill pays half; empty if there is none.

    It is the bars' own, the instrument's or the estimate. The `spread` of the rules replaces them all, and is not
    here: it is a share of each fill's own price, and so part of `rules.worse_by`.
    """
    if rules.spread is not None:
        return frozen([])
    return market.bar_costs.spread if rules.estimates_costs else market.bar_costs.given_spread


def overshoots(market: Market, rules: ResolvedRules) -> Array:
    """For each row, in price units, how far beyond its level a stop fills inside the bar; empty if nowhere."""
    return market.bar_costs.overshoot if rules.estimates_costs and rules.spread is None else frozen([])
