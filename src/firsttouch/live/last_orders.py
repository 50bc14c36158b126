"""What a strategy remembers of its orders, to tell a missed night, a standing order and the age of positions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import NEVER
from firsttouch.compiled import Array
from firsttouch.live.cache import LiveCache
from firsttouch.live.quoted import splits_since
from firsttouch.live.splicing import names_of

_ENTRY = np.dtype([("name", "U1"), ("side", "i4"), ("signalled", "i8"), ("quantity", "f8")])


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
    given: float
    """When the last of these first got its orders, in seconds since 1970."""
    entries: Array
    """Each symbol's latest entry order of each side: `name`, `side`, `signalled` and the `quantity` at that time."""

    @classmethod
    def read(cls, cache: LiveCache, stored: Bars) -> "LastOrders":
        """Before any orders, no position is known at the end of the `stored` bars."""
        if arrays := cache.last_orders():
            return cls._make(arrays[name][()] for name in cls._fields)
        none = np.empty(0, np.int64)
        return cls(
            int(stored.calendar[-1]), np.empty(0, str), none, none, none, none, 0.0, np.empty(0, _ENTRY)
        )

    def ordering(self, bars: Bars, trades: pl.DataFrame) -> "LastOrders":
        """With the entry orders of some trades, which have their `quantity`."""
        new = _named(bars, trades).with_columns(pl.col("quantity") / pl.col("split")).select(_ENTRY.names)
        entries = pl.concat([pl.DataFrame(self.entries), new], how="vertical_relaxed")
        return self._replace(entries=entries.unique(["name", "side"], keep="last").to_numpy(structured=True))

    def placed(self, bars: Bars, trades: pl.DataFrame) -> pl.DataFrame:
        """Those of some trades whose entry orders were given, with their `quantity` in today's shares."""
        entries = pl.DataFrame(self.entries)
        near = _named(bars, trades.filter(pl.col("signalled").is_in(entries["signalled"].implode())))
        found = near.join(entries, ["name", "side", "signalled"], maintain_order="left")
        return found.with_columns(pl.col("quantity") * pl.col("split")).drop("name", "split")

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
        return self._replace(
            time=int(bars.calendar[-1]), symbols=names, written=written, real=real, splits=splits
        )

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


def _named(bars: Bars, trades: pl.DataFrame) -> pl.DataFrame:
    """With the symbol's `name`, and its `split` since the signal."""
    codes = bars.codes[trades["row"].to_numpy()]
    splits = splits_since(bars, codes, trades["signalled"].to_numpy())
    return trades.with_columns(name=pl.Series(names_of(bars)).gather(codes), split=splits)
