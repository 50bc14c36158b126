"""Running a portfolio over a period, or for one close from given holdings."""

from typing import Any

import numpy as np

from firsttouch.bars import to_polars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError, SettingError, some
from firsttouch.portfolio.account import decide, run_closes
from firsttouch.portfolio.allocation import risk_parity_scales
from firsttouch.portfolio.market import Market, open_market
from firsttouch.portfolio.preparing import PreparedTrades, prepare_trades
from firsttouch.portfolio.records import ACCOUNT, CANDIDATE, POSITION, Books, Prices, Terms
from firsttouch.portfolio.result import Backtest
from firsttouch.portfolio.rules import Rules, resolve_rules


def backtest(
    bars: Any,
    trades: Any,
    *,
    size: Any = None,
    rank: Any = None,
    cash: float = 100_000,
    slots: int | None = None,
    fractional: bool | None = None,
    fee_per_share: float = 0.005,
    min_fee: float = 1.0,
    max_fee: float = 0.005,
    fee_rate: float | None = None,
    slippage: float = 0.0,
    borrow_rate: float = 0.0,
    allocation: str = "slots",
    start: Any = None,
    end: Any = None,
    benchmark: Any = None,
    risk_free: float = 0.0,
    psr_against: float = 0.0,
    adjust: bool = True,
) -> Backtest:
    """Run a portfolio that takes its fills from a table of trades.

    At each close, a free slot goes to the best-ranked signal whose symbol is not held. Its quantity is
    equity ÷ slots × size at that close, within the cash plus the pending sales. Positions are never
    rebalanced, and zero equity ends the run.

    Args:
        bars: The bars that the trades came from.
        trades: From `ft.triple_barrier` or `ft.from_ledger`, or any table with their columns `time`,
            `entry_time`, `entry_price`, `exit_time` and `exit_price`, and optionally `symbol` and `side`.
        size: One value a trade: a boolean, or a share of a slot from 0 to 1. 0 or null is not taken.
        rank: One value a trade: higher first, null last, ties by symbol name. By default 20-bar traded value.
        cash: The starting equity.
        slots: The most positions at once. By default 10, or 1 for a single symbol.
        fractional: Whether a quantity may be a fraction. By default only where whole shares make no sense.
        fee_per_share: The fee for each share.
        min_fee: The least fee of an order.
        max_fee: The greatest fee, as a share of the order.
        fee_rate: A fee as a share of the order, in place of those three. Fractional units pay 0.0001 unless
            a fee is set.
        slippage: The share of its price by which every fill is worse.
        borrow_rate: The annual rate that shorts pay on their value.
        allocation: "slots" for equal slots, or "hrp" to scale new positions by hierarchical risk parity.
        start: The first close at which to decide.
        end: The last close.
        benchmark: One symbol's bars, for alpha and beta. By default the bars' equal-weight portfolio.
        risk_free: The annual rate that the Sharpe ratio and alpha subtract. Cash earns nothing.
        psr_against: The annual Sharpe ratio that `psr` tests against.
        adjust: Scale prices to `adj_close`. Pass what the trades were made with.

    Example:
        >>> import firsttouch as ft
        >>> bars = {"close": [100, 100, 104, 110], "volume": [1, 1, 1, 1]}
        >>> trades = {"time": [0], "entry_time": [1], "entry_price": [100]}
        >>> trades |= {"exit_time": [3], "exit_price": [110]}
        >>> result = ft.backtest(bars, trades)
        >>> result.orders.rows()
        [(1, 1000.0, 100.0, 5.0), (3, -1000.0, 110.0, 5.0)]
        >>> round(result.summary["total_return"], 4)
        0.0999
    """
    fees = (fee_per_share, min_fee, max_fee, fee_rate)
    rules = Rules(cash, slots, fractional, *fees, slippage, borrow_rate, allocation)
    market = open_market(bars, start=start, end=end, benchmark=benchmark, adjust=adjust)
    prepared = prepare_trades(market, trades)
    return run_portfolio(prepared, size, rank, rules, risk_free=risk_free, psr_against=psr_against)


def run_portfolio(
    trades: PreparedTrades,
    size: Any = None,
    rank: Any = None,
    rules: Rules | None = None,
    *,
    risk_free: float = 0.0,
    psr_against: float = 0.0,
) -> Backtest:
    """`ft.backtest` on prepared trades. It releases the GIL, and builds no table until one is asked for."""
    if not abs(risk_free) < 1:
        raise SettingError(f"risk_free is {risk_free!r}, but is an annual rate as a fraction: 3% is 0.03.")
    rules = resolve_rules(trades.market, rules or Rules(), trades.first_decision)
    books = run_books(trades, size, rank, rules, 0, np.empty(0, POSITION), rules.cash)
    return Backtest.from_books(trades, rules, books, 0, rules.cash, risk_free, psr_against)


