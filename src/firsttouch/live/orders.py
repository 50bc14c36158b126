"""An account's decisions as orders to place, with the barriers to attach to them."""

from dataclasses import dataclass
from typing import Any, Generic, cast

import numpy as np
import polars as pl

from firsttouch.bars import Caller
from firsttouch.bars.types import Frame
from firsttouch.errors import some
from firsttouch.live.latest import LatestRun
from firsttouch.portfolio.preparing import BARRIER_COLUMNS
from firsttouch.report.order_sheet import order_sheet
from firsttouch.research.steps.account import Scenario

_LEVELS = ("profit", "stop", "trail")
_EXITS = ["profit", "stop", "trail", "time"]


@dataclass(frozen=True, eq=False)
class Evaluation(Generic[Frame]):
    """What a strategy says at the newest bar.

    Attributes:
        time: The newest bar's time.
        signals: The accepted signals: `symbol`, `side`, `probability` and `size`.
        sells: The exit signals: `symbol`, and the `side` of the positions that each one ends.
        stale: The symbols that have no bar at `time`, and are left out.
        notes: What else to know, such as a split since the strategy was fitted.
    """

    time: Any
    signals: Frame
    sells: Frame
    stale: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Orders(Generic[Frame]):
    """The orders that follow the newest bar. Nothing is placed with a broker.

    Attributes:
        time: The newest bar's time.
        equity: The account's worth at the newest close.
        stale: The symbols that have no bar at `time`, and get no order.
        notes: What else to know.
    """

    time: Any
    equity: float
    stale: tuple[str, ...]
    notes: tuple[str, ...]
    _orders: pl.DataFrame
    _holdings: pl.DataFrame
    _entry: str
    _caller: Caller

    def __repr__(self) -> str:
        return order_sheet(
            self.time, self.equity, self._orders.drop("position"), self._holdings, self.notes, self._entry
        )

    @property
    def orders(self) -> Frame:
        """Exits first: `symbol`, a signed `quantity`, `reason` and `probability`.

        An entry also has its `profit`, `stop` and `trail` prices, measured from the newest close, and its `expiry`.
        """
        return cast(Frame, self._caller.table(self._orders.drop("position")))

    @property
    def holdings(self) -> Frame:
        """What stays held, with the barriers that stand for the next bar."""
        return cast(Frame, self._caller.table(self._holdings))

    @property
    def table(self) -> Frame:
        """All that a broker needs until the next bar has closed, as `firsttouch orders --out` writes it.

        After the orders come the holdings, with a quantity of 0, and the time exits at the next bar's close.
        `position` is what a row leaves held, `when` is when to place it, and `time` is the newest bar's.
        """
        when = "this close" if self._entry == "close" else "next open"
        holdings = self._holdings.select(
            "symbol", *_LEVELS, "expiry", quantity=0.0, reason=pl.lit("hold"), position="quantity"
        )
        rows = pl.concat([self._orders.with_columns(when=pl.lit(when)), holdings], how="diagonal_relaxed")
        if rows["expiry"].dtype.is_integer():
            expiring = rows.filter(pl.col("expiry") == 1, ~pl.col("symbol").cast(pl.String).is_in(self.stale))
            exits = expiring.select(
                "symbol",
                quantity=-pl.col("position"),
                reason=pl.lit("time"),
                position=0.0,
                when=pl.lit("next close"),
            )
            rows = pl.concat([rows, exits], how="diagonal_relaxed")
        time = pl.Series([self.time] * len(rows), dtype=self._holdings["entry_time"].dtype)
        return cast(Frame, self._caller.table(rows.with_columns(time=time)))


def evaluation(latest: LatestRun, decided: pl.DataFrame, notes: list[str]) -> Evaluation[Any]:
    """The newest bar's signals that have a size, and its exit signals."""
    inputs, rows, signals = latest.plan.inputs, latest.newest_rows, latest.plan.exits.signals
    taken = inputs.with_symbol(_with_probability(decided).filter(pl.col("size") > 0))
    taken = taken.select("symbol", "side", "probability", "size")
    exits = [
        inputs.with_symbol(inputs.bars.keys(rows[flags[rows]])).select("symbol", side=pl.lit(side, pl.Int32))
        for side, flags in ((1, signals.exit_long), (-1, signals.exit_short))
        if flags is not None
    ]
    table = latest.caller.table
    sells = pl.concat([taken.select("symbol", "side").clear(), *exits])
    return Evaluation(latest.time, table(taken), table(sells), latest.stale, tuple(notes))


