"""Deciding the rules that were left open, from the market that they are used on."""

import math
from typing import Any

import numpy as np

from firsttouch.errors import SettingError, some
from firsttouch.portfolio.asset_class import are_futures, asset_class_of, suit_whole_shares
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.rules import RULES, ResolvedRules, Rules, default_slots

_MAX_VOLUME = 0.1


def resolve_rules(market: Market, rules: Rules, step: int = 0) -> ResolvedRules:
    """`rules` with their defaults decided, from no price or volume after `step`, the first decision's."""
    if isinstance(rules, ResolvedRules):
        return rules
    instruments, kind = market.instruments, asset_class_of(market, step)
    slots = rules.slots or default_slots(market.panel.symbol_count)
    fractional = rules.fractional
    if fractional is None:
        whole = instruments.contracts.all() or (
            kind == "shares" and suit_whole_shares(market, step, rules.cash / slots)
        )
        fractional = not whole
    if market.panel.volume is None:
        for name in ("max_volume", "impact"):
            if 0 < (getattr(rules, name) or 0) < math.inf:
                raise SettingError(f"{name} needs the bars' volume, and they have none.")
    counts_units = market.panel.volume is not None and kind != "currencies"
    no_fee, futures = ~instruments.has_fee, are_futures(instruments, kind)
    margined = (instruments.unit != 1) | (instruments.margin > 0)
    given: dict[str, Any] = {name: getattr(rules, name) for name in RULES}
    given["slots"], given["fractional"] = slots, bool(fractional)
    given["slippage"] = rules.slippage or 0.0
    given["max_volume"] = rules.max_volume or (_MAX_VOLUME if counts_units else math.inf)
    return ResolvedRules(
        **given,
        kind=kind,
        estimates_costs=rules.spread is None and rules.slippage is None,
        units_assumed=rules.fractional is None,
        cap_assumed=rules.max_volume is None,
        margin_account=bool(rules.leverage is not None or market.funding is not None or margined.any()),
        market_costs=_market_costs(market),
        needs_fee=(bool((no_fee & ~futures).any()), bool((no_fee & futures).any())),
    )


def _market_costs(market: Market) -> tuple[str, ...]:
    costs, symbols = [], market.panel.symbols
    if len(market.spread) or (market.instruments.spread > 0).any():
        costs.append(f"Every fill pays half the {'bar' if len(market.spread) else 'instrument'}'s spread")
    if market.funding is not None:
        costs.append("Funding is paid")
        lacking = ~np.logical_or.reduceat(market.funding.any(axis=1), market.panel.starts[:-1])
        if symbols is not None and lacking.any():
            costs.append(f"The funding table has no rates for {some(symbols.filter(lacking))}")
    return tuple(costs)
