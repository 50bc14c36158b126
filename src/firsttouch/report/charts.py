"""Plotly figures as plain dicts, which spare the time that its own classes spend on checking."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import are_dates, show_time, wall_clock
from firsttouch.compiled import Array
from firsttouch.plot.style import BLUE, GREY, GRID, INK, ORANGE, PURPLE, escape
from firsttouch.plot.style import Trace as Trace
from firsttouch.report.shell import Figure

FILTERED, PRIMARY, BENCHMARK, SECOND = BLUE, ORANGE, GREY, PURPLE
BAND, PALE = "rgba(0,114,178,0.14)", "rgba(0,114,178,0.35)"


def figure(
    traces: Sequence[Trace],
    *,
    x: dict[str, Any] | None = None,
    y: dict[str, Any] | None = None,
    **layout: Any,
) -> Figure:
    """A figure in the pages' style. `x` and `y` are settings of the axes."""
    both = {"gridcolor": GRID, "zerolinecolor": "#b9c1cb", "automargin": True, "ticklabelstandoff": 4}
    style = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 8, "r": 8, "t": 28, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "x unified",
        "height": 300,
        "xaxis": both | {"showgrid": False, "zeroline": False} | (x or {}),
        "yaxis": both | (y or {}),
    }
    return {"data": list(traces), "layout": style | layout}


def over_time(traces: Sequence[Trace], times: pl.Series, **layout: Any) -> Figure:
    """A figure whose hover gives the day, or the minute, and which names its last date."""
    hover = "%Y-%m-%d" if are_dates(times) else "%Y-%m-%d %H:%M"
    corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 0, "xanchor": "right", "yanchor": "top"}
    end = {"text": f"to {show_time(wall_clock(times)[-1])}", "showarrow": False, "yshift": -22, **corner}
    room = {"l": 8, "r": 8, "t": 28, "b": 44}
    return figure(traces, x=axis("", hover), annotations=[end], margin=room, **layout)


def axis(title: str = "", number_format: str = "", **more: Any) -> dict[str, Any]:
    """An axis with a title, whose hover labels have a d3 format such as ".2f", or ".3p" for a percentage."""
    titled = {"title": {"text": title, "standoff": 8, "font": {"size": 12}}} if title else {}
    ticks = {"tickformat": "~%"} if number_format.endswith(("%", "p")) else {}
    return titled | ticks | {"hoverformat": number_format} | more


def tick_text(text: str, longest: int) -> str:
    """A user's text for an axis. A long one loses its middle, to leave room for the chart."""
    half = longest // 2
    return escape(text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}")


def line(
    name: str, x: Any, y: Any, color: str, *, dash: str = "solid", width: float = 1.8, **more: Any
) -> Trace:
    """A line. Its name may be a user's text."""
    style = {"color": color, "width": width, "dash": dash}
    return {"type": "scatter", "mode": "lines", "name": escape(name), "x": x, "y": y, "line": style} | more


def bars(name: str, x: Any, y: Any, color: Any, **more: Any) -> Trace:
    """Bars. Their name may be a user's text."""
    return {"type": "bar", "name": escape(name), "x": x, "y": y, "marker": {"color": color}} | more


def error_bars(margins: Array) -> dict[str, Any]:
    """Error bars, for a trace's `error_x` or `error_y`."""
    return {"array": margins, "color": INK, "thickness": 1, "width": 2}


def vertical_line(x: float | None) -> dict[str, Any]:
    """A dotted line across a chart, for its `shapes`."""
    style = {"color": INK, "width": 1, "dash": "dot"}
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": style}


def thinned(series: Sequence[Array], most: int) -> Array:
    """About `most` positions: the first, the last, and each series' lowest and highest of every stretch."""
    count = len(series[0])
    if count <= most:
        return np.arange(count)
    length = -(-count * 2 * len(series) // most)
    starts = np.arange(0, count, length)
    kept = [np.array([0, count - 1])]
    for values in series:
        stretches = np.pad(values, (0, -count % length), "edge").reshape(-1, length)
        kept += [starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
    return np.unique(np.concatenate(kept))
