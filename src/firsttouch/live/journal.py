"""The record of a strategy's live decisions: one line of JSON each, only ever added to."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from firsttouch.live.cache import LIVE
from firsttouch.live.latest import LatestRun
from firsttouch.research.saved.folder import checksum

_KEYS = ("time", "symbol", "side")
_NEEDED = frozenset((*_KEYS, "primary", "refit", "accepted", "score", "features"))
_UNNAMED = "unnamed"


def study_of(manifest: bytes) -> str:
    """What the lines call a folder's study. The versions that wrote formats 1 and 2 named none."""
    stored = json.loads(manifest)
    return str(stored.get("study") or (checksum(manifest) if stored["firsttouch_format"] > 2 else _UNNAMED))


@dataclass(eq=False)
class Journal:
    """One scenario's lines of a folder's journal. A process that is killed leaves at most one line cut short."""

    folder: Path
    primary: str
    refit: str
    study: str
    """Tells its decisions from those of another study that was saved in the folder."""
    _latest: dict[tuple[Any, ...], tuple[Any, ...]] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.folder / LIVE / "journal.jsonl"

    def record(self, latest: LatestRun, decided: pl.DataFrame, features: Sequence[str]) -> None:
        """Add those of some decisions that are on the newest bar, each with the features that the filter saw."""
        newest, lines = decided.filter(decided["signalled"] == latest.newest), []
        rows = newest.select("side", "score", "probability", "cutoff", "accepted", "size", "features")
        for symbol, row in zip(latest.symbols_at(newest["row"].to_numpy()), rows.to_dicts(), strict=True):
            values = (float(f"{value:.6g}") if value == value else None for value in row["features"])
            row["features"] = dict(zip(features, values, strict=True))
            lines.append({"time": latest.time.isoformat(), "symbol": symbol, **row})
        try:
            self.add(lines)
        except OSError as error:
            latest.notes.append(f"The journal was not written: {error}")

    def add(self, decisions: Iterable[Mapping[str, Any]]) -> None:
        """Write decisions down, except one that repeats this process's last for its symbol and side."""
        lines, latest = [], {}
        for one in decisions:
            key, answer = (one["symbol"], one["side"]), (one["time"], one["score"])
            if self._latest.get(key) != answer:
                latest[key] = answer
                lines.append(
                    json.dumps({"primary": self.primary, "refit": self.refit, **one, "study": self.study})
                )
        if not lines:
            return
        self.path.parent.mkdir(exist_ok=True)
        with FileLock(self.path.with_name(".journal.lock")), self.path.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                lines = lines if file.read(1) == b"\n" else ["", *lines]
            file.write("".join(f"{line}\n" for line in lines).encode())
        self._latest |= latest

    def read(self) -> tuple[list[dict[str, Any]], int, int]:
        """The last decision on each signal; the count of unreadable lines, and of other studies' decisions."""
        decisions, broken, others = dict[Any, Any](), 0, dict[Any, Any]()
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            try:
                one = json.loads(line)
            except ValueError:
                one = None
            if not (isinstance(one, dict) and one.keys() >= _NEEDED):
                broken += 1
            elif (one["primary"], one["refit"]) == (self.primary, self.refit):
                (decisions if one.get("study", _UNNAMED) == self.study else others)[_key(one)] = one
        return list(decisions.values()), broken, len(others)

    def take_over(self, other: "Journal") -> None:
        """Add the decisions of another folder's journal that this one lacks."""
        known = {_key(one) for one in self.read()[0]}
        self.add(one for one in other.read()[0] if _key(one) not in known)


def _key(decision: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(str(decision[key]) for key in _KEYS)
