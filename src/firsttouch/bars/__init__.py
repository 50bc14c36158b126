"""Checked bars and their times. Any data frame goes in, and the same kind comes out."""

from firsttouch.bars.checking import as_bars
from firsttouch.bars.convert import Caller, to_polars, to_series
from firsttouch.bars.panel import Bars

__all__ = ["Bars", "Caller", "as_bars", "to_polars", "to_series"]
