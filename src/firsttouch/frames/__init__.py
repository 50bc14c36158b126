"""The door: any data frame goes in, the code sees Polars and NumPy, and the same kind comes out."""

from firsttouch.frames.door import Origin, to_polars, to_series
from firsttouch.frames.intake import as_panel
from firsttouch.frames.panel import Panel

__all__ = ["Origin", "Panel", "as_panel", "to_polars", "to_series"]
