"""Bars from files or from memory, checked and in order."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.forks import refuse_broken_fork
from firsttouch.bars.names import BAR_COLUMNS
from firsttouch.compiled import in_threads, thread_count
from firsttouch.errors import SettingError
from firsttouch.io.bar_columns import EVERY_COLUMN
from firsttouch.io.bar_files import Source, bar_sources, in_batches, rows_from_files
from firsttouch.io.bar_rows import BarRows, rows_from_memory
from firsttouch.io.findings import Findings
from firsttouch.io.flaws import Checked, checked_bars
from firsttouch.io.jumps import jump_notes
from firsttouch.io.options import Options, Reading, checked_options
from firsttouch.io.sources import is_paths
from firsttouch.io.vocabulary import spellings


@dataclass(frozen=True)
class LoadedBars:
    """Checked bars, and what was mended on the way."""

    panel: Bars
    """Sorted by symbol and time, and detached."""
    changes: list[str]
    """Lines for the user on what was left out, taken out or mended."""
    remarks: list[str]
    """Lines on harmless flaws, and on names in `columns` that the bars lack."""
    headers: dict[str, str]
    """The source's own name for each column that was used."""
    side: pl.Series | None
    """For files of single trades, their `side` column as it was written, in the panel's order."""
    jumps: pl.DataFrame
    """As `settle_jumps` lists them."""
    findings: Findings

    @property
    def notes(self) -> list[str]:
        return self.changes + self.remarks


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
        path: A CSV, TSV, Parquet, Arrow, JSON, xlsx, gzip or zip file; or several, a folder or a glob, in
            which a file with no symbol column takes its name as the symbol.
        adjust: Scale the prices to the adjusted close, where there is one, and take out false jumps such as
            unadjusted splits. `raw_close` keeps the close as it was. If false, the prices and `adj_close`
            stay as they are.
        columns: The file's own names, such as `{"close": "Px"}`. With no header, their numbers from 1.
        dayfirst: Whether 01/02/2024 is 1 February, where no date in the file shows it.
        decimal: The decimal mark, "." or ",", where no number in the file shows it.
        timezone: The zone that times with none are in, and that the others are converted to.
        positive: Refuse prices at or below zero. Switch it off for spreads.

    Returns:
        Those of `time, symbol, open, high, low, close, volume` that the files have, by symbol and time.
        A warning names the files, symbols and bars that were left out, and the jumps.

    Raises:
        DataError: If a lone file, or much of a folder, is bad or ambiguous. It names the file, the line and
            the way out.

    Examples:
        >>> import pathlib, tempfile
        >>> import firsttouch as ft
        >>> path = pathlib.Path(tempfile.mkdtemp(), "dax.csv")
        >>> _ = path.write_text("Datum;Schlusskurs\\n17.12.2018;10.772,2\\n14.12.2018;10.865,77\\n")
        >>> ft.read_bars(path).rows()
        [(datetime.date(2018, 12, 14), 10865.77), (datetime.date(2018, 12, 17), 10772.2)]
    """
    refuse_broken_fork()
    parts, findings = _read_files(
        path, _Job(checked_options(columns, dayfirst, decimal, timezone), adjust, positive)
    )
    if unused := parts[0].unused:
        raise SettingError(unused[0])
    for note in findings.warnings() + jump_notes(_jumps(parts)):
        warnings.warn(note, stacklevel=2)
    return _table(parts)


def load_bars(
    source: Any, *, adjust: bool = True, positive: bool | str = True, **reading: Unpack[Reading]
) -> LoadedBars:
    """`read_bars` for the commands and the study: from paths or any table, to a panel and its notes.

    As text, `positive` is the way out that the error for a price at or below zero gives.
    """
    refuse_broken_fork()
    job = _Job(checked_options(**reading), adjust, positive)
    if is_paths(source):
        parts, findings = _read_files(source, job)
    else:
        findings = Findings()
        parts = _accepted([job.check(rows_from_memory(source, job.options), findings)], findings, lone=True)
    panel, side, jumps = parts[0].checked.panel, parts[0].checked.side, _jumps(parts)
    if len(parts) > 1:
        panel = as_bars(_table(parts), adjust=False, positive=False).detached()
        sides = [part.checked.side for part in parts if part.checked.side is not None]
        side = pl.concat([one.cast(pl.String) for one in sides]) if len(sides) == len(parts) else None
    changes, remarks = findings.warnings() + jump_notes(jumps), findings.harmless_note() + parts[0].unused
    return LoadedBars(panel, changes, remarks, parts[0].headers, side, jumps, findings)


@dataclass(frozen=True)
class _Part:
    """The bars of some symbols."""

    checked: Checked
    headers: dict[str, str]
    unused: list[str]


@dataclass(frozen=True)
class _Job:
    options: Options
    adjust: bool
    positive: bool | str

    def read(self, sources: Sequence[Source]) -> tuple[_Part | None, Findings]:
        findings = Findings()
        rows = rows_from_files(sources, self.options, findings)
        return None if rows is None else self.check(rows, findings), findings

    def check(self, rows: BarRows, findings: Findings) -> _Part | None:
        findings.harmless += rows.dropped
        checked = checked_bars(rows, self.adjust, self.positive, findings)
        return _Part(checked, rows.headers, _unused_columns(rows, self.options)) if checked else None


def _read_files(source: Any, job: _Job) -> tuple[list[_Part], Findings]:
    """Files that hold one symbol each are checked a batch at a time, which takes less time and memory."""
    findings = Findings()
    sources = bar_sources(source, findings)
    batches = in_batches(sources)
    # The first few show whether the files have symbols of their own, before all are read.
    read = in_threads(job.read, batches[: thread_count()])
    if len(read) < len(batches) and _stand_apart(batches, read):
        read += in_threads(job.read, batches[len(read) :])
    if len(batches) > 1 and not _stand_apart(batches, read):
        read.clear()
        read.append(job.read(sources))
    for _, found in read:
        findings.add(found)
    return _accepted([part for part, _ in read], findings, lone=len(sources) == 1), findings


def _stand_apart(batches: list[list[Source]], read: list[tuple[_Part | None, Findings]]) -> bool:
    """Whether each batch holds only the symbols that its files are named for, with the columns of the others."""
    schemas = set()
    for batch, (part, _) in zip(batches, read, strict=False):
        if part is not None:
            panel = part.checked.panel
            if panel.symbols is None or not set(panel.symbols) <= {source.symbol for source in batch}:
                return False
            schemas.add(
                frozenset(item for item in part.checked.frame.schema.items() if item[0] != "raw_close")
            )
    return len(schemas) < 2


def _accepted(parts: list[_Part | None], findings: Findings, lone: bool) -> list[_Part]:
    kept = [part for part in parts if part is not None]
    findings.refuse_too_much(sum(part.checked.panel.symbol_count for part in kept), lone)
    return kept


def _jumps(parts: list[_Part]) -> pl.DataFrame:
    tables, before = [], 0
    for part in parts:
        jumps = part.checked.jumps
        tables.append(jumps.with_columns(pl.col("row") + before) if before else jumps)
        before += len(part.checked.panel)
    return pl.concat(tables)


def _table(parts: list[_Part]) -> pl.DataFrame:
    """The parts' bars, one below the other, with no copy: to drop a column of the whole would make one."""
    frames = [part.checked.frame for part in parts]
    if any("raw_close" in frame.columns for frame in frames):
        frames = [
            frame if "raw_close" in frame.columns else frame.with_columns(raw_close="close")
            for frame in frames
        ]
    return pl.concat(frames, how="diagonal", rechunk=False)


def _unused_columns(rows: BarRows, options: Options) -> list[str]:
    return [
        f"columns gives {name}={own}, but {rows.files[0][0]} has no such column."
        for name, own in options.columns.items()
        if name in BAR_COLUMNS
        and own != EVERY_COLUMN
        and spellings(own)[0]
        not in spellings(rows.headers.get(name, "").removeprefix("column ").split(" and ")[0])
    ]
