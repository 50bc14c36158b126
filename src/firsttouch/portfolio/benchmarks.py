"""What a portfolio is measured against, on the portfolio's calendar."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.times import (
    DAY,
    are_dates,
    day_numbers,
    resolution_of,
    show_time,
    timestamps_like,
    to_timestamps,
)
from firsttouch.compiled import Array, frozen, kernel
from firsttouch.errors import DataError, some

# Two exchanges' holidays can leave this many days between their first bars, or their last.
_HOLIDAY_DAYS = 4


@dataclass(frozen=True, eq=False)
class Benchmark:
    """One value for each close of a period."""

    growth: Array
    """What 1 at the first close has become."""
    priced: Array
    """True where the benchmark has a new price. Alpha and beta are measured between those closes."""


def equal_weight_benchmark(
    panel: Bars, worth: Array, members: Array | None, steps: Array, count: int
) -> Benchmark:
    """Equal parts of every listed member of the universe, rebalanced at each close, without costs."""
    sums, joined = np.zeros((2, count + 1))
    members = frozen([], np.bool_) if members is None else members
    _add_returns(panel.close, worth, members, steps, panel.starts, sums, joined)
    return Benchmark(np.cumprod(1 + sums / np.maximum(joined.cumsum(), 1))[:count], np.ones(count, bool))


@kernel
def _add_returns(
    close: Array, worth: Array, members: Array, steps: Array, starts: Array, sums: Array, joined: Array
) -> None:
    """A member is held from one of its closes to the next. `joined` gets the change in the number held."""
    count = len(sums) - 1
    for symbol in range(len(starts) - 1):
        for row in range(starts[symbol] + 1, starts[symbol + 1]):
            if steps[row] > 0 and steps[row - 1] < count and (not len(members) or members[row - 1]):
                sums[min(steps[row], count)] += (close[row] - close[row - 1]) / worth[row - 1]
                joined[max(steps[row - 1] + 1, 1)] += 1
                joined[min(steps[row] + 1, count)] -= 1


def aligned_benchmark(bars: Any, times: pl.Series, adjust: bool) -> Benchmark:
    """One symbol's last known close at each of `times`. A date's close is known at that day's end."""
    try:
        panel = as_bars(bars, adjust=adjust)
    except DataError as error:
        raise DataError(f"In the benchmark: {error}") from None
    if panel.symbols is not None and panel.symbol_count > 1:
        raise DataError(f"The benchmark has several symbols ({some(panel.symbols)}). Pass one of them.")
    resolution = resolution_of(times.dtype)
    if (
        resolution is not None
        and not panel.time.dtype.is_integer()
        and (are_dates(times) or are_dates(panel.time))
    ):
        own, wanted, day = day_numbers(panel.time), day_numbers(times), 1
        known = wanted - np.append(wanted[1:] == wanted[:-1], False)
    else:
        own, wanted = timestamps_like(panel.time, times, "the benchmark", round_up=True), to_timestamps(times)
        known, day = wanted, DAY // resolution if resolution else 0
    slack = min(_HOLIDAY_DAYS * day, (wanted[-1] - wanted[0]) // 10)
    if own[0] > wanted[0] + slack or own[-1] < wanted[-1] - slack:
        raise DataError(
            f"The benchmark runs from {show_time(panel.time[0])} to {show_time(panel.time[-1])}, "
            f"which does not cover {show_time(times[0])} to {show_time(times[-1])}. "
            "Pass a longer one, or set start and end."
        )
    rows = np.searchsorted(own, known, "right") - 1
    priced = np.append(rows[0] >= 0 and own[rows[0]] == wanted[0], rows[1:] > rows[:-1])
    closes = panel.close[np.maximum(rows, 0)]
    return Benchmark(closes / closes[0], priced)
