"""The account at the newest close: a user's own positions, or the study's portfolio carried on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.times import are_dates, as_times, wall_clock
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, some
from firsttouch.labels import barrier_level
from firsttouch.live.splicing import Adjustments
from firsttouch.portfolio import Backtest, carry_on, decide_last_close
from firsttouch.research.inputs import Inputs
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.steps.account import Scenario, prepare

_FAR = np.log(1.4)


@dataclass(frozen=True, eq=False)
class Account:
    """What is held at the newest close, and what was decided there."""

    held: pl.DataFrame
    """Trades, each with its event's `row`, a signed `quantity`, and the `basis` that its barriers start from."""
    entries: pl.DataFrame
    """The `trade`, among the tested ones, and the signed `quantity` of each new position."""
    equity: float
    notes: tuple[str, ...] = ()


def is_leaving(held: pl.DataFrame) -> pl.Series:
    """Whether each held trade is over, or has had its sell signal."""
    signalled = held["exit_signal_time"].is_not_null() if "exit_signal_time" in held.columns else False
    return held["exit_time"].is_not_null() | signalled


def own_account(
    pipeline: Pipeline,
    scenario: Scenario,
    positions: pl.DataFrame | None,
    adjustments: Adjustments,
    cash: float | None,
) -> Account:
    """Decide from a user's positions. Without `cash`, the account is taken to be worth the study's first cash."""
    panel, settings = pipeline.inputs.bars, pipeline.settings
    notes: list[str] = []
    positions = pl.DataFrame() if positions is None else positions
    held = (
        _held(pipeline, _usable(pipeline.inputs, positions, notes), adjustments, notes)
        if len(positions)
        else _nothing_held(pipeline)
    )
    value = held["quantity"] * panel.close[last_rows(panel, held["row"].to_numpy())]
    if cash is None:
        cash = settings.cash - float(value.sum())
        notes.append(
            f"No cash was given, so the account is taken to be worth {settings.cash:,.0f}. Set it with --cash."
        )
    holdings = held.select(pl.col("^symbol$"), "quantity", selling=is_leaving(held))
    if settings.entry == "close":
        cash += float(value.filter(holdings["selling"]).sum())
        holdings = holdings.filter(~pl.col("selling"))
    prepared = scenario.prepared
    result = decide_last_close(
        prepared, scenario.size, scenario.rank, scenario.rules, holdings=holdings, cash=cash
    )
    return Account(held, _entries(scenario, result), float(result.values[-1]), tuple(notes))


def carried_account(
    pipeline: Pipeline, scenario: Scenario, earlier: Scenario, adjustments: Adjustments, cash: float | None
) -> Account:
    """Run the study's `earlier` portfolio on from where it stood, in the new prices. `cash` replaces its own."""
    if earlier.backtest.ruined:
        raise DataError("Zero equity ended the study's portfolio. Give --positions to start another.")
    book, cash_before = _in_new_shares(earlier.backtest, adjustments, bool(scenario.rules.fractional))
    exits, market, panel = pipeline.exits, pipeline.inputs.market, pipeline.inputs.bars
    events = earlier.trades[book["trade"]]
    rows = panel.locate(panel.codes_of(events, "The study's trades"), events["time"], "trades", "before")
    carried = exits.trades_at(rows, events["side"].to_numpy(), exits.widths(rows)).with_columns(size=0.0)
    trades = pl.concat([scenario.trades, carried], how="diagonal_relaxed").with_columns(basis="entry_price")
    both = replace(scenario, trades=trades, prepared=prepare(trades, pipeline.inputs, pipeline.universe))
    book = book.with_columns(trade=len(scenario.trades) + pl.int_range(pl.len()))
    first = int(np.searchsorted(market.calendar, earlier.prepared.market.calendar[-1], "right"))
    result = carry_on(both.prepared, both.size, both.rank, both.rules, first, book, cash_before)
    entries = _entries(scenario, result)
    kept = result.holdings.filter(~pl.col("trade").is_in(entries["trade"].to_list())).select(
        "trade", "quantity", "waiting"
    )
    if pipeline.settings.entry == "close":
        sold = result.positions.filter(pl.col("exit_time") == market.times.tail(1)).select(
            "trade", "quantity", waiting=False
        )
        on_the_way = trades[sold["trade"]]["barrier"].is_in(["profit", "stop", "trail", "delisted"]) & (
            panel.open is not None
        )
        kept = pl.concat([sold.filter(~on_the_way), kept])
    kept = kept.filter(~pl.col("waiting"))
    held = trades[kept["trade"]].with_columns(kept["quantity"])
    ended = trades[result.positions.drop_nulls("exit_time")["trade"]].filter(barrier="delisted")
    lost = (
        f"Closed at the last price, after ten days without a bar: {some(ended['symbol'])}."
        if len(ended)
        else None
    )
    account = Account(held, entries, float(result.values[-1]))
    if cash is not None:
        account = own_account(
            pipeline,
            scenario,
            held.select(pl.col("^symbol$"), "quantity", "entry_time", "entry_price"),
            {},
            cash,
        )
    return replace(account, notes=(lost,) if lost else ())


