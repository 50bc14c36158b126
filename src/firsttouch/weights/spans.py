"""The bars that trades hold, laid out on one line on which no two symbols meet."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.grouping import encode
from firsttouch.bars.trade_rows import TradeRows
from firsttouch.compiled import Array, frozen, kernel, or_empty
from firsttouch.errors import DataError

# Past this many bars a trade, sorting the trades' ends is cheaper than visiting every bar.
_SPARSE = 12
_MOST_BARS = 2**40


@dataclass(frozen=True)
class Spans:
    """Trade `i` holds the slots from `first[i]` up to `end[i]`. A slot is a run of bars held alike."""

    first: Array
    end: Array
    edges: Array | None
    """The bar after which each slot starts; None if slot `k` is just bar `k + 1`."""
    slots: int

    @classmethod
    def between(cls, first: Array, end: Array) -> "Spans":
        """The spans of trades with these event and exit bars, which are not negative."""
        slots = int(end.max(initial=0))
        if slots <= _SPARSE * len(first) + 10_000:
            return cls(frozen(first, np.int64), frozen(end, np.int64), None, slots)
        edges, places = np.unique(np.concatenate((first, end)), return_inverse=True)
        first, end = frozen(places, np.int64).reshape(2, -1)
        return cls(first, end, edges, len(edges) - 1)

    def holders(self, among: Array | slice = slice(None)) -> Array:
        """The number of trades that hold each slot, of all or of some."""
        counts = np.zeros(self.slots + 1, np.int32)
        _count_holders(frozen(self.first[among], np.int64), frozen(self.end[among], np.int64), counts)
        return counts[:-1]

    def running_share(self, sharers: Array, totals: Array | None = None) -> Array:
        """The sum, before each slot and after the last, of each bar's amount ÷ its sharers.

        A bar's amount is 1, or its step in `totals`, which has one value for each bar of the line.
        """
        if self.edges is not None:
            totals = self.edges if totals is None else totals[self.edges]
        running = np.empty(self.slots + 1)
        _accumulate_shares(frozen(sharers, np.int32), or_empty(totals), running)
        return running

    def mean_share(self, running: Array) -> Array:
        """Each trade's mean share a bar, from `running_share`; 1 for a trade that holds no bar."""
        means = np.empty(len(self.first))
        _mean_shares(self.first, self.end, or_empty(self.edges, np.int64), frozen(running), means)
        return means


class Trades(TradeRows):
    """The trades that were not skipped, with the bars that they hold."""

    def __init__(self, trades: Any, *more_columns: str) -> None:
        super().__init__(trades, "symbol", "bar", "bars_held", *more_columns)

    def counts(self, name: str) -> Array:
        """The column `bar` or `bars_held`."""
        require_columns(self.table, (name,), "trades")
        column = self.table[name]
        values = column.to_numpy() if column.dtype.is_integer() else to_floats(column, name)
        whole = values.dtype.kind != "f" or (values == np.floor(values)).all()
        if not (whole and values.min(initial=0) >= 0 and values.max(initial=0) < _MOST_BARS):
            row = ((values < 0) | (values >= _MOST_BARS) | (values != np.floor(values))).argmax()
            fault = f"no {name}" if np.isnan(values[row]) else f"a {name} of {values[row]:g}"
            raise DataError(
                f"Row {self.row_number(row)} of trades has {fault}. It must count bars: a whole number, 0 or more "
                "and below 2**40. ft.from_ledger fills it in when it is given the bars."
            )
        return frozen(values, np.int64)

    @cached_property
    def spans(self) -> Spans:
        """The bars that the trades hold."""
        first, bars_held = self.counts("bar"), self.counts("bars_held")
        if "symbol" in self.table.columns and len(first):
            symbols, codes = encode(self.complete(self.table["symbol"]))
            lowest, highest = np.full(len(symbols), _MOST_BARS), np.zeros(len(symbols), np.int64)
            np.minimum.at(lowest, codes, first)
            np.maximum.at(highest, codes, first + bars_held)
            lengths = highest - lowest + 1
            first = first + (np.cumsum(lengths) - lengths - lowest)[codes]
        return Spans.between(first, first + bars_held)

    def column(self, name: str, values: Array) -> Any:
        """One value for each row that counts as the caller's kind of column, with 0 for the others."""
        if self.rows is not None:
            spread = np.zeros(self.length)
            spread[self.rows] = values
            values = spread
        return self.caller.column(pl.Series(name, values))


@kernel
def _count_holders(first: Array, end: Array, counts: Array) -> None:
    for row in range(len(first)):
        counts[np.uint64(first[row])] += 1
        counts[np.uint64(end[row])] -= 1
    count = 0
    for slot in range(len(counts)):
        count += counts[slot]
        counts[slot] = count


@kernel
def _accumulate_shares(sharers: Array, totals: Array, running: Array) -> None:
    running[0] = total = 0.0
    for slot in range(len(sharers)):
        amount = totals[slot + 1] - totals[slot] if len(totals) else 1.0
        total += amount / sharers[slot] if sharers[slot] > 0 else 0.0
        running[slot + 1] = total


@kernel
def _mean_shares(first: Array, end: Array, edges: Array, running: Array, means: Array) -> None:
    for row in range(len(first)):
        low, high = np.uint64(first[row]), np.uint64(end[row])
        bars = edges[high] - edges[low] if len(edges) else end[row] - first[row]
        means[row] = min((running[high] - running[low]) / bars, 1.0) if bars else 1.0
