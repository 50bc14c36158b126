"""Reading, checking and downloading bars and the tables that go with them."""

from firsttouch.data.bars import LoadedBars, load_bars, read_bars
from firsttouch.data.checking import BarsCheck, check_bars
from firsttouch.data.splits import suspected_splits
from firsttouch.data.tables import read_table
from firsttouch.data.yahoo import download

__all__ = [
    "BarsCheck",
    "LoadedBars",
    "check_bars",
    "download",
    "load_bars",
    "read_bars",
    "read_table",
    "suspected_splits",
]
