"""A list of real or backtested trades as the primary."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.io.trade_lists import read_trade_list
from firsttouch.labels.ledger import listed_trades
from firsttouch.portfolio import Market, prepare_trades
from firsttouch.primaries import Signals
from firsttouch.research.settings import Settings

_OUTCOMES = ("exit_time", "exit_price", "exit_signal_time", "label", "realized_return", "realized_profit")
_UNITS = pl.col("first_value") / pl.col("entry_price")


@dataclass(frozen=True, eq=False)
class LedgerPrimary:
    """Its trades keep their own prices and exits. Each one's signal is the last bar that closed before it."""

    ledger: pl.DataFrame
    settings: Settings

    def signals(self, bars: Bars) -> Signals:
        (trades, notes), side = self._placed(bars), np.zeros(len(bars), np.int8)
        side[trades["row"].to_numpy()] = trades["side"].to_numpy()
        return Signals(side, notes=tuple(notes))

    def trades(self, market: Market) -> pl.DataFrame:
        """With each trade's `row` of the bars and `closed_at`, in order of row. A `weight` is the list's own."""
        bars, trades = market.panel, self._placed(market.panel)[0]
        if self.keeps_sizes():
            rows = trades["row"].to_numpy()
            equity = (
                self.settings.cash
                + _gains(trades, bars)[1][bars.calendar.searchsorted(bars.timestamps[rows])]
            )
            # The account turns a weight into a quantity at the signal's close.
            value = _UNITS * bars.close[rows]
            trades = trades.with_columns(
                weight=pl.when(pl.Series(equity > 0)).then(value / equity).otherwise(0.0)
            )
        trades = trades.drop("first_value", strict=False)
        exits = pl.Series(prepare_trades(market, trades).arrays.exit_timestamp)
        return trades.with_columns(closed_at=exits.set(exits == NEVER, None).cast(market.times.dtype))

    def keeps_sizes(self) -> bool:
        """Whether the list's quantities size the positions, as no setting does."""
        settings = self.settings
        sized = settings.risk or settings.volatility_target or settings.allocation == "hrp"
        has_quantities = not self.ledger["quantity"].filter(self.ledger["side"].is_not_null()).has_nulls()
        return settings.ledger_as_traded is not False and not sized and has_quantities

    def account(self, bars: Bars) -> dict[str, Any]:
        """The settings, of those not given, with which the study can trade the list's own sizes."""
        if not self.keeps_sizes():
            return {}
        needed = {"cash": _least_cash(self._placed(bars)[0]), "slots": bars.symbol_count, "fractional": True}
        needed["max_volume"] = math.inf
        return {name: one for name, one in needed.items() if name not in self.settings.model_fields_set}

    def own_returns(self, market: Market) -> tuple[int, float, float]:
        """The count of the tested period's trades, and their return by the list's profits and by its fills."""
        bars, trades = market.panel, self._placed(market.panel)[0]
        tested = trades["signalled"] >= market.calendar[0]
        if "first_value" not in trades.columns:
            return int(tested.sum()), math.nan, math.nan
        marked, curve = _gains(trades, bars)
        profit = trades["realized_profit"].fill_null(pl.Series(marked)).filter(tested).to_numpy().sum()
        equity = self.settings.cash + curve[bars.calendar.searchsorted(market.calendar[0])]
        equity = equity if equity > 0 else math.nan
        return int(tested.sum()), profit / equity, marked[tested.to_numpy()].sum() / equity

    def _placed(self, bars: Bars) -> tuple[pl.DataFrame, list[str]]:
        """The trades that the bars cover, each with its `row`; and notes on the list."""
        trades, notes = listed_trades(read_trade_list(self.ledger), bars, join=self.settings.ledger_as_traded)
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
            signalled=bars.timestamps[rows],
        )
        if "fills" in trades.columns:
            last = pl.lit(bars.time.gather(bars.starts[bars.codes[rows] + 1] - 1))
            each = trades.select("fills", last=last, trade=pl.int_range(pl.len())).explode("fills")
            known = pl.col("fills").filter(pl.col("fills").struct["time"] <= pl.col("last"))
            fills = each.group_by("trade", maintain_order=True).agg(known)["fills"]
            trades = trades.with_columns(fills=pl.when(fills.list.len() > 1).then(fills))
        return trades.sort("row", maintain_order=True), notes


def _fills(trades: pl.DataFrame) -> pl.DataFrame:
    """One row a fill: its `trade`, `time` and `price`, and the `units` bought, each worth the price."""
    ends = [
        pl.struct(time=f"{end}_time", price=f"{end}_price", share=pl.lit(share), at=f"{end}_at")
        for end, share in (("entry", 1.0), ("exit", -1.0))
    ]
    fills = pl.coalesce(pl.col("^fills$"), pl.concat_list(ends))
    each = trades.select(fills.alias("fills"), trade=pl.int_range(pl.len()), units=pl.col("side") * _UNITS)
    return (
        each.explode("fills")
        .unnest("fills")
        .drop_nulls("time")
        .with_columns(pl.col("units") * pl.col("share"))
    )


def _gains(trades: pl.DataFrame, bars: Bars) -> tuple[Array, Array]:
    """What each trade had made by its last bar, and what all had made by each close of the calendar."""
    fills, codes = _fills(trades), bars.codes[trades["row"].to_numpy()]
    trade, units, price = (fills[name].to_numpy() for name in ("trade", "units", "price"))
    rows = bars.locate(codes[trade], fills["time"], "ledger", "before")
    fees = trades["fee"].to_numpy()[trade] * np.abs(units) / np.bincount(trade, np.abs(units))[trade]
    before = np.append(0, np.bincount(rows, units, len(bars)).cumsum()[:-1])
    held = before - before[bars.starts[bars.codes]]
    gains = held * np.diff(bars.close, prepend=0) + np.bincount(
        rows, units * (bars.close[rows] - price) - fees, len(bars)
    )
    marked = np.bincount(trade, units * (bars.close[bars.starts[codes[trade] + 1] - 1] - price) - fees)
    return marked, np.bincount(bars.calendar.searchsorted(bars.timestamps), gains).cumsum()


def _least_cash(trades: pl.DataFrame) -> float:
    """The starting cash that pays for all the positions with no debt, rounded up to two digits."""
    bought = _fills(trades).filter(pl.col("share") > 0)
    cost = pl.Series(np.bincount(bought["trade"], (bought["units"] * bought["price"]).abs()))
    # On one bar, the earlier positions leave before the new ones enter.
    flows = [
        trades.select(time="entry_time", order=1, spent=cost),
        trades.select(
            time="exit_time",
            order=2 * (pl.col("exit_time") == pl.col("entry_time")).cast(pl.Int32),
            spent=-pl.col("realized_profit") - cost,
        ),
    ]
    most = pl.concat(flows).drop_nulls().sort("time", "order")["spent"].cum_sum().to_numpy().max()
    digits = 1 - math.floor(math.log10(most))
    return float(round(math.ceil(most * 10.0**digits) / 10.0**digits, digits))
