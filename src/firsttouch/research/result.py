"""What a study gives, and its folder."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.bars import Caller
from firsttouch.errors import DataError
from firsttouch.io.writing import unguarded, write_table
from firsttouch.report.display import notebook_frame, result_text, terminal_width
from firsttouch.report.summary_table import summary_text
from firsttouch.settings import toml_text
from firsttouch.strategy.comparison import SUMMARY_SCHEMA, Comparison
from firsttouch.strategy.folder import (
    MANIFEST,
    check_free,
    checked_input,
    checksum,
    publishing,
    read_manifest,
    write_manifest,
)
from firsttouch.strategy.storing import reading, repeatable_settings, store_plan

_TABLES = {
    "summary": "summary.csv",
    "decisions": "decisions.parquet",
    "orders": "orders.parquet",
    "equity": "equity.parquet",
}
FILES = (*_TABLES.values(), "study.toml", "report.html")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The result of `ft.study`. Its tables are of the same kind as the bars, and a notebook shows its report.

    Attributes:
        answer: Whether the filter helped, in a sentence or two.
        heading: What was tested, and the costs that were assumed.
        notes: What else a reader should know, such as flaws in the data.
        benchmark: The benchmark's statistics, by the summary's names.
    """

    answer: str
    heading: str
    notes: tuple[str, ...]
    benchmark: dict[str, float]
    _tables: dict[str, pl.DataFrame]
    _source: Comparison | dict[str, bytes]
    """The run itself, or the files of a saved one."""

    @classmethod
    def of(cls, comparison: Comparison) -> "Study":
        told = comparison.answer, comparison.heading, comparison.notes, comparison.benchmark
        return cls(*told, comparison.tables(), comparison)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Study":
        """Open a saved study. Its tables come as Polars."""
        source = Path(folder).expanduser()
        manifest = read_manifest(source)
        if manifest.get("kind") != "study":
            raise DataError(f"{source} holds no study. Open a strategy with ft.Strategy.load.")
        with reading(source):
            inputs = [name for name in manifest["files"] if name not in FILES]
            paths = {name: source / name for name in (*FILES, MANIFEST)}
            paths |= {name: checked_input(source, name) for name in inputs}
            contents = {name: path.read_bytes() for name, path in paths.items()}
            tables = {
                name: pl.read_parquet(contents[file]) for name, file in _TABLES.items() if name != "summary"
            }
            summary = pl.read_csv(contents["summary.csv"], schema=SUMMARY_SCHEMA)
            tables["summary"] = summary.with_columns(
                primary=pl.Series([unguarded(name) for name in summary["primary"]])
            )
            told = str(manifest["answer"]), str(manifest["heading"]), tuple(map(str, manifest["notes"]))
            return cls(*told, dict(manifest["benchmark"]), tables, contents)

    @cached_property
    def summary(self) -> Any:
        """One row a scenario. Shares are fractions."""
        return self._caller.table(self._tables["summary"])

    @cached_property
    def decisions(self) -> Any:
        """One row for each scenario and tested signal."""
        return self._caller.table(self._tables["decisions"])

    @cached_property
    def orders(self) -> Any:
        """Every fill of every scenario."""
        return self._caller.table(self._tables["orders"])

    @cached_property
    def equity(self) -> Any:
        """Each scenario's equity at each close."""
        return self._caller.table(self._tables["equity"])

    def report(self) -> str:
        """The report, as one HTML page that needs no network."""
        return self._page

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the study's files. An earlier study there is replaced only once all of them are ready."""
        target = Path(folder).expanduser()
        check_free(target, FILES, "study")
        with publishing(target) as draft:
            if isinstance(self._source, Comparison):
                self._write(self._source, draft)
                return
            (draft / "inputs").mkdir()
            for name, content in self._source.items():
                (draft / name).write_bytes(content)

    def text(self, *more: str) -> str:
        """The table, the notes and any `more`, and last the answer."""
        table = summary_text(self._tables["summary"], self.benchmark, terminal_width())
        return result_text(self.heading, table, (*self.notes, *more), self.answer)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return notebook_frame(self.report())

    @property
    def _caller(self) -> Caller:
        return self._source.plan.data.caller if isinstance(self._source, Comparison) else Caller()

    @cached_property
    def _page(self) -> str:
        from firsttouch.report.page import study_page

        source = self._source
        return study_page(source) if isinstance(source, Comparison) else source["report.html"].decode()

    def _write(self, comparison: Comparison, draft: Path) -> None:
        stored = store_plan(comparison.plan, draft)
        for name, file in _TABLES.items():
            write_table(self._tables[name], draft / file)
        settings = toml_text(repeatable_settings(comparison.plan, stored))
        (draft / "study.toml").write_text(settings, encoding="utf-8")
        (draft / "report.html").write_text(self.report(), encoding="utf-8")
        outcome = {
            "features": comparison.feature_names,
            "answer": self.answer,
            "heading": self.heading,
            "notes": self.notes,
            "benchmark": {name: value if value == value else None for name, value in self.benchmark.items()},
            "decisions_checksum": checksum((draft / _TABLES["decisions"]).read_bytes()),
        }
        write_manifest(draft, {"kind": "study", **stored, **outcome})
