"""The look that all figures share."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from firsttouch.bars.times import wall_clock

if TYPE_CHECKING:
    import plotly.graph_objects as go

Trace = dict[str, Any]

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, GRID = "#22272E", "#8B949E", "#E8EBEF"
BARRIER_COLORS = {
    **{"profit": GREEN, "stop": RED, "trail": ORANGE, "time": BLUE},
    **{"signal": PURPLE, "delisted": INK, "open": GREY, "skipped": GRID, "unfilled": GRID},
}
_AXIS = {"gridcolor": GRID, "zeroline": False, "automargin": True}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "color": INK},
        "colorway": [BLUE, ORANGE, GREEN, RED, PURPLE, SKY],
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "margin": {"l": 50, "r": 20, "t": 60, "b": 40},
        "title": {"x": 0.02},
    }
}


def escape(text: object) -> str:
    """Users' text, so that Plotly reads no tag, entity, template or formula in it."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def new_figure(title: str, traces: Sequence[Trace] = (), **layout: Any) -> "go.Figure":
    """A figure in the shared style. The title is escaped."""
    import plotly.graph_objects as go  # slow, and a report does without it

    return go.Figure(list(traces), {"template": _TEMPLATE, "title": {"text": escape(title)}, **layout})


def axis_times(times: pl.Series) -> list[Any]:
    """Times as the local clocks showed them, since Plotly knows no zones."""
    return wall_clock(times).to_list()
