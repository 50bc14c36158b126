"""How a scenario's portfolio fared."""

import numpy as np

from firsttouch.bars.times import wall_clock
from firsttouch.compiled import Array
from firsttouch.report.charts import BAND, BENCHMARK, Trace, axis, bars, figure, line, thinned, upright
from firsttouch.report.shell import Block, Chart
from firsttouch.report.view import View
from firsttouch.research import analysis
from firsttouch.stats.jackknife import group_means
from firsttouch.verdict import random_filter_equity

_BASIS_POINTS = 10_000


def equity(view: View) -> list[Block]:
    scenario, curves = view.scenario, _curves(view)
    kept = thinned([values for _, values, _ in curves], view.most_points)
    times = _times(view, kept)
    traces = [line(name, times, values[kept], color) for name, values, color in curves]
    if scenario is not view.primary:
        trades = scenario.prepared, scenario.size, scenario.rank, scenario.rules
        random = random_filter_equity(
            *trades, count=view.reruns.random_filters, seed=view.pipeline.settings.seed
        )
        low, high = np.quantile(random[:, kept], (0.05, 0.95), axis=0)
        edge: Trace = {"width": 0, "legendgroup": "band", "legendrank": 2000, "hoverinfo": "skip"}
        traces[:0] = [
            line("Random filters, 5%", times, low, BAND, showlegend=False, **edge),
            line("Random filters", times, high, BAND, fill="tonexty", fillcolor=BAND, **edge),
        ]
    drawn = np.concatenate([trace["y"] for trace in traces])
    scale = "log" if 0 < 10 * drawn.min() < drawn.max() else "linear"
    y = axis("Equity, on a log scale" if scale == "log" else "", ",.2f", type=scale, tickformat=",~f")
    return [Chart(figure(traces, y=y, height=400))]


def drawdown(view: View) -> list[Block]:
    cash = view.scenario.rules.cash
    curves = [(name, analysis.drawdown(values, cash), color) for name, values, color in _curves(view)]
    kept = thinned([values for _, values, _ in curves], view.most_points)
    times = _times(view, kept)
    traces = [line(name, times, values[kept], color, width=1.3) for name, values, color in curves]
    return [Chart(figure(traces, y=axis("", ".3p")))]


def returns(view: View) -> list[Block]:
    cash, periods = view.scenario.rules.cash, view.long_periods
    traces = [
        bars(name, periods.names, analysis.period_gains(values, cash, periods.of_step), color)
        for name, values, color in _curves(view)
    ]
    return [Chart(figure(traces, x=axis(type="category"), y=axis("", ".3p")))]


def activity(view: View) -> list[Block]:
    periods, charts = view.short_periods, []
    times = periods.starts.to_numpy()
    dots: Trace = {"mode": "lines+markers", "marker": {"size": 4}}
    if view.scenario is not view.primary:
        name, scenario, color = view.portfolios[-1]
        shares = group_means(
            periods.of_step[view.steps], scenario.trades["accepted"].to_numpy(), len(periods)
        )
        accepted = line(name, times, shares, color, **dots)
        drawn = figure([accepted], y=axis("", ".0%", range=(-0.03, 1.03)), showlegend=True)
        charts.append(Chart(drawn, f"Signals accepted, each {periods.unit}"))
    traces = []
    for name, scenario, color in view.portfolios:
        exposure = np.asarray(scenario.backtest.exposure["exposure"])
        shares = group_means(periods.of_step, exposure, len(periods))
        traces.append(line(name, times, shares, color, **dots))
    drawn = figure(traces, y=axis("", ".0%", rangemode="tozero"), showlegend=True)
    return [*charts, Chart(drawn, f"Share of equity invested, each {periods.unit}")]


def slippage(view: View) -> list[Block]:
    assumed = view.scenario.rules.slippage
    moves = np.abs(view.scenario.trades["realized_return"].drop_nulls().to_numpy())
    # Trades that move a few basis points are all lost long before a stock's usual slippage.
    scale = 10 if len(moves) and np.median(moves) < 0.003 else 1
    slippages = sorted({assumed, *(points / (scale * _BASIS_POINTS) for points in view.reruns.slippages)})
    points = np.array(slippages) * _BASIS_POINTS
    traces = [
        line(name, points, analysis.by_slippage(scenario, slippages), color, mode="lines+markers")
        for name, scenario, color in view.portfolios
    ]
    x, y = axis("Slippage a fill, in basis points"), axis("Sharpe ratio", ".2f")
    return [Chart(figure(traces, x=x, y=y, shapes=[upright(assumed * _BASIS_POINTS)], showlegend=True))]


def _curves(view: View) -> list[tuple[str, Array, str]]:
    benchmark = "Benchmark", view.market.benchmark.growth * view.scenario.rules.cash, BENCHMARK
    return [benchmark, *((name, one.backtest.values, color) for name, one, color in view.portfolios)]


def _times(view: View, steps: Array) -> Array:
    return wall_clock(view.market.times.gather(steps)).to_numpy()
