"""The first bar at whose close a row of another table is known."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from firsttouch.bars.convert import require_columns
from firsttouch.bars.panel import Bars
from firsttouch.bars.times import (
    are_dates,
    as_times,
    from_timestamps,
    refuse_missing_times,
    show_time,
    timestamps_like,
    to_timestamps,
    wall_clock,
    zone_of,
)
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some

_EARLIEST_CLOSE = 15  # o'clock, in Tokyo and Shanghai


@dataclass(frozen=True, eq=False)
class Placed:
    """The rows of a table that some bar knows, in the panel's order of symbols and then by time."""

    table: pl.DataFrame
    rows: Array
    """For each, the first row of the panel that knows it."""
    timestamps: Array
    """For each, when it became known, in the bars' timestamps."""


def times_of(table: pl.DataFrame, what: str) -> pl.Series:
    """The `time` column, which must be there and whole."""
    require_columns(table, ["time"], what)
    if table.is_empty():
        raise DataError(f"{what} has no rows.")
    times = as_times(table["time"], f"The time of {what}")
    refuse_missing_times(times, what)
    return times


def known_from(panel: Bars, times: pl.Series) -> pl.Series:
    """Times such that a bar knows a row if the bar's time is the same or later.

    A date alone is known at that day's end: by a daily bar of that date, and from the next day by intraday bars,
    and by daily bars that are stamped before any market's close. A time of day is later than its daily bar's
    midnight, so it waits for the next daily bar, since nothing says whether it came before the close.
    """
    if not times.dtype.is_temporal() or (panel.is_daily and _end_their_day(panel)):
        return times
    if (zone := zone_of(panel.time)) and zone_of(times) and not are_dates(times.sort().head(1)):
        times = times.dt.convert_time_zone(zone)
    if not are_dates(times):
        # Only earlier rows can show that a midnight is a time of day, or a later row would change the past.
        first_clocked = times.filter(times != times.dt.truncate("1d")).sort().head(1)
        return times.dt.offset_by("1d").zip_with(times < first_clocked, times)
    next_day = wall_clock(times).cast(pl.Date).dt.offset_by("1d")
    if zone_of(times) and zone_of(panel.time):
        return from_timestamps(timestamps_like(next_day, times, "the table"), times.dtype)
    return next_day


def _end_their_day(daily: Bars) -> bool:
    if are_dates(daily.time):
        return True
    # Several stamps are read, since the first may be a half day's.
    return bool((wall_clock(daily.time.head(5)).dt.hour() >= _EARLIEST_CLOSE).any())


def delayed(table: pl.DataFrame, delay: str | None, what: str) -> pl.DataFrame:
    """A table whose rows become known later by a duration, such as "1w"."""
    if delay is None:
        return table
    times = times_of(table, what)
    if times.dtype == pl.Date and re.search(r"\d(h|m|s)(?!o)", delay):
        times = times.cast(pl.Datetime("us"))
    return table.with_columns(time=times.dt.offset_by(delay))


def place(panel: Bars, table: pl.DataFrame, what: str) -> Placed:
    """Find the first bar that knows each row. Rows of other symbols, or after the last bar, are left out."""
    times, codes = times_of(table, what), panel.codes_of(table, what)
    known = known_from(panel, times)
    rows = panel.locate(codes, known, what, "after")
    order = np.flatnonzero(rows >= 0)
    if not len(order):
        raise matches_nothing(panel, table, what)
    own_timestamps = to_timestamps(times)
    if not (np.diff(rows[order]) > 0).all():
        order = order[np.lexsort((own_timestamps[order], rows[order]))]
    rows, own_timestamps = rows[order], own_timestamps[order]
    repeats = (rows[1:] == rows[:-1]) & (own_timestamps[1:] == own_timestamps[:-1])
    placed = Placed(table[order], rows, timestamps_like(known, panel.time, what, round_up=True)[order])
    last = rows
    if (panel.timestamps[1:] == panel.timestamps[:-1]).any():
        last = np.maximum(rows, panel.locate(codes, known, what, "before")[order])
    refuse_conflicts(placed.table, repeats & (last == rows)[1:], what)
    if last is not rows:
        # Where bars share a time, so may rows. Pairing them from the last can make a row late, never early.
        ends = np.flatnonzero(np.append(~repeats, True))
        later_repeats = np.repeat(ends, np.diff(ends, prepend=-1)) - np.arange(len(rows))
        np.maximum(rows, last - later_repeats, out=rows)
    return placed


def refuse_conflicts(table: pl.DataFrame, repeats: Array, what: str) -> None:
    """Refuse two rows that say different things of one moment. `repeats` marks the first of each pair."""
    firsts = np.flatnonzero(repeats)
    if not len(firsts):
        return
    differs = np.any([column[firsts].ne_missing(column[firsts + 1]).to_numpy() for column in table], axis=0)
    if differs.any():
        row = table.row(int(firsts[differs.argmax()]), named=True)
        who, way_out = (f"{row['symbol']} at ", "") if "symbol" in row else ("", ", or add a symbol column")
        raise DataError(
            f"{what} has two different rows for {who}{show_time(row['time'])}. Keep one{way_out}."
        )


def matches_nothing(panel: Bars, table: pl.DataFrame, what: str) -> DataError:
    """The error for a table that no bar can use."""
    if "symbol" in table.columns and panel.symbols is not None and (panel.codes_of(table, what) < 0).all():
        return DataError(
            f"{what} matches no bar: its symbols are {some(table['symbol'].unique(maintain_order=True))}, "
            f"and the bars' are {some(panel.symbols)}. Spell them alike."
        )
    spans = [panel.time, *([table["time"]] if "time" in table.columns else [])]
    bars, *own = (f"{show_time(times.min())} to {show_time(times.max())}" for times in spans)
    its_times = f"its times run from {own[0]}, and " if own else ""
    return DataError(f"{what} matches no bar: {its_times}the bars run from {bars}. Check its dates.")


def latest_known(panel: Bars, placed: Placed, rows: Array) -> Array:
    """For some rows of the panel, the position of the newest placed row that each knows; else -1."""
    latest = np.searchsorted(placed.rows, rows, "right") - 1
    latest[panel.codes[placed.rows[latest]] != panel.codes[rows]] = -1
    return latest
