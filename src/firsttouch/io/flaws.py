"""Checking rows of bars: refusing what is wrong by its line, and counting what is harmless."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.times import DAY, are_dates, day_numbers, resolution_of
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.io.bar_rows import BarRows
from firsttouch.io.sheet import first_true
from firsttouch.io.words import check_spellings

# A future's settlement can lie some way outside the day's trades, but not this far.
_FAR_OUTSIDE = 0.2


def checked_panel(rows: BarRows, adjust: bool, positive: bool | str) -> tuple[Bars, Array | None, list[str]]:
    """The detached panel, the position of each of its bars in `rows` if any moved, and the notes."""
    try:
        panel = as_bars(rows.frame, adjust=adjust, by_name=True, positive=positive)
    except DataError as error:
        raise _with_line(error, rows, adjust, positive) from None
    if panel.symbols is not None:
        check_spellings(rows.frame, panel.symbols, rows.where)
    mended = _count_mended(rows, panel)
    order = panel.input_rows
    copies, shared = _repeats(panel, rows)
    if len(copies):
        keep = np.ones(len(panel), bool)
        keep[copies] = False
        panel, order = panel.filter(keep), np.flatnonzero(keep) if order is None else order[keep]
    counts = {
        "row{} with no close (left out)": rows.empty,
        "duplicate row{} (left out)": len(copies),
        "bar{} at the time of the bar before (kept)": shared,
        **mended,
    }
    found = [f"{count:,} {flaw.format('s' * (count > 1))}" for flaw, count in counts.items() if count]
    return panel.detached(), order, [f"Harmless flaws in the bars: {', '.join(found)}."] if found else []


def _with_line(error: DataError, rows: BarRows, adjust: bool, positive: bool | str) -> DataError:
    """Halve the rows until one is left that the panel refuses."""
    first, stop = 0, len(rows.frame)

    def fault(start: int, end: int) -> DataError | None:
        try:
            as_bars(rows.frame[start:end], adjust=adjust, positive=positive)
        except DataError as found:
            return found
        return None

    while stop - first > 1:
        middle = (first + stop) // 2
        first, stop = (first, middle) if fault(first, middle) else (middle, stop)
    alone = fault(first, stop)
    return (
        DataError(f"{rows.where(first)}: {alone if 'time' in rows.frame.columns else error}")
        if alone
        else error
    )


def _describe(rows: BarRows, panel: Bars, row: int) -> str:
    """The file, line, symbol and time of one of `rows`, for a message."""
    at = row if panel.input_rows is None else int(np.argmax(panel.input_rows == row))
    who, when = panel.describe(at)
    return f"{rows.where(row)}: {who} {when}"


def _count_mended(rows: BarRows, panel: Bars) -> dict[str, int]:
    frame, counts = rows.frame, {}

    def lacking(name: str) -> pl.Series:
        return frame[name].is_nan().fill_null(True)

    if panel.open is not None:
        counts["missing open{} (the last close stands in)"] = int(lacking("open").sum())
    if {"high", "low"} <= set(frame.columns) and panel.high is not None:
        counts["missing high{0} or low{0} (the open or close stands in)"] = int(
            (lacking("high") | lacking("low")).sum()
        )
        counts["open{0} or close{0} outside the range (range widened)"] = _count_outside(rows, panel)
    if panel.volume is not None:
        if (row := first_true((frame["volume"] < 0) | frame["volume"].is_infinite())) is not None:
            raise DataError(
                f"{_describe(rows, panel, row)} has a volume of {frame['volume'][row]:g}. Mend that bar."
            )
        counts["bar{} with no volume"] = len(panel) - int(np.count_nonzero(panel.volume > 0))
    return counts


def _count_outside(rows: BarRows, panel: Bars) -> int:
    names = [name for name in ("open", "close") if name in rows.frame.columns]
    high, low = pl.col("high"), pl.col("low")
    beyond = pl.any_horizontal((pl.col(name) > high) | (pl.col(name) < low) for name in names)
    suspects = rows.frame.select(beyond.arg_true()).to_series()
    if suspects.is_empty():
        return 0
    outside = rows.frame.select(*names, "high", "low")[suspects].fill_nan(None).with_columns(row=suspects)
    outside = outside.filter(beyond)
    for name in names:
        far = (low > 0) & ~pl.col(name).is_between(low * (1 - _FAR_OUTSIDE), high * (1 + _FAR_OUTSIDE))
        wrong = outside if len(outside) > max(10, len(panel) / 2) else outside.filter(far)
        if len(wrong := wrong.filter(~pl.col(name).is_between(low, high))):
            bar = wrong.row(0, named=True)
            raise DataError(
                f"{_describe(rows, panel, bar['row'])} has its {name} of {bar[name]:g} outside its range, "
                f"{bar['low']:g} to {bar['high']:g}, by too much or too often to be rounding. Mend that bar, "
                "or see whether columns are swapped, cut off, or only some of them adjusted."
            )
    return len(outside)


def _repeats(panel: Bars, rows: BarRows) -> tuple[Array, int]:
    """The bars that copy an earlier one, and how many others share its time. Trades may repeat freely."""
    steps = np.diff(panel.timestamps)
    steps[panel.starts[1:-1] - 1] = np.iinfo(np.int64).max
    daily = _is_daily(panel, steps)
    if rows.trades or not (daily or panel.high is not None):
        return np.empty(0, np.int64), 0
    again = steps == 0
    if daily and panel.time.dtype != pl.Date:
        half_a_day = DAY // 2 // (resolution_of(panel.time.dtype) or 1)
        if (near := steps < half_a_day).any():
            again = near & (np.diff(day_numbers(panel.time)) == 0)
    if not again.any():
        return np.empty(0, np.int64), 0
    later = np.append(False, again)
    involved = later | np.append(again, False)
    positions, later = np.flatnonzero(involved), later[involved]
    values = panel.filter(involved).to_frame().drop("time", "symbol", strict=False)
    is_new = values.with_columns(run=np.cumsum(~later)).select(pl.struct(pl.all()).is_first_distinct())
    differs = is_new.to_series().to_numpy() & later
    if daily and differs.any():
        at = int(positions[differs.argmax()])
        first, second = (
            row if panel.input_rows is None else int(panel.input_rows[row]) for row in (at - 1, at)
        )
        who, when = panel.describe(at)
        hint = (
            ""
            if panel.symbols is not None
            else " If they are two symbols', name that column: columns symbol=NAME."
        )
        raise DataError(
            f"{rows.where(second)}: {who} has two different bars {when}; "
            f"the other is at {rows.where(first)}. Delete one.{hint}"
        )
    return positions[later & ~differs], int(differs.sum())


def _is_daily(panel: Bars, steps: Array) -> bool:
    """Whether bars are a day or more apart, even if they are stamped with a time of day."""
    resolution = resolution_of(panel.time.dtype)
    if resolution is None or resolution == DAY:
        return resolution == DAY
    if are_dates(panel.time):
        return bool(panel.high is not None or panel.timestamps.min() < panel.timestamps.max())
    sample = steps[:: len(steps) // 10_000 + 1]
    sample = sample[(sample > 0) & (sample < np.iinfo(np.int64).max)]
    return len(sample) >= 3 and bool(np.mean(sample >= 0.9 * DAY / resolution) >= 0.75)
