"""Signals, features, fundamentals, fills and positions from files."""

import os
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from firsttouch.frames import to_polars


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
) -> pl.DataFrame:
    """Read a table from a CSV or Parquet file."""
    if Path(path).suffix == ".parquet":
        frame = pl.read_parquet(path)
    else:
        frame = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None, null_values="null")
    return to_polars(frame.rename({own: name for name, own in (columns or {}).items()}), str(path))[0]
