"""A folder of results, which is wholly the old result or wholly the new, whatever happens.

A result is written as a draft, and one rename makes the draft pending: from then on it is the folder's result.
The old files are then removed, and only after that do the new ones move in, so the two are never side by side.
Whoever next opens the folder finishes a move that was cut short.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from firsttouch.bars.forks import refuse_broken_fork
from firsttouch.errors import DataError, FirstTouchError, SettingError, some

FORMAT = 3
MANIFEST = "manifest.json"
EDITABLE = "study.toml"
"""The one file that a user may change. It is never read back."""

_PACKAGES = ("firsttouch", "numpy", "numba", "polars", "scikit-learn")
_NAME = re.compile(r"[a-z]+\.[a-z]+|inputs/[a-z]+-([0-9a-f]{16})\.[a-z]+")
# The folder may hold a user's own files too, so these have names that nobody else would choose.
_LOCK, _DRAFT, _PENDING = ".firsttouch-lock", ".firsttouch-draft", ".firsttouch-pending"
_REPLACED = ".replaced"
"""In a draft, the list of the earlier result's files that are to be removed."""


@dataclass(frozen=True, eq=False)
class Folder:
    """A saved result, read at one moment."""

    path: Path
    manifest: dict[str, Any]
    contents: dict[str, bytes]
    """Every file that the manifest lists, and the manifest itself."""

    def table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.contents[name])


def read_folder(path: str | os.PathLike[str]) -> Folder:
    """Read a folder that this version can open, and refuse a file that is not as it was written."""
    refuse_broken_fork()
    folder = Path(path).expanduser()
    with _up_to_date(folder), reading(folder):
        manifest = _read_manifest(folder)
        if manifest.get("checksum") not in (None, _own_checksum(manifest)):
            raise damaged(folder, f"{MANIFEST} has changed")
        contents = {MANIFEST: _located(folder, MANIFEST).read_bytes()}
        for name in _listed(folder, manifest):
            file, named = _located(folder, name), _NAME.fullmatch(name)
            if file.is_file():
                contents[name] = file.read_bytes()
            expected = manifest.get("checksums", {}).get(name) or (named and named[1])
            if name != EDITABLE and (
                name not in contents or expected not in (None, checksum(contents[name]))
            ):
                raise damaged(folder, f"{name} has changed or is missing")
    return Folder(folder, manifest, contents)


def write_manifest(draft: Path, content: dict[str, Any]) -> None:
    """Write the manifest of a draft whose other files are all there."""
    head = {"firsttouch_format": FORMAT, "versions": {name: version(name) for name in _PACKAGES}}
    files = _files_in(draft)
    checksums = {name: checksum((draft / name).read_bytes()) for name in files if "/" not in name}
    body = json.loads(json.dumps(content | {"files": files, "checksums": checksums}, default=str))
    text = json.dumps(head | body | {"checksum": _own_checksum(body)}, indent=2)
    (draft / MANIFEST).write_text(text + "\n", encoding="utf-8")


def add_input(draft: Path, name: str, content: bytes) -> str:
    """Store an input under a name that holds its checksum."""
    stem, ending = name.split(".")
    stored = f"inputs/{stem}-{checksum(content)}.{ending}"
    (draft / "inputs").mkdir(exist_ok=True)
    (draft / stored).write_bytes(content)
    return stored


def spare(draft: Path, names: Collection[str]) -> None:
    """Leave these files of the earlier result in place. No later result removes a file that it does not list."""
    replaced = (draft / _REPLACED).read_text(encoding="utf-8").split()
    (draft / _REPLACED).write_text("\n".join(one for one in replaced if one not in names), encoding="utf-8")


def checksum(content: bytes) -> str:
    """Enough to notice damage."""
    return hashlib.sha256(content).hexdigest()[:16]


def damaged(folder: Path, how: str) -> DataError:
    """The error for a folder that was changed or cut short."""
    return DataError(f"{folder} is damaged: {how}. Restore it from a copy, or run the study again.")


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turns a manifest that lacks what it should have, or a table that cannot be read, into a clear error."""
    try:
        yield
    except FirstTouchError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OSError, pl.exceptions.PolarsError) as error:
        raise damaged(folder, f"it cannot be read ({type(error).__name__}: {error})") from None


def locked(folder: Path) -> AbstractContextManager[Any]:
    """Keeps other processes from reading or changing the folder."""
    return FileLock(folder / _LOCK)


def new_folder(stem: str) -> Path:
    """Make the first of STEM-1, STEM-2 and so on that does not exist, so that no other process takes it."""
    number = 1
    while True:
        try:
            (folder := Path(f"{stem}-{number}")).mkdir()
            return folder
        except FileExistsError:
            number += 1


def check_free(folder: Path, names: Collection[str], kind: str) -> None:
    """Refuse a folder in which writing `names` would replace anything but an earlier result of that kind."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise SettingError(f"{folder} cannot be a folder: a file is in the way. Choose another.")
    if not os.access(nearest, os.W_OK):
        raise SettingError(f"You have no permission to write in {nearest}. Choose another folder.")
    with _up_to_date(folder):
        _replaceable(folder, names, kind)


