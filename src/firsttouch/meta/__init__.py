"""The second model, which says whether to take a signal."""

from firsttouch.meta.labeler import MetaLabeler
from firsttouch.meta.network import Network

__all__ = ["MetaLabeler", "Network"]
