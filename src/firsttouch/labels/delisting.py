"""Where a symbol stops trading while the rest of the panel goes on."""

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.times import DAY, from_timestamps, resolution_of, to_timestamps, wall_clock
from firsttouch.compiled import Array, frozen, kernel
from firsttouch.labels.engine import NO_TIME

DAYS_TO_DELIST = 10


def find_stretches(panel: Bars) -> Array:
    """The runs of rows that no trade can outlast: a symbol's rows, cut wherever it is delisted.

    The answer's three rows give, for each run, the row after its last, its symbol's first row, and the timestamp
    at which it is known to be delisted, or NO_TIME.
    """
    stops, known_at = panel.starts[1:], np.full(panel.symbol_count, NO_TIME)
    if panel.symbol_count > 1 and panel.timed:
        last_rows, timestamps = _delistings(panel)
        stops = np.union1d(stops, last_rows + 1)
        known_at = np.full(len(stops), NO_TIME)
        known_at[np.searchsorted(stops, last_rows + 1)] = timestamps
    symbol_starts = panel.starts[np.searchsorted(panel.starts, stops) - 1]
    return frozen([stops, symbol_starts, known_at], np.int64)


def _delistings(panel: Bars) -> tuple[Array, Array]:
    """The last row before each delisting, and the panel's last timestamp on the tenth day without a bar."""
    timestamps, nothing = panel.timestamps, np.empty(0, np.int64)
    earliest, latest = int(timestamps[panel.starts[:-1]].min()), int(timestamps[panel.starts[1:] - 1].max())
    resolution = resolution_of(panel.time.dtype)
    if resolution is None and latest - earliest >= len(panel):
        return nothing, nothing
    day = DAY // (resolution or DAY)
    # Most panels have no long pause at all, and need no calendar.
    rows = np.empty(len(panel), np.int64)
    rows = rows[: _find_pauses(timestamps, panel.starts, latest, (DAYS_TO_DELIST - 2) * day, rows)]
    if not len(rows):
        return nothing, nothing

    calendar = panel.calendar
    dates, clock = np.divmod(to_timestamps(wall_clock(from_timestamps(calendar, panel.time.dtype))), day)
    day_ends = np.append(np.flatnonzero(dates[1:] > dates[:-1]), len(calendar) - 1)
    # The panel's last day may not be over, and the symbol may yet trade in it.
    if len(day_ends) > 1 and clock[-1] < clock[day_ends[-2]]:
        day_ends = day_ends[:-1]
    last_timestamps = calendar[day_ends]
    tenth = np.searchsorted(last_timestamps, timestamps[rows]) + DAYS_TO_DELIST
    rows, known_at = rows[tenth < len(last_timestamps)], last_timestamps[tenth[tenth < len(last_timestamps)]]
    gone = np.isin(rows + 1, panel.starts) | (timestamps.take(rows + 1, mode="clip") > known_at)
    return rows[gone], known_at[gone]


@kernel
def _find_pauses(timestamps: Array, starts: Array, latest: int, shortest: int, rows: Array) -> int:
    count = 0
    for symbol in range(len(starts) - 1):
        last = starts[symbol + 1] - 1
        for row in range(starts[symbol], last + 1):
            following = timestamps[np.uint64(row + 1)] if row < last else latest
            if following - timestamps[np.uint64(row)] > shortest:
                rows[count] = row
                count += 1
    return count
