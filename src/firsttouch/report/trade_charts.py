"""A portfolio's best and worst trades, on their prices."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch import plot
from firsttouch.bars.times import show_time, wall_clock
from firsttouch.report.charts import Trace, figure, thinned
from firsttouch.report.shell import Block, Chart, Figure
from firsttouch.report.view import View
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.steps.account import Scenario

_MOST_CANDLES = 120
_VALUES = ("y", "open", "high", "low", "close")
_ENDINGS = {
    "profit": "left at the profit barrier",
    "stop": "stopped out",
    "trail": "left at the trailing stop",
    "time": "left at the horizon",
    "signal": "left on a signal",
    "ruin": "closed when equity ran out",
}


def extremes(view: View) -> list[Block]:
    """By return before costs, among the positions that the portfolio took and closed."""
    ranked = _closed_trades(view.scenario).drop_nulls("realized_return")
    ranked = ranked.sort("realized_return", descending=True, maintain_order=True)
    if ranked.is_empty():
        return ["The portfolio closed no trade."]
    ends = [("Best", 0), ("Second best", 1), ("Worst", -1), ("Second worst", -2)]
    pipeline = view.pipeline
    return [
        Chart(_drawn(pipeline, ranked[place]), f"{name}: {_caption(pipeline, ranked[place])}", wide=True)
        for name, place in (ends if len(ranked) >= len(ends) else ends[::2][: len(ranked)])
    ]


def _closed_trades(scenario: Scenario) -> pl.DataFrame:
    """With each one's `row` in the panel. One that ruin cut short ends there, at the close."""
    panel = scenario.prepared.market.panel
    positions = scenario.backtest.positions.drop_nulls("exit_time")
    trades: pl.DataFrame = scenario.trades[positions["trade"]].with_columns(pl.col("barrier").cast(pl.String))
    rows = trades["row"].to_numpy()
    if not scenario.backtest.ruined:
        return trades
    last = panel.locate(panel.codes[rows], positions["exit_time"], "positions", "before")
    held, price = pl.Series(last - rows), pl.Series(panel.close[last])
    ending: dict[str, pl.Series | pl.Expr] = {
        "bars_held": held,
        "exit_price": price,
        "barrier": pl.lit("ruin"),
        "realized_return": trades["side"] * (price / trades["entry_price"] - 1),
    }
    cut = trades["exit_price"].is_null() | (held < trades["bars_held"])
    return trades.with_columns(
        pl.when(cut).then(new).otherwise(name).alias(name) for name, new in ending.items()
    )


def _caption(pipeline: Pipeline, trade: pl.DataFrame) -> str:
    table = pipeline.inputs.with_symbol(trade)
    one = table.with_columns(wall_clock(table["entry_time"])).row(0, named=True)
    return (
        f"{one['realized_return']:+.2%}, {'long' if one['side'] > 0 else 'short'} {one['symbol']} from "
        f"{show_time(one['entry_time'])}, {_ENDINGS.get(one['barrier'], one['barrier'])}"
    )


def _drawn(pipeline: Pipeline, trade: pl.DataFrame) -> Figure:
    own = pipeline.exits.widths(trade["row"].to_numpy())
    widths = {name: width.item() for name, width in own.items() if np.isfinite(width[0])}
    drawn = plot.trade(pipeline.inputs.bars, trade, unit=pipeline.exits.unit, **widths)
    box = drawn.layout.shapes[0].to_plotly_json()
    # On a side with no barrier, the box reaches to the exit.
    if not {"profit", "stop"} <= set(widths):
        prices = box["y0"], box["y1"], trade["exit_price"][0]
        box |= {"y0": min(prices), "y1": max(prices)}
    traces = [_lightened(trace.to_plotly_json()) for trace in drawn.data]
    box |= {edge: str(box[edge]) for edge in ("x0", "x1")}
    x = {"rangeslider": {"visible": False}}
    return figure(traces, x=x, shapes=[box], height=250, hovermode="closest")


def _lightened(trace: Trace) -> Trace:
    """The trace with arrays for its values, and with bars merged if they are too many to see."""
    values: dict[str, Any] = {name: np.asarray(trace[name]) for name in _VALUES if name in trace}
    values["x"] = np.array(trace["x"], "datetime64[ms]")
    if trace["type"] != "candlestick":
        kept = thinned([values["y"]], 2 * _MOST_CANDLES)
        return trace | {name: part[kept] for name, part in values.items()}
    count = len(values["x"])
    firsts = np.arange(0, count, -(-count // _MOST_CANDLES))
    return trace | {
        "x": values["x"][firsts],
        "open": values["open"][firsts],
        "high": np.maximum.reduceat(values["high"], firsts),
        "low": np.minimum.reduceat(values["low"], firsts),
        "close": values["close"][np.append(firsts[1:], count) - 1],
    }
