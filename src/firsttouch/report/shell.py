"""A page that needs no network: sections of charts and tables, and one selector for those that vary."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from firsttouch.compiled import Array

Figure = dict[str, Any]
"""Plotly's `data` and `layout` as plain dicts, which may hold NumPy arrays. Its texts are read as HTML."""


@dataclass(frozen=True)
class Chart:
    """A figure, drawn when the reader nears it. Its height is the layout's, or 340 pixels."""

    figure: Figure
    caption: str = ""
    wide: bool = False
    """Whether at most two share a row, as against three."""


@dataclass(frozen=True)
class Interval:
    """A cell that draws an estimate between its ends, beside a zero. Each is a share of the cell's width."""

    low: float
    estimate: float
    high: float
    zero: float
    tone: str = ""
    """A verdict, which gives the colour."""


@dataclass(frozen=True)
class Table:
    """Cells of text, the first row being the headings. The columns in `words` are flush left."""

    rows: Sequence[Sequence[str | Interval]]
    words: Sequence[int] = (0,)
    wraps: bool = False
    """Whether cells break into lines on a small screen. Otherwise the table scrolls."""
    narrow: bool = False
    """Whether it stands in a column beside its neighbours."""


Block = Chart | Table | str
"""A string is a paragraph of plain text."""


@dataclass(frozen=True)
class Section:
    """A title, one sentence on how to read it, and its blocks. Charts that follow each other share a row."""

    title: str
    reading: str
    blocks: Sequence[Block] = ()
    views: Mapping[str, Sequence[Block]] = field(default_factory=dict)
    """More blocks for each choice of the page's selector."""
    badge: str = ""
    """A warning beside the title, such as "hindsight"."""
    half: bool = False
    """Whether it shares a wide screen with its neighbour."""


def render(
    title: str,
    answer: str,
    sections: Sequence[Section],
    *,
    verdict: str = "",
    lead: Sequence[Block] = (),
    heading: str = "",
    notes: Sequence[str] = (),
    view: str = "",
) -> str:
    """The page, as HTML. Every string stays text, except inside figures.

    Args:
        title: What the page is, such as "Study of macd".
        answer: The finding in plain words, which comes first.
        sections: The rest, in order.
        verdict: "helps", "hurts" or "no evidence", shown above the answer.
        lead: What goes directly under the answer.
        heading: What was tested.
        notes: What else a reader should know.
        view: The selector's first choice.
    """
    figures: list[Figure] = []

    def register(figure: Figure) -> int:
        figures.append(figure)
        return len(figures) - 1

    return (
        _templates()
        .get_template("shell.html")
        .render(
            title=title,
            answer=answer,
            sections=sections,
            verdict=verdict,
            lead=lead,
            heading=heading,
            notes=notes,
            view=view,
            views=list(dict.fromkeys(name for section in sections for name in section.views)),
            register=register,
            packed=lambda: _packed(figures),
            plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
        )
    )


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("firsttouch.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _packed(figures: list[Figure]) -> str:
    """JSON that is safe inside a script element, with each distinct array written once."""
    arrays: dict[str, int] = {}

    def pooled(value: Array | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return {"pooled": arrays.setdefault(_array_text(value), len(arrays))}

    text = json.dumps(figures, default=pooled, separators=(",", ":"))
    # Python writes NaN and Infinity, which JSON lacks, so the page reads this as a script.
    return f'{{"figures":{text},"arrays":[{",".join(arrays)}]}}'.replace("<", "\\u003c")


def _array_text(values: Array) -> str:
    if values.dtype.kind == "f" and values.ndim == 1:
        numbers = (f"{value:.7g}" if math.isfinite(value) else "null" for value in values.tolist())
        return f"[{','.join(numbers)}]"
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, "auto")
    return json.dumps(values.tolist(), separators=(",", ":"))
