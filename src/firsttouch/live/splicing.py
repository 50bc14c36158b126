"""Joining a download to earlier bars, symbol by symbol."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.names import BAR_NUMBERS, PRICES
from firsttouch.bars.times import NEVER, from_timestamps, timestamps_like
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError, some
from firsttouch.live.corrections import continued

LONE = "the one symbol"
_ROW = np.dtype(
    [("time", np.int64), *((name, float) for name in BAR_NUMBERS), ("missing_open", bool)], align=True
)


@dataclass(frozen=True)
class Splice:
    """Joined bars, in the download's prices."""

    bars: Bars
    notes: list[str]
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
    return replace(download, time=time.alias("time"), symbols=symbols, **unused)


def splice(
    old: Bars, new: Bars, closed_until: int, *, has_quotes: bool = False, halts_from: int = NEVER
) -> Splice:
    """The old bars, continued by `conformed` new ones. Their holes are filled only after `closed_until`.

    A symbol whose new bars share no time with its old ones was halted, if they start after `halts_from`.
    """
    rows, disagreeing, apart, unclear = _by_symbol(old), [], [], []
    for name, newer in _by_symbol(new).items():
        if name not in rows:
            rows[name] = newer
        elif newer["time"][-1] < rows[name]["time"][-1]:
            continue  # it may be from before a split that the old bars know of
        elif newer["time"][0] > rows[name]["time"][-1]:
            was_halted = newer["time"][0] > halts_from
            rows[name] = np.concatenate([rows[name], newer]) if was_halted else newer
            apart += [] if was_halted else [name]
        elif (joined := continued(rows[name], newer, closed_until, has_quotes=has_quotes)) is None:
            unclear.append(name)
        else:
            rows[name] = joined[0]
            disagreeing += [name] * joined[1]
    if unclear:
        raise DataError(
            f"The new bars of {some(unclear)} differ from the known ones, and too few agree on how. Check that "
            "this is the right file, and download more bars, with none missing."
        )
    note = f"The download disagrees with some known closes, and those are kept: {some(disagreeing)}."
    return Splice(_assembled(rows, old, new), [note] * bool(disagreeing), apart)


def furthest(ours: Bars, theirs: Bars) -> Bars:
    """Each symbol's bars from the one of the two in which they reach further."""
    rows = _by_symbol(ours)
    for name, other in _by_symbol(theirs).items():
        rows[name] = max(rows.get(name, other), other, key=lambda one: one["time"][-1])
    return _assembled(rows, ours, theirs)


def _by_symbol(bars: Bars) -> dict[str, Array]:
    """Each symbol's bars as an array of records."""
    rows = np.zeros(len(bars), _ROW)
    rows["time"] = bars.timestamps
    rows["missing_open"] = False if bars.missing_open is None else bars.missing_open
    for name in BAR_NUMBERS:
        values = bars.traded_close if name == "raw_close" else getattr(bars, name)
        rows[name] = np.nan if values is None else values
    return dict(zip(names_of(bars), np.split(rows, bars.starts[1:-1]), strict=True))


def _assembled(by_symbol: dict[str, Array], old: Bars, new: Bars) -> Bars:
    """The symbols in the order of their names, which is the order of training."""
    symbols = pl.Series("symbol", list(by_symbol))
    if old.symbols is not None and old.symbols.dtype.is_numeric():
        symbols = symbols.cast(pl.Int64)
    parts = [by_symbol[str(name)] for name in symbols.sort()]
    rows = np.concatenate([part.view(np.uint8) for part in parts]).view(_ROW)  # records are slower to copy
    names = {name for name in _ROW.names or () for one in (old, new) if getattr(one, name) is not None}
    names |= set() if np.isnan(rows["split"]).all() else {"split", "raw_close"}
    columns: dict[str, Any] = {name: frozen(rows[name], _ROW[name].type) for name in names}
    columns["time"] = from_timestamps(columns["time"], old.time.dtype).alias("time")
    return Bars(
        symbols=None if old.symbols is None else symbols.sort(),
        starts=frozen(np.cumsum([0, *map(len, parts)]), np.int64),
        rounding=max(old.rounding, new.rounding),
        **columns,
    ).detached()
