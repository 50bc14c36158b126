"""Mending rows of bars that lack a price, and finding those that no market can have made."""

from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch.bars import as_bars
from firsttouch.bars.names import PRICES
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.io.bar_rows import NO_CLOSE, BarRows
from firsttouch.io.cleaning_log import CleaningLog

# A future's settlement can lie some way outside the day's trades, but not this far.
_FAR_OUTSIDE = 0.2


def mended_rows(rows: BarRows, adjust: bool, positive: bool, log: CleaningLog) -> tuple[BarRows, BarRows]:
    """The rows that can be used, with a price of 0 made a missing one; and the impossible rows."""
    frame, names = rows.frame, (*PRICES, "volume", *["adj_close"] * adjust)
    bar = {name: frame[name].to_numpy() for name in names if name in frame.columns}
    # A column with no value at all is no flaw: the bars are read without it.
    gaps = {name: np.isnan(bar[name]) for name in PRICES if name in bar}
    given = {name for name, missing in gaps.items() if not missing.all()}
    if positive and "adj_close" in bar:
        unadjusted = (bar["adj_close"] == 0) & (bar["close"] != 0)
        log.count("adjusted close{0} of 0 (scaled like the bar before)", frame, unadjusted)
    for name, zeros in _false_zeros(bar, positive).items():
        if zeros.any():
            bar[name] = np.where(zeros, np.nan, bar[name])
            frame, gaps[name] = frame.with_columns(pl.Series(name, bar[name])), np.isnan(bar[name])
    log.count(NO_CLOSE, frame, gaps["close"])
    outside = _is_outside(bar, 0)
    impossible = _is_impossible(frame, bar, outside, positive) & ~gaps["close"]
    kept = ~(impossible | gaps["close"])
    if "open" in given:
        log.count("missing open{0} (orders fill at that bar's close)", frame, kept & gaps["open"])
    if {"high", "low"} <= given:
        lacking = kept & (gaps["high"] | gaps["low"])
        log.count("missing high{0} or low{0} (the open or close is used)", frame, lacking)
        log.count("open{0} or close{0} outside the range (range widened)", frame, kept & outside)
    bad = frame.filter(impossible).with_columns(at=np.flatnonzero(impossible))
    return replace(rows, frame=frame.filter(kept)), replace(rows, frame=bad)


def fault_of(impossible: BarRows, row: int, adjust: bool, positive: bool | str) -> str:
    """What is wrong with one of the impossible rows, with its file and line."""
    frame = impossible.frame[row]
    frame = frame if "time" in frame.columns else frame.with_columns(time="at")
    try:
        who, when = as_bars(frame, adjust=adjust, positive=positive).describe(0)
    except DataError as error:
        return f"{impossible.where(row)}: {error}"
    bar, where = frame.fill_nan(None).row(0, named=True), f"{impossible.where(row)}: {who} {when}"
    if not 0 <= (bar.get("volume") or 0) < np.inf:
        return f"{where} has a volume of {bar['volume']:g}. Correct that bar."
    prices = ", ".join(f"{name} {bar[name]:g}" for name in PRICES if bar.get(name) is not None)
    return (
        f"{where} has a price outside its range ({prices}), by too much or too often to be rounding. Correct "
        "that bar. If many are like it, columns may be swapped, or only some of them adjusted."
    )


def _false_zeros(bar: dict[str, Array], positive: bool) -> dict[str, Array]:
    """Where 0 stands for no price. A spread may be worth 0, but not below its low, nor in a bar of zeros alone."""
    zeros = {name: values == 0 for name, values in bar.items() if name != "volume"}
    if positive or not {"high", "low"} <= set(bar):
        return zeros if positive else {}
    blank = np.logical_and.reduce([*zeros.values()]) & (bar.get("volume") == 0)
    return {
        name: blank | (zero & (bar["low"] > 0)) if name == "open" else blank for name, zero in zeros.items()
    }


def _is_outside(bar: dict[str, Array], margin: float) -> Array:
    """Whether the open or the close lies outside the range, widened by a share of the price."""
    outside = np.zeros(len(bar["close"]), bool)
    for name in {"open", "close"} & set(bar) if {"high", "low"} <= set(bar) else ():
        outside |= (bar[name] < bar["low"] * (1 - margin)) | (bar[name] > bar["high"] * (1 + margin))
    return outside


def _is_impossible(frame: pl.DataFrame, bar: dict[str, Array], outside: Array, positive: bool) -> Array:
    impossible: Array = _is_outside(bar, _FAR_OUTSIDE) & (bar["low"] > 0) if outside.any() else outside.copy()
    for name, values in bar.items():
        impossible |= np.isinf(values) | ((values < 0) & (positive or name == "volume"))
    if "adj_close" in bar:
        impossible |= np.abs(np.sign(bar["adj_close"]) - np.sign(bar["close"])) > 0
    if {"high", "low"} <= set(bar):
        impossible |= bar["high"] < bar["low"]
    if np.count_nonzero(outside) > 10:
        count = pl.col("outside").sum()
        mostly = ((count > 10) & (2 * count > pl.len())).over("symbol" if "symbol" in frame.columns else True)
        impossible |= outside & frame.with_columns(outside=outside).select(mostly).to_series().to_numpy()
    return impossible
