"""Primaries: the rules that give each bar a side and a sell signal."""

from firsttouch.primaries.own import own_signals
from firsttouch.primaries.rules import BUILT_IN, built_in_signals, default_barriers
from firsttouch.primaries.signals import Signals
from firsttouch.primaries.tabulation import primary_signals

__all__ = ["BUILT_IN", "Signals", "built_in_signals", "default_barriers", "own_signals", "primary_signals"]
