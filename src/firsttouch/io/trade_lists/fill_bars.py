"""The bar that each fill belongs to."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import (
    DAY,
    are_dates,
    day_numbers,
    from_timestamps,
    in_zone,
    resolution_of,
    timestamps_like,
    wall_clock,
    zone_of,
)
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.io.trade_lists.multipliers import FUTURE


def spelled_as_bars(symbols: pl.Series, bars: Bars, *, markets: bool = False) -> pl.Series:
    """Symbols as text, with "eurusd" or "ETH/BTC" spelled as the bars spell them: EURUSD, ETH_BTC.

    With `markets`, a futures contract that has no bars of its own takes its market's: NQ 03-24 finds NQ or NQ=F.
    """
    text = symbols.cast(pl.String)
    known = [] if bars.symbols is None else bars.symbols.cast(pl.String).to_list()
    spellings: dict[str, list[str]] = {}
    for name in known:
        spellings.setdefault(_bare(name), []).append(name)
    others = set(text.drop_nulls().unique()) - set(known)
    found = {}
    for name in others:
        # TradingView writes the exchange first, as in NASDAQ:AAPL.
        forms = [name, re.sub(r"^\w+:", "", name)]
        if markets and (contract := re.match(FUTURE, name)):
            forms += [contract[1] + ending for ending in ("", "=F", "1!")]
        found[name] = next(filter(None, (spellings.get(_bare(form)) for form in forms)), [])
    return text.replace({name: same[0] for name, same in found.items() if len(same) == 1})


def _bare(symbol: str) -> str:
    return re.sub(r"[\s/_:.-]", "", symbol).upper()


def lacks_a_zone(times: pl.Series, bars: Bars) -> bool:
    """Whether both have times of day, but only one says in which zone."""
    timed = all(one.dtype == pl.Datetime and not are_dates(one) for one in (times, bars.time))
    return timed and bool(zone_of(times)) != bool(zone_of(bars.time))


def on_the_bars_clock(times: pl.Series, bars: Bars) -> pl.Series:
    """Times of which one side lacks a zone, taken to show the same clock as the bars."""
    zone = zone_of(bars.time)
    return in_zone(times, zone) if zone else wall_clock(times)


@dataclass(frozen=True, eq=False)
class FillTimes:
    """The times of fills and of bars, as whole numbers in one unit."""

    bars: Bars
    """With those numbers as its times."""
    codes: Array
    moments: Array
    unit: int | None
    """In nanoseconds; None for bars that are numbered."""

    @classmethod
    def of(cls, bars: Bars, codes: Array, times: pl.Series, what: str) -> "FillTimes":
        """Line up the fills' times, which have no nulls, with the bars. All `codes` are the bars' own."""
        moments, unit = timestamps_like(times, bars.time, what), resolution_of(bars.time.dtype)
        stamps = bars.timestamps
        if are_dates(times) and unit and not bars.is_daily and len(times):
            raise DataError(
                f"There are dates alone in {what}, so nothing says which of a day's bars a fill belongs to. "
                "Give times of day, or give daily bars."
            )
        if are_dates(bars.time) or (unit and are_dates(times)):
            local = times if are_dates(times) else from_timestamps(moments, bars.time.dtype)
            moments, stamps, unit = day_numbers(local), day_numbers(bars.time), DAY
        return cls(replace(bars, time=pl.Series("time", stamps)), codes, moments, unit)

    @cached_property
    def _length(self) -> int:
        """How long after its time a bar is sure to be over."""
        steps = np.delete(np.diff(self.bars.timestamps), self.bars.starts[1:-1] - 1)[:1_000_000]
        if not len(steps):
            return 1
        usual = int(np.quantile(steps, 0.5, method="lower"))
        return usual if (steps == usual).mean() >= 0.5 else int(steps.max())

    def rows(self, shift: int = 0, *, dated_at_end: bool = False) -> tuple[Array, Array]:
        """Each fill's bar, and whether the fill came while that bar lasted.

        A fill between two bars, as before the market opens, belongs to the next. One before its symbol's
        first bar or after the last has -1.
        """
        moments, stamps, length = self.moments + shift, self.bars.timestamps, self._length
        rows = self.bars.locate(
            self.codes, pl.Series(moments), "fills", "after" if dated_at_end else "before"
        )
        if dated_at_end:
            return rows, (rows >= 0) & (stamps[rows] - moments < length)
        is_last = rows == self.bars.starts[self.codes + 1] - 1
        # Months differ a little in length, so only a clear gap shows that a bar was over.
        has_gap = is_last | (stamps[np.minimum(rows + 1, len(stamps) - 1)] - stamps[rows] >= 1.5 * length)
        late = (rows >= 0) & has_gap & (moments - stamps[rows] >= length)
        return np.where(late & is_last, -1, rows + late), (rows >= 0) & ~late


def fill_rows(bars: Bars, codes: Array, times: pl.Series, what: str) -> Array:
    """The row of the bar that each fill belongs to: 10:00:03 belongs to the bar of 10:00.

    A fill between two bars belongs to the next, and one outside its symbol's bars has -1.
    """
    return FillTimes.of(bars, codes, times, what).rows()[0]
