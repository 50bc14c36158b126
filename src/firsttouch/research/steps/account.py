"""From sized and ranked trades to a portfolio."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from firsttouch.compiled import Array
from firsttouch.portfolio import Backtest, PreparedTrades, Rules, prepare_trades, resolve_rules, run_portfolio
from firsttouch.research.inputs import Inputs
from firsttouch.research.settings import UNFILTERED
from firsttouch.research.settings.account import AccountSettings
from firsttouch.research.steps.universe import Universe


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenario:
    """One primary under one refit schedule."""

    primary: str
    refit: str
    trades: pl.DataFrame
    """The tested trades with `accepted`, `size`, perhaps `rank`, and the scores if there is a filter."""
    prepared: PreparedTrades
    """The same rows, ready for the portfolio."""
    rules: Rules
    settings: AccountSettings

    @property
    def filtered(self) -> bool:
        return self.refit != UNFILTERED

    @property
    def size(self) -> Array:
        return self.trades["size"].to_numpy()

    @property
    def rank(self) -> Array | None:
        return self.trades["rank"].to_numpy() if "rank" in self.trades.columns else None

    @cached_property
    def backtest(self) -> Backtest:
        measures = {"risk_free": self.settings.risk_free, "psr_against": self.settings.psr_against}
        return run_portfolio(self.prepared, self.size, self.rank, self.rules, **measures)


def account_rules(inputs: Inputs, settings: AccountSettings) -> Rules:
    """The portfolio's rules, with nothing left open."""
    market = inputs.market
    rules = Rules(**{name: getattr(settings, name) for name in Rules.__dataclass_fields__})
    if rules.slots is None and (market.steps[inputs.bars.starts[:-1]] <= 0).sum() == 1:
        rules = replace(rules, slots=1)  # symbols that list later must not change the first orders
    return resolve_rules(market, rules)


def resolved_account(rules: Rules) -> dict[str, Any]:
    """The settings that were decided from the bars, and must stay as they are when the bars grow."""
    return {"slots": rules.slots, "fractional": rules.fractional}


def prepare(trades: pl.DataFrame, inputs: Inputs, universe: Universe) -> PreparedTrades:
    """The tested trades on the market's calendar."""
    return prepare_trades(inputs.market, trades)
