"""Carrying a strategy's bars on with a new download.

The stored bars stay the past, so the model is the one that was tested, wherever the download starts. They are
only rescaled to meet it, since vendors adjust old prices again after each split and dividend.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.names import PRICES
from firsttouch.bars.times import from_timestamps, show_time, timestamps_like
from firsttouch.errors import DataError, some
from firsttouch.io import suspected_splits

Adjustments = dict[str, tuple[float, float]]
"""By symbol: what a stored price is multiplied by, and the new shares for each old one."""

_SAME_PRICE = 0.01


@dataclass(frozen=True)
class Splice:
    """The bars up to the download's newest, in its prices."""

    panel: Bars
    adjustments: Adjustments
    notes: tuple[str, ...]


def splice(stored: Bars, download: Bars) -> Splice:
    """Join a download to the stored bars, one bar before the last that they share, which may have been partial."""
    old, new = _comparable(stored, download)
    newest = new["time"].max()
    late = new.group_by("symbol").agg(pl.col("time").min()).filter(pl.col("time") > old["time"].max())
    strangers = sorted(set(new["symbol"].unique()) - set(old["symbol"].unique()) - set(late["symbol"]))
    new, old = new.filter(~pl.col("symbol").is_in(strangers)), old.filter(pl.col("time") <= newest)
    if new.is_empty() or old.is_empty():
        raise DataError(
            f"These bars share nothing with the strategy's, which hold {some(_names(stored))} from "
            f"{show_time(stored.time.min())} to {show_time(stored.time.max())}."
        )
    seams = _seams(
        old, new, stored.volume is not None, stored.raw_close is not None and download.raw_close is not None
    )
    scaled = [(pl.col(name) * pl.col("scale").fill_null(1.0)) for name in PRICES if name in old.columns]
    scaled += [pl.col(name) * pl.col(f"{name}_scale").fill_null(1.0) for name in ("raw_close", "volume")]
    old, new = (side.join(seams, on="symbol", how="left", maintain_order="left") for side in (old, new))
    past = old.filter(pl.col("time").le(pl.col("seam")).fill_null(True)).with_columns(scaled)
    bars = pl.concat([past, new.filter(pl.col("time").gt(pl.col("seam")).fill_null(True))])
    unused = ["symbol"] * (stored.symbols is None) + ["volume"] * (stored.volume is None)
    panel = as_bars(bars.drop(unused).with_columns(_symbols_like(stored)), by_name=True).detached()
    panel = replace(panel, rounding=max(stored.rounding, download.rounding))
    adjustments = {
        name: (scale, split) for name, scale, split in seams.select("symbol", "scale", "split").iter_rows()
    }
    return Splice(panel, adjustments, tuple(_notes(panel, stored, seams, strangers)))


def _nearest_split(ratio: float) -> float:
    """The split, or 1, that is nearest to a fall in price which may hold some dividends too."""
    larger = max(ratio, 1 / ratio)
    step = 0.5 if larger < 2.75 else 1 if larger < 12.5 else 5
    usual = round(larger / step) * step
    return float(usual if ratio >= 1 else 1 / usual)


def _names(panel: Bars) -> list[str]:
    return ["one symbol"] if panel.symbols is None else panel.symbols.cast(pl.String).to_list()


def _symbols_like(stored: Bars) -> list[pl.Expr]:
    """Numbers sort otherwise than text, and the order of the symbols is the order of training."""
    is_number = stored.symbols is not None and stored.symbols.dtype.is_numeric()
    return [pl.col("symbol").cast(pl.Int64)] if is_number else []


