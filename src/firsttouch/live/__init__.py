"""A primary and its filter at work on new bars."""

from firsttouch.live.strategy import Strategy

__all__ = ["Strategy"]
