"""Telling the user where a table and the bars do not cover each other."""

import numpy as np
import polars as pl

from firsttouch.bars.times import as_times, day_numbers, show_time
from firsttouch.errors import some
from firsttouch.portfolio import Market

_LAST_PART = 0.8


def coverage_notes(market: Market, name: str, table: pl.DataFrame) -> list[str]:
    """Notes on a table of `signals` or `features`: symbols that either side lacks, and an early end."""
    panel, notes = market.panel, []
    if "symbol" in table.columns and panel.symbols is not None:
        codes = panel.codes_of(table, name)
        if len(unknown := table["symbol"].filter(codes < 0)):
            notes.append(
                f"{len(unknown):,} of the {len(table):,} rows of {name} are left out, since there are no bars for "
                f"{some(unknown.unique(maintain_order=True))}."
            )
        if len(lacking := panel.symbols.filter(~np.isin(np.arange(panel.symbol_count), codes))):
            notes.append(f"There are no {name} for {some(lacking)}.")
    if "time" in table.columns and (times := as_times(table["time"], name).drop_nulls()).len():
        days = day_numbers(market.times)
        if times.dtype.is_temporal() and day_numbers(times).max() < days[int(_LAST_PART * (len(days) - 1))]:
            notes.append(f"The {name} end on {show_time(times.max())}, well before the test does.")
    return notes
