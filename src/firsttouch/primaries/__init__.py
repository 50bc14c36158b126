"""Primaries: the rules that give each bar a side and an exit signal."""

from firsttouch.primaries.built_in import BUILT_IN, built_in_primary, parameters_of
from firsttouch.primaries.own import OwnPrimary
from firsttouch.primaries.readings import Reading
from firsttouch.primaries.signals import Primary, Signals
from firsttouch.primaries.tabulation import primary_signals

__all__ = [
    "BUILT_IN",
    "OwnPrimary",
    "Primary",
    "Reading",
    "Signals",
    "built_in_primary",
    "parameters_of",
    "primary_signals",
]
