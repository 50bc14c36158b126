"""How well a scenario's filter told good signals from bad ones."""

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.plot.style import escape
from firsttouch.report.charts import (
    BENCHMARK,
    FILTERED,
    PALE,
    PRIMARY,
    SECOND,
    axis,
    bars,
    figure,
    line,
    upright,
    whiskers,
)
from firsttouch.report.shell import Block, Chart
from firsttouch.report.view import View
from firsttouch.research import analysis
from firsttouch.stats.jackknife import by_quantile

_FEATURES_SHOWN = 14
_LONGEST_NAME = 28
_NO_CLOSED_TRADE = "No tested signal's trade has closed, so there is nothing to show."
_ONE_OUTCOME = "This needs both winners and losers among the closed trades."


def deciles(view: View) -> list[Block]:
    returns = view.scenario.trades["realized_return"].to_numpy()
    table = by_quantile(_column(view, "score"), returns, view.steps)
    if table.is_empty():
        return [_NO_CLOSED_TRADE]
    decile, count, _, mean, margin = (column.to_numpy() for column in table)
    hover = {"customdata": count, "hovertemplate": "%{y} on %{customdata:,} signals<extra></extra>"}
    traces = [
        bars("Mean return", decile, mean, FILTERED, error_y=whiskers(margin), **hover),
        line("All signals", (0.5, 10.5), [np.average(mean, weights=count)] * 2, PRIMARY, hoverinfo="skip"),
    ]
    return [Chart(figure(traces, x=axis("Tenth of the scores, lowest first", dtick=1), y=axis("", ".3p")))]


def calibration(view: View) -> list[Block]:
    table = by_quantile(_column(view, "probability"), _column(view, "won"), view.steps)
    if table.is_empty():
        return [_NO_CLOSED_TRADE]
    _, _, probability, won, margin = (column.to_numpy() for column in table)
    ends = [max(probability[0] - 0.02, 0.0), min(probability[-1] + 0.02, 1.0)]
    traces = [
        line("Share that won", probability, won, FILTERED, mode="lines+markers", error_y=whiskers(margin)),
        line("Perfect", ends, ends, BENCHMARK, dash="dash", width=1.2, hoverinfo="skip"),
    ]
    y = axis("", ".1%", autorangeoptions={"clipmin": -0.02, "clipmax": 1.02})
    return [Chart(figure(traces, x=axis("Probability given", ".1%"), y=y))]


def cutoffs(view: View) -> list[Block]:
    settings = view.pipeline.settings
    table = analysis.by_cutoff(view.pipeline, view.scenario.refit, view.reruns.cutoffs)
    cutoff, precision, recall, sharpe = (column.to_numpy() for column in table)
    by_share = settings.threshold is None
    x = axis("Share of signals to keep", ".0%") if by_share else axis("Threshold on the probability", ".1%")
    chosen = [upright(settings.keep if by_share else settings.threshold)]
    quality = [line("Precision", cutoff, precision, FILTERED), line("Recall", cutoff, recall, SECOND)]
    unfiltered = np.full(len(cutoff), view.primary.backtest.summary["sharpe"])
    ratios = [line("Unfiltered", cutoff, unfiltered, PRIMARY), line("Filtered", cutoff, sharpe, FILTERED)]
    return [
        Chart(
            figure(quality, x=x, y=axis("", ".1%", range=(0, 1.03)), shapes=chosen), "Precision and recall"
        ),
        Chart(figure(ratios, x=x, y=axis("", ".2f"), shapes=chosen), "Sharpe ratio"),
    ]


def auc(view: View) -> list[Block]:
    scores, won, periods = _column(view, "score"), _column(view, "won"), view.long_periods
    volatility = view.scenario.trades["volatility"].to_numpy()
    both = np.isfinite(scores) & np.isfinite(volatility)
    traces = []
    for name, values, color in ("Model", scores, FILTERED), ("Volatility alone", volatility, SECOND):
        found = analysis.aucs(won[both], values[both], periods.of_step[view.steps][both], len(periods))
        if np.isnan(found[0]):
            return [_ONE_OUTCOME]
        shown = {"base": 0.5, "customdata": found, "hovertemplate": "%{customdata:.3f}"}
        traces.append(bars(name, ["All", *periods.names], found - 0.5, color, **shown))
    return [Chart(figure(traces, x=axis(type="category"), y=axis("AUC", ".2f"), height=380))]


def importance(table: pl.DataFrame) -> list[Block]:
    table = table.drop_nulls("importance").with_columns(
        fall="importance", margin=pl.col("high") - pl.col("importance")
    )
    if table.is_empty():
        return [_ONE_OUTCOME]
    shown = table.head(_FEATURES_SHOWN)
    fall, margin, places = shown["fall"].to_numpy(), shown["margin"].to_numpy(), np.arange(len(shown))
    trace = bars(
        "Fall in AUC",
        fall,
        places,
        [FILTERED if clear else PALE for clear in fall > margin],
        orientation="h",
        error_x=whiskers(margin),
        hovertext=[escape(name) for name in shown["feature"]],
        hovertemplate="%{hovertext}: %{x:.4f}<extra></extra>",
    )
    names = [escape(_shortened(name)) for name in shown["feature"]]
    y = axis(tickvals=places, ticktext=names, autorange="reversed", showgrid=False, zeroline=False)
    x = axis("Fall in AUC", showgrid=True, zeroline=True)
    margins = {"l": 8, "r": 8, "t": 4, "b": 8}
    drawn = figure([trace], x=x, y=y, height=360, hovermode="closest", margin=margins)
    clear = int((table["fall"].to_numpy() > table["margin"].to_numpy()).sum())
    return [
        Chart(drawn),
        f"Clear of zero: {clear:,} of {len(table):,} features, where luck alone gives about 3%. "
        "Features that are alike share the credit. The models are those that start each month.",
    ]


def _column(view: View, name: str) -> Array:
    return view.scenario.trades[name].to_numpy()


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
