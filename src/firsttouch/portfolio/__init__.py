"""A portfolio that picks rows from a table of trades.

`backtest` does it all in one call. To run many, keep its stages: `open_market` once for the bars,
`prepare_trades` once for each table of trades, and `run_portfolio` for each set of sizes or rules.
"""

from firsttouch.portfolio.carrying import carry_on, decide_last_close
from firsttouch.portfolio.costs import round_trip_costs
from firsttouch.portfolio.market import Market, open_market
from firsttouch.portfolio.preparing import PreparedTrades, prepare_trades
from firsttouch.portfolio.result import Backtest, signals_in_words
from firsttouch.portfolio.rules import ResolvedRules, Rules, resolve_rules
from firsttouch.portfolio.running import backtest, run_portfolio

__all__ = [
    "Backtest",
    "Market",
    "PreparedTrades",
    "ResolvedRules",
    "Rules",
    "backtest",
    "carry_on",
    "decide_last_close",
    "open_market",
    "prepare_trades",
    "resolve_rules",
    "round_trip_costs",
    "run_portfolio",
    "signals_in_words",
]
