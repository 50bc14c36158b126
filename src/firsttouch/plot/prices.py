"""Trades drawn on their prices."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.types import BarsLike, ColumnLike, TableLike
from firsttouch.errors import DataError, SettingError, check_choice, some
from firsttouch.labels import barrier_level
from firsttouch.labels.labelling import price_panel
from firsttouch.labels.widths import is_single
from firsttouch.plot.style import BARRIER_COLORS, GREY, INK, Trace, axis_times, new_figure

if TYPE_CHECKING:
    import plotly.graph_objects as go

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
) -> "go.Figure":
    """One trade in its box of barriers, as a Plotly figure.

    Args:
        bars: The bars that the trades were made from.
        trades: A table from `triple_barrier`.
        row: The trade's position in it.
        profit: As given to `triple_barrier`, like `stop`, `trail`, `unit` and `adjust`. Without the widths,
            only a barrier that the trade filled at is drawn.
        horizon: The bars up to which the box reaches; by default, the exit.

    Examples:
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
    given = {"profit": profit, "stop": stop, "trail": trail}
    widths = {name: _width_at(name, width, panel, event) for name, width in given.items()}
    traces, box = trade_drawing(panel, table, widths, unit, horizon)
    gain = one["realized_return"]
    result = "" if gain is None else format(gain, "+.4g" if unit == "price" else "+.2%")
    title = f"{one.get('symbol', '')} {'long' if one['side'] > 0 else 'short'}: {one['barrier']} {result}"
    return new_figure(title.strip(), traces, shapes=[box], xaxis_rangeslider_visible=False)


def trade_drawing(
    panel: Bars, trade: pl.DataFrame, widths: Mapping[str, float | None], unit: str, horizon: Any = None
) -> tuple[list[Trace], dict[str, Any]]:
    """The traces and the box of a table's only trade, as plain dicts."""
    one, event = trade.row(0, named=True), int(_event_rows(panel, trade)[0])
    first, last = event - int(one["bar"]), int(panel.starts[panel.codes[event] + 1]) - 1
    left, side, entry = min(event + int(one["bars_held"]), last), one["side"], one["entry_price"]
    at_entry = panel.locate(panel.codes[[event]], trade["entry_time"], "trades", "after")
    entered = max(int(at_entry[0]), event)
    end = min(max(left, event + horizon), last) if isinstance(horizon, int) else left
    margin = max(3, (end - event) // 4)
    # The exit_price of a trade that scaled is a mean, at which nothing filled.
    later = (one.get("fills") or [])[1:]
    if later and one["exit_price"] is not None:
        one["exit_price"] = later.pop()["price"]

    def scatter(name: str, rows: Sequence[int], y: Any, **style: Any) -> Trace:
        x, mode = axis_times(panel.time.gather(list(rows))), "lines" if "line" in style else "markers"
        return {"type": "scatter", "name": name, "mode": mode, "x": x, "y": y, **style}

    traces = [_prices(panel, slice(max(first, event - margin), min(last, end + margin) + 1))]
    levels = [entry]
    for name in ("profit", "stop"):
        if (width := widths.get(name)) is not None:
            level, label = barrier_level(entry, side, width, name, unit), name
        elif one["barrier"] == name:
            level, label = one["exit_price"], f"{name} fill"
        else:
            # On a side with no barrier, the box reaches to the exit.
            levels.append(entry if one["exit_price"] is None else one["exit_price"])
            continue
        levels.append(level)
        style = {"color": BARRIER_COLORS[name], "dash": "dash"}
        traces.append(scatter(label, (entered, end), [level] * 2, line=style))
    if (width := widths.get("trail")) is not None:
        full = panel.open is not None
        extremes: Any = (panel.high if side > 0 else panel.low) if full else panel.close
        start = max(event + 1, entered) if full else entered + 1
        best = side * np.maximum.accumulate(side * np.append(entry, extremes[start:left]))
        path = barrier_level(best, side, width, "trail", unit)
        style = {"color": BARRIER_COLORS["trail"], "shape": "hvh"}
        traces.append(scatter("trail", range(start, left + 1), path, line=style))
    marker = {"size": 12, "color": INK, "symbol": "triangle-up" if side > 0 else "triangle-down"}
    traces.append(scatter("entry", [entered], [entry], marker=marker))
    if later:
        fills = pl.DataFrame(later)
        rows = panel.locate(panel.codes[[event] * len(later)], fills["time"], "trades", "before")
        traces.append(scatter("scaled", rows.tolist(), fills["price"].to_list(), marker={"color": INK}))
    if one["exit_price"] is not None:
        marker = {"size": 12, "color": BARRIER_COLORS.get(one["barrier"], INK), "symbol": "x"}
        traces.append(scatter("exit", [left], [one["exit_price"]], marker=marker))
    x0, x1 = axis_times(panel.time.gather([entered, end]))
    look = {"fillcolor": "rgba(0,114,178,0.06)", "line": {"color": GREY, "width": 1}, "layer": "below"}
    return traces, {"type": "rect", "x0": x0, "x1": x1, "y0": min(levels), "y1": max(levels), **look}


def labels(
    bars: BarsLike, trades: TableLike, *, symbol: str | int | None = None, adjust: bool = True
) -> "go.Figure":
    """The closes of one symbol, with each event coloured by its label, as a Plotly figure.

    Args:
        bars: The bars that the trades were made from.
        trades: A table from `triple_barrier` or `fixed_horizon`.
        symbol: Which symbol to draw; by default, the first.

    Examples:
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
    first, end_row = (int(edge) for edge in panel.starts[code : code + 2])
    if end_row - first > _MOST_POINTS:
        raise DataError(f"{end_row - first:,} bars are too many to draw. Give at most {_MOST_POINTS:,}.")
    table = _trades(trades, ("bar", "label")).drop_nulls(["bar", "label"])
    table = table.filter(panel.codes_of(table, "trades") == code)
    rows = _event_rows(panel, table)
    figure = new_figure(f"{names[code]} labels".strip())
    draw = figure.add_scattergl if end_row - first > 10_000 else figure.add_scatter
    line = {"color": GREY, "width": 1}
    draw(
        x=axis_times(panel.time[first:end_row]),
        y=panel.close[first:end_row],
        mode="lines",
        name="close",
        line=line,
    )
    for value, name, barrier in ((1, "+1", "profit"), (0, "0", "time"), (-1, "−1", "stop")):
        own = rows[table["label"].to_numpy() == value]
        marker = {"color": BARRIER_COLORS[barrier], "size": 6}
        x = axis_times(panel.time.gather(own))
        draw(x=x, y=panel.close[own], mode="markers", name=f"{name} ({len(own):,})", marker=marker)
    return figure


def _trades(trades: TableLike, needed: tuple[str, ...]) -> pl.DataFrame:
    table, _ = to_polars(trades, "trades", (*needed, "symbol", "fills"))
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


def _prices(panel: Bars, shown: slice) -> Trace:
    x = axis_times(panel.time[shown])
    if panel.open is None:
        closes = {"x": x, "y": panel.close[shown], "line": {"color": GREY}}
        return {"type": "scatter", "mode": "lines+markers", "name": "close", **closes}
    line = {"color": GREY, "width": 1}
    return {
        "type": "candlestick",
        "name": "price",
        "x": x,
        **{name: getattr(panel, name)[shown] for name in ("open", "high", "low", "close")},
        "increasing": {"line": line, "fillcolor": "rgba(0,0,0,0)"},
        "decreasing": {"line": line, "fillcolor": GREY},
        "showlegend": False,
    }
