"""Trades as intervals of time, cut into groups, and which of them a group's test purges."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from narwhals import dependencies

from firsttouch.bars import to_series
from firsttouch.bars.convert import require_columns
from firsttouch.bars.times import (
    NEVER,
    as_times,
    is_duration,
    nanoseconds,
    resolution_of,
    show_time,
    timestamps_like,
    to_timestamps,
)
from firsttouch.bars.trade_rows import TradeRows
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, as_number

Length: TypeAlias = float | str | timedelta
"""A number of bars, a share of them below 1, or a duration."""


@dataclass(frozen=True)
class Stretch:
    """A length of time: so many of the trades' distinct times, or so many timestamps of the clock."""

    bars: int = 0
    timestamps: int = 0


class Timeline(TradeRows):
    """The trades that were not skipped, in `groups` runs of time with about as many trades each."""

    def __init__(self, trades: Any, groups: int) -> None:
        super().__init__(trades, "time", "exit_time")
        require_columns(table := self.table, ("time", "exit_time"), "trades")
        time = self.event_times()
        self.resolution = resolution_of(time.dtype)
        self.begin, self.end = to_timestamps(time), _exit_timestamps(table["exit_time"], time)
        if (backward := self.end < self.begin).any():
            row = int(backward.argmax())
            raise DataError(
                f"Row {self.row_number(row)} of trades has an exit_time of "
                f"{show_time(table['exit_time'][row])}, before its time of {show_time(time[row])}. "
                "Mend or drop the row."
            )
        ordered = self.begin if (self.begin[1:] >= self.begin[:-1]).all() else np.sort(self.begin)
        fresh = ordered[1:] != ordered[:-1]
        self.times = ordered if fresh.all() else ordered[np.append(True, fresh)]
        """The distinct times, in order."""
        if len(self.times) < groups:
            raise DataError(
                f"The trades begin at {len(self.times):,} distinct times, too few to cut into {groups:,} "
                "groups. Ask for fewer splits, or pass more trades."
            )
        edges = _group_edges(ordered, self.times, groups)
        self.firsts, self.lasts = self.times[edges[:-1]], self.times[edges[1:] - 1]

    def check_rows(self, data: Any, what: str) -> None:
        """Refuse data that has not one row a trade, or whose pandas index shows another order."""
        if (rows := data.shape[0] if hasattr(data, "shape") else len(data)) != self.length:
            raise DataError(
                f"{what} has {rows:,} rows, but the splitter was made from {self.length:,} trades. "
                "Drop the same rows from both, then make the splitter."
            )
        in_pandas = dependencies.is_pandas_dataframe(data) or dependencies.is_pandas_series(data)
        if in_pandas and not self._has_order_of(data.index):
            raise DataError(
                f"The index of {what} shows that its rows are in another order than the trades, so the folds "
                f"would leak. Put them in one order, as with {what}.loc[trades.index], then make the splitter. "
                f"If the rows do match, pass {what}.to_numpy()."
            )

    def _has_order_of(self, index: Any) -> bool:
        own = self.caller.index
        if own is not None and index.equals(own):
            return True
        for level in map(index.get_level_values, range(index.nlevels)):
            if level.inferred_type in ("datetime64", "datetime", "date", "period"):
                # The dates need not be the trades' own, if they run in the same order.
                dates = to_timestamps(to_series(level, "index"))
                dates = dates if self.rows is None else dates[self.rows]
                in_order = dates[np.lexsort((dates, self.begin))]
                return bool((in_order[1:] >= in_order[:-1]).all())
        if own is not None and own.nlevels == index.nlevels and index.isin(own).all():
            return False
        return index.dtype.kind not in "iu" or bool(index.is_monotonic_increasing)

    def row_numbers(self, chosen: Array) -> Array:
        """The caller's row numbers for a mask over the trades that count."""
        positions = np.flatnonzero(chosen)
        return positions if self.rows is None else self.rows[positions]

    def stretch(self, value: Any, what: str) -> Stretch:
        """Read a number of bars, a share of them below 1, or a duration."""
        if is_duration(value):
            if self.resolution is None:
                raise SettingError(f"{what} is {value!r}, but the times are whole numbers. Give it in bars.")
            if (length := nanoseconds(value, what)) >= 0:
                return Stretch(timestamps=length // self.resolution)
        elif value is None or isinstance(value, str):
            return Stretch(bars=int(value or 0))
        elif 0 < (number := as_number(value)) < 1:
            return Stretch(bars=math.ceil(round(number * len(self.times), 9)))  # 0.07 * 100 is a hair above 7
        elif number >= 0 and number.is_integer():
            return Stretch(bars=int(number))
        raise SettingError(
            f'{what} is {value!r}, but must be a number of bars, a duration such as "5d", or a share below 1.'
        )

    def after(self, timestamp: int, stretch: Stretch) -> int:
        """The last timestamp of the stretch that follows `timestamp`."""
        if not stretch.bars:
            return min(timestamp + stretch.timestamps, NEVER)
        position = int(np.searchsorted(self.times, timestamp, "right")) + stretch.bars - 1
        return int(self.times[position]) if position < len(self.times) else NEVER

    def before(self, timestamp: int, stretch: Stretch) -> int:
        """The first timestamp of the stretch that leads up to `timestamp`."""
        if not stretch.bars:
            return max(timestamp - stretch.timestamps, -NEVER)
        position = int(np.searchsorted(self.times, timestamp, "left")) - stretch.bars
        return int(self.times[max(position, 0)])

    def members(self, group: int) -> Array:
        """Which trades begin in a group."""
        inside: Array = (self.begin >= self.firsts[group]) & (self.begin <= self.lasts[group])
        return inside

    def masks(self, group: int, embargo: Stretch) -> tuple[Array, Array]:
        """A group's trades, and the trades that neither meet one of them nor begin in the embargo."""
        inside = self.members(group)
        reach = self.after(int(self.end[inside].max()), embargo)
        return inside, (self.end < self.firsts[group]) | (self.begin > reach)


def _exit_timestamps(exit_time: pl.Series, time: pl.Series) -> Array:
    """The exits in the timestamps of `time`. An open trade's is later than any."""
    exit_time = as_times(exit_time, "The trades' exit_time")
    if exit_time.dtype == time.dtype:
        return to_timestamps(exit_time)
    timestamps, closed = np.full(len(time), NEVER), exit_time.is_not_null().to_numpy()
    try:
        timestamps[closed] = timestamps_like(exit_time.drop_nulls(), time, "exit_time")
    except DataError:
        raise DataError(
            f"The trades' time is of type {time.dtype}, but their exit_time of {exit_time.dtype}. Use one."
        ) from None
    return timestamps


def _group_edges(ordered: Array, times: Array, groups: int) -> Array:
    """Where among the distinct times each group starts, and the last one ends. No group is empty."""
    steps = np.arange(groups)
    size, larger = divmod(len(ordered), groups)
    wanted = np.searchsorted(times, ordered[steps * size + np.minimum(steps, larger)])
    spaced = np.minimum(np.maximum.accumulate(wanted - steps), len(times) - groups) + steps
    return np.append(spaced, len(times))
