"""What a backtest gives: arrays at once, and tables when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, cast

import numpy as np
import polars as pl

from firsttouch.bars.names import ENTRY_COLUMNS
from firsttouch.bars.times import show_time
from firsttouch.bars.types import Frame
from firsttouch.compiled import Array
from firsttouch.errors import counted
from firsttouch.portfolio.books import Opening, Portfolio
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.orders import are_selling, books_before_last_orders, orders_of_last_close
from firsttouch.portfolio.performance import cash_rates, period_returns, summarise_equity
from firsttouch.portfolio.positions import (
    entered_positions,
    fees_of,
    gains_of,
    median_bars_held,
    open_positions,
    prices_paid,
    profits_of,
    units_of,
    win_rate,
)
from firsttouch.portfolio.preparing import BARRIER_COLUMNS
from firsttouch.portfolio.records import BY_TRIM, OUTCOMES, OWN_EXIT, Books
from firsttouch.portfolio.rules import ResolvedRules
from firsttouch.portfolio.state import PAID_SO_FAR, AccountState, margined_cost

_SUMMARY = (
    *("orders", "psr", "unrealized", "fees", "total_return", "sharpe", "max_drawdown"),
    *("win_rate", "alpha", "beta", "annual_variance", "funding", "turnover"),
)
_IN_WORDS = {"no_cash": "without cash", "no_slot": "without a slot", "held": "already held"}


def signals_in_words(counts: dict[str, int]) -> str:
    """A backtest's `signal_counts` as a phrase, such as "120 signals: 30 taken, 90 already held"."""
    parts = [f"{counts[name]:,} {_IN_WORDS.get(name, name)}" for name in OUTCOMES if counts[name]]
    total = counted(sum(counts[name] for name in OUTCOMES), "signal")
    return f"{total}: {', '.join(parts)}" if parts else total


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Generic[Frame]):
    """The result of `ft.backtest`. Its tables are of the same kind as the bars, and have `symbol` if they do."""

    _portfolio: Portfolio
    _sizes: Array
    _ranks: Array
    _opening: Opening
    _books: Books
    _psr_against: float

    def __repr__(self) -> str:
        lines = [f"Backtest from {show_time(self.times[0])} to {show_time(self.times[-1])}"]
        for name, value in self.summary.items():
            if name != "funding" or self._market.funding is not None:
                digits = 0 if name in ("orders", "unrealized", "fees", "funding") else 3
                lines.append(f"  {name:<16}{value:>12,.{digits}f}")
        ending = ["Zero equity ended the run."] if self.ruined else []
        return "\n".join([*lines, *ending, f"{signals_in_words(self.signal_counts)}.", self.costs])

    @property
    def rules(self) -> ResolvedRules:
        """The settings, with `slots`, `fractional` and `max_volume` as they were resolved."""
        return self._portfolio.rules

    @property
    def values(self) -> Array:
        """The equity at each close, as an array."""
        return self._books.curves[0, self._opening.step :]

    @property
    def ruined(self) -> bool:
        """Whether zero equity ended the run."""
        return bool(self._books.account["ruin_step"][0] >= 0)

    @property
    def times(self) -> pl.Series:
        """The closes of the period."""
        return self._market.times[self._opening.step :]

    @property
    def costs(self) -> str:
        """The costs in words, with those that were assumed."""
        return self.rules.costs

    @cached_property
    def cash(self) -> float:
        """The cash after the last close, with what shorts were sold for. In a margin account, the wallet."""
        return float(self._books.account["cash"][0] + margined_cost(self._book, self.rules))

    @cached_property
    def returns(self) -> Array:
        """The return into each close but the first, as an array."""
        return period_returns(self.values, self._starting_equity)

    @cached_property
    def excess_returns(self) -> Array:
        """The `returns` less what cash earned meanwhile."""
        rates = cash_rates(self._market, self.rules.risk_free)[self._opening.step :]
        return period_returns(self.values, self._starting_equity, rates)

    @property
    def interest(self) -> float:
        """What cash earned, less what debt paid."""
        return float(self._books.account["interest"][0])

    @cached_property
    def summary(self) -> dict[str, float]:
        """The statistics by name. Shares are fractions, and what cannot be measured is NaN."""
        taken, market = self.position_records, self._market
        closed = taken["exit_step"] >= 0
        of_equity = summarise_equity(
            market, self.values, self._starting_equity, self.rules.risk_free, self._psr_against
        )
        of_positions = {
            "orders": len(self._fills),
            "unrealized": float(gains_of(taken)[~closed].sum()),
            "fees": float(self._fills["fee"].sum()),
            "win_rate": win_rate(taken),
            "funding": float(taken["funding"].sum()),
            "turnover": self._traded / 2 * market.periods_per_year / max(len(self.values) - 1, 1),
        }
        return {name: (of_equity | of_positions)[name] for name in _SUMMARY}

    @cached_property
    def outcomes(self) -> pl.Series:
        """For each trade, what became of its signal; see `signal_counts`."""
        return pl.Series("outcome", OUTCOMES, pl.Enum(OUTCOMES)).gather(self._outcomes)

    @cached_property
    def signal_counts(self) -> dict[str, int]:
        """The signals `taken`, `capped`, with `no_cash` or `no_slot`, `held`, `rejected`, `skipped` or `unfilled`."""
        return dict(zip(OUTCOMES, np.bincount(self._outcomes, minlength=len(OUTCOMES)).tolist(), strict=True))

    @cached_property
    def break_even_slippage(self) -> float:
        """About the `slippage` at which the profit is gone; 0 if there is none even without slippage.

        Like that setting, it stands in place of the estimated costs. Compare it with `assumed_slippage`.
        """
        if self.rules.estimates_costs:
            return self._without_estimates.break_even_slippage
        if not self._traded or self.values[-1] <= 0:
            return 0.0
        return max(self.rules.slippage + float(np.log1p(self.excess_returns).sum()) / self._traded, 0.0)

    @cached_property
    def assumed_slippage(self) -> float:
        """The `slippage` that was set, or else about the one that costs as much as the estimates did."""
        if not (self.rules.estimates_costs and self._traded):
            return float(self.rules.slippage)
        free = self._without_estimates
        return max(
            float(free.excess_returns.sum() / free._traded - self.excess_returns.sum() / self._traded), 0.0
        )

    @cached_property
    def _without_estimates(self) -> "Backtest[Frame]":
        return self._rerun(replace(self.rules, estimates_costs=False), self._opening)

    def _rerun(self, rules: ResolvedRules, opening: Opening) -> "Backtest[Frame]":
        portfolio = replace(self._portfolio, rules=rules)
        books = portfolio.run(self._sizes, self._ranks, opening)
        return replace(self, _portfolio=portfolio, _opening=opening, _books=books)

    def capacity(self, multiples: Sequence[float] = (0.1, 1, 10, 100, 1_000, 10_000)) -> Frame:
        """The same backtest with multiples of the cash: `cash`, `sharpe`, `total_return` and the share `capped`.

        Where the bars have a real volume and `impact` is 0, it is taken to be 1 here.
        """
        rows = []
        for multiple in multiples:
            rules = replace(self.rules, cash=self.rules.cash * multiple, impact=self.rules.impact_at_size)
            other = self._rerun(rules, Opening(rules.cash, self._opening.step))
            counts = other.signal_counts
            capped = counts["capped"] / max(counts["capped"] + counts["taken"], 1)
            rows.append((float(rules.cash), other.summary["sharpe"], other.summary["total_return"], capped))
        columns = np.reshape(rows, (-1, 4)).T
        return self._table(**dict(zip(("cash", "sharpe", "total_return", "capped"), columns, strict=True)))

    @cached_property
    def equity(self) -> Frame:
        """`time` and `equity` at each close."""
        return self._table(time=self.times, equity=self.values)

    @cached_property
    def exposures(self) -> Array:
        """The two columns of `exposure`, as two rows."""
        held = self._books.curves[1:, self._opening.step :]
        return np.asarray(np.divide(held, self.values, out=np.zeros(held.shape), where=self.values > 0))

    @property
    def median_bars_held(self) -> float:
        """The median holding time, in bars."""
        return median_bars_held(self.position_records, len(self._market) - 1)

    @cached_property
    def exposure(self) -> Frame:
        """At each close, as shares of equity: `exposure` is longs plus shorts, and `net` is longs less shorts.

        `exposure` also has the positions that left after the bar's open, unless they entered at a close.
        """
        return self._table(time=self.times, exposure=self.exposures[0], net=self.exposures[1])

    @cached_property
    def orders(self) -> Frame:
        """Every fill: `time`, `symbol`, a signed `quantity`, the `price` with slippage, and the `fee`.

        Where the bars have declared actions, these are the shares and the prices of their own day.
        """
        fills, real = self._fills, self._fills["real_units"]
        quantity = np.where(real == 1, fills["quantity"], (fills["quantity"] * real).round(8))
        numbers = {"quantity": quantity, "price": fills["price"] / real, "fee": fills["fee"]}
        return self._table(
            time=self._times_at(fills["step"]), symbol=self._symbols(fills["symbol"]), **numbers
        )

    @cached_property
    def positions(self) -> Frame:
        """One row a position, in order of entry.

        `trade` is its row number in the trades. `realized_return` is after slippage and before fees, and
        `profit` is after all costs; an open position's is at the last close.
        """
        taken = self.position_records
        closed = taken["exit_step"] >= 0
        value = np.abs(units_of(taken)) * np.maximum(np.abs(prices_paid(taken)), taken["floor"])
        return self._table(
            trade=_nullable(taken["trade"]),
            symbol=self._symbols(taken["symbol"]),
            quantity=taken["quantity"],
            entry_time=self._times_at(taken["entry_step"]),
            entry_price=prices_paid(taken),
            exit_time=self._times_at(taken["exit_step"]),
            exit_price=np.where(closed, taken["exit_price"] + taken["exit_slip"], np.nan),
            fees=fees_of(taken),
            funding=None if self._market.funding is None else taken["funding"],
            realized_return=np.where(closed, gains_of(taken) / value, np.nan),
            profit=profits_of(taken),
        )

    @cached_property
    def state(self) -> AccountState:
        """The account at the last close, before that close's orders. `run_portfolio` can go on from it."""
        panel, arrays = self._market.panel, self._portfolio.trades.arrays
        books = self._books
        if not self.ruined:
            books = books_before_last_orders(self._portfolio, self._sizes, self._ranks, self._opening)
        book = open_positions(books)
        signal_rows = pl.Series(arrays.row).gather(_nullable(book["trade"]))
        positions = self._describe(book) | {
            "trade_time": panel.time.gather(signal_rows),
            "entry_price": np.where(book["entry_step"] < 0, np.nan, prices_paid(book)),
            "waiting": book["entry_step"] < 0,
            "selling": pl.Series(book["cause"] != OWN_EXIT).replace(False, None),
            "trimmed": book["cause"] == BY_TRIM,
            "left_over": book["left_over"] > 0,
            **{name: book[name] for name in PAID_SO_FAR},
            **self._entry_orders(book, book["entry_step"] < 0),
        }
        cash = float(books.account["cash"][0] + margined_cost(book, self.rules))
        return AccountState(self.times[-1], cash, _frame(positions))

    @cached_property
    def next_holdings(self) -> Frame:
        """What is held once `next_orders` have filled: `symbol`, `quantity`, `close`, `trade` and the barriers."""
        staying = self._book[~self._selling]
        return self._table(**self._describe(staying), **self._barriers(staying["trade"]))

    @cached_property
    def holdings(self) -> Frame:
        """What is held at the last close, and what was ordered before it and is still `waiting` for a bar.

        The columns are `symbol`, `quantity`, the last `close`, `trade`, `selling`, `waiting` and `entry_price`.
        """
        book = self._book.copy()
        just_now = (book["cause"] != OWN_EXIT) & (book["signal_timestamp"] == self._market.calendar[-1])
        just_now &= book["left_over"] == 0
        kept = (book["entry_step"] >= 0) | (book["decision_step"] < len(self._market) - 1)
        for part in np.flatnonzero(just_now & (book["cause"] == BY_TRIM)):
            rest = (book["symbol"] == book["symbol"][part]) & ~self._selling
            book["quantity"][rest] += book["quantity"][part]
            kept[part] = not rest.any()
        book, selling = book[kept], (self._selling & ~just_now)[kept]
        waiting = book["entry_step"] < 0
        paid = np.where(waiting, np.nan, prices_paid(book))
        return self._table(**self._describe(book), selling=selling, waiting=waiting, entry_price=paid)

    @cached_property
    def next_orders(self) -> Frame:
        """The orders that follow from the last close, exits first.

        The columns are `symbol`, a signed `quantity`, the last `close`, `trade` and `reason`: "exit", "trim"
        (for `max_net`), "entry", or "renew". A renewal is an exit and an entry on one side, as one order for
        the difference, which may be 0; its `trade` is the new one. `position` is what the order leaves held.

        `when` is "next open", or "this close" for trades that enter at their signal's close. The backtest has
        booked those already. An entry's or a renewal's `profit`, `stop`, `trail` and `expiry` are copied from
        its trade's `profit_price`, `stop_price`, `trail_price` and `expiry`, and are null without those.

        If the trades have entry orders, all that stand are listed at every close, with their `entry_limit` or
        `entry_stop` and the `entry_bars` that are left.
        """
        orders = orders_of_last_close(self._market, self._books, len(self._opening.held))
        opens = np.isin(orders["reason"], ("entry", "renew"))
        return self._table(
            **self._describe(orders),
            reason=pl.Series(orders["reason"].tolist(), dtype=pl.String),
            position=orders["position"],
            when=pl.Series(["next open", "this close"]).gather(orders["filled"].astype(int)),
            **self._entry_orders(orders, opens),
            **self._barriers(np.where(opens, orders["trade"], -1)),
        )

    @cached_property
    def position_records(self) -> Array:
        """`positions` as an array of `records.POSITION`, for kernels."""
        return entered_positions(self._books)

    @property
    def _market(self) -> Market:
        return self._portfolio.trades.market

    @property
    def _starting_equity(self) -> float:
        return float(self.values[0]) if len(self._opening.held) else self._opening.cash

    @cached_property
    def _book(self) -> Array:
        return open_positions(self._books)

    @cached_property
    def _fills(self) -> Array:
        fills = self._books.fills[: self._books.account["fills"][0]]
        return fills.compress(fills["quantity"] != 0)

    @cached_property
    def _outcomes(self) -> Array:
        return self._portfolio.run(self._sizes, self._ranks, self._opening, counting=True).outcomes

    @cached_property
    def _traded(self) -> float:
        """The sum of all orders' values, each as a share of the equity at the close before."""
        fills, market = self._fills, self._market
        price = np.abs(fills["price"])
        if len(market.floor):
            rows = market.panel.locate(fills["symbol"], self._times_at(fills["step"]), "bars", "before")
            price = market.worth[rows]
        value = np.abs(fills["quantity"]) * price * market.instruments.unit[fills["symbol"]]
        equity = np.append(self._starting_equity, self.values)[fills["step"] - self._opening.step]
        return float((value[equity > 0] / equity[equity > 0]).sum())

    @property
    def _selling(self) -> Array:
        return are_selling(self._book, self._market.calendar[-1])

    def _of_trades(self, column: str, trades: Array) -> pl.Series:
        given = self._portfolio.trades.barriers.get(column)
        return (
            pl.Series(dtype=pl.Float64).clear(len(trades))
            if given is None
            else given.gather(_nullable(trades))
        )

    def _barriers(self, trades: Array) -> dict[str, pl.Series]:
        return {name: self._of_trades(column, trades) for name, column in BARRIER_COLUMNS.items()}

    def _entry_orders(self, book: Array, waiting: Array) -> dict[str, Any]:
        arrays, trades = self._portfolio.trades.arrays, book["trade"]
        if not len(arrays.order_price):
            return {}
        trades = np.where(waiting & ~np.isnan(arrays.order_price[trades]), trades, -1)
        orders = {name: self._of_trades(name, trades) for name in ENTRY_COLUMNS}
        waited = _nullable(np.where(trades < 0, -1, book["row"] - arrays.row[trades]))
        return orders | {
            "entry_bars": orders["entry_bars"].fill_null(1).cast(pl.Int64, strict=False) - waited
        }

    def _describe(self, book: Array) -> dict[str, Any]:
        return {
            "symbol": self._symbols(book["symbol"]),
            "quantity": book["quantity"],
            "close": book["close"],
            "trade": _nullable(book["trade"]),
        }

    def _times_at(self, steps: Array) -> pl.Series:
        return self._market.times.gather(_nullable(steps))

    def _symbols(self, codes: Array) -> pl.Series | None:
        symbols = self._market.panel.symbols
        return None if symbols is None else symbols.gather(np.ascontiguousarray(codes))

    def _table(self, **columns: Any) -> Frame:
        return cast(Frame, replace(self._market.panel.caller, index=None).table(_frame(columns)))


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    given = {name: values for name, values in columns.items() if values is not None}
    return pl.DataFrame(given, nan_to_null=True)


def _nullable(numbers: Array) -> pl.Series:
    """Whole numbers in which -1 means none."""
    return pl.Series(np.array(numbers, np.int64)).scatter(np.flatnonzero(numbers < 0), None)
