"""A primary and its filter at work: scenarios, their comparison, saving them, and trading them live."""
