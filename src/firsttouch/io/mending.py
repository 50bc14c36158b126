"""Mending rows of bars that lack a price, and finding those that no market can have made."""

from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch.bars import as_bars
from firsttouch.bars.names import PRICES
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.io.bar_rows import NO_CLOSE, BarRows, tally
from firsttouch.io.findings import Findings

# A future's settlement can lie some way outside the day's trades, but not this far.
_FAR_OUTSIDE = 0.2


def mended_rows(
    rows: BarRows, adjust: bool, positive: bool | str, findings: Findings
) -> tuple[BarRows, BarRows]:
    """The rows that can be used, with a price of 0 made a missing one; and the impossible rows."""
    frame = rows.frame
    numbers = [name for name in (*PRICES, "volume", *["adj_close"] * adjust) if name in frame.columns]
    at = pl.Series(np.flatnonzero(~_is_sound(frame, numbers, bool(positive))))
    if at.is_empty():
        return rows, replace(rows, frame=frame.clear())
    odd = frame[at].with_columns(pl.col(numbers).fill_nan(None), at=at)
    if positive and "adj_close" in numbers:
        unadjusted = odd.filter(pl.col("adj_close") == 0, pl.col("close") != 0)
        findings.harmless += tally("adjusted close{0} of 0 (scaled like the bar before)", unadjusted)
    zeros = [name for name in numbers if name != "volume"]
    odd = odd.with_columns(
        pl.when((pl.col(name) == 0) & _zero_is_missing(name, numbers, bool(positive)))
        .then(None)
        .otherwise(name)
        .alias(name)
        for name in zeros
    )
    findings.harmless += tally(NO_CLOSE, odd.filter(pl.col("close").is_null()))
    outside = pl.lit(False)
    if {"high", "low"} <= set(numbers):
        ends = [pl.col(name) for name in ("open", "close") if name in numbers]
        outside = pl.any_horizontal((end > pl.col("high")) | (end < pl.col("low")) for end in ends)
    odd = odd.with_columns(outside=outside.fill_null(False))
    odd = odd.with_columns(impossible=_is_impossible(frame, odd, numbers, bool(positive)))
    odd = odd.with_columns(kept=pl.col("close").is_not_null() & ~pl.col("impossible"))
    _count(odd.filter("kept"), frame, findings)
    usable = frame.with_columns(frame[name].clone().scatter(at, odd[name]) for name in zeros)
    if not odd["kept"].all():
        usable = usable.filter(pl.repeat(True, len(frame), eager=True).scatter(at, odd["kept"]))
    return replace(rows, frame=usable), replace(rows, frame=odd.filter("impossible"))


def fault_of(impossible: BarRows, row: int, adjust: bool, positive: bool | str) -> str:
    """What is wrong with one of the impossible rows, with its file and line."""
    frame = impossible.frame[row]
    frame = frame if "time" in frame.columns else frame.with_columns(time="at")
    try:
        who, when = as_bars(frame, adjust=adjust, positive=positive).describe(0)
    except DataError as error:
        return f"{impossible.where(row)}: {error}"
    bar, where = frame.row(0, named=True), f"{impossible.where(row)}: {who} {when}"
    if not 0 <= (bar.get("volume") or 0) < np.inf:
        return f"{where} has a volume of {bar['volume']:g}. Correct that bar."
    low, high = (
        default if bar[name] is None else bar[name] for name, default in (("low", -np.inf), ("high", np.inf))
    )
    name = "open" if low <= bar["close"] <= high else "close"
    return (
        f"{where} has its {name} of {bar[name]:g} outside its range, {low:g} to {high:g}, by too much or too "
        "often to be rounding. Correct that bar. If many are like it, columns may be swapped, or only some of "
        "them adjusted."
    )


def _is_sound(frame: pl.DataFrame, numbers: list[str], positive: bool) -> Array:
    """True for a row that needs no second look."""
    bar = {name: frame[name].to_numpy() for name in numbers}
    sound: Array = bar["close"] != 0
    for name, values in bar.items():
        if name in ("open", "close") and {"high", "low"} <= set(bar):
            sound &= (bar["low"] <= values) & (values <= bar["high"])
        else:
            sound &= (values >= 0 if name == "volume" else values > (0 if positive else -np.inf)) & (
                values < np.inf
            )
    return sound


def _zero_is_missing(name: str, numbers: list[str], positive: bool) -> pl.Expr:
    """A spread may be worth 0. But not below its low, nor in a bar of nothing but zeros."""
    if positive or not {"high", "low"} <= set(numbers):
        return pl.lit(positive)
    blank = pl.all_horizontal(pl.col(numbers) == 0) & ("volume" in numbers)
    return blank | (pl.col("low") > 0) if name == "open" else blank


def _is_impossible(frame: pl.DataFrame, odd: pl.DataFrame, numbers: list[str], positive: bool) -> pl.Expr:
    tests = [pl.col(name).is_infinite() for name in numbers]
    tests += [pl.col(name) < 0 for name in numbers if name == "volume" or (positive and name in PRICES)]
    if "adj_close" in numbers:
        tests.append(
            ~(pl.col("adj_close") / pl.col("close")).is_between(0, np.inf, "none") & (pl.col("close") != 0)
            | ((pl.col("close") == 0) & (pl.col("adj_close") != 0))
        )
    if {"high", "low"} <= set(numbers):
        high, low = pl.col("high"), pl.col("low")
        tests.append(high < low)
        for name in {"open", "close"} & set(numbers):
            tests.append(
                (low > 0) & ~pl.col(name).is_between(low * (1 - _FAR_OUTSIDE), high * (1 + _FAR_OUTSIDE))
            )
        if odd["outside"].sum() > 10:
            count, bars = pl.col("outside").sum(), pl.lit(len(frame))
            if "symbol" in frame.columns:
                sizes = frame["symbol"].value_counts()
                count, bars = (
                    count.over("symbol"),
                    pl.col("symbol").replace_strict(sizes["symbol"], sizes["count"]),
                )
            tests.append(pl.col("outside") & (count > 10) & (2 * count > bars))
    return pl.any_horizontal(tests).fill_null(False) & pl.col("close").is_not_null()


def _count(kept: pl.DataFrame, frame: pl.DataFrame, findings: Findings) -> None:
    """A column with no value at all is no flaw: the bars are read without it."""
    given = {name for name in PRICES if name in frame.columns and frame[name].is_not_nan().any()}
    flaws = {}
    if "open" in given:
        flaws["missing open{0} (orders fill at that bar's close)"] = pl.col("open").is_null()
    if {"high", "low"} <= given:
        lacking = pl.col("high").is_null() | pl.col("low").is_null()
        flaws["missing high{0} or low{0} (the open or close is used)"] = lacking
        flaws["open{0} or close{0} outside the range (range widened)"] = pl.col("outside")
    for flaw, found in flaws.items():
        findings.harmless += tally(flaw, kept.filter(found))
