"""Labels: what each event's trade would have done."""

from firsttouch.labels.barriers import triple_barrier
from firsttouch.labels.engine import BARRIERS, barrier_level
from firsttouch.labels.horizons import fixed_horizon
from firsttouch.labels.meta import beats, meta_labels, return_cutoff

__all__ = [
    "BARRIERS",
    "barrier_level",
    "beats",
    "fixed_horizon",
    "meta_labels",
    "return_cutoff",
    "triple_barrier",
]
