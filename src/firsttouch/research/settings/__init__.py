"""One flat set of settings, with the same names as keywords, flags and TOML keys."""

from firsttouch.research.settings.filter import REFITS, UNFILTERED
from firsttouch.research.settings.model import Settings
from firsttouch.research.settings.sources import make_settings, read_toml, toml_text

__all__ = ["REFITS", "UNFILTERED", "Settings", "make_settings", "read_toml", "toml_text"]
