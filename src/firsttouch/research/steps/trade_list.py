"""A list of real or backtested trades as the primary."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import NEVER
from firsttouch.labels.ledger import from_ledger
from firsttouch.portfolio import Market, prepare_trades
from firsttouch.primaries import Signals


@dataclass(frozen=True, eq=False)
class TradeList:
    """Its trades keep their own prices and exits. Each one's signal is the last bar that closed before it."""

    ledger: pl.DataFrame

    def signals(self, bars: Bars) -> Signals:
        trades, side = self._placed(bars), np.zeros(len(bars), np.int8)
        side[trades["row"].to_numpy()] = trades["side"].to_numpy()
        return Signals(side)

    def trades(self, market: Market) -> pl.DataFrame:
        """With each trade's `row` of the bars and `closed_at`, in order of row."""
        trades = self._placed(market.panel)
        exits = pl.Series(prepare_trades(market, trades).arrays.exit_timestamp)
        return trades.with_columns(closed_at=exits.set(exits == NEVER, None).cast(market.times.dtype))

    def _placed(self, bars: Bars) -> pl.DataFrame:
        trades: pl.DataFrame = from_ledger(self.ledger, bars).drop_nulls("bar")
        rows = bars.starts[bars.codes_of(trades, "ledger")] + trades["bar"].to_numpy()
        return trades.with_columns(row=rows).sort("row", maintain_order=True)
