"""When the model learns. A refit bar is known from that bar and the one before, never from later ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from firsttouch.bars.times import NEVER, day_numbers, to_timestamps
from firsttouch.compiled import Array

_GROWTH = 1.5


@dataclass(frozen=True)
class Period:
    """The timestamps from one refit bar up to the next."""

    refit: int
    until: int

    def holds_any(self, timestamps: Array) -> bool:
        """Whether one of some sorted timestamps lies in the period."""
        return bool(timestamps.searchsorted(self.until) > timestamps.searchsorted(self.refit))


@dataclass(frozen=True)
class Month:
    """A month's first refit, and each schedule's periods that descend from it."""

    refit: int
    periods: dict[str, list[Period]]


def months(times: pl.Series, schedules: tuple[str, ...]) -> list[Month]:
    """The first of the tested `times`, then the first bar of each month. A week that began in a month stays with it."""
    fresh = refit_bars(times, "monthly")
    result = [Month(int(refit), {schedule: [] for schedule in schedules}) for refit in fresh]
    for schedule in schedules:
        refits = refit_bars(times, schedule)
        for refit, until in zip(refits.tolist(), [*refits[1:].tolist(), NEVER], strict=True):
            result[np.searchsorted(fresh, refit, "right") - 1].periods[schedule].append(Period(refit, until))
    return result


def years(every: list[Month], closed_count: Callable[[int], int]) -> list[list[Month]]:
    """The months in runs of twelve. A run ends early once the closed trades have grown by half."""
    runs = [every[:1]]
    for month in every[1:]:
        if len(runs[-1]) == 12 or closed_count(month.refit) >= _GROWTH * closed_count(runs[-1][0].refit):
            runs.append([])
        runs[-1].append(month)
    return runs


def refit_bars(times: pl.Series, schedule: str) -> Array:
    """The timestamps of the first of the tested `times`, and of the first in each month, week or day."""
    numbers = day_numbers(times)
    if schedule == "weekly":
        numbers = (numbers + 3) // 7  # weeks start on Monday
    elif schedule == "monthly":
        numbers = numbers.astype("M8[D]").astype("M8[M]")
    return np.asarray(to_timestamps(times)[np.append(True, numbers[1:] != numbers[:-1])])