def decide_last_close(
    trades: PreparedTrades, size: Any, rank: Any, rules: Rules, *, holdings: Any, cash: float
) -> Backtest:
    """Take the decision of the period's last close from a given account; read the answer's `next_orders`.

    `holdings` has `symbol` and a signed `quantity`, and may have the booleans `selling` (its sale is pending)
    and `waiting` (an entry that has not filled yet). `cash` includes what shorts were sold for. A backtest's
    own `holdings` and `cash` have this form.
    """
    if not np.isfinite(cash):
        raise SettingError(f"cash is {cash!r}, but must be a number.")
    last = len(trades.market) - 1
    rules = resolve_rules(trades.market, rules, trades.first_decision)
    books = run_books(trades, size, rank, rules, last, _given_book(trades.market, holdings), cash)
    if books.account["ruin_step"][0] >= 0:
        raise DataError(
            "The cash and the holdings add up to no equity. Cash includes what shorts were sold for."
        )
    return Backtest.from_books(trades, rules, books, last, books.equity[last], 0.0, 0.0)


def run_books(
    trades: PreparedTrades, size: Any, rank: Any, rules: Rules, first: int, held: Array, cash: float
) -> Books:
    market, arrays, terms = trades.market, trades.arrays, _terms(rules)
    panel = market.panel
    # Given holdings have paid for their borrowing already.
    years = frozen(np.zeros(len(market))) if (held["trade"] < 0).any() else market.years
    prices = Prices(panel.close, market.steps, panel.starts, market.name_order, market.calendar, years)
    books = Books(
        account=np.array([(cash, len(held), 0, 0, 0, -1)], ACCOUNT),
        book=np.empty(panel.symbol_count, POSITION),
        closed=np.empty(min(len(arrays.queue), terms.slots * len(market)) + len(held), POSITION),
        in_book=np.zeros(panel.symbol_count, bool),
        heap=np.empty(np.diff(arrays.offsets).max(), CANDIDATE),
        equity=np.zeros(len(market)),
        invested=np.zeros(len(market)),
    )
    books.book[: len(held)], books.in_book[held["symbol"]] = held, True
    sizes, ranks = trades.sizes(size), trades.ranks(rank)
    by_risk = rules.allocation == "hrp"
    step = run_closes(prices, arrays, sizes, ranks, terms, books, first, False, by_risk)
    scaled = np.zeros(len(trades) if by_risk else 0)
    while step < len(market):
        picked, scales = _withdraw_new_orders(market, books, step)
        scaled[picked] = sizes[picked] * scales
        decide(prices, arrays, frozen(scaled), ranks, terms, books, step)
        step = run_closes(prices, arrays, sizes, ranks, terms, books, step, True, True)
    return books


def _withdraw_new_orders(market: Market, books: Books, step: int) -> tuple[Array, Array]:
    """The trades just picked, to be ordered again, and their weights among all that will then be held."""
    held, new = int(books.account["held"][0]), int(books.account["new"][0])
    book = books.book[:held]
    staying = book[(book["entry_step"] < 0) | (book["signal_timestamp"] > market.calendar[step])]
    by_name = np.argsort(market.name_order[staying["symbol"]])
    scales = np.empty(len(staying))
    scales[by_name] = risk_parity_scales(market, staying["symbol"][by_name], staying["row"][by_name], step)
    books.in_book[book["symbol"][-new:]] = False
    books.account["held"], books.account["new"] = held - new, 0
    return staying["trade"][-new:], scales[-new:]


def _terms(rules: Rules) -> Terms:
    rate = rules.charged_rate
    # A rate is an endless fee that its cap always binds.
    fees = (rules.fee_per_share, rules.min_fee, rules.max_fee) if rate is None else (0.0, np.inf, rate)
    costs = map(float, (*fees, rules.slippage, rules.borrow_rate))
    return Terms(int(rules.slots or 1), bool(rules.fractional), *costs)


def _given_book(market: Market, holdings: Any) -> Array:
    frame, _ = to_polars(holdings, "holdings", ("symbol", "quantity", "selling", "waiting"))
    require_columns(frame, ("quantity",), "holdings")
    quantity = to_floats(frame["quantity"], "quantity")
    if not np.isfinite(quantity).all():
        raise DataError(f"Row {np.isfinite(quantity).argmin()} of the holdings has no quantity. Fill it in.")
    frame = frame.filter(quantity != 0)
    codes = market.panel.codes_of(frame, "holdings")
    rows = market.last_rows(codes, len(market) - 1)
    if (rows < 0).any():
        raise DataError(f"{some(frame['symbol'].filter(rows < 0))} is held, but has no bar to value it by.")
    if (repeated := np.bincount(codes)[codes] > 1).any():
        who, _ = market.panel.describe(rows[repeated.argmax()])
        raise DataError(f"{who} is in the holdings more than once. Add its quantities up.")
    selling, waiting = (
        to_floats(frame[name], name) > 0 if name in frame.columns else False
        for name in ("selling", "waiting")
    )
    book = np.zeros(len(frame), POSITION)
    book["symbol"], book["row"], book["quantity"] = codes, rows, quantity[quantity != 0]
    book["trade"] = book["exit_step"] = book["entry_order"] = book["exit_order"] = -1
    book["entry_timestamp"] = book["exit_timestamp"] = NEVER
    book["entry_step"], book["entry_price"] = np.where(waiting, -1, 0), np.nan
    book["signal_timestamp"] = np.where(selling, market.calendar[-1], NEVER)
    return book
