"""A portfolio's best and worst trades, on their prices."""

from typing import Any

import numpy as np

from firsttouch import plot
from firsttouch.frames.times import show_time, wall_clock
from firsttouch.report.charts import Trace, figure, thinned
from firsttouch.report.shell import Block, Chart, Figure
from firsttouch.report.view import View
from firsttouch.walkforward import Candidates

_EACH_END = 2
_MOST_CANDLES = 120
_VALUES = ("y", "open", "high", "low", "close")
_ENDINGS = {
    "profit": "left at the profit barrier",
    "stop": "stopped out",
    "trail": "left at the trailing stop",
    "time": "left at the horizon",
    "signal": "left on a signal",
}


def extremes(view: View) -> list[Block]:
    """By return, among the positions that the portfolio took and closed."""
    candidates = view.scenario.candidates
    closed = view.scenario.backtest.positions.drop_nulls("realized_return")["trade"].to_numpy()
    returns = candidates.tested["realized_return"].to_numpy()[closed]
    # Ruin closes positions whose trades are still open.
    known = np.isfinite(returns)
    ranked = closed[known][np.argsort(-returns[known], kind="stable")].tolist()
    if not ranked:
        return ["The portfolio closed no trade."]
    best = ranked[: min(_EACH_END, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][::-1][:_EACH_END]
    ends = [
        *zip(("Best", "Second best"), best, strict=False),
        *zip(("Worst", "Second worst"), worst, strict=False),
    ]
    return [
        Chart(_drawn(candidates, row), f"{place}: {_caption(candidates, row)}", wide=True)
        for place, row in ends
    ]


def _caption(candidates: Candidates, row: int) -> str:
    table = candidates.plan.data.with_symbol(candidates.tested[row])
    trade = table.with_columns(wall_clock(table["entry_time"])).row(0, named=True)
    return (
        f"{trade['realized_return']:+.2%}, {'long' if trade['side'] > 0 else 'short'} {trade['symbol']} from "
        f"{show_time(trade['entry_time'])}, {_ENDINGS.get(trade['barrier'], trade['barrier'])}"
    )


def _drawn(candidates: Candidates, row: int) -> Figure:
    plan, trade = candidates.plan, candidates.tested[row]
    from_ledger = candidates.name == "ledger"
    widths = {} if from_ledger else candidates.widths(candidates.tested_rows[row])
    unit = "price" if plan.settings.unit == "price" else "return"
    drawn = plot.trade(plan.data.panel, trade, unit=unit, **widths)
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
