"""The columns in which a primary gives each trade its own barriers and rank."""

import polars as pl

from firsttouch.bars.times import is_duration, nanoseconds
from firsttouch.errors import DataError

TRADE_COLUMNS = ("profit", "stop", "trail", "horizon", "rank")


def in_nanoseconds(horizon: pl.Series, what: str) -> pl.Series:
    """A column of durations, or of texts such as "4h", as numbers."""
    if horizon.dtype == pl.Duration:
        return horizon.dt.total_nanoseconds()
    texts = horizon.unique().drop_nulls()
    if odd := [text for text in texts if not is_duration(text) or text.strip().lower() == "session"]:
        raise DataError(
            f'{what} has {odd[0]!r} as a horizon. Give counts of bars in all rows, or durations such as "4h" in '
            'all. To leave at the close, set horizon="session" for the whole study.'
        )
    spans = {text: nanoseconds(text, f"A horizon of {what}") for text in texts}
    return horizon.replace_strict(spans, default=None, return_dtype=pl.Int64)
