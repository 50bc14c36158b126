"""What a study gives, and its folder."""

import os
import shutil
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from html import escape
from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.errors import DataError
from firsttouch.files import write_table
from firsttouch.frames import Origin
from firsttouch.report.summary_table import summary_text
from firsttouch.settings import toml_text
from firsttouch.strategy.comparison import SUMMARY_SCHEMA, Comparison
from firsttouch.strategy.folder import (
    MANIFEST,
    check_free,
    checked_input,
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
    _html: Callable[[], str]
    _write: Callable[["Study", Path], None]
    _origin: Origin = field(default_factory=Origin)

    @classmethod
    def of(cls, comparison: Comparison) -> "Study":
        def html() -> str:
            from firsttouch.report.page import study_page

            return study_page(comparison)

        def write(study: Study, draft: Path) -> None:
            stored = store_plan(comparison.plan, draft)
            for name, file in _TABLES.items():
                write_table(study._tables[name], draft / file)
            settings = toml_text(repeatable_settings(comparison.plan, stored))
            (draft / "study.toml").write_text(settings, encoding="utf-8")
            (draft / "report.html").write_text(study.report(), encoding="utf-8")
            told = {"answer": study.answer, "heading": study.heading, "notes": study.notes}
            benchmark = {name: value if value == value else None for name, value in study.benchmark.items()}
            outcome = told | {"benchmark": benchmark, "features": comparison.feature_names}
            write_manifest(draft, {"kind": "study", **stored, **outcome})

        data = comparison.plan.data
        told = comparison.answer, comparison.heading, comparison.notes, comparison.benchmark
        return cls(*told, comparison.tables(), cache(html), write, Origin(data.kind, None, data.time_dtype))  # type: ignore[arg-type]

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
            tables["summary"] = summary.with_columns(pl.col("primary").str.replace(r"^'('*[=+\-@])", "$1"))
            told = manifest["answer"], manifest["heading"], tuple(manifest["notes"]), manifest["benchmark"]

        def write(study: Study, draft: Path) -> None:
            (draft / "inputs").mkdir()
            for name, content in contents.items():
                (draft / name).write_bytes(content)

        return cls(*told, tables, contents["report.html"].decode, write)

    @cached_property
    def summary(self) -> Any:
        """One row a scenario. Shares are fractions."""
        return self._origin.table(self._tables["summary"])

    @cached_property
    def decisions(self) -> Any:
        """One row for each scenario and tested signal."""
        return self._origin.table(self._tables["decisions"])

    @cached_property
    def orders(self) -> Any:
        """Every fill of every scenario."""
        return self._origin.table(self._tables["orders"])

    @cached_property
    def equity(self) -> Any:
        """Each scenario's equity at each close."""
        return self._origin.table(self._tables["equity"])

    def report(self) -> str:
        """The report, as one HTML page that needs no network."""
        return self._html()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the study's files. An earlier study there is replaced only once all of them are ready."""
        target = Path(folder).expanduser()
        check_free(target, FILES, "study")
        with publishing(target) as draft:
            self._write(self, draft)

    def text(self, *more: str) -> str:
        """The table, the notes and any `more`, and last the answer."""
        width = min(shutil.get_terminal_size((100, 24)).columns, 110)

        def wrapped(*paragraphs: str) -> str:
            keep_whole: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
            return "\n".join(textwrap.fill(paragraph, width, **keep_whole) for paragraph in paragraphs)

        table = summary_text(self._tables["summary"], self.benchmark, width)
        parts = wrapped(self.heading), table, wrapped(*self.notes, *more), wrapped(self.answer)
        return "\n\n".join(part for part in parts if part)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:80vh;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.report())}"></iframe>'
