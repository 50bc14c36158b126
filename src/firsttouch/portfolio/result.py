"""What a backtest gives: arrays at once, and tables when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, cast

import numpy as np
import polars as pl

from firsttouch.bars.times import show_time
from firsttouch.bars.types import Frame
from firsttouch.compiled import Array
from firsttouch.errors import counted
from firsttouch.portfolio.books import Run
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.performance import period_returns, summarise_equity
from firsttouch.portfolio.records import BY_SUCCESSOR, BY_TRIM, OUTCOMES, OWN_EXIT, Books
from firsttouch.portfolio.rules import ResolvedRules

_SUMMARY = (
    *("orders", "psr", "unrealized", "fees", "total_return", "sharpe", "max_drawdown"),
    *("win_rate", "alpha", "beta", "annual_variance", "funding", "turnover"),
)
_OUTCOME_WORDS = ("taken", "capped", "without cash", "without a slot", "already held", "rejected", "skipped")


def signals_in_words(counts: dict[str, int]) -> str:
    """A backtest's `signal_counts` as a phrase, such as "120 signals: 30 taken, 90 already held"."""
    parts = [
        f"{counts[name]:,} {words}"
        for name, words in zip(OUTCOMES, _OUTCOME_WORDS, strict=True)
        if counts[name]
    ]
    total = counted(sum(counts[name] for name in OUTCOMES), "signal")
    return f"{total}: {', '.join(parts)}" if parts else total


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Generic[Frame]):
    """The result of `ft.backtest`. Its tables are of the same kind as the bars, and have `symbol` if they do.

    Attributes:
        rules: The settings, with `slots`, `fractional` and `max_volume` as they were resolved.
        values: The equity at each close, as an array.
        ruined: Whether zero equity ended the run.
    """

    rules: ResolvedRules
    values: Array
    ruined: bool
    _run: Run
    _books: Books
    _starting_equity: float
    _risk_free: float
    _psr_against: float

    @classmethod
    def of(cls, run: Run, risk_free: float = 0.0, psr_against: float = 0.0) -> Self:
        """Carry a run out."""
        books = run.books()
        ruined = bool(books.account["ruin_step"][0] >= 0)
        return cls(
            run.rules, books.curves[0, run.first :], ruined, run, books, run.cash, risk_free, psr_against
        )

    def __repr__(self) -> str:
        lines = [f"Backtest from {show_time(self.times[0])} to {show_time(self.times[-1])}"]
        for name, value in self.summary.items():
            if name != "funding" or self._market.funding is not None:
                digits = 0 if name in ("orders", "unrealized", "fees", "funding") else 3
                lines.append(f"  {name:<16}{value:>12,.{digits}f}")
        ending = ["Zero equity ended the run."] if self.ruined else []
        return "\n".join([*lines, *ending, f"{signals_in_words(self.signal_counts)}.", self.costs])

    @property
    def times(self) -> pl.Series:
        """The closes of the period."""
        return self._market.times[self._run.first :]

    @property
    def costs(self) -> str:
        """The costs in words, with those that were assumed."""
        return self.rules.costs

    @cached_property
    def cash(self) -> float:
        """The cash after the last close, with what shorts were sold for. In a margin account, the wallet."""
        held = self._book[(self._book["entry_step"] >= 0) & self.rules.margin_account]
        return float(self._books.account["cash"][0] + (_units(held) * _paid(held)).sum())

    @cached_property
    def returns(self) -> Array:
        """The return into each close but the first, as an array."""
        return period_returns(self.values, self._starting_equity)

    @cached_property
    def summary(self) -> dict[str, float]:
        """The statistics by name. Shares are fractions, and what cannot be measured is NaN."""
        taken, market = self.position_records, self._market
        closed = taken["exit_step"] >= 0
        of_equity = summarise_equity(
            market, self.values, self._starting_equity, self._risk_free, self._psr_against
        )
        of_positions = {
            "orders": len(self._fills),
            "unrealized": float(_gains(taken)[~closed].sum()),
            "fees": float(self._fills["fee"].sum()),
            "win_rate": _win_rate(taken),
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
        """How many signals were `taken`, `capped`, had `no_cash` or `no_slot`, were `held`, `rejected` or `skipped`."""
        return dict(zip(OUTCOMES, np.bincount(self._outcomes, minlength=len(OUTCOMES)).tolist(), strict=True))

    @cached_property
    def break_even_slippage(self) -> float:
        """About the `slippage` at which the profit is gone; 0 if there is none even without slippage."""
        if not self._traded or self.values[-1] <= 0:
            return 0.0
        return max(
            self.rules.slippage + float(np.log(self.values[-1] / self._starting_equity)) / self._traded, 0.0
        )

    def capacity(self, multiples: Sequence[float] = (0.1, 1, 10, 100, 1_000, 10_000)) -> Frame:
        """The same backtest with multiples of the cash: `cash`, `sharpe`, `total_return` and the share `capped`.

        Where the bars have a real volume and `impact` is 0, it is taken to be 1 here.
        """
        rows = []
        for multiple in multiples:
            rules = replace(self.rules, cash=self.rules.cash * multiple, impact=self.rules.impact_at_size)
            other = self.of(replace(self._run, rules=rules, cash=rules.cash), self._risk_free)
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
        held = self._books.curves[1:, self._run.first :]
        return np.asarray(np.divide(held, self.values, out=np.zeros(held.shape), where=self.values > 0))

    @cached_property
    def exposure(self) -> Frame:
        """At each close, as shares of equity: `exposure` is longs plus shorts, and `net` is longs less shorts."""
        return self._table(time=self.times, exposure=self.exposures[0], net=self.exposures[1])

    @cached_property
    def orders(self) -> Frame:
        """Every fill: `time`, `symbol`, a signed `quantity`, the `price` with slippage, and the `fee`."""
        fills = self._fills
        numbers = {name: fills[name] for name in ("quantity", "price", "fee")}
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
        value = np.abs(_units(taken)) * np.maximum(np.abs(_paid(taken)), taken["floor"])
        return self._table(
            trade=taken["trade"].astype(np.int64),
            symbol=self._symbols(taken["symbol"]),
            quantity=taken["quantity"],
            entry_time=self._times_at(taken["entry_step"]),
            entry_price=_paid(taken),
            exit_time=self._times_at(taken["exit_step"]),
            exit_price=np.where(closed, taken["exit_price"] + taken["exit_slip"], np.nan),
            fees=_fees(taken),
            funding=None if self._market.funding is None else taken["funding"],
            realized_return=np.where(closed, _gains(taken) / value, np.nan),
            profit=_profits(taken),
        )

    @cached_property
    def book(self) -> Frame:
        """The account after the last close's decisions: the columns of `holdings`, for `carry_on`.

        New orders are `waiting` here, and a position that one replaces, or a part that is trimmed, is `selling`.
        """
        return self._holdings(self._book, self._selling)

    @cached_property
    def holdings(self) -> Frame:
        """What is held at the last close, and what was ordered before it and is still `waiting` for a bar.

        The columns are `symbol`, `quantity`, the last `close`, `trade`, `selling`, `waiting` and `entry_price`.
        """
        book = self._book.copy()
        just_now = (book["cause"] != OWN_EXIT) & (book["signal_timestamp"] == self._market.calendar[-1])
        kept = (book["entry_step"] >= 0) | (book["decision_step"] < len(self._market) - 1)
        for part in np.flatnonzero(just_now & (book["cause"] == BY_TRIM)):
            rest = (book["symbol"] == book["symbol"][part]) & ~self._selling
            book["quantity"][rest] += book["quantity"][part]
            kept[part] = not rest.any()
        return self._holdings(book[kept], (self._selling & ~just_now)[kept])

    @cached_property
    def next_orders(self) -> Frame:
        """The orders that stand for the next open, exits first.

        The columns are `symbol`, a signed `quantity`, the last `close`, `trade` and `reason`: "exit", "trim"
        (for `max_net`), "entry", or "renew". A renewal is an exit and an entry on one side, as one order for
        the difference, which may be 0; its `trade` is the new one.
        """
        leaving, entering = self._book[self._selling], self._book[self._book["entry_step"] < 0]
        leaving["quantity"] *= -1
        reasons = np.where(leaving["cause"] == BY_TRIM, "trim", "exit").astype(object)
        apart = np.ones(len(entering), bool)
        for place, entry in enumerate(entering):
            same = (leaving["symbol"] == entry["symbol"]) & (leaving["quantity"] * entry["quantity"] < 0)
            if same.any():
                old, apart[place] = same.argmax(), False
                leaving["quantity"][old] += entry["quantity"]
                leaving["trade"][old], reasons[old] = entry["trade"], "renew"
        reason = pl.Series([*reasons, *["entry"] * apart.sum()], dtype=pl.String)
        return self._table(**self._describe(np.append(leaving, entering[apart])), reason=reason)

    @cached_property
    def position_records(self) -> Array:
        """`positions` as an array of `records.POSITION`, for kernels."""
        ordered = self._books.positions[: self._books.account["positions"][0]]
        entered = (ordered["entry_step"] >= self._run.first) & (ordered["trade"] >= 0)
        rows = np.flatnonzero(entered | (ordered["exit_step"] >= 0))
        return ordered.take(rows[np.argsort(ordered["entry_step"][rows], kind="stable")])

    @property
    def _market(self) -> Market:
        return self._run.trades.market

    @cached_property
    def _book(self) -> Array:
        return self._books.positions.take(self._books.book[: self._books.account["held"][0]])

    @cached_property
    def _fills(self) -> Array:
        orders = self._books.orders[: self._books.account["orders"][0]]
        return orders.compress(orders["quantity"] != 0)

    @cached_property
    def _outcomes(self) -> Array:
        return self._run.books(counting=True).outcomes

    @cached_property
    def _traded(self) -> float:
        """The sum of all orders' values, each as a share of the equity at the close before."""
        fills, market = self._fills, self._market
        price = np.abs(fills["price"])
        if len(market.floor):
            price = market.worth[
                market.panel.locate(fills["symbol"], self._times_at(fills["step"]), "bars", "before")
            ]
        value = np.abs(fills["quantity"]) * price * market.instruments.unit[fills["symbol"]]
        return float(
            (value / np.append(self._starting_equity, self.values)[fills["step"] - self._run.first]).sum()
        )

    @property
    def _selling(self) -> Array:
        signalled = self._book["signal_timestamp"] <= self._market.calendar[-1]
        return np.asarray(signalled & (self._book["entry_step"] >= 0))

    def _holdings(self, book: Array, selling: Array) -> Frame:
        waiting = book["entry_step"] < 0
        paid = np.where(waiting, np.nan, _paid(book))
        return self._table(**self._describe(book), selling=selling, waiting=waiting, entry_price=paid)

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
        known = {name: values for name, values in columns.items() if values is not None}
        caller = replace(self._market.panel.caller, index=None)
        return cast(Frame, caller.table(pl.DataFrame(known, nan_to_null=True)))


def _units(positions: Array) -> Array:
    return np.asarray(positions["quantity"] * positions["multiplier"])


def _paid(positions: Array) -> Array:
    return np.asarray(positions["entry_price"] + positions["entry_slip"])


def _fees(positions: Array) -> Array:
    return np.asarray(positions["entry_fee"] + positions["exit_fee"] + positions["borrowing"])


def _gains(positions: Array) -> Array:
    last = np.where(
        positions["exit_step"] >= 0, positions["exit_price"] + positions["exit_slip"], positions["close"]
    )
    return np.asarray(_units(positions) * (last - _paid(positions)))


def _profits(positions: Array) -> Array:
    return np.asarray(_gains(positions) - _fees(positions) - positions["funding"])


def _win_rate(positions: Array) -> float:
    """A position that was restarted or trimmed counts once, or each step of a trend would be a win."""
    last_part = positions["cause"] != BY_TRIM
    ordered = positions.take(np.lexsort((last_part, positions["entry_step"], positions["symbol"])))
    before, after = ordered[:-1], ordered[1:]
    restarted = (before["cause"] == BY_SUCCESSOR) & (before["exit_step"] == after["entry_step"])
    restarted &= (before["symbol"] == after["symbol"]) & (before["quantity"] * after["quantity"] > 0)
    trips = np.append(0, np.cumsum(~restarted & (before["trade"] != after["trade"])))[: len(ordered)]
    closed = np.bincount(trips, ordered["exit_step"] < 0) == 0
    return float((np.bincount(trips, _profits(ordered))[closed] > 0).mean()) if closed.any() else np.nan


def _nullable(numbers: Array) -> pl.Series:
    """Whole numbers in which -1 means none."""
    return pl.Series(np.array(numbers, np.int64)).scatter(np.flatnonzero(numbers < 0), None)
