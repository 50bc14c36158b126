"""An account's decisions as orders to place, with the barriers to attach to them."""

from dataclasses import dataclass
from typing import Any, Generic, cast

import numpy as np
import polars as pl

from firsttouch.bars import Caller
from firsttouch.bars.types import Frame
from firsttouch.compiled import Array
from firsttouch.errors import some
from firsttouch.labels import barrier_level
from firsttouch.live.account import Account, codes_at
from firsttouch.live.present import Present
from firsttouch.live.splicing import last_timestamps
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
        return cast(
            Frame,
            self._caller.table(
                rows.with_columns(
                    time=pl.Series([self.time] * len(rows), dtype=self._holdings["entry_time"].dtype)
                )
            ),
        )


def evaluation(present: Present, decided: pl.DataFrame, notes: list[str]) -> Evaluation[Any]:
    """The newest bar's signals that have a size, and its exit signals."""
    inputs, rows, signals = present.pipeline.inputs, present.newest_rows, present.pipeline.exits.signals
    taken = inputs.with_symbol(_with_probability(decided).filter(pl.col("size") > 0))
    taken = taken.select("symbol", "side", "probability", "size")
    exits = [
        inputs.with_symbol(inputs.bars.keys(rows[flags[rows]])).select("symbol", side=pl.lit(side, pl.Int32))
        for side, flags in ((1, signals.exit_long), (-1, signals.exit_short))
        if flags is not None
    ]
    table = present.download.caller.table
    sells = pl.concat([taken.select("symbol", "side").clear(), *exits])
    return Evaluation(present.time, table(taken), table(sells), present.stale, tuple(notes))


def orders_of(present: Present, scenario: Scenario, account: Account, notes: list[str]) -> Orders[Any]:
    """The orders that take an account from what it holds to what it is to hold."""
    held, entry = account.held, present.pipeline.settings.entry
    codes = codes_at(present.bars, held)
    held = held.with_columns(position=np.where(present.fresh[codes], account.kept[codes], held["quantity"]))
    entries, renewed = _entries(present, account)
    entries, unchanged = (entries.filter((pl.col("quantity") == 0) == is_zero) for is_zero in (False, True))
    orders = pl.concat(
        [entries.clear(), _exits(held.filter(~np.isin(codes, renewed))), entries], how="diagonal_relaxed"
    )
    holdings = _holdings(present, held.with_columns(quantity="position").filter(pl.col("quantity") != 0))
    restarted = unchanged.select("row", *_LEVELS, "expiry", quantity="position")
    if entry == "close":
        rows = restarted["row"].to_numpy()
        restarted = restarted.with_columns(
            entry_time=present.bars.time[rows], entry_price=present.bars.close[rows]
        )
    holdings = pl.concat([holdings, restarted], how="diagonal_relaxed")
    orders, holdings = (_for_the_broker(present, scenario, account, table) for table in (orders, holdings))
    told = {
        "Held, but without a new bar. Each keeps its slot; check its exits yourself": holdings[
            "symbol"
        ].filter(holdings["symbol"].cast(pl.String).is_in(present.stale)),
        "A new signal restarts these with no trade, so their entry and their barriers are now this signal's": holdings[
            "symbol"
        ].tail(len(restarted)),
    }
    notes = [
        *notes,
        *account.notes,
        *(f"{what}: {some(names, 30)}." for what, names in told.items() if len(names)),
    ]
    return Orders(
        present.time,
        account.equity,
        present.stale,
        tuple(notes),
        orders,
        holdings,
        entry,
        present.download.caller,
    )


def quantities_after(result: Orders[Any]) -> dict[str, float]:
    """By symbol, what is held once the orders have filled."""
    rows = [
        *result._holdings.select("symbol", "quantity").rows(),
        *result._orders.select("symbol", "position").rows(),
    ]
    return {str(symbol): quantity for symbol, quantity in rows}


def _with_probability(trades: pl.DataFrame) -> pl.DataFrame:
    return (
        trades
        if "probability" in trades.columns
        else trades.with_columns(probability=pl.lit(None, pl.Float64))
    )


