"""Reading, checking and downloading bars and the tables that go with them."""

from firsttouch.io.checking import BarsCheck, check_bars
from firsttouch.io.cleaning import LoadedBars
from firsttouch.io.reading import load_bars, read_bars
from firsttouch.io.tables import read_table
from firsttouch.io.yahoo import download

__all__ = ["BarsCheck", "LoadedBars", "check_bars", "download", "load_bars", "read_bars", "read_table"]