def _in_new_shares(
    before: Backtest, adjustments: Adjustments, fractional: bool
) -> tuple[pl.DataFrame, float]:
    """Holdings and waiting orders after any split. Dividends and odd fractions of a share are paid in cash."""
    names = (pl.col("^symbol$"), "quantity", "close", "trade")
    ordered = before.next_orders.filter(reason="entry").select(*names, waiting=True)
    book = pl.concat([before.holdings.filter(~pl.col("waiting")).select(*names, "waiting"), ordered])
    scale, split = _adjustments_of(book, adjustments)
    old = book["quantity"].to_numpy()
    new = old * split if fractional else np.trunc(old * split * (1 + 1e-9))
    paid = ((old - new * scale) * book["close"].to_numpy())[~book["waiting"].to_numpy()].sum()
    return book.with_columns(quantity=new).filter(new != 0), before.cash + float(paid)


def _adjustments_of(table: pl.DataFrame, adjustments: Adjustments) -> Array:
    """The price scales and the splits of a table's symbols, as two rows."""
    symbols = (
        table["symbol"].cast(pl.String)
        if "symbol" in table.columns
        else [next(iter(adjustments), "")] * len(table)
    )
    return np.array([adjustments.get(name, (1.0, 1.0)) for name in symbols]).reshape(-1, 2).T


def _entries(scenario: Scenario, result: Backtest) -> pl.DataFrame:
    """The positions that were decided at the newest close, whether they wait for the open or have filled."""
    waiting = result.next_orders.filter(reason="entry").select("trade", "quantity")
    taken: pl.DataFrame = pl.concat([result.positions.select("trade", "quantity"), waiting])
    market = scenario.prepared.market
    first_newest = int(np.searchsorted(market.steps[scenario.trades["row"].to_numpy()], len(market) - 1))
    return taken.filter(pl.col("trade").is_between(first_newest, len(scenario.trades), closed="left"))


def last_rows(panel: Bars, rows: Array) -> Array:
    """The newest row of each row's symbol."""
    return np.asarray(panel.starts[panel.codes[rows] + 1] - 1)


def _nothing_held(pipeline: Pipeline) -> pl.DataFrame:
    empty = pipeline.trades.clear()
    return empty.with_columns(quantity=pl.lit(0.0), basis=pl.lit(0.0))


