"""A list's trades on their bars, in the bars' times and prices."""

from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import from_timestamps, show_time, timestamps_like, zone_of
from firsttouch.compiled import Array
from firsttouch.errors import DataError, counted, some
from firsttouch.io.trade_lists.cleaning import TIMES_OF_FILLS
from firsttouch.io.trade_lists.fill_bars import FillTimes, lacks_a_zone, on_the_bars_clock, spelled_as_bars
from firsttouch.io.trade_lists.fill_prices import (
    FAR,
    MOST_OUTSIDE,
    NEAR,
    adjustments,
    are_dated_at_end,
    distance,
    price_range,
)
from firsttouch.io.trade_lists.multipliers import FUTURE
from firsttouch.io.trade_lists.quirks import FREQTRADE_ORDERS
from firsttouch.io.trade_lists.reading import TradeList

_SCALED = pl.col("price") / pl.col("splits") * pl.col("dividends")


def trades_on_bars(
    listed: TradeList, bars: Bars, adjust: bool, notes: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The list's trades, each with its `code`; and their fills, each with the position of its `trade`.

    A fill has its bar's `time` and `bar_row`, which is -1 where the bars do not reach, and its `own_time`. Its
    `price` is in the bars' terms, by the columns of `adjustments`. The `quantity` of an exit is negative.
    """
    table = _with_codes(listed.rows, bars, notes)
    fills = _placed(_fills_of(table), bars, listed.vendor.averaged, notes)
    split = fills.filter(pl.col("splits") != 1)
    if len(split) and adjust:
        notes.append(f"{_split_note(split, bars)} Their prices and quantities are changed to the new shares.")
    elif len(split) and bars.raw_close is None:
        raise DataError(f"{split['place'][0]}: {_split_note(split, bars)} Leave adjust on, to allow for it.")
    if not adjust:
        fills = fills.with_columns(splits=1.0, dividends=1.0, shift=0.0)
    splits = fills.group_by("trade").agg(first=pl.first("splits"), last=pl.last("splits")).sort("trade")
    table = table.with_columns(
        pl.col("^(entry_)?price$") / splits["first"],
        pl.col("^exit_price$") / splits["last"],
        pl.col("quantity") * splits["first"],
    )
    trades, lost = replace(listed, rows=table).trades()
    notes += lost
    if listed.vendor.kind == "fills":
        parts = trades.select(trade=pl.int_range(pl.len()), at="fills", quantity="parts").explode(
            "at", "quantity"
        )
        trades = trades.with_columns(code=fills["code"].gather(trades["entry"]))
        fills = fills[parts["at"]].with_columns(parts["trade", "quantity"])
    else:
        fills = fills.with_columns(pl.col("quantity") * splits["first"].gather(fills["trade"]))
    return trades, fills.with_columns(_SCALED + pl.col("shift"))


def _with_codes(table: pl.DataFrame, bars: Bars, notes: list[str]) -> pl.DataFrame:
    """Add each row's `code` among the bars' symbols, or -1."""
    if "symbol" in table.columns and not table["symbol"].dtype.is_integer():
        symbols = spelled_as_bars(table["symbol"], bars, markets=True)
        if bars.symbols is None:
            symbols = symbols.str.replace(FUTURE, "$1")
        # Two contracts may share their market's bars, but not a position.
        table = table.with_columns(symbols, book=pl.struct(pl.col("^(symbol|book)$")))
    codes = bars.codes_of(table, "the ledger")
    if (codes < 0).any():
        assert bars.symbols is not None
        names = some(table["symbol"].filter(codes < 0).unique(maintain_order=True), 10)
        if (codes < 0).all():
            raise DataError(
                f"The bars have no symbol {names}. Theirs are {some(bars.symbols)}. Spell the symbols alike."
            )
        notes.append(f"The bars have no symbol {names}, so those trades are skipped.")
    return table.with_columns(code=codes)


def _fills_of(table: pl.DataFrame) -> pl.DataFrame:
    """One row a fill, with the position of the row that lists it as its `trade`. Entries come before exits."""
    table = table.with_columns(trade=pl.int_range(pl.len()))
    shared = pl.col("^(trade|place|code|may_rest)$")
    if "time" in table.columns:
        return table.select(shared, "time", pl.when(pl.col("side").is_not_null()).then("price"))
    ordered, size = table.clear(), pl.col("quantity").fill_null(1.0)
    if "orders" in table.columns:
        ordered, table = table.drop_nulls("orders"), table.filter(pl.col("orders").is_null())
    fills = [
        table.select(shared, time=f"{end}_time", price=f"{end}_price", quantity=sign * size)
        for end, sign in (("entry", 1), ("exit", -1))
    ]
    if len(ordered):
        orders = (
            ordered.drop("quantity").with_columns(orders=FREQTRADE_ORDERS).explode("orders").unnest("orders")
        )
        untimed = pl.when(pl.col("quantity") > 0).then("entry_time").otherwise("exit_time")
        time = pl.coalesce(pl.col("time").cast(table["entry_time"].dtype), untimed)
        fills.append(orders.select(shared, time, "price", "quantity"))
    return pl.concat(fills).drop_nulls("time")


def _placed(fills: pl.DataFrame, bars: Bars, averaged: bool, notes: list[str]) -> pl.DataFrame:
    """Add each fill's `bar_row` and its `adjustments`, once it is seen to lie within its bar."""
    time, known = fills["time"], fills["code"].to_numpy() >= 0
    # The bars' ranges can show whether both follow one clock.
    if lacks_a_zone(time, bars) and bars.low is not None:
        zone = zone_of(time) or zone_of(bars.time)
        notes.append(
            f"Only one of the list and the bars names its time zone, so both are taken to be in {zone}."
        )
        time = on_the_bars_clock(time, bars)
    times = FillTimes.of(bars, fills["code"].clip(0).to_numpy(), time, "the ledger")
    price = np.where(known, fills["price"].to_numpy(), np.nan)
    rows, during = times.rows()
    fills = fills.with_columns(**adjustments(bars, rows, price))
    adjusted = fills.select(pl.when(pl.col("code") >= 0).then(_SCALED + pl.col("shift"))).to_numpy()[:, 0]
    if are_dated_at_end(bars, times, adjusted, fills["place"].item):
        notes.append("The fills show that each bar's time is its end.")
        rows, during = times.rows(dated_at_end=True)
        fills = fills.with_columns(**adjustments(bars, rows, price))
    rows = np.where(known, rows, -1)
    own_time = from_timestamps(timestamps_like(time, bars.time, "the ledger"), bars.time.dtype)
    fills = fills.with_columns(bar_row=rows)
    _check_within(fills, bars, during, averaged, notes)
    return fills.with_columns(
        time=bars.time.gather(np.maximum(rows, 0)).zip_with(pl.Series(rows >= 0), own_time), own_time=time
    )


def _check_within(fills: pl.DataFrame, bars: Bars, during: Array, averaged: bool, notes: list[str]) -> None:
    rows, price, shift = fills["bar_row"].to_numpy(), *fills.select(_SCALED, "shift").to_numpy().T
    low, high = price_range(bars, rows) - shift
    off = np.where(rows >= 0, distance(price, low, high), 0.0)
    outside = (off > NEAR) & during & (bars.low is not None)
    if len(rested := fills.filter(fills.get_column("may_rest", default=False) & pl.Series(off > 1e-4))):
        raise DataError(
            f"{rested['place'][0]}: this order did not fill in the bar in which it was sent. {TIMES_OF_FILLS}"
        )
    if averaged and outside.any() and "quantity" in fills.columns:
        outside &= ~_are_averages(fills, bars, price + shift, outside)
    far = (off > FAR) & (outside | ~during | (bars.low is None))
    if not (far | outside).any():
        return
    at = int((far if far.any() else outside).argmax())
    who, when = bars.describe(rows[at])
    scale, placed = fills["price"][at] / price[at], int((rows >= 0).sum())
    found = (
        f"{fills['place'][at]}: a fill at {fills['price'][at]:.6g} on {show_time(fills['time'][at])} lies outside "
        f"the bar of {who.replace('The series', 'the series')} {when}, which runs from {low[at] * scale:.6g} to "
        f"{high[at] * scale:.6g}. That is so for {(far | outside).sum():,} of {counted(placed, 'fill')}."
    )
    if far.any() or outside.sum() > MOST_OUTSIDE * placed:
        ratio = price[at] / bars.close[rows[at]]
        raise DataError(
            f"{found} Check that the bars are those that were traded, the list's time zone (timezone), the "
            "order of day and month (dayfirst), and any split. If the bars allow for a later split of about "
            f"{ratio:.3g} for 1, give them as they were quoted, with a line of its time, symbol and split in actions."
        )
    notes.append(f"{found} They are kept as they are.")


def _are_averages(fills: pl.DataFrame, bars: Bars, price: Array, asked: Array) -> Array:
    """Whether a price lies within all of its trade's bars taken together, as the average of several fills does."""
    row = pl.col("bar_row")
    has_left = ((pl.col("quantity") < 0) & (row >= 0)).any().over("trade")
    newest = pl.Series(bars.starts[fills["code"].to_numpy() + 1] - 1)
    last = pl.when(has_left).then(row.max().over("trade")).otherwise(newest)
    spans = fills.select(row.filter(row >= 0).min().over("trade").alias("first"), last.alias("last"))
    within = np.zeros(len(fills), bool)
    # Only some of a list's trades are built up in steps.
    for at in np.flatnonzero(asked) if asked.mean() <= 0.5 else ():
        first_row, last_row = spans.row(int(at))
        low, high = price_range(bars, np.arange(first_row, last_row + 1))
        within[at] = low.min() <= price[at] <= high.max()
    return within


def _split_note(split: pl.DataFrame, bars: Bars) -> str:
    ratios = split.unique("code", keep="first", maintain_order=True).select("bar_row", "splits").rows()
    named = (
        ("" if bars.symbols is None else f"{bars.describe(row)[0]} ")
        + (f"{ratio:g} for 1" if ratio > 1 else f"1 for {1 / ratio:g}")
        for row, ratio in ratios
    )
    return f"The bars allow for a split ({some(named)}) that came after {counted(len(split), 'fill')} of the list."
