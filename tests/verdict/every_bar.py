"""A primary that is long on every bar, for five bars."""

import firsttouch as ft
from firsttouch.portfolio import open_market, prepare_trades, run_portfolio
from firsttouch.verdict import Filtered


def market_of(symbols=30, bars=900, **settings):
    """Bars, the trades with their bar's columns, and those trades prepared."""
    bars = ft.simulate(symbols, bars, truth=True, **settings)
    bars = bars.with_columns(volatility=ft.volatility(bars))
    return bars, *traded(bars)


def traded(bars):
    trades = ft.triple_barrier(bars, horizon=5, entry="next").hstack(bars["expected_return", "volatility"])
    return trades, prepare_trades(open_market(bars), trades)


def scenario(prepared, size, rank=None, rules=None, primary_rank=None):
    filtered = run_portfolio(prepared, size, primary_rank if rank is None else rank, rules)
    primary = run_portfolio(prepared, None, primary_rank, rules)
    return Filtered(
        "macd", prepared, size, filtered.excess_returns, primary.excess_returns, rank, rules, primary_rank
    )
