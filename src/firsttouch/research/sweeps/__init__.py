"""A grid over a study's settings, and how much of its best trial is luck."""

from firsttouch.research.sweeps.result import Sweep
from firsttouch.research.sweeps.running import sweep

__all__ = ["Sweep", "sweep"]
