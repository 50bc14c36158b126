"""The 32 standard features."""

from dataclasses import replace
from typing import cast

import numpy as np

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.actions import later_splits
from firsttouch.bars.types import BarsFor, Frame
from firsttouch.compiled import Array
from firsttouch.features.block import Feature, FeatureBlock, family_table
from firsttouch.features.windows import Formula, Windows, formula_block
from firsttouch.indicators.oscillators import awesome_line, middles

_SPANS = (1, 3, 5, 10, 20, 60)
_STEPS = (3, 5, 10, 15)

_LINES = {
    "macd": "MACD",
    "macd_signal": "MACD's signal line",
    "macd_histogram": "MACD's histogram",
    "rsi": "RSI",
}


def _growth(name: str, meaning: str, column: str, span: int) -> Formula:
    def value(w: Windows) -> Array:
        values = w.of(getattr(w.bars, column))
        before = w.ago(values, span)
        return np.where(before > 0, w.now(values) / before - 1, np.nan)

    return Formula(f"{name}_{span}", f"the {meaning} over {span} bars", value, column == "close", column)


def _change(name: str, step: int) -> Formula:
    def value(w: Windows) -> Array:
        change: Array = w.now(w.oscillators[name]) - w.ago(w.oscillators[name], step)
        return change if name == "rsi" else change / w.now(w.close)

    return Formula(f"{name}_change_{step}", f"the change in {_LINES[name]} over {step} bars", value)


def _level(name: str) -> Formula:
    return Formula(name, f"{_LINES[name]} over the close", lambda w: w.now(w.oscillators[name] / w.close))


FORMULAS = (
    *(_growth("return", "return", "close", span) for span in _SPANS),
    _level("macd"),
    _level("macd_histogram"),
    Formula("rsi_minus_50", "RSI less 50", lambda w: w.now(w.oscillators["rsi"]) - 50),
    Formula(
        "awesome",
        "the Awesome Oscillator over the close",
        lambda w: w.now(awesome_line(middles(w.bars, w.part), w.starts) / w.close),
    ),
    *(_change(name, step) for name in _LINES for step in _STEPS),
    *(_growth("volume_change", "relative change in volume", "volume", span) for span in _SPANS),
)


def standard_features(bars: BarsFor[Frame]) -> Frame:
    """The features of the published study: 32, or 26 without volume.

    They are the return and the relative change in volume over 1, 3, 5, 10, 20 and 60 bars; MACD, its
    histogram, RSI − 50 and the Awesome Oscillator; and the difference in MACD, its signal line, its histogram
    and RSI over 3, 5, 10 and 15 bars. What is in price units is divided by the close, because an adjusted
    price's level tells of later splits.

    Args:
        bars: Bars of any kind, or closes.

    Returns:
        A table of float32 with one row for each row of the bars, in their kind and order. A feature is null
        in its warm-up, which is 60 bars at most, and a change from no volume is null too.

    Examples:
        >>> import firsttouch as ft
        >>> ft.standard_features(ft.simulate(2, 100)).shape
        (200, 32)
    """
    return cast(Frame, family_table(Standard(), as_bars(bars)))


class Standard(Feature):
    """The family of `standard_features`."""

    name = "standard"
    warm_up = max(_SPANS)
    reach = 600  # by then the averages have forgotten their start, in float32

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        volume = None if bars.volume is None else bars.volume * later_splits(bars)
        return formula_block(replace(bars, volume=volume), rows, FORMULAS, in_prices=True)
