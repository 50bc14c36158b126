"""An account's decisions as orders to place, with the barriers to attach to them."""

from dataclasses import dataclass
from typing import Any, Generic, cast

import numpy as np
import polars as pl

from firsttouch.bars import Caller
from firsttouch.bars.names import ENTRY_COLUMNS, ENTRY_PRICES
from firsttouch.bars.types import Frame
from firsttouch.compiled import Array
from firsttouch.errors import some
from firsttouch.live.latest import LatestRun
from firsttouch.portfolio.preparing import BARRIER_COLUMNS
from firsttouch.report.order_sheet import order_sheet
from firsttouch.research.steps.account import Scenario

_LEVELS = ("profit", "stop", "trail")
_SCALING = "^scale_(price|quantity)$"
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
        problems: What makes the orders unfit to place: old bars, a jump that needs a decision, or a position
            that cannot be valued. A nightly job must stop if there is any.
        notes: What else to know.
    """

    time: Any
    equity: float
    stale: tuple[str, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    _orders: pl.DataFrame
    _holdings: pl.DataFrame
    _undecided: pl.Series
    _entry: str
    _caller: Caller

    def __repr__(self) -> str:
        orders, notes = (
            self._orders.drop("position"),
            [*self.notes, *map("Problem: {}".format, self.problems)],
        )
        return order_sheet(self.time, self.equity, orders, self._holdings, notes, self._entry)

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
        reason = pl.when(self._undecided).then(pl.lit("decide")).otherwise(pl.lit("hold"))
        holdings = self._holdings.select(
            "symbol", *_LEVELS, "expiry", _SCALING, quantity=0.0, reason=reason, position="quantity"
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


def orders_of(
    latest: LatestRun,
    scenario: Scenario,
    held: pl.DataFrame,
    wanted: pl.DataFrame,
    doubted: Array,
    equity: float,
) -> Orders[Any]:
    """The orders that turn what is `held` into what is `wanted`. Both have a `trade`, a `code` and a `quantity`."""
    planned = scenario.backtest.next_orders
    standing = planned.select("trade", pl.col("^entry_bars$")).drop_nulls().unique("trade")
    book = _side_by_side(latest, held, wanted.join(standing, "trade", "left", maintain_order="left"), doubted)
    trades = _with_probability(scenario.trades)[book["trade"]].drop("entry_bars", strict=False)
    trimmed = pl.col("trade").is_in(planned.filter(reason="trim")["trade"].implode())
    enters, ended_by = pl.col("reason").is_in(["entry", "renew"]), pl.col("barrier").cast(pl.String)
    book = trades.with_columns(book).with_columns(
        quantity=(pl.col("position") - pl.col("before").round(10)).round(10),
        reason=pl.coalesce(
            pl.when(before=0).then(pl.lit("entry")),
            pl.when("is_new").then(pl.lit("renew")),
            pl.when(trimmed | (pl.col("position") != 0)).then(pl.lit("trim")),
            pl.when(ended_by.is_in(_EXITS)).then(ended_by),
            pl.lit("signal"),
        ),
        **{name: pl.when(~pl.col("undecided")).then(column) for name, column in BARRIER_COLUMNS.items()},
    )
    # A renewal that frees cash comes before the orders that spend it.
    spends, is_traded = pl.col("quantity") * pl.col("position") > 0, pl.col("quantity") != 0
    orders = book.filter(is_traded).sort(enters, spends, maintain_order=True)
    own = [name for name in (*ENTRY_COLUMNS, "scale_price", "scale_quantity") if name in book]
    attached = (pl.when(enters).then(name) for name in ("probability", *BARRIER_COLUMNS, *own))
    orders = orders.select("row", "quantity", "reason", *attached, "position")
    book = book.filter(pl.col("position") != 0, ~(enters & is_traded))
    paid = pl.when(pl.col("entry_time").is_not_null()).then("basis").alias("entry_price")
    holdings = book.select(
        "row", pl.col("position").alias("quantity"), "entry_time", paid, *BARRIER_COLUMNS, _SCALING
    )
    orders, holdings = (_for_the_broker(latest, scenario, table) for table in (orders, holdings))
    symbols, is_stale = holdings["symbol"], ~latest.fresh[latest.codes_at(book)]
    messages = {
        "Held, but without a new bar. Each keeps its slot; check its exits yourself": symbols.filter(
            is_stale
        ),
        "A new signal restarts these with no trade, so their entry and their barriers are now this signal's": (
            symbols.filter(book["is_new"])
        ),
    }
    notes = [*dict.fromkeys(latest.notes), *latest.stale_notes()]
    notes += [f"{what}: {some(names, 30)}." for what, names in messages.items() if len(names)]
    said = latest.stale, tuple(latest.problems), tuple(notes)
    entry, undecided = latest.plan.settings.entry, book["undecided"]
    return Orders(latest.time, equity, *said, orders, holdings, undecided, entry, latest.caller)


def _side_by_side(
    latest: LatestRun, held: pl.DataFrame, wanted: pl.DataFrame, doubted: Array
) -> pl.DataFrame:
    """By symbol and side, the oldest first. What has no new bar, or a `doubted` code, stays as it is."""
    is_undecided, side = pl.col("code").is_in(doubted), pl.col("quantity").sign()
    stays = is_undecided | pl.col("code").is_in(np.flatnonzero(~latest.fresh))
    held = held.select("trade", "code", "quantity")
    wanted = pl.concat([wanted.filter(~stays), held.filter(stays)], how="diagonal_relaxed")
    # An order that may lapse renews nothing, so it meets no position.
    own_side = pl.when(pl.col("entry_bars").is_null()).then(side) if "entry_bars" in wanted else side
    keys: dict[str, Any] = {"left_on": ["code", side], "right_on": ["code", own_side]}
    return held.join(wanted, how="full", suffix="_after", maintain_order="left_right", **keys).select(
        pl.col("^entry_bars$", _SCALING),
        trade=pl.coalesce("trade_after", "trade"),
        before=pl.col("quantity").fill_null(0),
        position=pl.col("quantity_after").fill_null(0),
        is_new=(pl.col("trade_after") != pl.col("trade")).fill_null(False),
        undecided=is_undecided.fill_null(False),
    )


def _with_probability(trades: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([trades, pl.DataFrame(schema={"probability": pl.Float64})], how="diagonal_relaxed")


def _for_the_broker(latest: LatestRun, scenario: Scenario, table: pl.DataFrame) -> pl.DataFrame:
    """With the symbol in place of the row, and prices on the tick."""
    codes = latest.codes_at(table)
    on_tick = scenario.prepared.market.instruments.on_tick
    prices = table.select(*_LEVELS, f"^({'|'.join(ENTRY_PRICES)}|scale_price)$")
    table = table.with_columns(**{one.name: on_tick(one.to_numpy(), codes) for one in prices})
    return table.drop("row").insert_column(0, latest.symbols_at(table["row"].to_numpy())).fill_nan(None)
