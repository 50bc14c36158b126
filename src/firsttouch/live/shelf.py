"""What a strategy keeps in its folder while it is live. Saving the folder again leaves these files alone."""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from filelock import FileLock

from firsttouch.bars import Bars, as_bars
from firsttouch.compiled import Array
from firsttouch.io.writing import replacing
from firsttouch.research.saved.folder import checksum
from firsttouch.version import __version__

LIVE = "live"
_FILTERS_KEPT = 100


@dataclass(frozen=True)
class Shelf:
    """The bars seen since the folder was saved, fitted filters, and the last known positions.

    All can be had again, so a file that is damaged counts as missing.
    """

    folder: Path
    saved_as: str
    """The checksum of the manifest, so that nothing serves another study that is saved in the same place."""
    scenario: str
    writes: bool

    @classmethod
    def of(cls, folder: Path, manifest: bytes, primary: str, refit: str, *, writes: bool) -> "Shelf":
        scenario = checksum(f"{primary} {refit}".encode())
        return cls(folder / LIVE, checksum(manifest), scenario, writes and os.access(folder, os.W_OK))

    def bars(self) -> Bars | None:
        with suppress(OSError, pl.exceptions.PolarsError):
            return as_bars(pl.read_parquet(self._bars.read_bytes()), by_name=True, positive=False).detached()
        return None

    def keep_bars(self, bars: Bars) -> None:
        """Another process may follow other symbols, so each symbol keeps the bars that reach further."""
        if not self.writes:
            return
        self.folder.mkdir(exist_ok=True)
        with FileLock(self.folder / ".bars.lock"):
            table = bars.to_frame()
            if (kept := self.bars()) is not None:
                both = pl.concat(
                    [one.with_columns(ours=one is table) for one in (table, kept.to_frame())],
                    how="diagonal_relaxed",
                )
                picked = pl.col("ours") == pl.col("ours").get(pl.col("time").arg_max())
                table = both.filter(picked if bars.symbols is None else picked.over("symbol")).drop("ours")
                if "raw_close" in table.columns:
                    table = table.with_columns(pl.col("raw_close").fill_null(pl.col("close")))
            with replacing(self._bars) as draft:
                table.write_parquet(draft, compression="lz4")
            for other in set(self.folder.glob("bars-*.parquet")) - {self._bars}:
                other.unlink()

    def filter(self, key: object) -> dict[str, Array] | None:
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
            return dict(np.load(io.BytesIO(self._filter(key).read_bytes()), allow_pickle=False))
        return None

    def keep_filter(self, key: object, arrays: Mapping[str, Array]) -> None:
        if not self.writes:
            return
        with replacing(self._filter(key)) as draft:
            np.savez(draft, allow_pickle=False, **arrays)
        with suppress(FileNotFoundError):  # another process is clearing up too
            for old in sorted(self.folder.glob("filter-*.npz"), key=os.path.getmtime)[:-_FILTERS_KEPT]:
                old.unlink()

    def quantities(self) -> dict[str, float] | None:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            return {name: float(held) for name, held in json.loads(self._quantities.read_bytes()).items()}
        return None

    def keep_quantities(self, quantities: Mapping[str, float]) -> None:
        if self.writes:
            with replacing(self._quantities) as draft:
                draft.write_text(json.dumps(quantities), encoding="utf-8")

    @property
    def _bars(self) -> Path:
        return self.folder / f"bars-{self.saved_as}.parquet"

    @property
    def _quantities(self) -> Path:
        return self.folder / f"held-{self.scenario}.json"

    def _filter(self, key: object) -> Path:
        return (
            self.folder
            / f"filter-{checksum(repr((__version__, self.saved_as, self.scenario, key)).encode())}.npz"
        )
