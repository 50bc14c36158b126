"""The trades as they were known at a refit bar."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch.bars.times import NEVER, from_timestamps, show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.labels import beats, return_cutoff
from firsttouch.portfolio import prepare_trades
from firsttouch.walkforward.candidates import Candidates

LEAST_TRADES = 20


@dataclass(frozen=True, eq=False)
class History:
    """Everything later than the timestamp that a method is given stays out of its answer."""

    candidates: Candidates

    @cached_property
    def returns(self) -> Array:
        return self.candidates.trades["realized_return"].to_numpy()

    @cached_property
    def exits(self) -> Array:
        """The timestamp from which each trade's outcome is known."""
        exits = prepare_trades(self.candidates.plan.data.market, self.candidates.trades).arrays.exit_timestamp
        return np.where(np.isnan(self.returns), NEVER, exits)

    @cached_property
    def table(self) -> pl.DataFrame:
        """What weights and folds read of the trades."""
        settings, trades = self.candidates.plan.settings, self.candidates.trades
        names = ["time", "exit_time", "realized_return", "volatility"]
        if settings.weights not in ("none", "payoff") or settings.decay is not None or settings.bagging:
            names += [name for name in ("symbol", "bar", "bars_held") if name in trades.columns]
        return trades.select(names)

    def count(self, timestamp: int) -> int:
        """How many signals came before `timestamp`."""
        return int(np.searchsorted(self.candidates.timestamps, timestamp))

    def closed(self, timestamp: int) -> Array:
        """Which of those had closed before it."""
        return self.exits[: self.count(timestamp)] < timestamp

    def wins(self, timestamp: int) -> Array:
        """Each trade's label, 0 or 1, by the rule as it stood at `timestamp`; NaN for a trade that never closed."""
        settings = self.candidates.plan.settings
        if settings.label == "profit":
            won = (self.candidates.trades["barrier"] == "profit").to_numpy()
        else:
            past = self.returns[: self.count(timestamp)][self.closed(timestamp)]
            won = beats(
                self.returns, return_cutoff(past, min_return=settings.min_return or 0.0, top=settings.top)
            )
        return np.where(self.exits == NEVER, np.nan, won)

    def break_even(self, wins: Array, timestamp: int) -> float:
        """Mean loss ÷ (mean win + mean loss) of the closed trades."""
        closed = np.flatnonzero(self.closed(timestamp))
        won, returns = wins[closed] == 1, self.returns[closed]
        win, loss = returns[won].mean(), -returns[~won].mean()
        return float(np.clip(loss / (win + loss), 0, 1)) if win + loss > 0 else 1.0

    def check_enough(self, timestamp: int) -> None:
        """Refuse to train at `timestamp` on too few trades, or on one class."""
        name, time = self.candidates.name, self._time(timestamp)
        labels = self.wins(timestamp)[: self.count(timestamp)][self.closed(timestamp)]
        if len(labels) < LEAST_TRADES:
            exits = np.sort(self.exits[self.exits < self.candidates.plan.data.market.calendar[-1]])
            way_out = "Give more bars or symbols, or a primary that fires more often."
            if len(exits) >= LEAST_TRADES:
                way_out = f"Move start to after {self._time(exits[LEAST_TRADES - 1])}, or give earlier bars."
            raise DataError(
                f"There is too little history: {name} has {len(labels)} finished trades before the start, {time}, "
                f"and the filter needs {LEAST_TRADES}. {way_out}"
            )
        if labels.min() == labels.max():
            settings = self.candidates.plan.settings
            rule = "profit" if settings.label == "profit" else "top" if settings.top else "min_return"
            raise DataError(
                f"{'All' if labels[0] else 'None'} of the {len(labels):,} trades of {name} before {time} count as "
                f"wins, so there is one class only to learn from. Change {rule}, or move start later."
            )

    def _time(self, timestamp: int) -> str:
        return show_time(
            from_timestamps(np.array([timestamp]), self.candidates.plan.data.panel.time.dtype)[0]
        )
