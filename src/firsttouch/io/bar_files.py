"""The rows of bars in some files. A file that cannot be read is left out and named."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import in_threads
from firsttouch.errors import DataError, some
from firsttouch.io.bar_rows import BarRows, rows_from_file
from firsttouch.io.cleaning_log import CleaningLog
from firsttouch.io.file_names import FUNDING, vendor_name
from firsttouch.io.formats import holds_candles, open_sheet
from firsttouch.io.options import Options
from firsttouch.io.sources import File, find_files, stem_of, unpack
from firsttouch.io.words import clean_text
from firsttouch.io.zones import in_one_kind, kind_of

# A file, and the symbol that its name stands for, if it does.
_Source = tuple[Path, str | None]


def bar_sources(source: Any, log: CleaningLog) -> list[_Source]:
    """The files of bars that a path, a list, a folder or a glob names, in order of their symbols."""
    paths, collection = find_files(source)
    sources: list[_Source] = []
    sizes = set()
    for path in paths:
        name = vendor_name(path)
        if name and name.holds and (collection or name.holds == FUNDING):
            log.passed_over[path.name] = name.holds
        elif name:
            sources.append((path, name.symbol))
            sizes.add(name.bar_size)
        else:
            sources.append((path, _symbol(stem_of(path.name)) if collection else None))
    if len(sizes) > 1:
        raise DataError(
            f"These files hold bars of several sizes: {some(sorted(sizes))}. "
            f'Choose one with a glob, such as "{paths[0].parent / f"*-{min(sizes)}*"}".'
        )
    if not sources:
        first, holds = next(iter(log.passed_over.items()))
        raise DataError(f"{first} holds {holds}, not bars. Give the files of candles.")
    return sorted(sources, key=lambda one: one[1] or "")


def rows_from_files(sources: Sequence[_Source], options: Options, log: CleaningLog) -> BarRows | None:
    """The bars of all the files that can be read; None if none can."""

    def read(source: _Source) -> tuple[list[BarRows], CleaningLog]:
        parts, own = [], CleaningLog()
        for file, symbol in _unpacked(*source, own):
            found = CleaningLog()
            try:
                parts.append(rows_from_file(open_sheet(file), options, symbol, found))
                own.add(found)
            except DataError as error:
                own.left_out[file.name] = str(error)
        return parts, own

    parts = []
    for rows, found in in_threads(read, sources):
        parts += rows
        log.add(found)
    parts = _of_one_kind(parts, log)
    return _joined(parts) if len(parts) > 1 else next(iter(parts), None)


def _symbol(stem: str) -> str:
    return clean_text(stem) or stem


def _unpacked(path: Path, symbol: str | None, log: CleaningLog) -> Iterator[tuple[File, str | None]]:
    try:
        files = unpack(path)
    except DataError as error:
        log.left_out[str(path)] = str(error)
        return
    if len(files) > 1:
        for file in files:
            name = vendor_name(Path(f"{file.stem}.csv"))
            yield file, name.symbol if name else _symbol(file.stem)
    elif symbol and path.suffix == ".json" and not holds_candles(files[0]):
        log.passed_over[path.name] = "JSON with no candles"
    else:
        yield files[0], symbol


def _of_one_kind(parts: list[BarRows], log: CleaningLog) -> list[BarRows]:
    """The files whose times can stand beside those of most files."""
    if len({part.frame.schema.get("time") for part in parts}) < 2:
        return parts
    kinds = [kind_of(part.frame["time"]) if "time" in part.frame.columns else "no times" for part in parts]
    counts = Counter(kinds)
    usual = max(counts, key=lambda kind: (kind != "no times", counts[kind]))
    for kind, part in zip(kinds, parts, strict=True):
        if kind != usual:
            name, other = part.files[0][0], parts[kinds.index(usual)].files[0][0]
            way_out = (
                "Name the zone with timezone." if "zone" in kind and "zone" in usual else "Read them apart."
            )
            log.left_out[name] = f"{other} has {usual}, but {name} has {kind}. {way_out}"
            if counts[kind] == counts[usual] and kind != "no times":
                raise DataError(log.left_out[name])
    return [part for kind, part in zip(kinds, parts, strict=True) if kind == usual]


def _joined(parts: Sequence[BarRows]) -> BarRows:
    frames = [part.frame for part in parts]
    if "time" in frames[0].columns:
        times = in_one_kind([frame["time"] for frame in frames])
        frames = [frame.with_columns(time) for frame, time in zip(frames, times, strict=True)]
    # A side counts only if every file has one, and the files may write it in different types.
    sided = all("side" in frame.columns for frame in frames)
    frames = [
        frame.cast({"side": pl.String}) if sided else frame.drop("side", strict=False) for frame in frames
    ]
    frame = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    frame = frame.with_columns(file=np.arange(len(parts), dtype=np.uint32).repeat(list(map(len, frames))))
    if "raw_close" in frame.columns:
        frame = frame.with_columns(pl.col("raw_close").fill_null(pl.col("close")))
    return BarRows(
        frame, [part.files[0] for part in parts], parts[0].headers, all(part.trades for part in parts)
    )
