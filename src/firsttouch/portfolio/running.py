"""Running a portfolio over a period."""

from dataclasses import fields
from typing import Any, Literal

import numpy as np

from firsttouch.bars.types import BarsFor, BarsLike, Frame, TableLike
from firsttouch.errors import SettingError
from firsttouch.portfolio.books import Run
from firsttouch.portfolio.defaults import resolve_rules
from firsttouch.portfolio.instruments import InstrumentsLike
from firsttouch.portfolio.market import open_market
from firsttouch.portfolio.preparing import PerTrade, PreparedTrades, prepare_trades
from firsttouch.portfolio.result import Backtest
from firsttouch.portfolio.rules import Rules


def backtest(
    bars: BarsFor[Frame],
    trades: TableLike,
    *,
    size: PerTrade = None,
    rank: PerTrade = None,
    cash: float = 100_000,
    slots: int | None = None,
    allocation: Literal["slots", "hrp"] = "slots",
    replace: bool = True,
    fractional: bool | None = None,
    instruments: InstrumentsLike | None = None,
    fee_rate: float | None = None,
    fee_per_share: float | None = None,
    min_fee: float | None = None,
    max_fee: float | None = None,
    slippage: float = 0.0,
    impact: float = 0.0,
    borrow_rate: float = 0.0,
    funding: TableLike | None = None,
    leverage: float | None = None,
    maintenance_margin: float = 0.0,
    risk: float | None = None,
    volatility_target: float | None = None,
    max_position: float | None = None,
    max_sector: float | None = None,
    max_net: float | None = None,
    max_volume: float | None = None,
    start: Any = None,
    end: Any = None,
    benchmark: BarsLike | None = None,
    risk_free: float = 0.0,
    psr_against: float = 0.0,
    adjust: bool = True,
) -> Backtest[Frame]:
    """Run a portfolio that takes its fills from a table of trades.

    At each close, a free slot goes to the best-ranked signal whose symbol is not held. Its quantity is
    equity ÷ slots × size at that close, within the cash plus the pending exits. Positions are not
    rebalanced, and zero equity ends the run.

    Args:
        bars: The bars that the trades came from. Every fill pays half of their `spread`, if they have one.
        trades: From `ft.triple_barrier` or `ft.from_ledger`, or any table with their columns `time`,
            `entry_time`, `entry_price`, `exit_time` and `exit_price`, and optionally `symbol` and `side`.
        size: One value a trade: a boolean, or a share of a full position from 0 to 1. 0 or null is not taken.
        rank: One value a trade: higher first, null last, ties by symbol name. By default 20-bar traded value.
        cash: The starting equity.
        slots: The most positions at once. By default 10, or the number of symbols if that is less.
        allocation: "slots" for equal slots, or "hrp" to scale new positions by hierarchical risk parity.
        replace: Whether a fresh signal on a held symbol reverses the position, or restarts its horizon.
        fractional: Whether a quantity may be a fraction. By default only where whole shares make no sense.
        instruments: One row a symbol: `symbol` and any of `multiplier`, `lot`, `tick`, `spread`, `fee_rate`,
            `fee_per_unit`, `margin` and `sector`.
        fee_rate: The commission as a share of the order. Without any fee, the market's usual one is assumed.
        fee_per_share: The commission for each share or contract.
        min_fee: The least commission of an order.
        max_fee: The greatest commission, as a share of the order.
        slippage: The share of its price by which every fill is worse.
        impact: A fill is worse by this × the volatility × √(quantity ÷ usual volume). About 1 is usual.
        borrow_rate: The annual rate that shorts pay on their value.
        funding: `time`, `symbol` and the `rate` that longs pay and shorts get at that time.
        leverage: The most gross exposure, over equity. A slot grows by this factor.
        maintenance_margin: The account is liquidated when its equity falls to this share of its positions' value.
        risk: Size a position to lose this share of equity at its stop.
        volatility_target: Size positions so that a full portfolio has this yearly volatility.
        max_position: The most that one entry is worth, as a share of equity.
        max_sector: The same for all positions of one sector of the `instruments`.
        max_net: The most that longs less shorts are worth, either way, as a share of equity.
        max_volume: The most that an entry takes of a bar's usual volume. By default 0.1; inf for no cap.
        start: The first close at which to decide.
        end: The last close.
        benchmark: One symbol's bars, for alpha and beta. By default the bars' equal-weight portfolio.
        risk_free: The annual rate that the Sharpe ratio and alpha subtract. Cash earns nothing.
        psr_against: The annual Sharpe ratio that `psr` tests against.
        adjust: Scale prices to `adj_close`. Pass what the trades were made with.

    Example:
        >>> import firsttouch as ft
        >>> bars = {"close": [100, 100, 104, 110]}
        >>> trades = {"time": [0], "entry_time": [1], "entry_price": [100]}
        >>> trades |= {"exit_time": [3], "exit_price": [110]}
        >>> result = ft.backtest(bars, trades, fee_per_share=0.005)
        >>> result.orders.rows()
        [(1, 1000.0, 100.0, 5.0), (3, -1000.0, 110.0, 5.0)]
        >>> round(result.summary["total_return"], 4)
        0.0999
    """
    given = locals()
    rules = Rules(**{field.name: given[field.name] for field in fields(Rules)})
    market = open_market(
        bars,
        start=start,
        end=end,
        benchmark=benchmark,
        instruments=instruments,
        funding=funding,
        adjust=adjust,
    )
    # The signals are counted when they are asked for, and by then the caller may have changed these.
    size, rank = (values.copy() if isinstance(values, np.ndarray) else values for values in (size, rank))
    return run_portfolio(
        prepare_trades(market, trades), size, rank, rules, risk_free=risk_free, psr_against=psr_against
    )


def run_portfolio(
    trades: PreparedTrades,
    size: PerTrade = None,
    rank: PerTrade = None,
    rules: Rules | None = None,
    *,
    risk_free: float = 0.0,
    psr_against: float = 0.0,
) -> Backtest[Any]:
    """`ft.backtest` on prepared trades. It releases the GIL, and builds no table until one is asked for."""
    if not abs(risk_free) < 1:
        raise SettingError(
            f"risk_free is {risk_free!r}, but must be an annual rate as a fraction: 3% is 0.03."
        )
    rules = resolve_rules(trades.market, rules or Rules(), trades.first_decision)
    run = Run(trades, trades.sizes(size), trades.ranks(rank), rules, float(rules.cash))
    return Backtest.of(run, risk_free, psr_against)
