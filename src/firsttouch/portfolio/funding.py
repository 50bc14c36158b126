"""The rates that longs pay and shorts get, placed on the bars."""

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.as_of import matches_nothing, times_of
from firsttouch.bars.convert import to_floats
from firsttouch.bars.times import are_dates, show_time, timestamps_like
from firsttouch.bars.types import TableLike
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError

_RATES = ("rate", "funding_rate", "funding")
_HIGHEST_RATE = 0.5


def funding_rates(panel: Bars, table: TableLike) -> Array:
    """Two rates for each row: the payment at the bar's open, and the sum of those within the bar.

    A bar's time is taken for its start, and the shortest step between two bars for its length. Bars without
    opens have all since the close before in the first.
    """
    frame = to_polars(table, "funding", ("time", "symbol", *_RATES))[0]
    name = next((name for name in _RATES if name in frame.columns), None)
    if name is None:
        raise DataError(
            "funding has no rate column. It needs time, symbol and rate, the share paid at that time."
        )
    times, codes = times_of(frame, "funding"), panel.codes_of(frame, "funding")
    rate = to_floats(frame[name], name)
    if (bad := ~(np.abs(rate) < _HIGHEST_RATE)).any():
        raise DataError(
            f"Row {bad.argmax()} of funding has a rate of {frame[name][int(bad.argmax())]}. "
            "A rate is the share of a position's value that is paid at that time: 0.01% is 0.0001."
        )
    if isinstance(times.dtype, pl.Datetime) and not are_dates(times):
        times = times.dt.truncate("1m")  # exchanges stamp a payment some milliseconds late
    rows = panel.locate(codes, times, "funding", "before")
    gaps = np.delete(np.diff(panel.timestamps), panel.starts[1:-1] - 1)
    length = 0 if panel.open is None or not len(gaps) else gaps.min()
    delay = timestamps_like(times, panel.time, "funding", round_up=True) - panel.timestamps[rows]
    within = timestamps_like(times, panel.time, "funding") - panel.timestamps[rows] < length
    # A payment between two bars is due by the next open: at the close before, it was not yet known.
    places = 2 * rows + np.where(delay > 0, 2 - within, 0)
    due = (rows >= 0) & (places < 2 * panel.starts[codes + 1])
    if not due.any():
        raise matches_nothing(panel, frame, "funding")
    # Downloads that overlap repeat a payment.
    payments = pl.DataFrame({"row": np.where(due, rows, -1), "time": times, "rate": rate})
    due &= payments.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    if (clashes := payments.filter(due).filter(pl.struct("row", "time").is_duplicated())).height:
        who, _ = panel.describe(clashes["row"][0])
        raise DataError(
            f"funding has two rates for {who} at {show_time(clashes['time'][0])}. Keep one, or give each "
            "payment its time of day."
        )
    return frozen(np.bincount(places[due], rate[due], 2 * len(panel)).reshape(-1, 2))
