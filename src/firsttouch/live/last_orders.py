"""What a strategy remembers of its orders, so that it can tell a missed night and the age of a positions file."""

from typing import NamedTuple

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array
from firsttouch.live.cache import LiveCache
from firsttouch.live.quoted import splits_since
from firsttouch.live.splicing import names_of


class LastOrders(NamedTuple):
    """The positions at the close `time`, one for each of the `symbols`, and the bars that got orders."""

    time: int
    symbols: Array
    written: Array
    """The quantity as the user gave it."""
    real: Array
    """The same in the shares of that time; NaN if that is in doubt."""
    splits: Array
    """The product of the symbol's splits that were known then."""
    nights: Array
    """The timestamps of the latest bars whose orders were fit to be placed."""

    @classmethod
    def read(cls, cache: LiveCache, stored: Bars) -> "LastOrders":
        """Before any orders, no position is known at the end of the `stored` bars."""
        if arrays := cache.last_orders():
            return cls._make(arrays[name][()] for name in cls._fields)
        return cls(int(stored.calendar[-1]), np.empty(0, str), *np.empty((4, 0), np.int64))

    def holding(self, bars: Bars, held: pl.DataFrame) -> "LastOrders":
        """With the `code` and `quantity` of what is held at the newest bar, and perhaps the `written` quantity."""
        codes, real = held["code"].to_numpy(), held["quantity"].to_numpy()
        written = held.get_column("written", default=held["quantity"]).to_numpy()
        before = np.reshape([self.quantities(bars, code) for code in codes], (-1, 2)).T
        # A quantity that has just changed may be that of a split which the broker has booked before the vendor.
        real = np.where(
            np.isnan(before[0]) | (before[0] == written) | (abs(before[1] - real) < 1), real, np.nan
        )
        names, splits = np.array(names_of(bars))[codes], splits_since(bars, codes, -NEVER)
        return LastOrders(int(bars.calendar[-1]), names, written, real, splits, self.nights)

    def quantities(self, bars: Bars, code: int) -> tuple[float, float]:
        """A symbol's written quantity, and its real one after the splits since; NaN if they are not known."""
        since, ever = splits_since(bars, np.array([code, code]), np.array([self.time, -NEVER]))
        # If a split was declared late, the quantity may have been in either kind of shares.
        found = (self.symbols == names_of(bars)[code]) & np.isclose(self.splits * since, ever)
        return (self.written[found][0], self.real[found][0] * since) if found.any() else (np.nan, np.nan)

    def first_unordered(self, calendar: Array) -> int:
        """The step after the last bar that got orders, or else the newest."""
        earlier = self.nights[self.nights < calendar[-1]]
        return int(calendar.searchsorted(earlier.max(), "right")) if len(earlier) else len(calendar) - 1
