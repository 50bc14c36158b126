"""Bars from ticks, cut by the clock or by activity, and stamped when they complete."""

from datetime import timedelta
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.actions import later_splits
from firsttouch.bars.columns import Column
from firsttouch.bars.names import ACTIONS
from firsttouch.bars.tape import Tape, as_tape
from firsttouch.bars.times import DAY, day_numbers, is_duration, nanoseconds, resolution_of, timestamps_like
from firsttouch.bars.types import BarsFor, Frame
from firsttouch.compiled import Array, frozen, kernel, share_out, share_out_symbols
from firsttouch.errors import DataError, SettingError, check_choice, check_count, is_positive

KINDS = ("time", "tick", "volume", "dollar", "imbalance", "volume-imbalance", "dollar-imbalance")

_ROUNDING = 1e-10  # ten ticks of 0.1 fill a bar of 1
_A_MONDAY = 4  # in days since 1970
_LONGEST_DAYS = 3_660
_NONE = frozen([])


def resample(trades: BarsFor[Frame] | Tape, by: str, size: float | str | timedelta) -> Frame:
    """Bars from a tape of trades, each stamped with the time at which it was complete.

    A trade is never divided, and a symbol's unfinished last bar is left out, so that more data changes no
    bar. See López de Prado, *Advances in Financial Machine Learning* (2018), section 2.3.

    Args:
        trades: A table with `time`, `price`, and `volume`, `size` or `quantity`; optionally `symbol` and
            `side`. Finer bars work too.
        by: `time`: the trades from one edge of the clock up to, but not at, the next, which is the stamp;
            a bar of whole days takes the last instant of its last day. Edges count from local midnight,
            weeks from Monday, and a span with no trade has no bar.
            `tick`, `volume`, `dollar`: a bar ends on the trade that brings its count, volume or price ×
            volume up to `size`. `imbalance`, `volume-imbalance`, `dollar-imbalance`: the same, with buys
            and sells netted, in either direction; the tick rule decides where there is no `side`.
        size: A duration such as `"5m"` for time bars, and otherwise a number.

    Returns:
        `time`, `symbol`, `open`, `high`, `low`, `close`, `volume`, `vwap` and `ticks` (the rows in the bar),
        by symbol and then time, as the kind of table that came in. Adjusted bars keep their actions.

    Examples:
        >>> import firsttouch as ft
        >>> tape = {"time": [1, 2, 3, 4, 5], "price": [10, 12, 11, 9, 10], "size": [60, 50, 30, 70, 20]}
        >>> ft.resample(tape, "volume", 100).select("time", "open", "close", "volume").rows()
        [(2, 10.0, 12.0, 110.0), (4, 11.0, 9.0, 100.0)]
    """
    check_choice("by", by, KINDS)
    tape = as_tape(trades, positive=price_rule(by))
    panel = tape.panel
    counted = by in ("time", "tick", "imbalance")
    volume = _NONE if counted and panel.volume is None else tape.volume(f"a {by} bar")
    if by == "time":
        firsts, end_rows, stamps = _cut_by_clock(panel, size)
    else:
        firsts, end_rows = _cut_by_activity(tape, _NONE if counted else volume, by, size)
        stamps = panel.timestamps[end_rows - 1]
    high, low, traded, vwap = summaries = np.empty((4, len(end_rows)))
    opens, highs, lows, close = panel.ohlc
    # A bar counts its volume and its dividends in the shares of its close.
    shares = np.broadcast_to(later_splits(panel), len(panel))
    volume = frozen(volume * shares) if len(volume) and panel.split is not None else volume

    summarise = partial(_summarise, (highs, lows, close, volume), firsts, end_rows, summaries)
    share_out(summarise, len(end_rows), 1 + 200_000 * len(end_rows) // len(panel))
    columns: dict[str, Any] = {"time": Column(stamps, panel.time.dtype)}
    if panel.symbols is not None:
        columns["symbol"] = panel.symbols.gather(np.searchsorted(panel.starts, firsts, "right") - 1)
    columns |= {"open": opens[firsts], "high": high, "low": low, "close": close[end_rows - 1]}
    if len(volume):
        columns |= {"volume": traded / shares[end_rows - 1], "vwap": vwap}
    for name in ACTIONS:
        if (record := getattr(panel, name)) is not None:
            rows = np.flatnonzero(~np.isnan(record))
            bars, merged = np.searchsorted(end_rows, rows, "right"), np.full(len(end_rows), np.nan)
            for row, bar in zip(rows, bars, strict=True):
                if bar < len(firsts) and firsts[bar] <= row:
                    value, gained = record[row], shares[row] / shares[end_rows[bar] - 1]
                    so_far = np.nan_to_num(merged[bar], nan=name == "split")
                    merged[bar] = so_far * value if name == "split" else so_far + value / gained
            columns |= {"raw_close": panel.traded_close[end_rows - 1], name: merged}
    return cast(Frame, panel.caller.assemble({**columns, "ticks": end_rows - firsts}))


def price_rule(by: str) -> bool | str:
    """`as_bars`'s `positive` for a kind of bar."""
    return by.startswith("dollar") and "Dollar bars need positive prices; use volume bars."


def _cut_by_activity(tape: Tape, volume: Array, by: str, size: Any) -> tuple[Array, Array]:
    """Each bar's first row, and the row after its last."""
    if not is_positive(size):
        raise SettingError(f"size is {size!r}, but {by} bars take a number above 0, such as 500 or 2e6.")
    panel, level = tape.panel, float(size) * (1 - _ROUNDING)
    signs = tape.signs() if by.endswith("imbalance") else frozen([], np.int8)
    price = panel.traded_close if by.startswith("dollar") else _NONE

    def cut(starts: Array) -> Array:
        found = np.empty((starts[-1] - starts[0], 2), np.int64)
        return found[: _fill_bars(starts, price, volume, signs, level, found)]

    firsts, end_rows = np.concatenate(share_out_symbols(cut, panel.starts)).T.copy()
    return firsts, end_rows


def _cut_by_clock(panel: Bars, size: Any) -> tuple[Array, Array, Array]:
    """Each bar's first row, the row after its last, and its stamp."""
    anchors, length = _clock(panel, size)

    def cut(starts: Array) -> Array:
        found = np.empty((starts[-1] - starts[0], 3), np.int64)
        return found[: _time_bars(starts, panel.timestamps, anchors, length, found)]

    firsts, end_rows, ends = np.concatenate(share_out_symbols(cut, panel.starts)).T.copy()
    # Stamped at midnight, a day's bar would pass for the next day's, and be joined to what that day brings.
    whole_days = length * (resolution_of(panel.time.dtype) or 0) >= DAY
    return firsts, end_rows, ends - whole_days


def _clock(panel: Bars, size: Any) -> tuple[Array, int]:
    """The timestamps from which bars are counted afresh, which surround all the rows, and a bar's length."""
    if not panel.timed:
        raise DataError("Time bars need a time column. Add one, or cut by tick.")
    ends = panel.time.gather(np.append(panel.starts[:-1], panel.starts[1:] - 1))
    days, resolution = day_numbers(ends), resolution_of(panel.time.dtype)
    if resolution is None:
        if is_duration(size):
            raise SettingError(f"size is {size!r}, but the times are whole numbers. Give it as a number.")
        length = min(
            check_count("size", int(size) if isinstance(size, float) and size % 1 == 0 else size), 2**61
        )
        return frozen([int(days.min()) // length * length, np.iinfo(np.int64).max], np.int64), length
    span = nanoseconds(size, "size") if is_duration(size) else 0
    if not 0 < span <= _LONGEST_DAYS * DAY or span % resolution or (span > DAY and span % DAY):
        raise SettingError(
            f'size is {size!r}, but time bars take a duration such as "5m", "1d" or "1w": no finer than the '
            "times themselves, in whole days if over a day, and ten years at most."
        )
    step = max(span // DAY, 1)
    first = days.min() - (days.min() - _A_MONDAY) % step
    midnights = pl.Series(np.arange(first, days.max() + step + 1, step)).cast(pl.Date)
    # A day on which the clocks go back is longer than 24 hours, and still one bar.
    length = span // resolution * (2 if span >= DAY else 1)
    return frozen(timestamps_like(midnights, panel.time, "size"), np.int64), length


@kernel
def _fill_bars(starts: Array, price: Array, volume: Array, signs: Array, level: float, found: Array) -> int:
    """An empty array stands for ones."""
    count = 0
    for symbol in range(len(starts) - 1):
        first, total = starts[symbol], 0.0
        for row in range(starts[symbol], starts[symbol + 1]):
            at = np.uint64(row)
            amount = (volume[at] if len(volume) else 1.0) * (price[at] if len(price) else 1.0)
            total += amount * signs[at] if len(signs) else amount
            if abs(total) >= level:
                found[count, 0], found[count, 1] = first, row + 1
                count, first, total = count + 1, row + 1, 0.0
    return count


@kernel
def _time_bars(starts: Array, timestamps: Array, anchors: Array, length: int, found: Array) -> int:
    count = 0
    for symbol in range(len(starts) - 1):
        row, end_row, day = starts[symbol], starts[symbol + 1], 0
        while True:
            first = row
            while anchors[day + 1] <= timestamps[first]:
                day += 1
            end = anchors[day] + ((timestamps[first] - anchors[day]) // length + 1) * length
            end = min(end, anchors[day + 1])
            while row < end_row and timestamps[np.uint64(row)] < end:
                row += 1
            if row == end_row:
                break
            found[count, 0], found[count, 1], found[count, 2] = first, row, end
            count += 1
    return count


@kernel
def _summarise(
    ticks: tuple[Array, ...], firsts: Array, end_rows: Array, out: Array, first_bar: int, end_bar: int
) -> None:
    """The high, low, volume and VWAP of some bars."""
    highs, lows, price, volume = ticks
    for bar in range(first_bar, end_bar):
        highest, lowest, units, value = -np.inf, np.inf, 0.0, 0.0
        for row in range(firsts[bar], end_rows[bar]):
            at = np.uint64(row)
            highest, lowest = max(highest, highs[at]), min(lowest, lows[at])
            if len(volume):
                units, value = units + volume[at], value + volume[at] * price[at]
        out[0, bar], out[1, bar], out[2, bar], out[3, bar] = highest, lowest, units, value / units
