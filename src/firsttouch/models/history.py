"""The trades as they were known at a refit bar."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch.bars.times import NEVER, from_timestamps, show_time, to_timestamps
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.labels import beats, return_cutoff

LEAST_TRADES = 20


@dataclass(frozen=True, eq=False)
class History:
    """Trades in order of time. Everything later than the timestamp that a method is given stays out of its answer."""

    trades: pl.DataFrame
    signalled: Array
    """The timestamp of each trade's signal bar."""
    label: str = "return"
    min_return: float | None = None
    top: float | None = None
    costs: Array | float = 0.0
    """What each trade cost, as a share of its value."""

    @cached_property
    def returns(self) -> Array:
        """Net of costs."""
        return np.asarray(self.trades["realized_return"].to_numpy() - self.costs)

    @cached_property
    def exits(self) -> Array:
        """The timestamp from which each trade's outcome is known."""
        return to_timestamps(self.trades["closed_at"])

    def count(self, timestamp: int) -> int:
        """How many signals came before `timestamp`."""
        return int(self.signalled.searchsorted(timestamp))

    def closed(self, timestamp: int) -> Array:
        """The rows of those that had closed before it."""
        return np.flatnonzero(self.exits[: self.count(timestamp)] < timestamp)

    @cached_property
    def _by_exit(self) -> tuple[Array, Array]:
        """The rows in the order in which they closed, and when."""
        known = np.maximum(self.exits, self.signalled)
        order = np.argsort(known, kind="stable")
        return order, known[order]

    def closed_count(self, timestamp: int) -> int:
        """How many trades had closed before it."""
        return int(self._by_exit[1].searchsorted(timestamp))

    def closed_between(self, earlier: int, later: int) -> Array:
        """The rows that had closed before the later timestamp but not the earlier, in the order of their exits."""
        return self._by_exit[0][self.closed_count(earlier) : self.closed_count(later)]

    def last_exit(self, timestamp: int) -> int:
        """The latest exit before it."""
        return int(self._by_exit[1][self.closed_count(timestamp) - 1])

    def wins(self, timestamp: int) -> Array:
        """Each trade's label, 0 or 1, by the rule as it stood at `timestamp`; NaN for one that never closed."""
        if self.top is None:
            return self._fixed_wins
        past = self.returns[self.closed(timestamp)]
        return self._labels(beats(self.returns, return_cutoff(past, top=self.top)))

    @cached_property
    def _fixed_wins(self) -> Array:
        if self.label == "profit":
            return self._labels((self.trades["barrier"] == "profit").to_numpy() & ~(self.returns < 0))
        return self._labels(beats(self.returns, self.min_return or 0.0))

    def _labels(self, won: Array) -> Array:
        return np.where(self.exits == NEVER, np.nan, won)

    def break_even(self, wins: Array, timestamp: int) -> float:
        """Mean loss ÷ (mean win + mean loss) of the closed trades."""
        closed = self.closed(timestamp)
        won, returns = wins[closed] == 1, self.returns[closed]
        win, loss = returns[won].mean(), -returns[~won].mean()
        return float(np.clip(loss / (win + loss), 0, 1)) if win + loss > 0 else 1.0

    def check_enough(self, primary: str, start: int, end: int) -> None:
        """Refuse to train at `start` on too few trades, or on one class."""
        labels = self.wins(start)[self.closed(start)]
        if len(labels) < LEAST_TRADES:
            exits = np.sort(self.exits[self.exits < end])
            way_out = "Give more bars or symbols, or a primary that fires more often."
            if len(exits) >= LEAST_TRADES:
                way_out = f"Move start to after {self._shown(exits[LEAST_TRADES - 1])}, or give earlier bars."
            raise DataError(
                f"There is too little history: {primary} has {len(labels)} finished trades before the start, "
                f"{self._shown(start)}, and the filter needs {LEAST_TRADES}. {way_out}"
            )
        if labels.min() == labels.max():
            rule = "profit" if self.label == "profit" else "top" if self.top else "min_return"
            costs = " or the costs" if np.any(self.costs) and not labels[0] else ""
            raise DataError(
                f"{'All' if labels[0] else 'None'} of the {len(labels):,} trades of {primary} before "
                f"{self._shown(start)} count as wins, so there is one class only to learn from. "
                f"Change {rule}{costs}, or move start later."
            )

    def times(self, timestamps: Array | pl.Series) -> pl.Series:
        """Timestamps in the bars' own type."""
        return from_timestamps(timestamps, self.trades["closed_at"].dtype)

    def _shown(self, timestamp: int) -> str:
        return show_time(self.times(np.array([timestamp]))[0])
