"""A list of real or backtested trades as the primary."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import NEVER
from firsttouch.errors import DataError
from firsttouch.io.trade_lists import read_trade_list
from firsttouch.labels.ledger import listed_trades
from firsttouch.portfolio import Market, prepare_trades
from firsttouch.primaries import Signals

_OUTCOMES = ("exit_time", "exit_price", "exit_signal_time", "label", "realized_return", "realized_profit")


def load_ledger(source: Any, reading: dict[str, Any], timezone: str | None) -> pl.DataFrame:
    """A trade list as the table that a study keeps. `timezone` is the list's own, if that was given."""
    if timezone:
        reading = reading | {"timezone": timezone}
    return read_trade_list(source, **reading, bar_numbers=False).to_frame()


def default_start(ledger: pl.DataFrame, bars: Bars, halfway: Any) -> Any:
    """The bars' `halfway` time or, if three quarters of a list's trades lie on one side of it, the list's own."""
    times = TradeList(ledger).placed(bars)[0]["time"].sort()
    return (
        halfway if times[len(times) // 4] <= halfway <= times[len(times) * 3 // 4] else times[len(times) // 2]
    )


@dataclass(frozen=True, eq=False)
class TradeList:
    """Its trades keep their own prices and exits. Each one's signal is the last bar that closed before it."""

    ledger: pl.DataFrame

    def signals(self, bars: Bars) -> Signals:
        (trades, notes), side = self.placed(bars), np.zeros(len(bars), np.int8)
        side[trades["row"].to_numpy()] = trades["side"].to_numpy()
        return Signals(side, notes=tuple(notes))

    def trades(self, market: Market) -> pl.DataFrame:
        """With each trade's `row` of the bars and `closed_at`, in order of row."""
        trades = self.placed(market.panel)[0]
        exits = pl.Series(prepare_trades(market, trades).arrays.exit_timestamp)
        return trades.with_columns(closed_at=exits.set(exits == NEVER, None).cast(market.times.dtype))

    def placed(self, bars: Bars) -> tuple[pl.DataFrame, list[str]]:
        """The trades that the bars cover, each with its `row`; and notes on the list."""
        trades, notes = listed_trades(read_trade_list(self.ledger), bars)
        if trades.is_empty():
            raise DataError(f"The ledger holds no trades. {' '.join(notes)}".strip())
        trades = trades.drop_nulls("bar")
        rows = bars.starts[bars.codes_of(trades, "ledger")] + trades["bar"].to_numpy()
        # What happened after a symbol's last bar is not known to the study.
        is_over = pl.col("exit_time") <= bars.time.gather(rows + trades["bars_held"].to_numpy())
        trades = trades.with_columns(
            pl.when(is_over).then(pl.col(_OUTCOMES)),
            barrier=pl.when(is_over).then("barrier").otherwise(pl.lit("open", trades["barrier"].dtype)),
            row=rows,
        )
        return trades.sort("row", maintain_order=True), notes
