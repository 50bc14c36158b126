"""The rates that longs pay and shorts get, placed on the bars."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.as_of import matches_nothing, times_of
from firsttouch.bars.convert import to_floats
from firsttouch.bars.times import are_dates, timestamps_like
from firsttouch.bars.types import TableLike
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError

_RATES = ("rate", "funding_rate", "funding")
_HIGHEST_RATE = 0.5


def funding_rates(panel: Bars, table: TableLike) -> Array:
    """Two rates for each row: the payment at the bar's open, and the sum of those within the bar.

    A bar's time is taken for its start. Bars without opens have all since the close before in the first.
    """
    frame = to_polars(table, "funding", ("time", "symbol", *_RATES))[0]
    name = next((name for name in _RATES if name in frame.columns), None)
    if name is None:
        raise DataError(
            "funding has no rate column. It needs time, symbol and rate, the share paid at that time."
        )
    times, codes, rate = (
        times_of(frame, "funding"),
        panel.codes_of(frame, "funding"),
        to_floats(frame[name], name),
    )
    if (bad := ~(np.abs(rate) < _HIGHEST_RATE)).any():
        raise DataError(
            f"Row {bad.argmax()} of funding has a rate of {frame[name][int(bad.argmax())]}. "
            "A rate is the share of a position's value that is paid at that time: 0.01% is 0.0001."
        )
    if isinstance(times.dtype, pl.Datetime) and not are_dates(times):
        times = times.dt.truncate("1m")  # exchanges stamp a payment some milliseconds late
    rows = panel.locate(codes, times, "funding", "after" if panel.open is None else "before")
    later = timestamps_like(times, panel.time, "funding", round_up=True) > panel.timestamps[rows]
    # The last bar is as long as the one before it; what comes after that is not yet due.
    length = np.where(rows > panel.starts[codes], panel.timestamps[rows] - panel.timestamps[rows - 1], 0)
    too_late = timestamps_like(times, panel.time, "funding") >= panel.timestamps[rows] + length
    due = (rows >= 0) & ~(later & too_late & (rows + 1 == panel.starts[codes + 1]))
    if not due.any():
        raise matches_nothing(panel, frame, "funding")
    places = (2 * rows + later)[due]
    return frozen(np.bincount(places, rate[due], 2 * len(panel)).reshape(-1, 2))
