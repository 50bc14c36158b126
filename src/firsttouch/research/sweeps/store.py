"""A sweep's folder, which keeps each finished trial under the hash of all that it depends on."""

import json
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from firsttouch.io.writing import replacing
from firsttouch.research.sweeps.runner import TrialResult

FILES = ("trials.csv", "report.html")


def read_trial(folder: Path, key: str) -> TrialResult | None:
    """A stored result; None if there is none, or if it is damaged."""
    try:
        with _path(folder, key).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            statistics, notes = json.loads(archive["summary"].tobytes())
            return TrialResult(statistics, archive["returns"], archive["skill"], tuple(notes))
    except (OSError, ValueError, KeyError, EOFError, TypeError, NotImplementedError, BadZipFile):
        return None


def write_trial(folder: Path, key: str, result: TrialResult) -> None:
    """Store a result as a NumPy archive, which holds no pickle."""
    summary = np.frombuffer(json.dumps([result.statistics, result.notes]).encode(), np.uint8)
    with replacing(_path(folder, key)) as draft:
        np.savez(draft, summary=summary, returns=result.returns, skill=result.skill)


def _path(folder: Path, key: str) -> Path:
    return folder / "finished" / f"{key}.npz"
