"""Reading, checking and downloading bars and the tables that go with them."""

from firsttouch.data.bars import LoadedBars, load_bars, read_bars
from firsttouch.data.tables import read_table

__all__ = ["LoadedBars", "load_bars", "read_bars", "read_table"]
