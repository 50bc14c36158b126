"""Which symbols could be traded when."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.as_of import known_from, matches_nothing, times_of
from firsttouch.bars.convert import require_columns
from firsttouch.bars.names import plain_name
from firsttouch.bars.times import as_times, day_numbers, timestamps_like, to_timestamps
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, check_count, check_positive, some

_WHAT = "universe"
_VALUE_DAYS = 20

MIN_PRICE_NOTE = (
    "min_price reads each close as your file gives it. If the vendor adjusted old prices for later splits, as "
    "Yahoo does, the limit drops later winners and keeps later losers. Use min_traded_value then: splits do "
    "not change it."
)


def liquid(
    panel: Bars,
    *,
    min_price: float | None = None,
    min_traded_value: float | None = None,
    most_traded: int | None = None,
    among: Array | None = None,
) -> Array:
    """For each row of the panel, whether its symbol passes every limit, judged by the bars up to that row.

    Prices are the closes before our own adjustments, since an adjusted price depends on later events.

    Args:
        panel: The bars.
        min_price: The lowest close.
        min_traded_value: The lowest mean of close times volume a day, over the symbol's 20 days before.
        most_traded: Keep, each month, this many symbols: those that traded the most value in the month before.
        among: The rows that may pass. Only symbols that ended the month before among them are ranked.
    """
    passes = np.ones(len(panel), bool) if among is None else among.copy()
    price = panel.traded_close
    if min_price is not None:
        check_positive("min_price", min_price)
        passes &= price >= min_price
    if min_traded_value is None and most_traded is None:
        return passes
    if panel.volume is None or not panel.time.dtype.is_temporal():
        name = "most_traded" if min_traded_value is None else "min_traded_value"
        raise SettingError(
            f"{name} needs bars with dates and a volume column. Add them, or leave {name} out."
        )
    value, days = np.nan_to_num(np.abs(price) * panel.volume), day_numbers(panel.time)
    if min_traded_value is not None:
        check_positive("min_traded_value", min_traded_value)
        periods = _by_period(panel, days, value)
        usual = pl.col("value").rolling_mean(_VALUE_DAYS, min_samples=1).shift().over("code")
        passes &= _by_row(periods, usual >= min_traded_value)
    if most_traded is not None:
        count = check_count("most_traded", most_traded)
        periods = _by_period(panel, days.astype("M8[D]").astype("M8[M]").astype(np.int64), value)
        ranked = pl.col("value") > 0
        if among is not None:
            ranked &= pl.lit(pl.Series(among[np.cumsum(periods["rows"].to_numpy()) - 1]))
        periods = periods.with_columns(pl.col("period").rank("dense"), value=pl.when(ranked).then("value"))
        top = pl.col("value").rank("ordinal", descending=True).over("period") <= count
        follows = (pl.col("period") == pl.col("period").shift() + 1) & (pl.col("code").diff() == 0)
        passes &= _by_row(periods, top.shift() & follows)
    return passes


def _by_period(panel: Bars, periods: Array, value: Array) -> pl.DataFrame:
    """The value that each symbol traded in each period, and its number of rows there."""
    firsts = np.flatnonzero(np.append(True, (np.diff(periods) != 0) | (np.diff(panel.codes) != 0)))
    return pl.DataFrame(
        {
            "code": panel.codes[firsts],
            "period": periods[firsts],
            "value": np.add.reduceat(value, firsts),
            "rows": np.diff(firsts, append=len(panel)),
        }
    )


def _by_row(periods: pl.DataFrame, passes: pl.Expr) -> Array:
    return np.repeat(
        periods.select(passes.fill_null(False)).to_series().to_numpy(), periods["rows"].to_numpy()
    )


def membership(panel: Bars, universe: Any) -> Array:
    """For each row of the panel, whether its symbol was in the universe.

    `universe` holds spells (`symbol`, `start`, `end`: both days included, and either may be empty), snapshots
    (`time`, `symbol`: all the members at that time, until the next snapshot), or symbols alone.
    """
    table = to_polars(universe, _WHAT)[0]
    require_columns(table, ["symbol"], _WHAT)
    codes = panel.codes_of(table, _WHAT)
    edges = {plain_name(column.name).removesuffix("_date"): column for column in table}
    if "start" in edges or "end" in edges or table.width == 1:
        first, end_row = _spells(panel, codes, edges.get("start"), edges.get("end"))
    elif "time" in table.columns:
        first, end_row = _snapshots(panel, codes, times_of(table, _WHAT))
    else:
        raise DataError(
            f"{_WHAT} has the columns {some(table.columns)}. "
            "It needs symbol, start and end, or time and symbol."
        )
    real = (codes >= 0) & (first < end_row)
    if not real.any():
        raise matches_nothing(panel, table, _WHAT)
    joined, left = (np.bincount(rows[real], minlength=len(panel) + 1) for rows in (first, end_row))
    members: Array = np.cumsum(joined - left)[:-1] > 0
    return members


def _first_rows(panel: Bars, codes: Array, times: pl.Series) -> Array:
    """Each symbol's first row at or after a time; past its last row if there is none."""
    rows = panel.locate(codes, times, _WHAT, "after")
    return np.where(rows < 0, panel.starts[codes + 1], rows)


def _spells(panel: Bars, codes: Array, start: pl.Series | None, end: pl.Series | None) -> tuple[Array, Array]:
    first, end_row = panel.starts[codes], panel.starts[codes + 1]
    start, end = _edge(start, len(codes)), _edge(end, len(codes))
    has_start, has_end = start.is_not_null().to_numpy(), end.is_not_null().to_numpy()
    if (both := np.flatnonzero(has_start & has_end)).size:
        backward = both[timestamps_like(start[both], end[both], _WHAT) > to_timestamps(end[both])]
        if len(backward):
            raise DataError(f"Row {backward[0]} of {_WHAT} ends before it starts. Correct or drop that row.")
    if has_start.any():
        first[has_start] = _first_rows(panel, codes[has_start], start.drop_nulls())
    if has_end.any():
        last = end.drop_nulls()
        day_after = known_from(panel, last)
        if day_after is last:
            end_row[has_end] = panel.locate(codes[has_end], last, _WHAT, "before") + 1
        else:
            end_row[has_end] = _first_rows(panel, codes[has_end], day_after)
    return first, end_row


def _edge(column: pl.Series | None, count: int) -> pl.Series:
    if column is None:
        return pl.Series([None] * count)
    if column.dtype == pl.String:
        column = column.str.strip_chars().replace("", None)
    return column if column.is_null().all() else as_times(column, f"The {column.name} of {_WHAT}")


def _snapshots(panel: Bars, codes: Array, times: pl.Series) -> tuple[Array, Array]:
    known = known_from(panel, times)
    moments = known.unique().sort()
    following = np.searchsorted(to_timestamps(moments), to_timestamps(known), "right")
    replaced = following < len(moments)
    end_row = panel.starts[codes + 1]
    end_row[replaced] = _first_rows(panel, codes[replaced], moments.gather(following[replaced]))
    return _first_rows(panel, codes, known), end_row
