"""Jumps in price that are no returns: unadjusted splits, new shares under an old ticker, and wrong units."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.names import PRICES
from firsttouch.bars.times import show_time
from firsttouch.compiled import frozen
from firsttouch.errors import some
from firsttouch.io.jump_evidence import jump_evidence

_FORWARD = [(3, 2), (5, 2), *((new, 1) for new in (*range(2, 11), 12, 15, 20, 25, 30, 40, 50, 100, 1000))]
_COMMON = [*_FORWARD, *((old, new) for new, old in _FORWARD)]
_SPLITS = [*_COMMON, (5, 4), (4, 3), (7, 5), (5, 3), (7, 4), (4, 5), (3, 4), (3, 5)]
_RATIOS = np.array([new / old for new, old in _SPLITS])
_MOST_PASSES = 10
_SCHEMA = {"row": int, "ratio": float, "phrase": str, "false": bool, "new_shares": bool}

# `jump_evidence` explains these measures.
_FALL, _NOISE, _GAPPED, _FITS = map(pl.col, ("fall", "noise", "gapped", "fits"))
_VOLUME_RATIO, _LOG_RANGE, _RANGE_RATIO = map(pl.col, ("volume_ratio", "log_range", "range_ratio"))
_SIZE, _TIMES = _FALL.log().abs(), pl.max_horizontal(_FALL, 1 / _FALL)


def find_jumps(panel: Bars) -> pl.DataFrame:
    """The jumps from a close to the next open that are false, or that may be.

    A real move of that size comes with high volume and a wide range. A false one comes with neither.

    Returns:
        The panel's `row` of the first bar after the jump, its `symbol` and `time`; the `ratio` of new shares
        to old; a `phrase` such as "2-for-1"; whether the bars show the jump to be `false`, as against leaving
        it open; and whether it looks like `new_shares`, whose whole first bar is no return for the old ones.
    """
    jumps: dict[int, dict[str, Any]] = {}
    for jump in _suspects(panel):
        earlier = jumps.get(jump["undoes"])
        if earlier is not None and earlier["false"] and "paired" not in earlier:
            _pair(earlier, jump)
        elif jump["false"] or jump["doubtful"]:
            _describe(panel, jump)
            # Taking out only the way back would leave the way there as a lasting return.
            jump["false"] &= jump["undoes"] < 0 or (earlier is not None and earlier["false"])
        else:
            continue
        jumps[jump["row"]] = jump
    found = pl.DataFrame(list(jumps.values()), _SCHEMA).get_columns()
    return pl.DataFrame([found[0], *reversed(panel.keys(found[0].to_numpy()).get_columns()), *found[1:]])


def without_jumps(panel: Bars, jumps: pl.DataFrame) -> Bars:
    """The bars with all prices before each jump divided by its ratio. The jumps are rows of `find_jumps`.

    `raw_close` and `volume` stay as they were traded.
    """
    if jumps.is_empty():
        return panel
    scale = np.ones(len(panel))
    for row, ratio in jumps.select("row", "ratio").iter_rows():
        scale[panel.starts[np.searchsorted(panel.starts, row, "right") - 1] : row] *= ratio
    prices = {
        name: values / scale for name in (*PRICES, "spread") if (values := getattr(panel, name)) is not None
    }
    listings = jumps.filter("new_shares")["row"].to_numpy()
    for name in set(PRICES) & set(prices):
        prices[name][listings] = prices["close"][listings]
    scaled: dict[str, Any] = {name: frozen(values) for name, values in prices.items()}
    return replace(panel, **scaled, raw_close=panel.traded_close)


def settle_jumps(panel: Bars, adjust: bool) -> tuple[Bars, pl.DataFrame]:
    """The bars without their false jumps, if `adjust`; and all the jumps, with `taken_out` in place of `false`."""
    jumps = find_jumps(panel)
    taken: list[pl.DataFrame] = []
    # One split can hide the next, and bars that were stored must not change when they are read again.
    while adjust and jumps["false"].any() and len(taken) < _MOST_PASSES:
        taken.append(jumps.filter("false"))
        panel = without_jumps(panel, taken[-1])
        jumps = find_jumps(panel)
    if not jumps.is_empty() or taken:
        jumps = pl.concat([*taken, jumps.with_columns(false=False)]).sort("row", maintain_order=True)
    jumps.columns = ["taken_out" if name == "false" else name for name in jumps.columns]
    return panel, jumps


def named_jumps(jumps: pl.DataFrame) -> list[str]:
    """Each jump in words, such as "AAPL on 2020-08-31 (4-for-1)"."""
    on = "at bar" if jumps["time"].dtype.is_integer() else "on"
    return [
        f"{jump.get('symbol', 'the series')} {on} {show_time(jump['time'])} ({jump['phrase']})"
        for jump in jumps.iter_rows(named=True)
    ]


def jump_notes(jumps: pl.DataFrame) -> list[str]:
    """Lines on the jumps that were `taken_out`, and on those that were not."""
    messages = {
        True: "Taken out as false jumps, such as unadjusted splits (adjust=False leaves them)",
        False: "Counted as returns, though they may be false jumps",
    }
    kinds = sorted(set(jumps["taken_out"]), reverse=True)
    return [f"{messages[kind]}: {some(named_jumps(jumps.filter(taken_out=kind)), 10)}." for kind in kinds]


def _suspects(panel: Bars) -> list[dict[str, Any]]:
    """The jumps that are false or doubtful by themselves, and those that undo a false one."""
    judged = [_judged(evidence) for evidence in jump_evidence(panel)]
    undoes_false = pl.col("undoes").is_in(pl.col("row").filter("false").implode())
    suspect = pl.col("false") | pl.col("doubtful") | undoes_false
    return pl.concat(judged).filter(suspect).to_dicts() if judged else []


def _judged(evidence: pl.DataFrame) -> pl.DataFrame:
    """Whether each jump `fits` the nearest split, is `false` or `doubtful`, and looks like `new_shares`."""
    nearest = np.abs(np.log(evidence["fall"].to_numpy()[:, None] / _RATIOS)).argmin(axis=1)
    # The night has a real move too. With no open, the day's is added to it.
    real_move = _NOISE.fill_null(0.02) * pl.when(_GAPPED).then(1).otherwise(2)
    slack = 0.015 + pl.min_horizontal(real_move, 0.06 * _SIZE, 0.085)
    return (
        evidence.lazy()
        .with_columns(split=nearest, nearest=_RATIOS[nearest], common=nearest < len(_COMMON))
        .with_columns(fits=(_FALL / pl.col("nearest")).log().abs() < slack)
        .with_columns(
            false=_is_absurd().fill_null(False) | _is_like_a_split().fill_null(False),
            doubtful=_is_doubtful(),
            new_shares=~_FITS & (_LOG_RANGE > 0.15).fill_null(False),
        )
        .collect()
    )


def _calm(most_volume: float, most_range: float) -> pl.Expr:
    """A measure that the bars lack is no sign of a real move."""
    return (most_volume > _VOLUME_RATIO).fill_null(True) & (most_range > _RANGE_RATIO).fill_null(True)


def _is_absurd() -> pl.Expr:
    """No market opens so far from its close. From close to close, a collapse can, but it does not start so."""
    collapse = (_FALL > 50) & (_GAPPED | _FITS | (_NOISE < 0.2).fill_null(True))
    leap = (_FALL < 1 / 8) & (_SIZE > 3 * _NOISE)
    return (_FALL < 1 / 50) | ((collapse | leap) & (_VOLUME_RATIO < 10).fill_null(True))


def _is_like_a_split() -> pl.Expr:
    # Thin or restless prices, such as a warrant's, double and halve for no reason.
    sudden = (
        (_SIZE > 5 * _NOISE) & (_SIZE > 3 * _LOG_RANGE).fill_null(True) & (~pl.col("thin") | (_TIMES > 4))
    )
    # A crash multiplies the volume as a split does, so only its wide bar tells them apart.
    busy = (_VOLUME_RATIO * _FALL.clip(lower_bound=1) > 2).fill_null(True)
    like_a_crash = (busy & (_LOG_RANGE > 0.12) & (_RANGE_RATIO > 2)).fill_null(False)
    traded = _VOLUME_RATIO.fill_null(_RANGE_RATIO) > 0
    doubles = _FITS & (_TIMES > 1.9)
    # Prices fall by a third far more often than by nine tenths, so small ratios need more evidence.
    # A bar of one price is locked at a limit, and no exchange lets a price halve.
    locked = (_LOG_RANGE == 0).fill_null(False) & (_TIMES < 1.9)
    # The news that halted a share is in its price when it reopens, so that bar can be calm.
    fell_in_a_halt = pl.col("halted") & (_FALL > 1)
    return (sudden & traded & ~like_a_crash & ~locked & ~fell_in_a_halt) & (
        pl.when(_FALL <= 1 / 4)
        .then(_calm(3, 10))
        .when(_VOLUME_RATIO.is_null() | _RANGE_RATIO.is_null())
        .then((_SIZE > 10 * _NOISE) & (doubles & _calm(2, 2.5) | (_TIMES > 2.5) & _calm(1.5, 2)))
        .when(doubles)
        .then(_calm(3, 4))
        .when(_TIMES > 2.2)
        .then(_calm(2, 4) & (_LOG_RANGE < 0.25))
        .when("common")
        .then(_FITS & _GAPPED & _calm(2.2, 3))
        .otherwise(_FITS & _GAPPED & _calm(1.6, 2) & (_SIZE > 7 * _NOISE) & (_FALL > 1))
    )


def _is_doubtful() -> pl.Expr:
    unexplained = (_SIZE > 3 * _NOISE).fill_null(_TIMES > 3) & (_SIZE > 2 * _LOG_RANGE).fill_null(True)
    unexplained &= (_VOLUME_RATIO < 3).fill_null(True) | (_FITS & (_TIMES > 1.9) & _calm(6, 4))
    # Real moves of a fifth are common, so the less the bars show, the more such a move must stand out.
    like_a_small_split = (
        pl.when(_GAPPED & (pl.col("common") | (_VOLUME_RATIO > 0)))
        .then(pl.col("common") | _calm(2, 4) & (_SIZE > 4 * _NOISE))
        .when("common")
        .then(_SIZE > 8 * _NOISE)
        .otherwise(
            (_FALL > 1) & _calm(1.6, 2) & (pl.when(_VOLUME_RATIO > 0).then(7).otherwise(10) * _NOISE < _SIZE)
        )
    )
    large = (_TIMES > 8) | (_GAPPED & (_FALL < 1 / 3))
    return large | (unexplained & ((_TIMES > 1.8) | (_FITS & like_a_small_split)))


def _describe(panel: Bars, jump: dict[str, Any]) -> None:
    """Give a jump its ratio and its phrase."""
    if jump["fits"]:
        jump |= {"ratio": jump["nearest"], "phrase": "{}-for-{}".format(*_SPLITS[jump["split"]])}
        return
    fall = panel.close[jump["row"] - 1] / panel.close[jump["row"]] if jump["new_shares"] else jump["fall"]
    digits = 0 if fall < 50 else 2
    phrase = f"a fall of {1 - 1 / fall:.{digits}%}" if fall > 1 else f"a rise of {1 / fall - 1:,.0%}"
    jump |= {"ratio": fall, "phrase": phrase}


def _pair(there: dict[str, Any], back: dict[str, Any]) -> None:
    """A false jump and its way back enclose bars in the wrong unit, such as pence for pounds."""
    ratio = there["ratio"]
    wrong = f"{ratio:.4g} times too low" if ratio > 1 else f"{1 / ratio:.4g} times too high"
    bars = back["row"] - there["row"]
    there["phrase"] = f"a bar {wrong}" if bars == 1 else f"the first of {bars} bars {wrong}"
    back |= {"ratio": 1 / ratio, "phrase": "prices are right again", "false": True, "new_shares": False}
    there["paired"] = back["paired"] = True
