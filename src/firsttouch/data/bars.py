"""Bars from files or from memory, checked and in order."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from firsttouch.data.tables import read_table
from firsttouch.frames import Panel, as_panel


@dataclass(frozen=True)
class LoadedBars:
    """Checked bars, and what was mended on the way."""

    panel: Panel
    notes: list[str]


def load_bars(
    source: Any,
    *,
    adjust: bool = True,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
    positive: bool | str = True,
) -> LoadedBars:
    """Bars from a path, several paths or a table in memory."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, list | tuple):
        source = pl.concat([read_table(path, columns=columns) for path in source])
    return LoadedBars(as_panel(source, adjust=adjust, by_name=True, positive=positive).detached(), [])


def read_bars(path: Any, **settings: Any) -> pl.DataFrame:
    """Read bars from a CSV or Parquet file."""
    return load_bars(path, **settings).panel.to_frame()
