"""The trades table: one row for each signal, saying what its trade would have done.

It has the columns of `triple_barrier`, the `volatility` at the signal, and `INTERNAL`. Rows are in order of
time and then symbol.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.labels import triple_barrier
from firsttouch.primaries import Primary, Signals
from firsttouch.research.inputs import Inputs
from firsttouch.research.settings.exits import WIDTHS, ExitSettings
from firsttouch.research.steps.trade_list import TradeList
from firsttouch.research.steps.universe import Universe

INTERNAL = {
    "row": "The signal's row of the bars.",
    "closed_at": "The time, in the bars' type, from which the trade's outcome is known.",
}


@dataclass(frozen=True, eq=False)
class Exits:
    """How one primary's trades end: its exit signals, and the barriers that are in force."""

    bars: Bars
    volatility: Array
    signals: Signals
    settings: ExitSettings

    @property
    def barriers(self) -> dict[str, Any]:
        """Those of `profit`, `stop`, `trail` and `horizon` that are in force, in the settings' unit."""
        return self.settings.barriers(self.signals.barriers)

    @property
    def unit(self) -> Literal["return", "price"]:
        """What `widths` are in."""
        return "price" if self.settings.unit == "price" else "return"

    def widths(self, rows: Array | slice) -> dict[str, Any]:
        """The barriers' distances for signals on some rows of the bars."""
        scale = self.volatility[rows] if self.settings.unit == "volatility" else 1.0
        return {name: width * scale for name, width in self.barriers.items() if name in WIDTHS}

    def trades_at(self, rows: Array, side: Array, widths: dict[str, Any]) -> pl.DataFrame:
        """The trades of some rows, such as those behind a live account's positions."""
        return self._follow(self.bars.keys(rows).with_columns(side=side, **widths)).with_columns(row=rows)

    def trades_where(self, allowed: Array) -> pl.DataFrame:
        """The trade of every signal on an allowed row, in order of row."""
        side = self.signals.side * allowed
        trades = self._follow(side, **self.widths(slice(None)))
        trades = trades.with_columns(row=np.flatnonzero(side), closed_at=pl.col("exit_time"))
        return trades.filter(pl.col("barrier") != "skipped")

    def _follow(self, events: Any, **widths: Any) -> pl.DataFrame:
        exits = {"long": self.signals.exit_long, "short": self.signals.exit_short}
        trades: pl.DataFrame = triple_barrier(
            self.bars,
            events,
            **widths,
            horizon=self.barriers.get("horizon"),
            exits={name: flags for name, flags in exits.items() if flags is not None} or None,
            entry=self.settings.entry,
            unit=self.unit,
        )
        in_prices = pl.col("realized_return", "max_favorable", "max_adverse")
        return trades.with_columns(in_prices / pl.col("entry_price")) if self.unit == "price" else trades


def find_exits(primary: Primary, inputs: Inputs, settings: ExitSettings) -> Exits:
    """Run a primary over all the bars."""
    own = ExitSettings() if isinstance(primary, TradeList) else settings
    return Exits(inputs.bars, inputs.volatility, primary.signals(inputs.bars), own)


def make_trades(
    name: str, primary: Primary, exits: Exits, inputs: Inputs, universe: Universe, warm_up: int
) -> pl.DataFrame:
    """The trades of one primary's signals, leaving out each symbol's first `warm_up` bars."""
    bars = inputs.bars
    # The unfiltered scenario skips the warm-up too, so that the filter is all that differs.
    allowed = universe.allowed & (bars.bar_numbers() >= warm_up)
    if isinstance(primary, TradeList):
        trades = primary.trades(inputs.market)
        trades = trades.filter(allowed[trades["row"].to_numpy()])
    else:
        trades = exits.trades_where(allowed)
    if trades.is_empty():
        where = f" after the features' warm-up of {warm_up} bars" if warm_up else ""
        where += f" that the {' and '.join(universe.limits)} allows" if universe.limits else ""
        raise DataError(
            f"The primary {name} never gives a signal{where}, in bars from {show_time(bars.time.min())} to "
            f"{show_time(bars.time.max())}. Give more bars, loosen its levels, or choose another primary."
        )
    trades = trades[np.argsort(inputs.market.steps[trades["row"].to_numpy()], kind="stable")]
    return trades.with_columns(
        volatility=inputs.volatility[trades["row"].to_numpy()],
        closed_at=pl.when(pl.col("realized_return").is_not_null()).then("closed_at"),
    )
