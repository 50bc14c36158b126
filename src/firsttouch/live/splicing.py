"""Joining a download to earlier bars.

The earlier bars are rescaled to meet it, since vendors adjust old prices again after each split and dividend.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.names import PRICES
from firsttouch.bars.times import from_timestamps, timestamps_like
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError, some
from firsttouch.live.splits import SAME_PRICE, split_at_seam, splits_taken_out

Adjustments = dict[str, tuple[float, float]]
"""By symbol: what an earlier price is multiplied by, and the new shares for each old one."""

LONE = "the one symbol"
_VOLUME_BARS = 20


@dataclass(frozen=True)
class Splice:
    """Joined bars, in the download's prices."""

    bars: Bars
    adjustments: Adjustments
    """Of the symbols whose prices have changed."""
    disagreeing: list[str]
    """The symbols with closes that differ between the two, beyond a split or a dividend."""
    foreign: list[str]
    """Those of which most closes differ."""
    apart: list[str]
    """The symbols whose bars in the two share no time. They have the download's alone."""


def names_of(bars: Bars) -> list[str]:
    """The symbols as text."""
    return [LONE] if bars.symbols is None else bars.symbols.cast(pl.String).to_list()


def last_timestamps(bars: Bars) -> Array:
    """Of each symbol."""
    return np.asarray(bars.timestamps[bars.starts[1:] - 1])


def conformed(download: Bars, stored: Bars) -> Bars:
    """A download with the stored bars' type of time, and no column that they lack."""
    needed = (*PRICES, "volume")
    if missing := [
        one for one in needed if getattr(download, one) is None and getattr(stored, one) is not None
    ]:
        raise DataError(
            f"The strategy learned from bars with {some(missing)}, which these lack. Download them too."
        )
    symbols = download.symbols
    if stored.symbols is None or symbols is None:
        if stored.symbol_count > 1 or download.symbol_count > 1:
            raise DataError(
                f"The strategy trades {some(names_of(stored))}, but these bars hold {some(names_of(download))}. "
                "Give the same files or folder as for the study, brought up to date."
            )
        symbols = stored.symbols
    time = download.time
    if time.dtype != stored.time.dtype:
        time = from_timestamps(timestamps_like(time, stored.time, "the new bars"), stored.time.dtype)
    unused: dict[str, Any] = {name: None for name in (*needed, "spread") if getattr(stored, name) is None}
    bars = replace(download, time=time.alias("time"), symbols=symbols, **unused)
    if not np.delete(np.diff(bars.timestamps), bars.starts[1:-1] - 1).all():
        raise DataError(
            "These bars are finer than the strategy's, or repeat a time. Give bars of the same size."
        )
    return bars


def splice(
    old: Bars, new: Bars, until: int, *, overwrite: bool = False, last: int | None = None, exact: bool = False
) -> Splice:
    """Join each symbol one bar before the last that the two share, which may have been unfinished.

    Args:
        old: The earlier bars.
        new: Bars that are `conformed` to them.
        until: The timestamp up to which the symbols that only `old` has are kept.
        overwrite: Take all the new bars, and of the old ones only those before.
        last: Keep only this many bars of each symbol.
        exact: Whether the raw closes of both are free of dividends, so that any change in them is a split.
    """
    old_names, new_names = names_of(old), names_of(new)
    code_of = {name: code for code, name in enumerate(old_names)}
    codes = np.array([code_of.get(name, -1) for name in new_names])
    twins = _rows_up_to(old, codes[new.codes], new.timestamps)
    shared = np.flatnonzero((twins >= 0) & (old.timestamps[twins] == new.timestamps))
    edges = np.searchsorted(shared, new.starts)
    joined = np.flatnonzero(np.diff(edges))
    first, stop = edges[joined], edges[joined + 1]
    seams = shared[first if overwrite else np.maximum(stop - 2, first)]

    rest = np.setdiff1d(np.arange(len(old_names)), codes)
    ends = _rows_up_to(old, rest, np.full(len(rest), until))
    rest, ends = rest[ends >= 0], ends[ends >= 0]
    names = [*new_names, *(old_names[code] for code in rest)]

    # For each symbol of the answer: its old rows, its new rows, and the old rows' scales.
    (old_rows, new_rows), scales = np.zeros((2, 2, len(names)), np.int64), np.ones((3, len(names)))
    new_rows[:, : len(codes)] = new.starts[:-1], new.starts[1:]
    old_rows[:, len(codes) :] = old.starts[rest], ends + 1
    old_rows[:, joined] = old.starts[codes[joined]], twins[seams] + (not overwrite)
    if not overwrite:
        new_rows[0, joined] = seams + 1
    scales[0, joined] = _ratio(new.close[seams], old.close[twins[seams]])
    scales[1, joined] = _ratio(new.traded_close[seams], old.traded_close[twins[seams]])
    adjustments: Adjustments = {}
    for at in np.flatnonzero((scales[:2, joined] != 1).any(axis=0)):
        code, latest = joined[at], shared[max(first[at], stop[at] - _VOLUME_BARS) : stop[at]]
        volume_ratio = _volume_ratio(old, new, twins[latest], latest)
        split, scales[2, code] = split_at_seam(1 / scales[1, code], volume_ratio, exact=exact)
        after = slice(seams[at], new.starts[code + 1])
        split *= splits_taken_out(new.close[after] / new.traded_close[after])
        adjustments[new_names[code]] = float(scales[0, code]), split

    expected = old.close[twins[shared]] * scales[0, new.codes[shared]]
    off = np.abs(new.close[shared] - expected) > SAME_PRICE * np.abs(expected)
    strays = np.bincount(new.codes[shared[off]], minlength=len(codes))
    foreign = np.flatnonzero(strays > 2 + np.diff(edges) / 2)
    if last is not None:
        new_rows[0] = np.maximum(new_rows[0], new_rows[1] - last)
        old_rows[0] = np.maximum(old_rows[0], old_rows[1] - last + np.diff(new_rows, axis=0)[0])
    return Splice(
        _assembled(old, new, names, old_rows, new_rows, scales),
        adjustments,
        disagreeing=[new_names[code] for code in np.flatnonzero(strays)],
        foreign=[new_names[code] for code in foreign],
        apart=[new_names[code] for code in np.flatnonzero((codes >= 0) & (np.diff(edges) == 0))],
    )


