"""How well a scenario's filter separated good signals from bad ones, and by which features."""

import numpy as np
import polars as pl

from firsttouch.plot.style import escape
from firsttouch.report.charts import (
    BENCHMARK,
    FILTERED,
    PALE,
    PRIMARY,
    SECOND,
    axis,
    bars,
    error_bars,
    figure,
    line,
    tick_text,
    vertical_line,
)
from firsttouch.report.shell import Block, Chart
from firsttouch.report.view import View

_FEATURES_SHOWN = 14
_NO_CLOSED_TRADE = "No tested signal's trade has closed, so there is nothing to show."
_ONE_OUTCOME = "This needs both winners and losers among the closed trades."
_DIRECTIONS = {1: "The filter prefers higher values.", -1: "The filter prefers lower values."}


def deciles(view: View) -> list[Block]:
    if view["deciles"].is_empty():
        return [_NO_CLOSED_TRADE]
    decile, count, _, mean, margin = (column.to_numpy() for column in view["deciles"])
    hover = {"customdata": count, "hovertemplate": "%{y} on %{customdata:,} signals<extra></extra>"}
    traces = [
        bars("Mean return", decile, mean, FILTERED, error_y=error_bars(margin), **hover),
        line("All signals", (0.5, 10.5), [np.average(mean, weights=count)] * 2, PRIMARY, hoverinfo="skip"),
    ]
    return [Chart(figure(traces, x=axis("Tenth of the scores, lowest first", dtick=1), y=axis("", ".3p")))]


def calibration(view: View) -> list[Block]:
    if view["calibration"].is_empty():
        return [_NO_CLOSED_TRADE]
    _, _, probability, won, margin = (column.to_numpy() for column in view["calibration"])
    ends = [max(probability[0] - 0.02, 0.0), min(probability[-1] + 0.02, 1.0)]
    traces = [
        line("Share that won", probability, won, FILTERED, mode="lines+markers", error_y=error_bars(margin)),
        line("Perfect", ends, ends, BENCHMARK, dash="dash", width=1.2, hoverinfo="skip"),
    ]
    y = axis("", ".1%", autorangeoptions={"clipmin": -0.02, "clipmax": 1.02})
    return [Chart(figure(traces, x=axis("Probability given", ".1%"), y=y))]


def cutoffs(view: View) -> list[Block]:
    cutoff, tested, sharpe, precision, recall = (column.to_numpy() for column in view["cutoffs"])
    by_share = "keep" in view["cutoffs"].columns
    x = axis("Share of signals to keep", ".0%") if by_share else axis("Threshold on the probability", ".1%")
    chosen = [vertical_line(cutoff[tested][0])]
    quality = [line("Precision", cutoff, precision, FILTERED), line("Recall", cutoff, recall, SECOND)]
    unfiltered = np.full(len(cutoff), view.primary.rows_of(view.study.summary)["sharpe"][0], float)
    ratios = [line("Unfiltered", cutoff, unfiltered, PRIMARY), line("Filtered", cutoff, sharpe, FILTERED)]
    return [
        Chart(
            figure(quality, x=x, y=axis("", ".1%", range=(0, 1.03)), shapes=chosen), "Precision and recall"
        ),
        Chart(figure(ratios, x=x, y=axis("", ".2f"), shapes=chosen), "Sharpe ratio"),
    ]


def auc(view: View) -> list[Block]:
    table, traces = view["auc"], []
    if table["auc"][0] is None:
        return [_ONE_OUTCOME]
    for name, column, color in ("Model", "auc", FILTERED), ("Volatility alone", "volatility_auc", SECOND):
        found = table[column].to_numpy()
        shown = {"base": 0.5, "customdata": found, "hovertemplate": "%{customdata:.3f}"}
        traces.append(bars(name, table["period"].to_list(), found - 0.5, color, **shown))
    return [Chart(figure(traces, x=axis(type="category", nticks=12), y=axis("AUC", ".2f"), height=380))]


def importance(view: View) -> list[Block]:
    table = view.study.importance.filter(primary=view.scenario.primary).drop_nulls("importance")
    if table.is_empty():
        return [_ONE_OUTCOME]
    clear = (table["low"] > 0).fill_null(False)
    shown = table.head(_FEATURES_SHOWN)
    places, meanings = np.arange(len(shown)), view.study.meanings[view.scenario.primary]
    trace = bars(
        "Fall in AUC",
        shown["importance"].to_numpy(),
        places,
        [FILTERED if above else PALE for above in clear[: len(shown)]],
        orientation="h",
        error_x=error_bars((shown["high"] - shown["importance"]).to_numpy()),
        hovertext=[escape(_with_meaning(name, meanings[name])) for name in shown["feature"]],
        hovertemplate="%{hovertext}<br>%{x:.4f}<extra></extra>",
    )
    names = [tick_text(name, longest=28) for name in shown["feature"]]
    y = axis(tickvals=places, ticktext=names, autorange="reversed", showgrid=False, zeroline=False)
    x = axis("Fall in AUC", showgrid=True, zeroline=True)
    margins = {"l": 8, "r": 8, "t": 4, "b": 8}
    return [
        Chart(figure([trace], x=x, y=y, height=360, hovermode="closest", margin=margins)),
        f"For {clear.sum():,} of {len(table):,} features the whisker is above zero, where luck alone gives about "
        "3%. Similar features share their importance. It is measured on each month’s first model.",
    ]


def feature_quantiles(view: View) -> list[Block]:
    table = view.study.features[view.scenario.primary]
    directions = dict(
        view.study.importance.filter(primary=view.scenario.primary)["feature", "direction"].rows()
    )
    parts = table.partition_by("feature", maintain_order=True)
    charts: list[Block] = [
        _by_fifth(part, _DIRECTIONS.get(directions.get(part["feature"][0], 0), "")) for part in parts
    ]
    charts += units_remark(view) if charts else []
    if table["signed"].any():
        charts.append(
            "× side: for a short the sign is reversed, so a high value always agrees with the trade."
        )
    return charts or [_NO_CLOSED_TRADE]


def units_remark(view: View) -> list[Block]:
    """What the values of built-in features are measured in, if there are any."""
    remark = (
        "The default features measure returns in units of the symbol’s volatility and, with 20 or more symbols, "
        "against the mean of all."
    )
    return [remark] if any(view.study.meanings.get(view.scenario.primary, {}).values()) else []


def _by_fifth(table: pl.DataFrame, direction: str) -> Chart:
    name, meaning, signed = table["feature", "meaning", "signed"].row(0)
    fifth = table["quantile"].to_numpy()
    trace = bars(
        "Mean return",
        fifth,
        table["realized_return"].to_numpy(),
        FILTERED,
        error_y=error_bars(table["margin"].to_numpy()),
        customdata=table["count"].to_numpy(),
        hovertemplate="%{y} on %{customdata:,} signals<extra></extra>",
    )
    x = axis(
        "Mean value of each fifth", tickvals=fifth, ticktext=[f"{value:.3g}" for value in table["value"]]
    )
    drawn = figure([trace], x=x, y=axis("", ".3p"), height=200, margin={"l": 8, "r": 8, "t": 8, "b": 8})
    return Chart(drawn, f"{_with_meaning(name + ' × side' * signed, meaning)}. {direction}")


def _with_meaning(name: str, meaning: str) -> str:
    return f"{name}: {meaning}" if meaning else name
