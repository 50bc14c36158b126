"""The second model, which says whether to take a signal."""

from firsttouch.models.labeler import MetaLabeler
from firsttouch.models.network import Network

__all__ = ["MetaLabeler", "Network"]