def orders_of(latest: LatestRun, scenario: Scenario, notes: list[str]) -> Orders[Any]:
    """A portfolio's next orders and holdings, as a broker takes them. A symbol that has no new bar gets no order."""
    result, trades = scenario.backtest, _with_probability(scenario.trades)
    own = trades[result.next_orders["trade"]]
    enters, ended_by = pl.col("reason").is_in(["entry", "renew"]), own["barrier"].cast(pl.String)
    orders = result.next_orders.with_columns(
        pl.col("quantity").round(10),
        own["row"],
        reason=pl.when(pl.col("reason") != "exit")
        .then("reason")
        .when(ended_by.is_in(_EXITS))
        .then(ended_by)
        .otherwise(pl.lit("signal")),
        probability=pl.when(enters).then(own["probability"]),
    )
    orders = orders.filter(latest.fresh[latest.codes_at(own)])
    restarted = orders.filter(pl.col("quantity") == 0, reason="renew")["trade"]
    orders, before, after = orders.filter(pl.col("quantity") != 0), result.holdings, result.next_holdings
    is_fresh = pl.col("trade").is_in(np.flatnonzero(latest.fresh[latest.codes_at(trades)]))
    staying = after.filter(is_fresh, ~pl.col("trade").is_in(orders.filter(enters)["trade"].implode()))
    held = pl.concat([before.filter(~is_fresh, ~pl.col("waiting")), staying], how="diagonal_relaxed")
    held = held.group_by("trade").agg(pl.col("quantity").sum())
    oldest_first = pl.concat([before["trade"], after["trade"]]).unique(maintain_order=True)
    age = pl.col("trade").replace_strict(oldest_first, np.arange(len(oldest_first)), default=-1)
    held = held.sort(pl.col("trade").is_in(restarted.implode()), age)
    holdings = trades[held["trade"]].select(
        "row",
        held["quantity"],
        "entry_time",
        entry_price=pl.when(pl.col("entry_time").is_not_null()).then("basis"),
        **BARRIER_COLUMNS,
    )
    # A renewal that frees cash comes before the orders that spend it.
    orders = orders.sort(enters, pl.col("quantity") * pl.col("position") > 0, age, maintain_order=True)
    orders = orders.select("row", "quantity", "reason", "probability", *BARRIER_COLUMNS, "position")
    orders, holdings = (_for_the_broker(latest, scenario, table) for table in (orders, holdings))
    symbols = holdings["symbol"]
    stale = symbols.filter(symbols.cast(pl.String).is_in(latest.stale))
    messages = {
        "Held, but without a new bar. Each keeps its slot; check its exits yourself": stale,
        "A new signal restarts these with no trade, so their entry and their barriers are now this signal's": (
            symbols.tail(len(restarted))
        ),
    }
    notes = [*notes, *(f"{what}: {some(names, 30)}." for what, names in messages.items() if len(names))]
    entry, caller = latest.plan.settings.entry, latest.caller
    return Orders(
        latest.time, float(result.values[-1]), latest.stale, tuple(notes), orders, holdings, entry, caller
    )


def quantities_after(result: Orders[Any]) -> dict[str, float]:
    """By symbol, what is held once the orders have filled."""
    rows = [
        *result._holdings.select("symbol", "quantity").rows(),
        *result._orders.select("symbol", "position").rows(),
    ]
    return {str(symbol): quantity for symbol, quantity in rows}


def _with_probability(trades: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([trades, pl.DataFrame(schema={"probability": pl.Float64})], how="diagonal_relaxed")


def _for_the_broker(latest: LatestRun, scenario: Scenario, table: pl.DataFrame) -> pl.DataFrame:
    """With the symbol in place of the row, the broker's shares, and prices on the tick."""
    codes, splits = latest.codes_at(table), np.ones(latest.bars.symbol_count)
    if "booked" in scenario.trades.columns:
        booked = scenario.trades.drop_nulls("booked")
        splits[latest.codes_at(booked)] = booked["booked"]
    if ((split := pl.Series(splits[codes])) != 1).any():
        table = table.with_columns(
            pl.col("^(quantity|position)$").mul(split).round(10),
            pl.col("^(profit|stop|trail|entry_price)$") / split,
        )
    on_tick = scenario.prepared.market.instruments.on_tick
    table = table.with_columns(**{name: on_tick(table[name].to_numpy(), codes) for name in _LEVELS})
    return table.drop("row").insert_column(0, latest.symbols_at(table["row"].to_numpy())).fill_nan(None)
