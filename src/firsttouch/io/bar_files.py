"""The rows of bars in some files. A file that cannot be read is left out and named."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.bars.times import are_dates
from firsttouch.compiled import in_threads
from firsttouch.errors import DataError, some
from firsttouch.io.bar_columns import BarColumns
from firsttouch.io.bar_rows import BarRows, rows_from_file, rows_from_sheet
from firsttouch.io.file_names import FUNDING, vendor_name
from firsttouch.io.findings import Findings
from firsttouch.io.formats import holds_candles, open_sheet
from firsttouch.io.options import Options
from firsttouch.io.plain_files import joined_sheet, plain_columns, plain_header
from firsttouch.io.sheet import Sheet
from firsttouch.io.sources import File, find_files, stem_of, unpack
from firsttouch.io.words import clean_text
from firsttouch.io.zones import in_one_kind, kind_of

_BATCH_BYTES = 2**24
_WORTH_JOINING = 2**17  # bytes


@dataclass(frozen=True)
class Source:
    """A file, and the symbol that its name stands for, if it does."""

    path: Path
    symbol: str | None


def bar_sources(source: Any, findings: Findings) -> list[Source]:
    """The files of bars that a path, a list, a folder or a glob names, in order of their symbols."""
    paths, collection = find_files(source)
    sources, sizes = [], set()
    for path in paths:
        name = vendor_name(path)
        if name and name.holds and (collection or name.holds == FUNDING):
            findings.passed_over[path.name] = name.holds
        elif name:
            sources.append(Source(path, name.symbol))
            sizes.add(name.bar_size)
        else:
            sources.append(Source(path, _symbol(stem_of(path.name)) if collection else None))
    if len(sizes) > 1:
        raise DataError(
            f"These files hold bars of several sizes: {some(sorted(sizes))}. "
            f'Choose one with a glob, such as "{paths[0].parent / f"*-{min(sizes)}*"}".'
        )
    if not sources:
        first, holds = next(iter(findings.passed_over.items()))
        raise DataError(f"{first} holds {holds}, not bars. Give the files of candles.")
    return sorted(sources, key=lambda one: one.symbol or "")


def in_batches(sources: Sequence[Source]) -> list[list[Source]]:
    """Runs of whole symbols that are small enough to stay in the processor's cache."""
    batches: list[list[Source]] = []
    size = _BATCH_BYTES
    for _, same in groupby(sources, lambda one: one.symbol):
        if size >= _BATCH_BYTES:
            batches, size = [*batches, []], 0
        for one in same:
            batches[-1].append(one)
            size += one.path.stat().st_size
    return batches


def rows_from_files(sources: Sequence[Source], options: Options, findings: Findings) -> BarRows | None:
    """The bars of all the files that can be read; None if none can."""
    parts = [part for batch in in_batches(sources) for part in _parts(batch, options, findings)]
    parts = _of_one_kind(parts, findings)
    return _joined(parts) if len(parts) > 1 else next(iter(parts), None)


def _symbol(stem: str) -> str:
    return clean_text(stem) or stem


def _parts(sources: Sequence[Source], options: Options, findings: Findings) -> list[BarRows]:
    def read(named: tuple[File, str | None]) -> BarRows | DataError:
        try:
            return rows_from_file(open_sheet(named[0]), options, named[1])
        except DataError as error:
            return error

    parts = []
    # Only neighbours are joined, so that trades with equal times keep the order of their files.
    for header, run in groupby(_unpacked(sources, findings), lambda named: plain_header(named[0])):
        files = list(run)
        if header and sum(len(file.content) for file, _ in files) > _WORTH_JOINING:
            plain, files = _read_together(files, options)
            parts += plain
        for (file, _), rows in zip(files, in_threads(read, files), strict=True):
            if isinstance(rows, BarRows):
                parts.append(rows)
            else:
                findings.left_out[file.name] = str(rows)
    return parts


def _unpacked(sources: Sequence[Source], findings: Findings) -> Iterator[tuple[File, str | None]]:
    for source in sources:
        try:
            files = unpack(source.path)
        except DataError as error:
            findings.left_out[str(source.path)] = str(error)
            continue
        if len(files) > 1:
            for file in files:
                name = vendor_name(Path(f"{file.stem}.csv"))
                yield file, name.symbol if name else _symbol(file.stem)
        elif source.symbol and source.path.suffix == ".json" and not holds_candles(files[0]):
            findings.passed_over[source.path.name] = "JSON with no candles"
        else:
            yield files[0], source.symbol


