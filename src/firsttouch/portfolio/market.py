"""The bars of a backtest's period, on one calendar, with what the results are measured against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars, to_series
from firsttouch.bars.times import (
    DAY,
    are_dates,
    as_times,
    day_numbers,
    from_timestamps,
    resolution_of,
    show_time,
    timestamps_like,
)
from firsttouch.compiled import Array, frozen, kernel, share_out_symbols
from firsttouch.errors import DataError, SettingError
from firsttouch.indicators import traded_value
from firsttouch.portfolio.benchmarks import Benchmark, aligned_benchmark, equal_weight_benchmark
from firsttouch.stats import periods_per_year
from firsttouch.stats.performance import CALENDAR_DAYS, TRADING_DAYS

POSITIVE_PRICES = "A portfolio needs positive prices; mend or drop that bar."


@dataclass(frozen=True, eq=False)
class Market:
    """Bars and a period. A "step" is a position among the period's closes."""

    panel: Bars
    calendar: Array
    """The timestamp of each step."""
    earlier: Array
    """The timestamps of the closes before the period."""
    steps: Array
    """The step of each row of the panel: negative before the period, and past the last step after it."""
    given_benchmark: Benchmark | None = None

    def __len__(self) -> int:
        return len(self.calendar)

    @cached_property
    def times(self) -> pl.Series:
        """The time of each step, in the bars' type."""
        return from_timestamps(self.calendar, self.panel.time.dtype).alias("time")

    @cached_property
    def periods_per_year(self) -> float:
        return periods_per_year(self.times)

    @cached_property
    def years(self) -> Array:
        """The years from the close before to each close, over which a short pays for borrowing."""
        resolution = resolution_of(self.panel.time.dtype)
        gaps = np.diff(self.calendar, prepend=self.calendar[0])
        return frozen(
            np.sign(gaps) / TRADING_DAYS if resolution is None else gaps * (resolution / DAY / CALENDAR_DAYS)
        )

    @cached_property
    def equal_weight(self) -> Benchmark:
        return equal_weight_benchmark(self.panel, self.steps, len(self))

    @property
    def benchmark(self) -> Benchmark:
        """The given benchmark, or the bars' own equal-weight portfolio."""
        return self.given_benchmark or self.equal_weight

    @cached_property
    def traded_value(self) -> Array:
        """The default rank of each row of the panel."""
        return traded_value(self.panel.detached())

    @cached_property
    def name_order(self) -> Array:
        """Each symbol's place when they are sorted by name, which breaks ties in rank."""
        symbols = self.panel.symbols
        if symbols is None:
            return frozen([0], np.int64)
        names = symbols if symbols.dtype.is_numeric() else symbols.cast(pl.String)
        return frozen(names.rank("ordinal").to_numpy() - 1, np.int64)

    def last_rows(self, codes: Array, step: int) -> Array:
        """Each symbol's last row at or before a step; -1 if it has none."""
        return self.panel.locate(codes, self.times.gather(np.full(len(codes), step)), "the bars", "before")


def open_market(
    bars: Any, *, start: Any = None, end: Any = None, benchmark: Any = None, adjust: bool = True
) -> Market:
    """Put bars on the calendar of a period. Both ends are inclusive, and a date is its whole day."""
    panel = as_bars(bars, adjust=adjust, positive=POSITIVE_PRICES)
    if panel is bars and panel.close.min() <= 0:
        who, when = panel.describe(int(panel.close.argmin()))
        raise DataError(f"{who} has a close of {panel.close.min():g} {when}. {POSITIVE_PRICES}")
    calendar, steps = _on_one_calendar(panel)
    times = from_timestamps(calendar, panel.time.dtype)
    first = 0 if start is None else _closes_before(times, start, "start", inclusive=False)
    stop = len(times) if end is None else _closes_before(times, end, "end", inclusive=True)
    if first >= stop:
        raise SettingError(
            f"No bar lies from {show_time(start or 'the first')} to {show_time(end or 'the last')}. Move start or end. "
            f"The bars run from {show_time(times[0])} to {show_time(times[-1])}."
        )
    if first:
        steps -= first
    given = None if benchmark is None else aligned_benchmark(benchmark, times[first:stop], adjust)
    return Market(panel, calendar[first:stop], calendar[:first], frozen(steps, np.int32), given)


def _on_one_calendar(panel: Bars) -> tuple[Array, Array]:
    """The distinct timestamps of all symbols, and each row's place among them."""
    # The longest symbol usually has every time, which spares a search for the distinct ones.
    longest = np.diff(panel.starts).argmax()
    calendar = panel.timestamps[panel.starts[longest] : panel.starts[longest + 1]]
    places = np.empty(len(panel), np.int32)
    timestamps = panel.timestamps

    def misfit(calendar: Array) -> int | None:
        rows = share_out_symbols(
            lambda some: _find_places(timestamps, some, calendar, places), panel.starts, 250_000
        )
        return next((row for row in rows if row >= 0), None)

    if misfit(calendar) is None:
        return calendar, places
    if (repeated := misfit(panel.calendar)) is not None:
        who, when = panel.describe(repeated)
        cause = " If the bars hold several symbols, add a symbol column." if panel.symbols is None else ""
        raise DataError(
            f"{who} has more than one bar {when}, and a portfolio needs one price at a time. "
            f"Make bars of ticks with ft.resample, or drop the repeated rows.{cause}"
        )
    return panel.calendar, places


def _closes_before(times: pl.Series, limit: Any, what: str, *, inclusive: bool) -> int:
    moment = as_times(to_series(np.array([limit]), what), what)
    side: Any = "right" if inclusive else "left"
    if are_dates(moment) and not times.dtype.is_integer():
        return int(np.searchsorted(day_numbers(times), day_numbers(moment)[0], side))
    timestamp = timestamps_like(moment, times, what, round_up=not inclusive)[0]
    return int(np.searchsorted(times.to_physical().to_numpy(), timestamp, side))


@kernel
def _find_places(timestamps: Array, starts: Array, calendar: Array, places: Array) -> int:
    """Fill in each row's place. Returns a row that repeats the time before it or has no place, or else -1."""
    for symbol in range(len(starts) - 1):
        place = -1
        for row in range(starts[symbol], starts[symbol + 1]):
            if place == len(calendar) - 1 or (place >= 0 and timestamps[row] == calendar[place]):
                return row
            place += 1
            high = len(calendar) - 1
            while calendar[place] != timestamps[row]:
                if place >= high:
                    return row
                middle = (place + high) >> 1
                if calendar[middle] < timestamps[row]:
                    place = middle + 1
                else:
                    high = middle
            places[row] = place
    return -1
