"""From rows to checked bars: what can be mended is, and what cannot is left out and named."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.times import DAY, resolution_of
from firsttouch.compiled import Array
from firsttouch.io.bar_rows import BarRows, tally
from firsttouch.io.findings import Findings
from firsttouch.io.jumps import settle_jumps
from firsttouch.io.mending import fault_of, mended_rows
from firsttouch.io.misprints import without_misprints
from firsttouch.io.words import check_spellings

_MOST_BAD = 0.05  # of a symbol's bars
_DESCRIBED = 50  # faults of one symbol


@dataclass(frozen=True)
class Checked:
    """Bars that are sorted by symbol and time, and detached."""

    panel: Bars
    side: pl.Series | None
    """A trade's side as it was written, in the panel's order."""
    adj_close: pl.Series | None
    """The same for the adjusted close, if the prices are not scaled to it."""
    jumps: pl.DataFrame
    """As `settle_jumps` lists them."""

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The bars as a table."""
        frame = self.panel.to_frame()
        if self.adj_close is None:
            return frame
        return frame.with_columns(self.adj_close.cast(pl.Float64).fill_nan(None))


def checked_bars(rows: BarRows, adjust: bool, positive: bool | str, findings: Findings) -> Checked | None:
    """The bars that can be used; None if there are none."""
    rows = without_misprints(rows, findings) if adjust else rows
    rows, impossible = mended_rows(rows, adjust, positive, findings)
    faults = _Faults()
    for row, symbol in enumerate(_symbols(impossible.frame)):
        if faults.count(symbol):
            faults.reasons[symbol].append(fault_of(impossible, row, adjust, positive))
    if rows.frame.is_empty():
        faults.settle({}, findings)
        findings.left_out = findings.left_out or {
            rows.files[0][0]: f"{rows.files[0][0]} has no bars: every close is 0."
        }
        return None
    panel = as_bars(rows.frame, adjust=adjust, by_name=True, positive=positive)
    if panel.symbols is not None:
        check_spellings(rows.frame, panel.symbols, rows.where)
    order = panel.input_rows
    keep = _without_repeats(panel, rows, faults, findings)
    symbols = [None] if panel.symbols is None else panel.symbols.cast(pl.String).to_list()
    left_out = faults.settle(dict(zip(symbols, np.diff(panel.starts), strict=True)), findings)
    if left_out:
        keep &= np.repeat([symbol not in left_out for symbol in symbols], np.diff(panel.starts))
    if not keep.any():
        return None
    if not keep.all():
        panel, order = panel.filter(keep), np.flatnonzero(keep) if order is None else order[keep]
    panel = panel.detached()
    if panel.volume is not None and not (panel.volume > 0).all():
        idle = panel.keys(np.flatnonzero(~(panel.volume > 0)))
        findings.harmless += tally("bar{0} with no volume (no order can fill on such a bar)", idle)

    def carried(name: str) -> pl.Series | None:
        column: pl.Series | None = rows.frame.get_column(name, default=None)
        return column if column is None or order is None else column.gather(order)

    panel, jumps = settle_jumps(panel, adjust)
    return Checked(panel, carried("side"), None if adjust else carried("adj_close"), jumps)


class _Faults:
    """Each symbol's number of bad bars, and the reasons for the first of them."""

    def __init__(self) -> None:
        self.counts: Counter[str | None] = Counter()
        self.reasons: dict[str | None, list[str]] = {}

    def count(self, symbol: str | None) -> bool:
        """Count a bad bar, and say whether its reason is still wanted."""
        self.counts[symbol] += 1
        return len(self.reasons.setdefault(symbol, [])) < _DESCRIBED

    def settle(self, bars: dict[str | None, int], findings: Findings) -> set[str | None]:
        """The symbols with too many bad bars among their `bars`. The others lose only those bars."""
        left_out = set()
        for symbol, count in self.counts.items():
            reasons, good = self.reasons[symbol], bars.get(symbol, 0)
            if 2 * count >= good or count > max(5, _MOST_BAD * good):
                left_out.add(symbol)
                more = f" It has {count:,} such bars." * (count > 1)
                findings.left_out[symbol or "the bars"] = reasons[0] + more
            else:
                more = f"{symbol or 'The series'} has {count - len(reasons):,} more such bars."
                findings.bad_bars += [*reasons, *[more] * (count > len(reasons))]
        return left_out


def _symbols(frame: pl.DataFrame) -> list[str | None]:
    return frame["symbol"].cast(pl.String).to_list() if "symbol" in frame.columns else [None] * len(frame)


def _without_repeats(panel: Bars, rows: BarRows, faults: _Faults, findings: Findings) -> Array:
    """Which bars stay: no copy of an earlier one, and neither of two that differ on one date."""
    keep = np.ones(len(panel), bool)
    again, daily = (keep[:0], False) if rows.trades else _repeats(panel)
    if not again.any():
        return keep
    later = np.append(False, again)
    involved = later | np.append(again, False)
    positions, later = np.flatnonzero(involved), later[involved]
    runs = np.cumsum(~later)
    values = panel.filter(involved).to_frame().drop("time", "symbol", strict=False)
    is_new = values.with_columns(run=runs).select(pl.struct(pl.all()).is_first_distinct())
    differs = is_new.to_series().to_numpy() & later
    keep[positions[later & ~differs]] = False
    findings.harmless += tally("duplicate row{0} (left out)", panel.keys(np.flatnonzero(~keep)))
    clashes = positions[differs]
    if not daily:
        findings.harmless += tally("bar{0} at the time of the bar before (kept)", panel.keys(clashes))
        return keep
    keep[positions[np.isin(runs, runs[differs])]] = False
    hint = " If they are two symbols', name that column: columns symbol=NAME." * (panel.symbols is None)
    for at, symbol in zip(clashes.tolist(), _symbols(panel.keys(clashes)), strict=True):
        if faults.count(symbol):
            first, second = (
                row if panel.input_rows is None else int(panel.input_rows[row]) for row in (at - 1, at)
            )
            who, when = panel.describe(at)
            faults.reasons[symbol].append(
                f"{rows.where(second)}: {who} has two different bars {when}; "
                f"the other is at {rows.where(first)}. Delete one.{hint}"
            )
    return keep


def _repeats(panel: Bars) -> tuple[Array, bool]:
    """Whether each bar but the first repeats the time of the one before; and whether they are daily but for that.

    Closes alone may repeat freely within a day, as quotes do.
    """
    steps, resolution = np.diff(panel.timestamps), resolution_of(panel.time.dtype)
    steps[panel.starts[1:-1] - 1] = -1
    same_time, later = steps == 0, steps > 0
    one_stamp = resolution != DAY and panel.high is None and same_time.all()
    if resolution is not None and not one_stamp:
        half_day, count = DAY // 2 // resolution, np.count_nonzero(later)
        soon = later & (steps <= half_day)
        if np.count_nonzero(soon) <= count / 4 if count >= 3 else panel.is_daily:
            again = soon & (steps < half_day) & panel.shares_date()[1:] if soon.any() else soon
            return same_time | again, True
    return same_time & (panel.high is not None), False
