"""A splitter's folds along the time axis."""

from typing import TYPE_CHECKING, Any

import numpy as np

from firsttouch.bars import to_polars
from firsttouch.bars.convert import require_columns
from firsttouch.bars.times import as_times, to_timestamps
from firsttouch.bars.types import TableLike
from firsttouch.plot.style import BLUE, GRID, ORANGE, axis_times, new_figure

if TYPE_CHECKING:
    import plotly.graph_objects as go


def folds(splitter: Any, trades: TableLike) -> "go.Figure":
    """Which events each split trains on, tests on and leaves out, as a Plotly figure.

    Args:
        splitter: Any scikit-learn splitter.
        trades: The trades that it splits.

    Examples:
        >>> import firsttouch as ft
        >>> trades = ft.triple_barrier(list(range(100, 160)), horizon=3)
        >>> figure = ft.plot.folds(ft.PurgedKFold(trades, n_splits=3), trades)
    """
    table, _ = to_polars(trades, "trades", ("time",))
    require_columns(table, ["time"], "trades")
    times = as_times(table["time"], "The trades' time")
    _, firsts, moments = np.unique(to_timestamps(times), return_index=True, return_inverse=True)
    parts = (("left out", GRID), ("train", BLUE), ("test", ORANGE))
    lines: list[tuple[list[Any], list[Any]]] = [([], []) for _ in parts]
    for number, (train, test) in enumerate(splitter.split(np.empty((len(times), 0))), 1):
        role = np.zeros(len(firsts), np.int8)
        role[moments[train]], role[moments[test]] = 1, 2
        starts = np.flatnonzero(np.diff(role, prepend=-1))
        edges = axis_times(times.gather(firsts[np.append(starts, len(firsts) - 1)]))
        for run, start in enumerate(starts):
            x, y = lines[role[start]]
            x += [edges[run], edges[run + 1], None]
            y += [number, number, None]
    axis = {"title": "split", "autorange": "reversed", "dtick": 1, "showgrid": False}
    figure = new_figure(type(splitter).__name__, yaxis=axis)
    for (name, color), (x, y) in zip(parts, lines, strict=True):
        figure.add_scatter(x=x, y=y, mode="lines", name=name, line={"color": color, "width": 14})
    return figure
