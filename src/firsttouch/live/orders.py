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
from firsttouch.live.quoted import lots_of
from firsttouch.portfolio.account import in_lots
from firsttouch.portfolio.preparing import BARRIER_COLUMNS
from firsttouch.report.order_sheet import order_sheet
from firsttouch.research.steps.account import Scenario
from firsttouch.research.steps.holdings import numbered_sales

_EXITS = ["profit", "stop", "trail", "time"]
IS_STANDING = pl.col("entry_time").is_null() & pl.coalesce(ENTRY_PRICES).is_not_null()
"""Whether a trade waits for its limit or stop order."""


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
    _entry: str
    _caller: Caller

    def __repr__(self) -> str:
        notes = [*self.notes, *map("Problem: {}".format, self.problems)]
        return order_sheet(self.time, self.equity, self._orders, self._holdings, notes, self._entry)

    @property
    def orders(self) -> Frame:
        """Exits first: `symbol`, a signed `quantity`, `reason` and `probability`.

        An entry also has its `profit`, `stop` and `trail` prices, measured from the newest close, and its `expiry`.
        """
        return cast(Frame, self._caller.table(self._orders.drop("position")))

    @property
    def holdings(self) -> Frame:
        """What stays held, with the barriers that stand for the next bar."""
        return cast(Frame, self._caller.table(self._holdings.drop("reason")))

    @property
    def table(self) -> Frame:
        """All that a broker needs until the next bar has closed, as `firsttouch orders --out` writes it.

        After the orders come the holdings, with a quantity of 0, and the time exits at the next bar's close.
        `position` is what a row leaves held, `when` is when to place it, and `time` is the newest bar's.
        """
        when = "this close" if self._entry == "close" else "next open"
        holdings = self._holdings.drop("entry_time", "entry_price").with_columns(
            pl.col("reason").fill_null("hold"), quantity=0.0, position="quantity"
        )
        rows = pl.concat([self._orders.with_columns(when=pl.lit(when)), holdings], how="diagonal_relaxed")
        if rows["expiry"].dtype.is_integer():
            expiring = rows.filter(pl.col("expiry") == 1, ~pl.col("symbol").cast(pl.String).is_in(self.stale))
            words = {"reason": pl.lit("time"), "when": pl.lit("next close")}
            exits = expiring.select("symbol", quantity=-pl.col("position"), position=0.0, **words)
            rows = pl.concat([rows, exits], how="diagonal_relaxed")
        time = pl.Series([self.time] * len(rows), dtype=self._holdings["entry_time"].dtype)
        return cast(Frame, self._caller.table(rows.with_columns(time=time)))


def evaluation(latest: LatestRun, decided: pl.DataFrame, notes: list[str]) -> Evaluation[Any]:
    """The newest bar's signals that have a size, and its exit signals."""
    inputs, rows, signals = latest.plan.inputs, latest.newest_rows, latest.plan.exits.signals
    taken = inputs.with_symbol(with_optional(decided).filter(pl.col("size") > 0))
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
    equity: float,
    doubted: Array,
    rolled: Array,
) -> Orders[Any]:
    """The orders that turn what is `held` into what is `wanted`. Both have a `trade`, a `code` and a `quantity`.

    The symbols with `doubted` codes get no order, and those with `rolled` ones have changed their contract.
    """
    trades, planned = with_optional(scenario.trades), scenario.backtest.next_orders
    wanted = wanted.with_columns(standing=trades[wanted["trade"]].select(IS_STANDING).to_series())
    book = _side_by_side(latest, held, wanted, doubted)
    book = trades[book["trade"]].with_columns(book)
    trimmed = pl.col("trade").is_in(planned.filter(reason="trim")["trade"].implode())
    enters, ended_by = pl.col("reason").is_in(["entry", "renew"]), pl.col("barrier").cast(pl.String)
    is_doubted, is_rolled = (pl.col("code").is_in(codes) for codes in (doubted, rolled))
    waited = pl.Series(latest.bars.starts[book["code"].to_numpy() + 1] - 1) - pl.col("row")
    book = _with_sales(latest, scenario, book).with_columns(
        pl.when(IS_STANDING).then(pl.col(ENTRY_PRICES)),
        entry_bars=pl.when(IS_STANDING).then(pl.col("entry_bars") - waited).cast(pl.Int64, strict=False),
        quantity=(pl.col("position") - pl.col("before").round(10)).round(10),
        reason=pl.coalesce(
            pl.when(before=0).then(pl.lit("entry")),
            pl.when("is_new").then(pl.lit("renew")),
            pl.when(trimmed | (pl.col("position") != 0)).then(pl.lit("trim")),
            pl.when(ended_by.is_in(_EXITS)).then(ended_by),
            pl.lit("signal"),
        ),
        **BARRIER_COLUMNS,
    )
    gains = book.select("^(break_even_price|scale_.*)$").columns
    barriers = [*BARRIER_COLUMNS, *gains]
    book = book.with_columns(pl.when(~is_doubted).then(name) for name in barriers)
    # A renewal that frees cash comes before the orders that spend it.
    spends, is_traded = pl.col("quantity") * pl.col("position") > 0, pl.col("quantity") != 0
    own = ENTRY_COLUMNS if latest.plan.exits.signals.own.keys() & ENTRY_PRICES else ()
    attached = (pl.when(enters).then(name) for name in ("probability", *BARRIER_COLUMNS, *own, *gains))
    orders = book.filter(is_traded).sort(enters, spends, maintain_order=True)
    orders = orders.select("row", "quantity", "reason", *attached, "position")
    kept = book.filter(pl.col("position") != 0, ~(enters & is_traded))
    paid = pl.when(pl.col("entry_time").is_not_null()).then("basis").alias("entry_price")
    need = pl.when(is_doubted).then(pl.lit("decide")).when(is_rolled).then(pl.lit("roll"))
    staying = pl.col("position").alias("quantity")
    holdings = kept.select("row", staying, "entry_time", paid, *barriers, reason=need)
    orders, holdings = (_for_the_broker(latest, scenario, table) for table in (orders, holdings))
    messages = {
        "Held, but without a new bar. Each keeps its slot; check its exits yourself": (
            kept.filter(~latest.fresh[latest.codes_at(kept)])
        ),
        "A new signal restarts these with no trade, so their entry and their barriers are now this signal's": (
            kept.filter("is_new")
        ),
        "Roll these if you still hold the old contract, since the bars and the orders are now the next one's": (
            book.filter(is_rolled, pl.col("before") != 0)
        ),
    }
    notes = [*dict.fromkeys(latest.notes), *latest.stale_notes()]
    for what, rows in messages.items():
        notes += [f"{what}: {some(latest.symbols_at(rows['row'].to_numpy()), 30)}."] if len(rows) else []
    said = latest.stale, tuple(latest.problems), tuple(notes)
    return Orders(latest.time, equity, *said, orders, holdings, latest.plan.settings.entry, latest.caller)


