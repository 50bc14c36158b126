"""Where a symbol stops trading while the rest of the panel goes on."""

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.times import DAY, from_timestamps, resolution_of, to_timestamps, wall_clock
from firsttouch.compiled import Array
from firsttouch.labels.engine import NO_TIME, Listings

DAYS_TO_DELIST = 10


def find_listings(panel: Bars) -> Listings:
    """Each symbol's rows, cut wherever it is delisted."""
    last_rows, timestamps = _delistings(panel)
    end_rows = np.union1d(panel.starts[1:], last_rows + 1)
    delisted_at = np.full(len(end_rows), NO_TIME)
    delisted_at[np.searchsorted(end_rows, last_rows + 1)] = timestamps
    symbol_starts = panel.starts[np.searchsorted(panel.starts, end_rows) - 1]
    return Listings(end_rows, symbol_starts, delisted_at)


def _delistings(panel: Bars) -> tuple[Array, Array]:
    """The last row before each delisting, and the panel's last timestamp on the tenth day without a bar."""
    timestamps, nothing = panel.timestamps, np.empty(0, np.int64)
    last_rows, resolution = panel.starts[1:] - 1, resolution_of(panel.time.dtype)
    earliest, latest = int(timestamps[panel.starts[:-1]].min()), int(timestamps[last_rows].max())
    if panel.symbol_count == 1 or not panel.timed or (resolution is None and latest - earliest >= len(panel)):
        return nothing, nothing
    day = DAY // (resolution or DAY)
    # Most panels have no long pause at all, and need no calendar.
    pause = (DAYS_TO_DELIST - 2) * day
    rows = np.union1d(
        np.flatnonzero(np.diff(timestamps) > pause), last_rows[latest - timestamps[last_rows] > pause]
    )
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
    gone = np.isin(rows, last_rows) | (timestamps.take(rows + 1, mode="clip") > known_at)
    return rows[gone], known_at[gone]
