"""How a result shows itself: as text in a terminal, and as its page in a notebook."""

import shutil
import textwrap
from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any


def terminal_width() -> int:
    """The terminal's columns, up to a line that is still easy to read."""
    return min(shutil.get_terminal_size((100, 24)).columns, 110)


def number_text(value: Any, style: str) -> str:
    """A value in a format such as ".1%"; empty if it is missing."""
    return "" if value is None or value != value else format(value, style)


def bars_text(count: float) -> str:
    return "1 bar" if count == 1 else f"{count:,.10g} bars".replace("nan bars", "")


def aligned(rows: Sequence[Sequence[str]], left: Sequence[bool], width: int = 100) -> str:
    """Rows as lines of text, under a ruled heading. Columns move closer if they do not fit the width."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(left))]
    gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= width else " "
    lines = [
        gap.join(
            cell.ljust(size) if flush else cell.rjust(size)
            for cell, size, flush in zip(row, widths, left, strict=True)
        )
        for row in (rows[0], ["-" * size for size in widths], *rows[1:])
    ]
    return "\n".join(line.rstrip() for line in lines)


def result_text(
    heading: str, table: str, notes: Sequence[str], answer: str, advice: Sequence[str] = ()
) -> str:
    """The parts in that order, with the prose wrapped. Paths and notes of several lines are kept whole."""
    wrapper = partial(textwrap.TextWrapper, terminal_width(), break_long_words=False, break_on_hyphens=False)
    fill = wrapper().fill
    messages = "\n".join(f"{note}\n" if "\n" in note else fill(note) for note in notes if note)
    parts = fill(heading), table, messages.rstrip(), fill(answer)
    item = wrapper(initial_indent="- ", subsequent_indent="  ").fill
    what_now = "\n".join(("What now?", *(item(paragraph) for paragraph in advice))) if advice else ""
    return "\n\n".join(part for part in (*parts, what_now) if part)


def notebook_frame(page: str) -> str:
    """A page in a frame of its own, so that its styles and scripts cannot touch the notebook."""
    frame = 'sandbox="allow-scripts" style="width:100%;height:80vh;border:0"'
    return f'<iframe {frame} srcdoc="{escape(page)}"></iframe>'
