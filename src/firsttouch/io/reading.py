"""Bars from files or from memory, checked and in order."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.names import BAR_COLUMNS
from firsttouch.errors import SettingError
from firsttouch.io.bar_columns import EVERY_COLUMN
from firsttouch.io.bar_rows import BarRows, rows_from_files, rows_from_memory
from firsttouch.io.flaws import checked_panel
from firsttouch.io.options import Options, checked_options
from firsttouch.io.sources import is_paths
from firsttouch.io.vocabulary import spellings


@dataclass(frozen=True)
class LoadedBars:
    """Checked bars, and what was mended on the way."""

    panel: Bars
    """Sorted by symbol and time, and detached."""
    notes: list[str]
    """Lines for the user, such as the one that counts harmless flaws."""
    headers: dict[str, str] = field(default_factory=dict)
    """The source's own name for each column that was used."""
    side: pl.Series | None = None
    """For files of single trades, their `side` column as it was written, in the panel's order."""


def read_bars(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    adjust: bool = True,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
    positive: bool = True,
) -> pl.DataFrame:
    """Read bars or trades from files as vendors export them.

    Args:
        path: A CSV, TSV, Parquet, Arrow, xlsx, gzip or zip file; or several, a folder or a glob, in which a
            file with no symbol column takes its name as the symbol.
        adjust: Scale the prices to the adjusted close, where there is one, and keep the close as it was in
            `raw_close`. If false, the prices and `adj_close` stay as they are.
        columns: The file's own names, such as `{"close": "Px"}`. With no header, their numbers from 1.
        dayfirst: Whether 01/02/2024 is 1 February, where no date in the file shows it.
        decimal: The decimal mark, "." or ",", where no number in the file shows it.
        timezone: The zone that times with none are in, and that the others are converted to.
        positive: Refuse prices at or below zero. Switch it off for spreads.

    Returns:
        Those of `time, symbol, open, high, low, close, volume` that the files have, by symbol and time.

    Raises:
        DataError: For bad or ambiguous data, with the file, the line and the way out.

    >>> import pathlib, tempfile
    >>> import firsttouch as ft
    >>> path = pathlib.Path(tempfile.mkdtemp(), "dax.csv")
    >>> _ = path.write_text("Datum;Schlusskurs\\n17.12.2018;10.772,2\\n14.12.2018;10.865,77\\n")
    >>> ft.read_bars(path).rows()
    [(datetime.date(2018, 12, 14), 10865.77), (datetime.date(2018, 12, 17), 10772.2)]
    """
    options = checked_options(columns, dayfirst, decimal, timezone)
    rows = rows_from_files(path, options)
    if unused := _unused_columns(rows, options):
        raise SettingError(unused[0])
    panel, order, _ = checked_panel(rows, adjust, positive)
    bars = panel.to_frame()
    if adjust or "adj_close" not in rows.frame.columns:
        return bars
    adjusted = rows.frame["adj_close"].cast(pl.Float64).fill_nan(None)
    return bars.with_columns(adjusted if order is None else adjusted.gather(order))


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
    """`read_bars` for the commands and the study: from paths or any table, to a panel and its notes.

    As text, `positive` is the way out that the error for a price at or below zero gives.
    """
    options = checked_options(columns, dayfirst, decimal, timezone)
    rows = rows_from_files(source, options) if is_paths(source) else rows_from_memory(source, options)
    panel, order, notes = checked_panel(rows, adjust, positive)
    side = rows.frame.get_column("side", default=None)
    side = side if side is None or order is None else side.gather(order)
    return LoadedBars(panel, notes + _unused_columns(rows, options), rows.headers, side)


def _unused_columns(rows: BarRows, options: Options) -> list[str]:
    return [
        f"columns gives {name}={own}, but {rows.files[0][0]} has no such column."
        for name, own in options.columns.items()
        if name in BAR_COLUMNS
        and own != EVERY_COLUMN
        and spellings(own)[0]
        not in spellings(rows.headers.get(name, "").removeprefix("column ").split(" and ")[0])
    ]
