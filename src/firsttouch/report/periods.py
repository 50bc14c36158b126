"""Cutting a study's times into calendar periods, by the clocks of the bars' own zone."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from firsttouch.bars.times import are_dates, wall_clock
from firsttouch.compiled import Array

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


def periods_of(times: pl.Series, at_least: int) -> Periods:
    """Periods of the longest unit that fits into the times `at_least` times."""
    clock = wall_clock(times).cast(pl.Datetime("us"))
    span = clock[-1] - clock[0]
    fitting = (unit for unit, (length, *_) in _UNITS.items() if span >= at_least * length and unit != "hour")
    unit = next(fitting, "day" if are_dates(times) else "hour")
    own = clock.dt.truncate(_UNITS[unit][1]).to_numpy(writable=True)
    # No return leads into the first close, so it makes no period of its own.
    own[0] = own[:2][-1]
    starts, of_step = np.unique(own, return_inverse=True)
    return Periods(unit, pl.Series(starts), of_step)
