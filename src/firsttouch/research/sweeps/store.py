"""A sweep's folder, which keeps each finished trial under the hash of all that it depends on."""

import json
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from firsttouch.io.writing import replacing
from firsttouch.research.sweeps.runner import TrialResult

FILES = ("trials.csv", "report.html")


@dataclass(frozen=True)
class Store:
    """One NumPy archive a trial, which holds no pickle."""

    folder: Path

    def get(self, key: str) -> TrialResult | None:
        """A stored result; None if there is none, or if it is damaged."""
        try:
            with self._path(key).open("rb") as file, np.load(file, allow_pickle=False) as archive:
                told = json.loads(archive["told"].tobytes())
                result = TrialResult(
                    told["statistics"], archive["returns"], archive["skill"], tuple(told["notes"])
                )
                return result if told["key"] == key else None
        except (OSError, ValueError, KeyError, EOFError, TypeError, NotImplementedError, BadZipFile):
            return None

    def put(self, key: str, result: TrialResult) -> None:
        told = json.dumps({"key": key, "statistics": result.statistics, "notes": result.notes}).encode()
        with replacing(self._path(key)) as draft:
            np.savez(draft, told=np.frombuffer(told, np.uint8), returns=result.returns, skill=result.skill)

    def _path(self, key: str) -> Path:
        return self.folder / "finished" / f"{key}.npz"
