"""A folder of results: its manifest, and replacing its files without ever losing an earlier result."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from firsttouch.errors import DataError, SettingError, some

FORMAT = 1
MANIFEST = "manifest.json"

_PACKAGES = ("firsttouch", "numpy", "numba", "polars", "scikit-learn")
_INPUT = re.compile(r"inputs/[a-z]+-([0-9a-f]{16})\.(parquet|json)")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of a folder that this version can open."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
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


def write_manifest(draft: Path, content: dict[str, Any]) -> None:
    """Write the manifest of a draft whose other files are all there."""
    head = {"firsttouch_format": FORMAT, "versions": {name: version(name) for name in _PACKAGES}}
    text = json.dumps(head | content | {"files": _files_in(draft)}, indent=2, default=str)
    (draft / MANIFEST).write_text(text + "\n", encoding="utf-8")


def damaged(folder: Path, how: str) -> DataError:
    """The error for a folder that was changed or cut short."""
    return DataError(f"{folder} is damaged: {how}. Restore it from a copy, or run the study again.")


def add_input(draft: Path, name: str, content: bytes) -> str:
    """Store an input under a name that holds its checksum, so that a new one never overwrites an old one."""
    stem, ending = name.split(".")
    stored = f"inputs/{stem}-{checksum(content)}.{ending}"
    (draft / "inputs").mkdir(exist_ok=True)
    (draft / stored).write_bytes(content)
    return stored


def checked_input(folder: Path, stored: str) -> Path:
    """The path of an input that is inside the folder, and as it was written."""
    match, path = _INPUT.fullmatch(stored), folder / stored
    if not match or not path.is_file() or checksum(path.read_bytes()) != match[1]:
        raise damaged(folder, f"{stored} is missing or has changed")
    return path


def check_free(folder: Path, names: Collection[str], kind: str) -> None:
    """Refuse a folder in which writing `names` would replace anything but an earlier result of that kind."""
    if not next(path for path in (folder, *folder.resolve().parents) if path.exists()).is_dir():
        raise SettingError(f"{folder} cannot be a folder: a file is in the way. Choose another.")
    ours = _written_before(folder, kind)
    if foreign := [
        name for name in (*names, MANIFEST) if name not in ours and os.path.lexists(folder / name)
    ]:
        raise SettingError(
            f"{folder} already has {some(foreign)}, which this would replace, and no saved {kind} there "
            "accounts for that. Choose another folder, or move it away."
        )


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """A draft folder, whose files replace an earlier result only once all of them are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".firsttouch-") as work:
        draft, backup = Path(work, "draft"), Path(work, "backup")
        draft.mkdir()
        yield draft
        # Inputs go first and the manifest next, so that whichever manifest is there has all of its inputs.
        names = sorted(_files_in(draft), key=lambda name: (not _INPUT.fullmatch(name), name != MANIFEST))
        kind = read_manifest(draft)["kind"]
        check_free(folder, [name for name in names if not _INPUT.fullmatch(name)], kind)
        earlier = _written_before(folder, kind)
        _swap_in(draft, folder, backup, names)
        for name in earlier - set(names):
            if _INPUT.fullmatch(name):
                (folder / name).unlink(missing_ok=True)


def _swap_in(draft: Path, folder: Path, backup: Path, names: list[str]) -> None:
    for name in names:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).parent.mkdir(exist_ok=True)
        if (folder / name).exists():
            shutil.copy2(folder / name, backup / name)
    try:
        for name in names:
            (draft / name).replace(folder / name)
    except BaseException:
        for name in reversed([name for name in names if not (draft / name).exists()]):
            if (backup / name).exists():
                (backup / name).replace(folder / name)
            else:
                (folder / name).unlink()
        raise


def _written_before(folder: Path, kind: str) -> set[str]:
    try:
        manifest = read_manifest(folder)
        return {MANIFEST, *manifest["files"]} if manifest["kind"] == kind else set()
    except (DataError, KeyError, TypeError):
        return set()


def _files_in(draft: Path) -> list[str]:
    return sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())


def checksum(content: bytes) -> str:
    """Enough to notice damage."""
    return hashlib.sha256(content).hexdigest()[:16]