def _usable(inputs: Inputs, positions: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    require_columns(positions, ["quantity"], "positions")
    quantity = to_floats(positions["quantity"], "The positions' quantity")
    if not np.isfinite(quantity).all():
        raise DataError(f"Row {np.isfinite(quantity).argmin()} of the positions has no quantity. Fill it in.")
    if "side" in positions.columns:
        quantity = np.where(to_floats(positions["side"], "side") < 0, -np.abs(quantity), quantity)
    positions = positions.with_columns(quantity=quantity).filter(quantity != 0)
    if inputs.bars.symbols is None and "symbol" in positions.columns:
        names = positions["symbol"].cast(pl.String)
        known = (names.str.to_lowercase() == inputs.lone_symbol.lower()).to_numpy()
        if len(names) == 1 and not known[0]:
            raise DataError(
                f"The position is in {names[0]}, but the study's bars had no symbol, and go by {inputs.lone_symbol}. "
                "If it is the same thing, write that name or drop the symbol column."
            )
    else:
        known = inputs.bars.codes_of(positions, "positions") >= 0
    if not known.all():
        notes.append(
            f"Held but not among the bars, so neither valued nor sold: {some(positions['symbol'].filter(~known))}."
        )
    return positions.filter(known)


def _held(
    pipeline: Pipeline, positions: pl.DataFrame, adjustments: Adjustments, notes: list[str]
) -> pl.DataFrame:
    """The trade behind each position, with its barriers measured from the price that was really paid."""
    if positions.is_empty():
        return _nothing_held(pipeline)
    exits, panel = pipeline.exits, pipeline.inputs.bars
    codes, side = panel.codes_of(positions, "positions"), np.sign(positions["quantity"].to_numpy())
    entered = _entry_rows(pipeline, positions, codes)
    rows = np.maximum(entered - (pipeline.settings.entry == "next"), panel.starts[codes])
    entered = np.minimum(entered, panel.starts[codes + 1] - 1)
    modelled = (panel.close if panel.open is None or pipeline.settings.entry == "close" else panel.open)[
        entered
    ]
    _, splits = _adjustments_of(panel.keys(entered), adjustments)
    basis = _paid(panel, positions, entered, modelled, splits, notes)
    widths = exits.widths(rows)
    for name in widths.keys() & {"profit", "stop"}:
        level = barrier_level(basis, side, widths[name], name, exits.unit)
        gap = (level - modelled) * side * (1 if name == "profit" else -1)
        widths[name] = np.maximum(gap if exits.unit == "price" else gap / modelled, 1e-12)
    return exits.trades_at(rows, side, widths).with_columns(positions["quantity"], basis=basis)


def _entry_rows(pipeline: Pipeline, positions: pl.DataFrame, codes: Array) -> Array:
    """The bar of each entry; one past the symbol's last if it came later."""
    panel, barriers = pipeline.inputs.bars, pipeline.exits.barriers
    stops = panel.starts[codes + 1]
    if "entry_time" not in positions.columns or positions["entry_time"].has_nulls():
        if barriers:
            raise SettingError(
                f"The strategy has a {next(iter(barriers))}, so every position needs an entry_time and an entry_price."
            )
        return np.asarray(stops - 1 - (pipeline.settings.entry == "close"))
    times = as_times(positions["entry_time"], "entry_time")
    times = wall_clock(times).cast(pl.Date) if are_dates(panel.time) else times
    rows = panel.locate(codes, times, "positions", "after")
    if (early := (rows < 0) & (panel.timestamps[stops - 1] == panel.calendar[-1])).any():
        who, when = panel.describe(stops[early.argmax()] - 1)
        raise DataError(
            f"The entry_time of {who} is after its newest bar, {when}. Check it, or give newer bars."
        )
    return np.where(rows < 0, stops, rows)


def _paid(
    panel: Bars, positions: pl.DataFrame, entered: Array, modelled: Array, splits: Array, notes: list[str]
) -> Array:
    """Entry prices in the bars' terms: after any later split and dividends."""
    if "entry_price" not in positions.columns:
        return modelled
    paid = to_floats(positions["entry_price"], "entry_price")
    paid = np.where(paid > 0, paid, np.nan)
    raw = panel.raw_close
    adjusted = paid if raw is None else paid * (panel.close / raw)[entered]
    # A price that is in the bars' terms already, as the study's own are, is left alone.
    paid = np.where(np.abs(paid / modelled - 1) < np.abs(adjusted / modelled - 1), paid, adjusted)
    splits = np.where(np.abs(np.log(paid / splits / modelled)) < np.abs(np.log(paid / modelled)), splits, 1.0)
    if (far := np.abs(np.log(paid / splits / modelled)) > _FAR).any():
        who, when = panel.describe(entered[far.argmax()])
        raise DataError(
            f"The entry_price of {who} is far from its price {when}, {modelled[far.argmax()]:.6g}. Check it and the "
            "entry_time. After a split, give the price and the quantity in the new shares."
        )
    for row, split in zip(entered[splits != 1], splits[splits != 1], strict=True):
        notes.append(
            f"{panel.describe(row)[0]}'s entry_price looks to be from before a {split:.4g}-for-1 split, and is "
            "rescaled. Its quantity is taken as given: check that it counts the new shares."
        )
    return np.where(np.isnan(paid), modelled, paid / splits)