def _exits(held: pl.DataFrame) -> pl.DataFrame:
    barrier = pl.col("barrier").cast(pl.String)
    ended_by = pl.when(barrier.is_in(_EXITS)).then(barrier).otherwise(pl.lit("signal"))
    return held.select(
        "row",
        "position",
        quantity=(pl.col("position") - pl.col("quantity")).round(10),
        reason=pl.when(pl.col("position") != 0).then(pl.lit("trim")).otherwise(ended_by),
    ).filter(pl.col("quantity") != 0)


def _entries(present: Present, account: Account) -> tuple[pl.DataFrame, Array]:
    """The new positions, and the symbols of those that renew one on the same side: one order for the difference."""
    bars, new = present.bars, _with_probability(account.entries)
    rows, codes, wanted = new["row"].to_numpy(), codes_at(bars, new), new["quantity"].to_numpy()
    held = np.bincount(codes_at(bars, account.held), account.held["quantity"].to_numpy(), bars.symbol_count)[
        codes
    ]
    renews = held * wanted > 0
    entries = new.select(
        "row",
        quantity=pl.Series(np.round(wanted - held * renews, 10)),
        reason=pl.Series(np.where(renews, "renew", "entry"), dtype=pl.String),
        probability="probability",
    )
    barriers = _barriers(present, rows, new["side"].to_numpy(), bars.close[rows], bars.close[rows])
    entries = entries.hstack(barriers).with_columns(position=wanted)
    # A renewal that frees cash comes before the orders that spend it.
    return entries.sort(pl.col("quantity") * pl.col("position") > 0, maintain_order=True), codes[renews]


def _holdings(present: Present, staying: pl.DataFrame) -> pl.DataFrame:
    bars, rows, side, basis = present.bars, *(staying[name].to_numpy() for name in ("row", "side", "basis"))
    best = (
        staying["entry_price"] + staying["entry_price"].abs() * staying["side"] * staying["max_favorable"]
    ).to_numpy()
    standing = _barriers(present, rows, side, basis, side * np.fmax(side * best, side * basis))
    signalled, expiry = staying["signalled"].to_numpy(), standing["expiry"]
    if expiry.dtype.is_integer():
        # The clock runs on while a symbol's bars are missing.
        seen = np.maximum(signalled, last_timestamps(bars)[bars.codes[rows]])
        expiry = (expiry - pl.Series(len(bars.calendar) - 1 - np.searchsorted(bars.calendar, seen))).clip(1)
    else:
        expiry = (expiry.to_physical() + pl.Series(signalled - bars.timestamps[rows])).cast(expiry.dtype)
    return staying.select("row", "quantity", "entry_time", entry_price="basis").hstack(
        standing.with_columns(expiry)
    )


def _barriers(present: Present, rows: Array, side: Array, basis: Array, best: Array) -> pl.DataFrame:
    """Prices, and the expiry: the bars left, of which the last one's close is the exit, or else a time."""
    exits = present.pipeline.exits
    widths = {name: np.where(np.isinf(width), np.nan, width) for name, width in exits.widths(rows).items()}
    levels = {
        name: barrier_level(start, side, widths.get(name, np.nan), name, exits.unit)
        for name, start in zip(_LEVELS, (basis, basis, best), strict=True)
    }
    return pl.DataFrame(levels).with_columns(expiry=exits.expiry(rows))


def _for_the_broker(
    present: Present, scenario: Scenario, account: Account, table: pl.DataFrame
) -> pl.DataFrame:
    """With the symbol in place of the row, the broker's shares, and prices on the tick."""
    rows, codes = table["row"].to_numpy(), codes_at(present.bars, table)
    split = pl.Series([account.booked_splits.get(code, 1.0) for code in codes.tolist()], dtype=pl.Float64)
    table = table.with_columns(
        pl.col("^(quantity|position)$").mul(split).round(10) if account.booked_splits else "quantity",
        pl.col("^(profit|stop|trail|entry_price)$") / split,
    )
    on_tick = scenario.prepared.market.instruments.on_tick
    table = table.with_columns(**{name: on_tick(table[name].to_numpy(), codes) for name in _LEVELS})
    symbols = present.pipeline.inputs.with_symbol(present.bars.keys(rows)).select("symbol")
    return symbols.hstack(table.drop("row")).fill_nan(None)