def _rows_up_to(bars: Bars, codes: Array, timestamps: Array) -> Array:
    numbered = replace(bars, time=pl.Series(bars.timestamps))
    return numbered.locate(codes, pl.Series(timestamps), "the new bars", "before")


def _ratio(new: Array, old: Array) -> Array:
    return np.asarray(np.divide(new, old, out=np.ones(len(new)), where=new * old > 0))


def _volume_ratio(old: Bars, new: Bars, old_rows: Array, new_rows: Array) -> float | None:
    if old.volume is None or new.volume is None:
        return None
    return float(np.median(_ratio(new.volume[new_rows], old.volume[old_rows])))


def _assembled(
    old: Bars, new: Bars, names: list[str], old_rows: Array, new_rows: Array, scales: Array
) -> Bars:
    """Each symbol's old rows and then its new ones, in the order of the names, which is the order of training."""
    symbols, order = None, np.zeros(1, np.int64)
    if old.symbols is not None:
        symbols = pl.Series("symbol", names).cast(pl.Int64 if old.symbols.dtype.is_numeric() else pl.String)
        order = symbols.arg_sort().to_numpy()
        symbols = symbols.gather(order)
    spans = np.vstack([old_rows, new_rows]).T[order].tolist()

    def column(earlier: Array, later: Array, scale: Array | None = None) -> Array:
        parts = [part for rows in spans for part in (earlier[rows[0] : rows[1]], later[rows[2] : rows[3]])]
        if scale is not None:
            for place in np.flatnonzero(scale[order] != 1):
                parts[2 * place] = parts[2 * place] * scale[order[place]]
        return frozen(np.concatenate(parts), earlier.dtype)

    columns: dict[str, Any] = {
        name: column(getattr(old, name), getattr(new, name), scales[2 if name == "volume" else 0])
        for name in (*PRICES, "volume")
        if getattr(old, name) is not None
    }
    if old.raw_close is not None or new.raw_close is not None:
        columns["raw_close"] = column(old.traded_close, new.traded_close, scales[1])
    if old.spread is not None:
        later = np.full(len(new), np.nan) if new.spread is None else new.spread
        columns["spread"] = column(old.spread, later, scales[0])
    if old.missing_open is not None or new.missing_open is not None:
        flags = (
            np.zeros(len(one), bool) if one.missing_open is None else one.missing_open for one in (old, new)
        )
        columns["missing_open"] = column(*flags)
    counts = np.diff(old_rows, axis=0)[0] + np.diff(new_rows, axis=0)[0]
    return Bars(
        from_timestamps(column(old.timestamps, new.timestamps), old.time.dtype).alias("time"),
        symbols,
        frozen(np.append(0, np.cumsum(counts[order])), np.int64),
        rounding=max(old.rounding, new.rounding),
        **columns,
    ).detached()