def _read_together(
    files: list[tuple[File, str | None]], options: Options
) -> tuple[list[BarRows], list[tuple[File, str | None]]]:
    """The rows of the plain files, and the files that must be read one by one."""
    try:
        columns = plain_columns(files[0][0], options)
        rows, odd = _plain_rows(files, *columns, options) if columns else (None, [])
    except (DataError, pl.exceptions.PolarsError):
        if len(files) < 4:
            return [], files
        half = len(files) // 2
        first, second = _read_together(files[:half], options), _read_together(files[half:], options)
        return first[0] + second[0], first[1] + second[1]
    return ([], files) if rows is None else ([rows], [files[at] for at in odd])


def _plain_rows(
    files: list[tuple[File, str | None]], top: Sheet, found: BarColumns, options: Options
) -> tuple[BarRows | None, list[int]]:
    sheet, odd = joined_sheet([file for file, _ in files], top, found)
    if len(odd) == len(files):
        return None, odd
    rows = rows_from_sheet(sheet, found, options, [symbol for _, symbol in files])
    frame = rows.frame
    lost_a_file = rows.dropped and frame["file"].n_unique() + len(odd) < len(files)
    if lost_a_file or not _share_their_times(frame):
        return None, odd
    return replace(rows, files=[(file.name, "line") for file, _ in files]), odd


def _share_their_times(frame: pl.DataFrame) -> bool:
    """A file that runs backwards, or holds daily bars among others, must be judged by its own times."""
    if are_dates(frame["time"]):
        return True
    own = [pl.col(name) == pl.col(name).shift() for name in ("file", "symbol") if name in frame.columns]
    step, follows = pl.col("time").diff(), pl.all_horizontal(own).fill_null(False)
    odd = step.to_physical() < 0
    if frame["time"].dtype == pl.Datetime:
        odd |= ~follows.shift() & (step >= timedelta(hours=23))
    return not frame.lazy().select((follows & odd).any()).collect().item()


def _of_one_kind(parts: list[BarRows], findings: Findings) -> list[BarRows]:
    """The files whose times can stand beside those of most files."""
    if len({part.frame.schema.get("time") for part in parts}) < 2:
        return parts
    kinds = [kind_of(part.frame["time"]) if "time" in part.frame.columns else "no times" for part in parts]
    counts: Counter[str] = Counter()
    for kind, part in zip(kinds, parts, strict=True):
        counts[kind] += len(part.files)
    usual = max(counts, key=lambda kind: (kind != "no times", counts[kind]))
    for kind, part in zip(kinds, parts, strict=True):
        way_out = "Name the zone with timezone." if "zone" in kind and "zone" in usual else "Read them apart."
        for name, _ in part.files if kind != usual else ():
            reason = f"{parts[kinds.index(usual)].files[0][0]} has {usual}, but {name} has {kind}. {way_out}"
            if counts[kind] == counts[usual] and kind != "no times":
                raise DataError(reason)
            findings.left_out[name] = reason
    return [part for kind, part in zip(kinds, parts, strict=True) if kind == usual]


def _joined(parts: Sequence[BarRows]) -> BarRows:
    frames = []
    files: list[tuple[str, str]] = []
    for part in parts:
        frames.append(part.frame.with_columns(pl.col("file") + len(files)))
        files += part.files
    if "time" in frames[0].columns:
        times = in_one_kind([frame["time"] for frame in frames])
        frames = [frame.with_columns(time) for frame, time in zip(frames, times, strict=True)]
    # A side counts only if every file has one, and the files may write it in different types.
    sided = all("side" in frame.columns for frame in frames)
    frames = [
        frame.cast({"side": pl.String}) if sided else frame.drop("side", strict=False) for frame in frames
    ]
    frame = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    if "raw_close" in frame.columns:
        frame = frame.with_columns(pl.col("raw_close").fill_null(pl.col("close")))
    dropped = sum((part.dropped for part in parts), Counter())
    return BarRows(frame, files, parts[0].headers, dropped, all(part.trades for part in parts))