@contextmanager
def publishing(folder: Path, names: Collection[str], kind: str) -> Iterator[Path]:
    """A draft folder to write the files `names`, inputs and a manifest into, which then replace an earlier result."""
    check_free(folder, names, kind)
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / _DRAFT
    with locked(folder):
        _finish(folder)
        earlier = _replaceable(folder, names, kind)
        try:
            draft.mkdir()
            (draft / _REPLACED).write_text("\n".join(earlier), encoding="utf-8")
            yield draft
            for name in (*_files_in(draft), _REPLACED):
                with (draft / name).open("ab") as file:
                    os.fsync(file.fileno())
            draft.replace(folder / _PENDING)
            _finish(folder)
        finally:
            _finish(folder)  # an interrupt leaves no draft, and no move half done


@contextmanager
def _up_to_date(folder: Path) -> Iterator[None]:
    """Hold the lock and finish any move. A folder that we cannot write is read where its files are."""
    shared = (any(folder.glob(".*lock")) or _pending(folder).exists()) and os.access(folder, os.W_OK)
    with locked(folder) if shared else nullcontext():
        if shared:
            _finish(folder)
        yield


def _finish(folder: Path) -> None:
    pending = _pending(folder)
    if (pending / _REPLACED).exists():
        for name in filter(_NAME.fullmatch, (pending / _REPLACED).read_text(encoding="utf-8").split()):
            (folder / name).unlink(missing_ok=True)
        (pending / _REPLACED).unlink()
    for name in sorted(_files_in(pending), key=MANIFEST.__eq__):
        (folder / name).parent.mkdir(exist_ok=True)
        (pending / name).replace(folder / name)
    for spent in (pending, folder / _DRAFT):
        shutil.rmtree(spent, ignore_errors=True)


def _pending(folder: Path) -> Path:
    """Where the files wait that have yet to move in. Version 0.2.0 used `.pending`, as a user may too."""
    old = folder / ".pending"
    with suppress(OSError):
        is_result = b'"firsttouch_format"' in (old / MANIFEST).read_bytes()
        is_moving = (old / _REPLACED).exists() or not (folder / MANIFEST).exists()
        # A result that a user saved under that name has a lock of its own.
        if is_result and is_moving and not any(old.glob(".*lock")):
            return old
    return folder / _PENDING


def _located(folder: Path, name: str) -> Path:
    return pending if (pending := _pending(folder) / name).exists() else folder / name


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(_located(folder, MANIFEST).read_bytes())
        written_as = int(manifest["firsttouch_format"])
    except (FileNotFoundError, NotADirectoryError):
        raise DataError(f"{folder} is no saved study or strategy: it has no {MANIFEST}.") from None
    except (ValueError, KeyError, TypeError):
        raise damaged(folder, f"{MANIFEST} cannot be read") from None
    if written_as > FORMAT:
        raise DataError(
            f"{folder} was saved in format {written_as} by a newer firsttouch, and this one reads up to "
            f"format {FORMAT}. Upgrade firsttouch."
        )
    return dict(manifest)


def _own_checksum(manifest: dict[str, Any]) -> str:
    """Of what a manifest says about the result, however its text is laid out."""
    body = {
        name: value
        for name, value in manifest.items()
        if name not in ("firsttouch_format", "versions", "checksum")
    }
    return checksum(json.dumps(body, sort_keys=True).encode())


def _listed(folder: Path, manifest: dict[str, Any]) -> list[str]:
    if strange := [name for name in manifest["files"] if not _NAME.fullmatch(name)]:
        raise damaged(folder, f"its manifest lists {some(strange)}")
    return list(manifest["files"])


def _replaceable(folder: Path, names: Collection[str], kind: str) -> list[str]:
    """The files of an earlier result of that kind, its manifest first."""
    try:
        manifest = _read_manifest(folder)
        ours = [MANIFEST, *_listed(folder, manifest)] if manifest["kind"] == kind else []
    except (DataError, KeyError, TypeError):
        ours = []
    if foreign := [
        name for name in (*names, MANIFEST) if name not in ours and os.path.lexists(folder / name)
    ]:
        raise SettingError(
            f"{folder} already has {some(foreign)}, which this would replace, and no saved {kind} there "
            "accounts for that. Choose another folder, or move it away."
        )
    return ours


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())
