"""One flat set of settings, with the same names as keywords, flags and TOML keys."""

from firsttouch.settings.model import REFITS, Settings
from firsttouch.settings.sources import make_settings, read_toml, toml_text

__all__ = ["REFITS", "Settings", "make_settings", "read_toml", "toml_text"]
