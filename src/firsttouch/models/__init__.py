"""The second model, which says whether to take a signal, and its walk through time."""

from firsttouch.models.fitted import FittedFilter
from firsttouch.models.labeler import MetaLabeler
from firsttouch.models.network import Network

__all__ = ["FittedFilter", "MetaLabeler", "Network"]
