"""Cutting a study's times into calendar periods, by the clocks of the bars' own zone."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from firsttouch.bars.times import are_dates, wall_clock
from firsttouch.compiled import Array
from firsttouch.stats.jackknife import ratio

# Each unit's length, its name in Polars, and how a period is written.
_UNITS = {
    "year": (timedelta(days=365), "1y", "%Y"),
    "month": (timedelta(days=30), "1mo", "%b %Y"),
    "week": (timedelta(days=7), "1w", "%Y-%m-%d"),
    "day": (timedelta(days=1), "1d", "%Y-%m-%d"),
    "hour": (timedelta(hours=1), "1h", "%Y-%m-%d %H:00"),
}


@dataclass(frozen=True, eq=False)
class Periods:
    """The years, months, weeks, days or hours in which there are closes."""

    unit: str
    starts: pl.Series
    of_step: Array
    """The period of each close."""

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def names(self) -> list[str]:
        return self.starts.dt.strftime(_UNITS[self.unit][2]).to_list()

    def gains(self, values: Array, starting_equity: float) -> Array:
        """The return from each period's last close to the next one's; NaN after ruin."""
        last = np.zeros(len(self), np.int64)
        np.maximum.at(last, self.of_step, np.arange(len(self.of_step)))
        return np.asarray(ratio(values[last], np.append(starting_equity, values[last[:-1]])) - 1)


def periods_of(times: pl.Series, at_least: int) -> Periods:
    """Periods of the longest unit that fits into the times `at_least` times."""
    first, last = wall_clock(times[[0, -1]]).cast(pl.Datetime("us"))
    span = last - first
    fitting = (unit for unit, (length, *_) in _UNITS.items() if span >= at_least * length and unit != "hour")
    return periods_in(times, next(fitting, "day" if are_dates(times) else "hour"))


def periods_in(times: pl.Series, unit: str) -> Periods:
    """Periods of one unit."""
    own = wall_clock(times).cast(pl.Datetime("us")).dt.truncate(_UNITS[unit][1]).to_numpy(writable=True)
    # No return leads into the first close, so it makes no period of its own.
    own[0] = own[:2][-1]
    starts, of_step = np.unique(own, return_inverse=True)
    return Periods(unit, pl.Series(starts), of_step)
