"""A list of real or backtested trades as the primary."""

from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class LedgerPrimary:
    """Its trades keep their own prices and exits. Each one's signal is the last bar that closed before it."""

    ledger: pl.DataFrame

    def signals(self, bars: Bars) -> Signals:
        (trades, notes), side = self._placed(bars), np.zeros(len(bars), np.int8)
        side[trades["row"].to_numpy()] = trades["side"].to_numpy()
        return Signals(side, notes=tuple(notes))

    def trades(self, market: Market) -> pl.DataFrame:
        """With each trade's `row` of the bars and `closed_at`, in order of row."""
        trades = self._placed(market.panel)[0]
        exits = pl.Series(prepare_trades(market, trades).arrays.exit_timestamp)
        return trades.with_columns(closed_at=exits.set(exits == NEVER, None).cast(market.times.dtype))

    def _placed(self, bars: Bars) -> tuple[pl.DataFrame, list[str]]:
        """The trades that the bars cover, each with its `row`; and notes on the list."""
        trades, notes = listed_trades(read_trade_list(self.ledger), bars)
        if trades.is_empty():
            raise DataError(f"The ledger holds no trades. {' '.join(notes)}".strip())
        trades = trades.drop_nulls("bar").drop("first_value", strict=False)
        rows = bars.starts[bars.codes_of(trades, "ledger")] + trades["bar"].to_numpy()
        # What happened after a symbol's last bar is not known to the study.
        is_over = pl.col("exit_time") <= bars.time.gather(rows + trades["bars_held"].to_numpy())
        trades = trades.with_columns(
            pl.when(is_over).then(pl.col(_OUTCOMES)),
            barrier=pl.when(is_over).then("barrier").otherwise(pl.lit("open", trades["barrier"].dtype)),
            row=rows,
            signalled=bars.timestamps[rows],
        )
        return trades.sort("row", maintain_order=True), notes