def with_optional(trades: pl.DataFrame) -> pl.DataFrame:
    """With the columns that only a filter or an entry order gives."""
    optional = pl.DataFrame(schema=dict.fromkeys(("probability", *ENTRY_COLUMNS), pl.Float64))
    return pl.concat([trades, optional], how="diagonal_relaxed")


def _side_by_side(
    latest: LatestRun, held: pl.DataFrame, wanted: pl.DataFrame, doubted: Array
) -> pl.DataFrame:
    """By symbol and side, the oldest first. What has no new bar, or a `doubted` code, stays as it is."""
    stays = pl.col("code").is_in(np.append(doubted, np.flatnonzero(~latest.fresh)))
    held = held.select("trade", "code", "quantity", standing=False)
    wanted = pl.concat([wanted.filter(~stays), held.filter(stays)], how="diagonal_relaxed")
    # An order that may lapse renews nothing, so it meets no position.
    keys: list[str | pl.Expr] = ["code", pl.col("quantity").sign(), "standing"]
    return held.join(wanted, keys, "full", suffix="_after", maintain_order="left_right").select(
        trade=pl.coalesce("trade_after", "trade"),
        code=pl.coalesce("code_after", "code"),
        before=pl.col("quantity").fill_null(0),
        position=pl.col("quantity_after").fill_null(0),
        is_new=(pl.col("trade_after") != pl.col("trade")).fill_null(False),
    )


def _with_sales(latest: LatestRun, scenario: Scenario, book: pl.DataFrame) -> pl.DataFrame:
    """With the signed quantity of each `scale_out` that is still to come, after its price."""
    held, share_left = book["position"].to_numpy(), 1.0
    for suffix, (_, share) in numbered_sales(latest.plan.exits).items():
        lots = lots_of(scenario)[book["code"].to_numpy()]
        sold = np.sign(held) * list(map(in_lots, abs(held) * share / share_left, lots))
        price = book.drop_in_place(f"scale_price{suffix}")
        sold = np.where(price.is_nan(), np.nan, sold)
        book = book.with_columns(price, pl.Series(f"scale_quantity{suffix}", -sold))
        held, share_left = held - np.nan_to_num(sold), share_left - share
    return book


def _for_the_broker(latest: LatestRun, scenario: Scenario, table: pl.DataFrame) -> pl.DataFrame:
    """With the symbol in place of the row, and prices on the tick."""
    codes, on_tick = latest.codes_at(table), scenario.prepared.market.instruments.on_tick
    prices = table.select("^(profit|stop|trail|entry_limit|entry_stop|break_even_price|scale_price.*)$")
    table = table.with_columns(**{one.name: on_tick(one.to_numpy(), codes) for one in prices})
    return table.drop("row").insert_column(0, latest.symbols_at(table["row"].to_numpy())).fill_nan(None)
