"""Trades drawn on their prices."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.types import BarsLike, ColumnLike, TableLike
from firsttouch.errors import DataError, SettingError, check_choice, some
from firsttouch.labels import barrier_level
from firsttouch.labels.labelling import price_panel
from firsttouch.labels.widths import is_single
from firsttouch.plot.style import BARRIER_COLORS, GREY, INK, axis_times, new_figure

_COLUMNS = ("bar", "bars_held", "side", "barrier", "entry_price", "exit_price", "realized_return")
_MOST_POINTS = 500_000


def trade(
    bars: BarsLike,
    trades: TableLike,
    row: int = 0,
    *,
    profit: float | ColumnLike | None = None,
    stop: float | ColumnLike | None = None,
    horizon: int | None = None,
    trail: float | ColumnLike | None = None,
    unit: str = "return",
    adjust: bool = True,
) -> go.Figure:
    """One trade in its box of barriers, as a Plotly figure.

    Args:
        bars: The bars that the trades were made from.
        trades: A table from `triple_barrier`.
        row: The trade's position in it.
        profit: As given to `triple_barrier`, like `stop`, `trail`, `unit` and `adjust`. Without the widths,
            only a barrier that the trade filled at is drawn.
        horizon: The bars up to which the box reaches; by default, the exit.

    >>> import firsttouch as ft
    >>> closes = [100, 101, 99, 103]
    >>> figure = ft.plot.trade(closes, ft.triple_barrier(closes, stop=0.01), 0, stop=0.01)
    """
    check_choice("unit", unit, ("return", "price"))
    panel = price_panel(bars, unit, adjust)
    table = _trades(trades, (*_COLUMNS, "entry_time"))
    if not -len(table) <= row < len(table):
        raise SettingError(f"row is {row}, but there are {len(table):,} trades.")
    table = table.slice(row, 1)
    one = table.row(0, named=True)
    if one["entry_price"] is None or one["bar"] is None:
        raise DataError(f"The trade in row {row} has no entry on these bars to draw. Choose another.")
    event = int(_event_rows(panel, table)[0])
    first, last = (
        event - int(one["bar"]),
        int(panel.starts[np.searchsorted(panel.starts, event, "right")]) - 1,
    )
    left, side, entry = min(event + int(one["bars_held"]), last), one["side"], one["entry_price"]
    at_entry = panel.locate(panel.codes_of(table, "trades"), table["entry_time"], "trades", "after")
    entered = max(int(at_entry[0]), event)
    end = min(max(left, event + horizon), last) if isinstance(horizon, int) else left
    margin = max(3, (end - event) // 4)
    shown = slice(max(first, event - margin), min(last, end + margin) + 1)

    def when(*rows: int) -> list[Any]:
        return axis_times(panel.time.gather(list(rows)))

    gain = one["realized_return"]
    result = "" if gain is None else format(gain, "+.4g" if unit == "price" else "+.2%")
    title = f"{one.get('symbol', '')} {'long' if side > 0 else 'short'}: {one['barrier']} {result}".strip()
    figure = new_figure(title, xaxis_rangeslider_visible=False)
    _draw_prices(figure, panel, shown)
    levels = [entry]
    for name, given in (("profit", profit), ("stop", stop)):
        if (width := _width_at(name, given, panel, event)) is not None:
            levels.append(barrier_level(entry, side, width, name, unit))
        elif one["barrier"] == name:
            levels.append(one["exit_price"])
        else:
            continue
        style = {"color": BARRIER_COLORS[name], "dash": "dash"}
        label = name if width is not None else f"{name} fill"
        figure.add_scatter(x=when(entered, end), y=levels[-1:] * 2, mode="lines", name=label, line=style)
    if (width := _width_at("trail", trail, panel, event)) is not None:
        full = panel.open is not None
        extremes: Any = (panel.high if side > 0 else panel.low) if full else panel.close
        start = event + 1 if full else entered + 1
        best = side * np.maximum.accumulate(side * np.append(entry, extremes[start:left]))
        path = barrier_level(best, side, width, "trail", unit)
        style = {"color": BARRIER_COLORS["trail"], "shape": "hvh"}
        figure.add_scatter(x=when(*range(start, left + 1)), y=path, mode="lines", name="trail", line=style)
    x0, x1 = when(entered, end)
    box = {"fillcolor": "rgba(0,114,178,0.06)", "line": {"color": GREY, "width": 1}, "layer": "below"}
    figure.add_shape(type="rect", x0=x0, x1=x1, y0=min(levels), y1=max(levels), **box)
    marker = {"size": 12, "color": INK, "symbol": "triangle-up" if side > 0 else "triangle-down"}
    figure.add_scatter(x=when(entered), y=[entry], mode="markers", name="entry", marker=marker)
    if one["exit_price"] is not None:
        marker = {"size": 12, "color": BARRIER_COLORS.get(one["barrier"], INK), "symbol": "x"}
        figure.add_scatter(x=when(left), y=[one["exit_price"]], mode="markers", name="exit", marker=marker)
    return figure


def labels(
    bars: BarsLike, trades: TableLike, *, symbol: str | int | None = None, adjust: bool = True
) -> go.Figure:
    """The closes of one symbol, with each event coloured by its label, as a Plotly figure.

    Args:
        bars: The bars that the trades were made from.
        trades: A table from `triple_barrier` or `fixed_horizon`.
        symbol: Which symbol to draw; by default, the first.

    >>> import firsttouch as ft
    >>> closes = [100, 101, 99, 103]
    >>> figure = ft.plot.labels(closes, ft.triple_barrier(closes, profit=0.02, stop=0.01))
    """
    panel = price_panel(bars, "price", adjust)
    names = [""] if panel.symbols is None else panel.symbols.cast(pl.String).to_list()
    if symbol is not None and str(symbol) not in names:
        raise SettingError(
            f"The bars have no symbol {symbol}. They have {some(names) or 'no symbol column'}."
        )
    code = 0 if symbol is None else names.index(str(symbol))
    first, stop = (int(edge) for edge in panel.starts[code : code + 2])
    if stop - first > _MOST_POINTS:
        raise DataError(f"{stop - first:,} bars are too many to draw. Give at most {_MOST_POINTS:,}.")
    table = _trades(trades, ("bar", "label")).drop_nulls(["bar", "label"])
    table = table.filter(panel.codes_of(table, "trades") == code)
    rows = _event_rows(panel, table)
    figure = new_figure(f"{names[code]} labels".strip())
    draw = figure.add_scattergl if stop - first > 10_000 else figure.add_scatter
    line = {"color": GREY, "width": 1}
    draw(
        x=axis_times(panel.time[first:stop]), y=panel.close[first:stop], mode="lines", name="close", line=line
    )
    for value, name, barrier in ((1, "+1", "profit"), (0, "0", "time"), (-1, "−1", "stop")):
        own = rows[table["label"].to_numpy() == value]
        marker = {"color": BARRIER_COLORS[barrier], "size": 6}
        x = axis_times(panel.time.gather(own))
        draw(x=x, y=panel.close[own], mode="markers", name=f"{name} ({len(own):,})", marker=marker)
    return figure


def _trades(trades: TableLike, needed: tuple[str, ...]) -> pl.DataFrame:
    table, _ = to_polars(trades, "trades", (*needed, "symbol"))
    require_columns(table, needed, "trades")
    return table.fill_nan(None)


def _event_rows(panel: Bars, table: pl.DataFrame) -> Any:
    codes = panel.codes_of(table, "trades")
    rows = panel.starts[codes] + table["bar"].cast(pl.Int64).to_numpy()
    if (codes < 0).any() or (rows >= panel.starts[codes + 1]).any():
        raise DataError("The trades were not made from these bars. Give the bars that were labelled.")
    return rows


def _width_at(name: str, width: Any, panel: Bars, row: int) -> float | None:
    if width is not None and not is_single(width):
        width = to_floats(panel.per_bar(width, name), name)[row]
    return float(width) if width is not None and np.isfinite(width) else None


def _draw_prices(figure: go.Figure, panel: Bars, shown: slice) -> None:
    x = axis_times(panel.time[shown])
    if panel.open is None:
        figure.add_scatter(x=x, y=panel.close[shown], mode="lines+markers", name="close", line_color=GREY)
        return
    figure.add_candlestick(
        x=x,
        **{name: getattr(panel, name)[shown] for name in ("open", "high", "low", "close")},
        increasing={"line": {"color": GREY, "width": 1}, "fillcolor": "white"},
        decreasing={"line": {"color": GREY, "width": 1}, "fillcolor": GREY},
        showlegend=False,
    )
