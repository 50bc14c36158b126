"""What a backtest gives: arrays at once, and tables when they are asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import show_time
from firsttouch.compiled import Array
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.performance import period_returns, summarise_equity
from firsttouch.portfolio.preparing import PreparedTrades
from firsttouch.portfolio.records import Books
from firsttouch.portfolio.rules import Rules

_SUMMARY = (
    *("orders", "psr", "unrealized", "fees", "total_return", "sharpe"),
    *("max_drawdown", "win_rate", "alpha", "beta", "annual_variance"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """The result of `ft.backtest`. Its tables are of the same kind as the bars, and have `symbol` if they do.

    Attributes:
        rules: The settings, with `slots` and `fractional` as they were resolved.
        times: The closes of the period.
        values: The equity at each close, as an array.
        cash: The cash after the last close, with what shorts were sold for.
        ruined: Whether zero equity ended the run.
    """

    rules: Rules
    times: pl.Series
    values: Array
    cash: float
    ruined: bool
    _trades: PreparedTrades
    _invested: Array
    _closed: Array
    _book: Array
    _starting_equity: float
    _risk_free: float
    _psr_against: float

    @classmethod
    def from_books(
        cls, trades: PreparedTrades, rules: Rules, books: Books, first: int, *measures: float
    ) -> "Backtest":
        account = books.account[0]
        return cls(
            rules,
            trades.market.times[first:] if first else trades.market.times,
            books.equity[first:],
            float(account["cash"]),
            bool(account["ruin_step"] >= 0),
            trades,
            books.invested[first:],
            books.closed[: account["closed"]].copy(),
            books.book[: account["held"]],
            *measures,
        )

    def __repr__(self) -> str:
        lines = [f"Backtest from {show_time(self.times[0])} to {show_time(self.times[-1])}"]
        for name, value in self.summary.items():
            lines.append(f"  {name:<16}{value:>12,.{0 if name in ('orders', 'unrealized', 'fees') else 3}f}")
        return "\n".join([*lines, *(["Zero equity ended the run."] if self.ruined else []), self.costs])

    @property
    def costs(self) -> str:
        """The costs that were assumed, as a sentence."""
        return self.rules.costs

    @cached_property
    def returns(self) -> Array:
        """The return into each close but the first, as an array."""
        return period_returns(self.values, self._starting_equity)

    @cached_property
    def summary(self) -> dict[str, float]:
        """The statistics by name. Shares are fractions, and what cannot be measured is NaN."""
        closed, held = self._closed, self._book[self._book["entry_step"] >= 0]
        gains = held["quantity"] * (self._market.panel.close[held["row"]] - held["entry_price"])
        of_equity = summarise_equity(
            self._market, self.values, self._starting_equity, self._risk_free, self._psr_against
        )
        of_positions = {
            "orders": 2 * len(closed) + int((held["entry_order"] >= 0).sum()),
            "unrealized": float(gains.sum()),
            "fees": float(closed["entry_fee"].sum() + closed["exit_fee"].sum() + held["entry_fee"].sum()),
            "win_rate": float((_profits(closed, closed["exit_price"]) > 0).mean()) if len(closed) else np.nan,
        }
        return {name: (of_equity | of_positions)[name] for name in _SUMMARY}

    @cached_property
    def equity(self) -> Any:
        """`time` and `equity` at each close."""
        return self._table(time=self.times, equity=self.values)

    @cached_property
    def exposure(self) -> Any:
        """`time` and `exposure` at each close: the value of longs and shorts, as a share of equity."""
        share = np.divide(self._invested, self.values, out=np.zeros(len(self.values)), where=self.values > 0)
        return self._table(time=self.times, exposure=share)

    @cached_property
    def orders(self) -> Any:
        """Every fill: `time`, `symbol`, a signed `quantity`, the `price` with slippage, and the `fee`."""
        entries, exits = self.position_records, self._closed
        order = np.argsort(np.append(entries["entry_order"], exits["exit_order"]))

        def both(name: str) -> Array:
            return np.append(entries[f"entry_{name}"], exits[f"exit_{name}"])[order]

        return self._table(
            time=self._times_at(both("step")),
            symbol=self._symbols(np.append(entries["symbol"], exits["symbol"])[order]),
            quantity=np.append(entries["quantity"], -exits["quantity"])[order],
            price=both("price"),
            fee=both("fee"),
        )

    @cached_property
    def positions(self) -> Any:
        """One row a position, in order of entry.

        `trade` is its row number in the trades. `realized_return` is after slippage and before fees, and
        `profit` is after both; an open position's is at the last close.
        """
        taken = self.position_records
        closed = taken["exit_step"] >= 0
        last_price = np.where(closed, taken["exit_price"], self._market.panel.close[taken["row"]])
        gain = np.sign(taken["quantity"]) * (last_price / taken["entry_price"] - 1)
        return self._table(
            trade=taken["trade"],
            symbol=self._symbols(taken["symbol"]),
            quantity=taken["quantity"],
            entry_time=self._times_at(taken["entry_step"]),
            entry_price=taken["entry_price"],
            exit_time=self._times_at(taken["exit_step"]),
            exit_price=np.where(closed, last_price, np.nan),
            fees=taken["entry_fee"] + taken["exit_fee"],
            realized_return=np.where(closed, gain, np.nan),
            profit=_profits(taken, last_price),
        )

    @cached_property
    def holdings(self) -> Any:
        """What is held after the last close, and what was ordered before it and is still `waiting` for a bar.

        The columns are `symbol`, `quantity`, the last `close`, `trade`, `selling` and `waiting`.
        """
        waiting = self._book["entry_step"] < 0
        kept = ~waiting | (self._book["trade"] < 0)
        events = self._trades.arrays.row[self._book["trade"][~kept]]
        kept[~kept] = self._market.steps[events] < len(self._market) - 1
        return self._table(
            **self._describe(self._book[kept], 1), selling=self._selling[kept], waiting=waiting[kept]
        )

    @cached_property
    def next_orders(self) -> Any:
        """The orders that stand for the next open, sales first.

        The columns are `symbol`, a signed `quantity`, the last `close`, `trade` and `reason`, which is
        "exit" or "entry".
        """
        sales, entries = self._book[self._selling], self._book[self._book["entry_step"] < 0]
        counts = (len(sales), len(entries))
        return self._table(
            **self._describe(np.append(sales, entries), np.repeat((-1, 1), counts)),
            reason=pl.Series(["exit"] * len(sales) + ["entry"] * len(entries), dtype=pl.String),
        )

    @property
    def _market(self) -> Market:
        return self._trades.market

    @property
    def _selling(self) -> Array:
        signalled = self._book["signal_timestamp"] <= self._market.calendar[-1]
        return np.asarray(signalled & (self._book["entry_step"] >= 0))

    @cached_property
    def position_records(self) -> Array:
        """`positions` as an array of `records.POSITION`, for kernels."""
        taken = np.append(self._closed, self._book[self._book["entry_order"] >= 0])
        return taken[np.argsort(taken["entry_order"])]

    def _describe(self, book: Array, direction: Any) -> dict[str, Any]:
        return {
            "symbol": self._symbols(book["symbol"]),
            "quantity": book["quantity"] * direction,
            "close": self._market.panel.close[book["row"]],
            "trade": _nullable(book["trade"]),
        }

    def _times_at(self, steps: Array) -> pl.Series:
        return self._market.times.gather(_nullable(steps))

    def _symbols(self, codes: Array) -> pl.Series | None:
        symbols = self._market.panel.symbols
        return None if symbols is None else symbols.gather(np.ascontiguousarray(codes))

    def _table(self, **columns: Any) -> Any:
        known = {name: values for name, values in columns.items() if values is not None}
        return replace(self._market.panel.caller, index=None).table(pl.DataFrame(known, nan_to_null=True))


def _profits(positions: Array, last_price: Array) -> Array:
    gain = positions["quantity"] * (last_price - positions["entry_price"])
    return np.asarray(gain - positions["entry_fee"] - positions["exit_fee"])


def _nullable(numbers: Array) -> pl.Series:
    """Whole numbers in which -1 means none."""
    return pl.Series(np.array(numbers)).scatter(np.flatnonzero(numbers < 0), None)
