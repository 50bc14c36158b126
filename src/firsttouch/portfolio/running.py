"""Running a portfolio over a period."""

import inspect
import re
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from firsttouch.bars.types import BarsFor, BarsLike, Frame, TableLike
from firsttouch.errors import DataError, SettingError, did_you_mean
from firsttouch.portfolio.books import Opening, Portfolio
from firsttouch.portfolio.instruments import InstrumentsLike
from firsttouch.portfolio.market import open_market
from firsttouch.portfolio.preparing import PerTrade, PreparedTrades, prepare_trades
from firsttouch.portfolio.result import Backtest
from firsttouch.portfolio.rules import RULES, RuleKeywords, Rules
from firsttouch.portfolio.state import AccountState, opening_of


def backtest(
    bars: BarsFor[Frame],
    trades: TableLike,
    *,
    size: PerTrade = None,
    rank: PerTrade = None,
    instruments: InstrumentsLike | None = None,
    funding: TableLike | None = None,
    start: Any = None,
    end: Any = None,
    benchmark: BarsLike | None = None,
    psr_against: float = 0.0,
    adjust: bool = True,
    **rules: Unpack[RuleKeywords[float]],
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
        instruments: One row a symbol: `symbol` and any of `multiplier`, `lot`, `tick`, `spread`, `fee_rate`,
            `fee_per_unit`, `margin`, `sector` and `market`.
        funding: `time`, `symbol` and the `rate` that longs pay and shorts get at that time.
        start: The first close at which to decide.
        end: The last close.
        benchmark: One symbol's bars, for alpha and beta. By default the bars' equal-weight portfolio.
        psr_against: The annual Sharpe ratio that `psr` tests against.
        adjust: Scale prices to `adj_close`. Pass what the trades were made with.
        **rules: The rules of the account, which are a study's Portfolio settings: `cash`, `slots`, costs and caps.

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
    for name in rules:
        if name not in RULES:
            hint = did_you_mean(name, inspect.signature(backtest).parameters)
            raise SettingError(f'backtest has no setting named "{name}".{hint}')
    checked = Rules(**rules)
    tables: dict[str, Any] = {"benchmark": benchmark, "instruments": instruments, "funding": funding}
    market = open_market(bars, start=start, end=end, adjust=adjust, **tables)
    # The signals are counted when they are asked for, and by then the caller may have changed these.
    size, rank = (values.copy() if isinstance(values, np.ndarray) else values for values in (size, rank))
    return run_portfolio(prepare_trades(market, trades), size, rank, checked, psr_against=psr_against)


def _show_rules_in_help(function: Callable[..., Any]) -> None:
    """Replace `**rules` with each rule, in the function's signature and in its docstring."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    keywords = [*own, *inspect.signature(Rules).parameters.values()]
    vars(function)["__signature__"] = signature.replace(parameters=keywords)
    lines = "\n    ".join(f"{name}: {rule.metadata['description']}" for name, rule in RULES.items())
    function.__doc__ = re.sub(r"\*\*rules: .*", lines, inspect.getdoc(function) or "")


_show_rules_in_help(backtest)


def run_portfolio(
    trades: PreparedTrades,
    size: PerTrade = None,
    rank: PerTrade = None,
    rules: Rules | None = None,
    *,
    state: AccountState | None = None,
    psr_against: float = 0.0,
) -> Backtest[Any]:
    """`ft.backtest` on prepared trades. It releases the GIL, and builds no table until one is asked for.

    With a `state`, the run starts at that close with its cash and positions. From an earlier backtest's `state`
    and `rules`, it goes on as that backtest would have. The trades must include those that the positions
    follow, and those of the bar before the state's, which show whether a signal is fresh.
    """
    portfolio = Portfolio.of(trades, rules)
    opening = Opening(float(portfolio.rules.cash)) if state is None else opening_of(portfolio, state)
    run = trades.sizes(size), trades.ranks(rank), opening
    result: Backtest[Any] = Backtest(portfolio, *run, portfolio.run(*run), psr_against)
    if state is not None and result.ruined and result.values[0] <= 0:
        raise DataError(
            "The cash and the positions add up to no equity. Cash includes what shorts were sold for."
        )
    return result
