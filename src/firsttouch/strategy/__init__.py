"""A primary and its filter at work: scenarios, their comparison, saving them, and trading them live."""

from firsttouch.strategy.live import Strategy

__all__ = ["Strategy"]