def _comparable(stored: Bars, download: Bars) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both as tables with the same columns, and the same kinds of time and symbol."""
    old, new = stored.to_frame(), download.to_frame()
    if missing := [name for name in old.columns if name not in (*new.columns, "symbol", "raw_close")]:
        raise DataError(
            f"The strategy learned from bars with {some(missing)}, which these lack. Download them too."
        )
    if stored.symbols is None or download.symbols is None:
        if stored.symbol_count > 1 or download.symbol_count > 1:
            raise DataError(
                f"The strategy trades {some(_names(stored))}, but these bars hold {some(_names(download))}. "
                "Give the same files or folder as for the study, brought up to date."
            )
        old, new = (side.with_columns(symbol=pl.lit(_names(stored)[0])) for side in (old, new))
    new = new.with_columns(
        time=from_timestamps(timestamps_like(download.time, stored.time, "the new bars"), stored.time.dtype)
    )
    if new.select(pl.struct("symbol", "time").is_duplicated().any()).item():
        raise DataError(
            "These bars are finer than the strategy's, or repeat a time. Give bars of the same size."
        )

    def alike(side: pl.DataFrame) -> pl.DataFrame:
        return side.select(
            "time",
            pl.col("symbol").cast(pl.String),
            *(name for name in PRICES if name in old.columns),
            volume=pl.col("volume") if "volume" in old.columns else pl.lit(1.0),
            raw_close=pl.col("raw_close" if "raw_close" in side.columns else "close"),
        )

    return alike(old), alike(new)


def _seams(old: pl.DataFrame, new: pl.DataFrame, has_volume: bool, exact_splits: bool) -> pl.DataFrame:
    """For each symbol of both, the time at which they are joined, and how the stored bars are rescaled."""

    def at_seam(values: pl.Expr) -> pl.Expr:
        return values.tail(2).first()

    shared = old.join(new, on=["symbol", "time"], suffix="_new", maintain_order="left")
    ratio = {name: pl.col(f"{name}_new") / pl.col(name) for name in ("close", "raw_close", "volume")}
    seams = shared.group_by("symbol", maintain_order=True).agg(
        shared=pl.len(),
        seam=at_seam(pl.col("time")),
        scale=at_seam(ratio["close"]),
        raw_close_scale=at_seam(ratio["raw_close"]),
        volume_ratio=ratio["volume"].tail(20).fill_nan(None).median(),
        strays=((ratio["close"] / at_seam(ratio["close"])).log().abs() > _SAME_PRICE).sum(),
    )
    apart = old.filter(pl.col("symbol").is_in(list(set(new["symbol"].unique()) - set(seams["symbol"]))))
    if len(apart):
        raise DataError(
            f"The new bars of {some(apart['symbol'].unique().sort())} share no time with the strategy's own, so "
            f"bars or a split could be missing in between. Download from {show_time(apart['time'].max())} or earlier."
        )
    if len(others := seams.filter(pl.col("strays") > 2 + pl.col("shared") / 2)) > len(seams) / 2:
        raise DataError(
            f"Most closes of {some(others['symbol'])} disagree with the strategy's own, beyond any split or "
            "dividend. Check that this is the right file."
        )
    ratios = seams.select(1 / pl.col("raw_close_scale"), "volume_ratio").iter_rows()
    splits = np.array([_split(fall, volume if has_volume else None, exact_splits) for fall, volume in ratios])
    follows = (pl.col("volume_ratio") / pl.col("split")).log().abs() < pl.col("volume_ratio").log().abs()
    return seams.with_columns(split=splits).with_columns(
        volume_scale=pl.when(follows).then("split").otherwise(1.0)
    )


def _split(fall: float, volume_ratio: float | None, exact: bool) -> float:
    """New shares for each old one. Unless it is `exact`, the fall in price may hold dividends too."""
    size = abs(np.log(fall))
    if size < 2 * _SAME_PRICE:
        return 1.0
    if not exact:
        # Vendors adjust volume for splits, and never for dividends.
        if volume_ratio and abs(np.log(fall / volume_ratio)) < size / 2:
            fall = volume_ratio
        elif size < np.log(1.2 if volume_ratio is None else 1.4):
            return 1.0
        else:
            return _nearest_split(fall)
    larger = Fraction(max(fall, 1 / fall))
    simple = next(
        near for most in (1, 4, 100) if abs((near := larger.limit_denominator(most)) / larger - 1) < 0.005
    )
    return float(simple if fall > 1 else 1 / simple)


def _notes(panel: Bars, stored: Bars, seams: pl.DataFrame, strangers: list[str]) -> list[str]:
    splits = [
        f"{name} ({split:.4g} for 1)"
        for name, split in seams.select("symbol", "split").iter_rows()
        if split != 1
    ]
    jumps = [
        f"{' '.join(panel.describe(row))} ({phrase})"
        for row, phrase in suspected_splits(panel).select("row", "phrase").iter_rows()
        if panel.timestamps[row] > stored.calendar[-1]
    ]
    told = {
        "Left out, since the strategy did not learn from them": strangers,
        "Split since the strategy's bars were stored, which are rescaled to match": splits,
        "The download disagrees with some stored closes, and the stored ones are kept": seams.filter(
            pl.col("strays") > 0
        )["symbol"].to_list(),
        "These look like unadjusted splits, and will distort the orders": jumps,
    }
    old = [
        f"These bars end before the strategy's own, on {show_time(stored.time.max())}: the orders are past ones."
    ]
    is_old = panel.calendar[-1] < stored.calendar[-1]
    return old * bool(is_old) + [f"{what}: {some(names)}." for what, names in told.items() if names]
