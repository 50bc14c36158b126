"""From paths, folders, globs and archives to the bytes of each file, within the limits on size."""

import glob
import gzip
import io
import os
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from firsttouch.errors import DataError, did_you_mean

MAX_BYTES = 2 * 2**30
MAX_CELLS = 300_000_000
MAX_WORKBOOK_CELLS = 20_000_000
MAX_COLUMNS = 50_000
MAX_FILES = 50_000
# Prices shrink 3 to 20 times when packed. A small archive may still unpack to `_ALWAYS_UNPACKED` bytes.
MAX_UNPACKING = 100
_ALWAYS_UNPACKED = 32 * 2**20

_ENDINGS = re.compile(r"(?i)(\.(csv|tsv|txt|parquet|pq|arrow|feather|ipc|json|xlsx|xlsm|gz|zip))+$")
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class File:
    """One file's name for messages, its name without endings, and its unpacked bytes."""

    name: str
    stem: str
    content: bytes


def is_paths(source: Any) -> bool:
    """Whether `source` names files, as against holding data."""
    named = source if isinstance(source, list | tuple) else [source]
    return all(isinstance(path, str | os.PathLike) for path in named)


def named_paths(source: Any) -> list[Path]:
    """One path or several, as a list."""
    if not is_paths(source):
        raise DataError(f"Give the path of a file, not a {type(source).__name__}.")
    return [Path(path).expanduser() for path in (source if isinstance(source, list | tuple) else [source])]


def find_files(source: Any) -> tuple[list[Path], bool]:
    """The files that `source` names, and whether it is a collection, in which names stand for symbols."""
    paths = named_paths(source)
    found = [file for path in paths for file in _files_at(path)]
    if len(paths) > 1:
        found = list({file.resolve(): file for file in found}.values())
    if not found:
        raise DataError("The list of files is empty. Name at least one.")
    _check_limit(len(found), MAX_FILES, str(paths[0]), "files")
    return found, found != paths[:1]


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted(
            Path(entry) for entry in os.scandir(path) if entry.is_file() and _holds_data(entry.name)
        )
        if not files:
            raise DataError(f"The folder {path} holds no CSV, Parquet, Arrow or xlsx file.")
        return files
    if path.exists():
        return [path]
    if re.search(r"[*?\[]", str(path)):
        matches = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207 (Path.glob needs a root)
        files = sorted(file for file in matches if file.is_file())
        if not files:
            raise DataError(f"No file matches {path}.")
        return [file for file in files if _holds_data(file.name)] or files
    beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    raise DataError(f"There is no file {path}.{did_you_mean(path.name, beside)}")


def _holds_data(name: str) -> bool:
    return bool(_ENDINGS.search(name)) and not re.match(r"(?i)\.|~\$|(readme|licen[cs]e)\b", name)


def stem_of(name: str) -> str:
    """A file's name without the endings of its formats."""
    return _ENDINGS.sub("", name)


def unpack(path: Path) -> list[File]:
    """The file at `path`, or the files in it if it is an archive."""
    name = str(path)
    _check_limit(path.stat().st_size, MAX_BYTES, name, "bytes")
    content = path.read_bytes()
    room = min(MAX_BYTES, max(_ALWAYS_UNPACKED, MAX_UNPACKING * len(content)))
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(room + 1)
            _check_unpacked(len(content), room, name)
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            _check_unpacked(sum(member.file_size for member in archive.infolist()), room, name)
            if "xl/workbook.xml" not in archive.namelist():
                return _members(archive, name)
            _check_workbook(archive, name)
    except _DAMAGE as error:
        raise DataError(f"{name} is cut off, damaged or locked ({error}). Download it again.") from None
    return [File(name, stem_of(path.name), content)]


def _members(archive: zipfile.ZipFile, name: str) -> list[File]:
    inside = [member for member in sorted(archive.namelist()) if _holds_data(PurePosixPath(member).name)]
    # HistData and others pack a report beside the prices.
    inside = [member for member in inside if not member.endswith(".json")] or inside
    inside = [m for m in inside if not (m.endswith(".txt") and f"{m[:-4]}.csv" in archive.NameToInfo)]
    if not inside:
        raise DataError(f"{name} holds no CSV, Parquet or Arrow file.")
    _check_limit(len(inside), MAX_FILES, name, "files")
    files = [File(f"{m} in {name}", stem_of(PurePosixPath(m).name), archive.read(m)) for m in inside]
    for file in files:
        if file.content.startswith((b"PK\x03\x04", b"\x1f\x8b")):
            raise DataError(f"{file.name} is packed twice. Unpack {name} first.")
    return files


def _check_workbook(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is read as a full rectangle, so one stray cell far away can ask for any amount of memory."""
    for member in archive.namelist():
        if member.startswith("xl/worksheets/sheet"):
            sheet = archive.read(member).replace(b"\0", b"")  # MetaTrader writes UTF-16
            last = max(
                set(re.findall(rb'<c r="([A-Z]{1,3})', sheet)), key=lambda at: (len(at), at), default=b""
            )
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
            rows = max(map(int, re.findall(rb'<row r="(\d{1,9})', sheet)), default=0)
            way_out = "Delete any stray cell far from the table, or save it as CSV."
            _check_limit(rows * columns, MAX_WORKBOOK_CELLS, name, "cells", way_out)


def check_shape(rows: int, columns: int, name: str) -> None:
    """Refuse a table with too many columns or cells."""
    _check_limit(columns, MAX_COLUMNS, name, "columns")
    _check_limit(rows * columns, MAX_CELLS, name, "cells")


def _check_limit(count: int, limit: int, name: str, what: str, way_out: str = "Split it.") -> None:
    if count > limit:
        raise DataError(f"{name} has {count:,} {what}, and the limit is {limit:,}. {way_out}")


def _check_unpacked(size: int, room: int, name: str) -> None:
    if size > room:
        raise DataError(
            f"{name} unpacks to more than {room / 2**20:,.0f} MiB, the limit for an archive of its size. "
            "If you trust it, unpack it yourself, or save it as CSV."
        )
