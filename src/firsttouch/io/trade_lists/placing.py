"""A list's trades on their bars, in the bars' times and prices."""

from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import from_timestamps, show_time, timestamps_like, zone_of
from firsttouch.compiled import Array
from firsttouch.errors import DataError, counted, some
from firsttouch.io.trade_lists.fill_bars import FillTimes, lacks_a_zone, on_the_bars_clock, spelled_as_bars
from firsttouch.io.trade_lists.fill_prices import (
    FAR,
    NEAR,
    adjustments,
    are_dated_at_end,
    distance,
    price_range,
)
from firsttouch.io.trade_lists.reading import TradeList

# Some fills are made outside the bars' hours, or on another exchange.
_MOST_OUTSIDE = 0.1


def trades_on_bars(listed: TradeList, bars: Bars, adjust: bool) -> tuple[pl.DataFrame, list[str]]:
    """The list's trades with the `entry_row` and `exit_row` of their bars, and notes.

    A row is -1 where the bars do not reach. Each fill takes the time of its bar.
    """
    notes: list[str] = []
    table = _with_codes(listed.rows, bars, notes)
    fills = _placed(_fills_of(table), bars, listed.vendor.averaged, notes)
    split = fills.filter(pl.col("splits") != 1)
    if len(split) and adjust:
        notes.append(f"{_split_note(split, bars)} Their prices and quantities are changed to the new shares.")
    elif len(split) and bars.raw_close is None:
        raise DataError(f"{split['place'][0]}: {_split_note(split, bars)} Leave adjust on, to allow for it.")
    if not adjust:
        fills = fills.with_columns(splits=1.0, dividends=1.0)
    entries, exits = (fills.filter(is_exit=is_exit) for is_exit in (False, True))
    table = table.with_columns(pl.col("quantity") * entries["splits"], entry=entries["at"])
    if listed.vendor.kind == "fills":
        table, exits = table.with_columns(pl.col("price") / entries["splits"]), entries
    else:
        exits = entries.select("at").join(exits, on="at", how="left", maintain_order="left")
        table = table.with_columns(
            pl.col("entry_price") / entries["splits"], pl.col("exit_price") / exits["splits"], exit="entry"
        )
    trades, lost = replace(listed, rows=table).trades()
    for end, placed in (("entry", entries), ("exit", exits)):
        own = placed.select(pl.col("time", "bar_row", "dividends").gather(trades[end]))
        trades = trades.with_columns(
            own["time"].alias(f"{end}_time"),
            own["bar_row"].fill_null(-1).alias(f"{end}_row"),
            pl.col(f"{end}_price") * own["dividends"],
        )
    return trades.with_columns(entries["code"].gather(trades["entry"])), notes + lost


def _with_codes(table: pl.DataFrame, bars: Bars, notes: list[str]) -> pl.DataFrame:
    """Add each row's `code` among the bars' symbols, or -1."""
    if "symbol" in table.columns and bars.symbols is not None and not table["symbol"].dtype.is_integer():
        table = table.with_columns(spelled_as_bars(table["symbol"], bars))
    codes = bars.codes_of(table, "the ledger")
    if (codes < 0).any():
        assert bars.symbols is not None
        names = some(table["symbol"].filter(codes < 0).unique(maintain_order=True), 10)
        if (codes < 0).all():
            raise DataError(
                f"The bars have no symbol {names}. Theirs are {some(bars.symbols)}. Spell the symbols alike."
            )
        notes.append(f"The bars have no symbol {names}, so those trades are skipped.")
    table = table.with_columns(code=codes)
    return table.drop("symbol", strict=False) if bars.symbols is None else table


def _fills_of(table: pl.DataFrame) -> pl.DataFrame:
    """One row a fill. A list of trades has all its entries, and then the exits that have happened."""
    table = table.with_row_index("at").cast({"at": pl.Int64})
    if "time" in table.columns:
        price = pl.when(pl.col("side").is_not_null()).then("price")
        return table.select("at", "place", "code", "time", price, is_exit=False)
    ends = [
        table.select("at", "place", "code", time=f"{end}_time", price=f"{end}_price", is_exit=end == "exit")
        for end in ("entry", "exit")
    ]
    return pl.concat(ends).drop_nulls("time")


def _placed(fills: pl.DataFrame, bars: Bars, averaged: bool, notes: list[str]) -> pl.DataFrame:
    """Add each fill's `bar_row`, `splits` and `dividends`, once it is seen to lie within its bar."""
    time, known = fills["time"], fills["code"].to_numpy() >= 0
    # The bars' ranges can show whether both follow one clock.
    if lacks_a_zone(time, bars) and bars.low is not None:
        zone = zone_of(time) or zone_of(bars.time)
        notes.append(
            f"Only one of the list and the bars names its time zone, so both are taken to be in {zone}."
        )
        time = on_the_bars_clock(time, bars)
    times = FillTimes.of(bars, fills["code"].clip(0).to_numpy(), time, "the ledger")
    price = np.where(known, fills["price"].cast(pl.Float64).fill_null(np.nan).to_numpy(), np.nan)
    rows, during = times.rows()
    splits, dividends = adjustments(bars, rows, price)
    if are_dated_at_end(bars, times, price / splits * dividends, fills["place"].item):
        notes.append("The fills show that each bar's time is its end.")
        rows, during = times.rows(dated_at_end=True)
        splits, dividends = adjustments(bars, rows, price)
    rows = np.where(known, rows, -1)
    own_time = from_timestamps(timestamps_like(time, bars.time, "the ledger"), bars.time.dtype)
    fills = fills.with_columns(bar_row=rows, splits=splits, dividends=dividends)
    _check_within(fills, bars, price / splits * dividends, during, averaged, notes)
    return fills.with_columns(
        time=bars.time.gather(np.maximum(rows, 0)).zip_with(pl.Series(rows >= 0), own_time)
    )


def _check_within(
    fills: pl.DataFrame, bars: Bars, price: Array, during: Array, averaged: bool, notes: list[str]
) -> None:
    rows = fills["bar_row"].to_numpy()
    low, high = price_range(bars, rows)
    off = np.where(rows >= 0, distance(price, low, high), 0.0)
    outside = (off > NEAR) & during & (bars.low is not None)
    if averaged and outside.any():
        outside &= ~_are_averages(fills, bars, price, outside)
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
    if far.any() or outside.sum() > _MOST_OUTSIDE * placed:
        raise DataError(
            f"{found} Check that the bars are those that were traded, the list's time zone (timezone), the "
            "order of day and month (dayfirst), and any split."
        )
    notes.append(f"{found} They are kept as they are.")


def _are_averages(fills: pl.DataFrame, bars: Bars, price: Array, asked: Array) -> Array:
    """Whether a price lies within all of its trade's bars taken together, as the average of several fills does."""
    row = pl.col("bar_row")
    has_left = (pl.col("is_exit") & (row >= 0)).any().over("at")
    newest = pl.Series(bars.starts[fills["code"].to_numpy() + 1] - 1)
    last = pl.when(has_left).then(row.max().over("at")).otherwise(newest)
    spans = fills.select(row.filter(row >= 0).min().over("at").alias("first"), last.alias("last"))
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
