"""A sweep's report."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from firsttouch.plot.style import BLUE, GREEN, GREY, RED, SKY, escape
from firsttouch.report.charts import axis, figure
from firsttouch.report.settings_section import settings_section
from firsttouch.report.shell import Chart, Section, Table, render
from firsttouch.report.trial_table import MORE_MEASURES, trial_cells, value_text
from firsttouch.research.settings import Settings

_MOST_ROWS, _MOST_MAPS, _MOST_WRITTEN_CELLS = 100, 6, 100
_VERDICT_COLORS = {"helps": GREEN, "no evidence": BLUE, "hurts": RED, "no filter": GREY}


def sweep_page(
    trials: pl.DataFrame,
    varied: Sequence[str],
    winner: int | None,
    best: Settings,
    notes: Sequence[str],
    *,
    answer: str,
    heading: str,
    luck: str,
) -> str:
    """The page for ranked `trials`, whose axes are `varied`. `best` is of the winner, or the top trial."""
    finished = trials.filter(pl.col("error").is_null())
    shown = finished.filter((pl.int_range(pl.len()) < _MOST_ROWS) | pl.col("trial").eq_missing(winner))
    rest = (
        [f"The other {len(finished) - len(shown):,} are in trials.csv."] if len(shown) < len(finished) else []
    )
    rows, left = trial_cells(shown, varied, MORE_MEASURES)
    chosen = settings_section(best)
    sections = [
        Section(
            "Sharpe ratio across the grid",
            "A cell is the mean of the trials with its values. Trust a broad region more than a lone peak.",
            _heat_maps(finished, varied),
        ),
        Section(
            "What the filters added",
            "Each dot is a trial. Above the line, the filter raised the Sharpe ratio of its primary.",
            [_against_unfiltered(finished, varied)],
        ),
        Section(
            "Trials",
            "From the highest Sharpe ratio down. Both p and the deflated Sharpe ratio allow for all trials.",
            [Table(rows, [column for column, flush in enumerate(left) if flush]), *rest],
        ),
        Section(f"Settings of trial {winner or finished['trial'][0]}", chosen.reading, chosen.blocks),
    ]
    return render(
        f"Sweep of {', '.join(varied)}" if varied else "Sweep",
        answer,
        [section for section in sections if section.blocks],
        verdict="no winner" if winner is None else "helps",
        lead=[luck] if luck else [],
        heading=heading,
        notes=notes,
    )


def luck_in_words(deflated_sharpe: float, overfitting: float) -> str:
    """The two measures of luck, as far as they could be measured."""
    deflated = f"The top trial's deflated Sharpe ratio is {deflated_sharpe:.3f}."
    overfit = f"The probability of backtest overfitting is {overfitting:.0%}, where luck alone gives 50%."
    pairs = (deflated_sharpe, deflated), (overfitting, overfit)
    return " ".join(sentence for value, sentence in pairs if not np.isnan(value))


def _heat_maps(trials: pl.DataFrame, varied: Sequence[str]) -> list[Chart]:
    """A map for each pair of the settings that matter most."""
    scored = trials.drop_nulls("sharpe")
    varied = [name for name in varied if scored[name].n_unique() > 1]
    if not varied:
        return []
    spread = {
        name: np.ptp(scored.group_by(name).agg(pl.col("sharpe").mean())["sharpe"].to_numpy())
        for name in varied
    }
    names = sorted(varied, key=lambda name: -round(spread[name], 9))[:4]
    pairs: Sequence[tuple[str, ...]] = list(combinations(names, 2))[:_MOST_MAPS] or [(names[0],)]
    return [_heat_map(trials, sorted(pair, key=lambda name: -trials[name].n_unique())) for pair in pairs]


def _heat_map(trials: pl.DataFrame, names: Sequence[str]) -> Chart:
    def levels(name: str) -> list[Any]:
        values = trials.sort("trial")[name].unique(maintain_order=True)
        return (values.sort() if values.dtype.is_numeric() else values).to_list()

    def labelled(name: str) -> dict[str, Any]:
        step = -(-len(levels(name)) // 12)
        texts = [escape(value_text(level)[:40]) for level in levels(name)]
        ticks: dict[str, Any] = {"tickvals": list(range(len(texts)))[::step], "ticktext": texts[::step]}
        return axis(name, showgrid=False, zeroline=False, **ticks)

    means = {row[:-1]: row[-1] for row in trials.group_by(names).agg(pl.col("sharpe").mean()).iter_rows()}
    across = levels(names[0])
    down = [(level,) for level in levels(names[1])] if len(names) > 1 else [()]
    cells = [[(x, *y) for x in across] for y in down]
    trace = {
        "type": "heatmap",
        "z": [[means.get(cell) for cell in row] for row in cells],
        "hovertext": [[_hover(names, cell) for cell in row] for row in cells],
        "hovertemplate": "%{hovertext}<br>Sharpe %{z:.2f}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[0, "#F7FAFC"], [1, SKY]],
        # One scale for all maps, so that a setting that hardly matters looks flat.
        "zmin": trials["sharpe"].min(),
        "zmax": trials["sharpe"].max(),
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "texttemplate": "%{z:.2f}" if len(means) <= _MOST_WRITTEN_CELLS and len(across) <= 12 else "",
        "xgap": 1,
        "ygap": 1,
    }
    y = labelled(names[1]) if len(names) > 1 else {"visible": False}
    height = 320 if len(names) > 1 else 160
    return Chart(figure([trace], x=labelled(names[0]), y=y, hovermode="closest", height=height), wide=True)


def _against_unfiltered(trials: pl.DataFrame, varied: Sequence[str]) -> Chart:
    trials = trials.with_columns(
        pl.col("verdict").fill_null("no filter"), pl.col("sharpe", "primary_sharpe").fill_null(0)
    )
    ends = np.quantile(trials.select("sharpe", "primary_sharpe").to_numpy(), (0, 1)) + np.array([-0.1, 0.1])
    style = {"color": GREY, "width": 1, "dash": "dot"}
    traces: list[dict[str, Any]] = [
        {
            "type": "scatter",
            "mode": "lines",
            "x": ends,
            "y": ends,
            "line": style,
            "showlegend": False,
            "hoverinfo": "skip",
        }
    ]
    names = ("trial", *varied)
    for verdict, color in _VERDICT_COLORS.items():
        if len(these := trials.filter(pl.col("verdict") == verdict)):
            dots = {"x": these["primary_sharpe"].to_numpy(), "y": these["sharpe"].to_numpy()}
            told = {
                "name": verdict,
                "hovertext": [_hover(names, row) for row in these.select(names).iter_rows()],
            }
            marker = {"color": color, "size": 8, "opacity": 0.7}
            traces.append({"type": "scatter", "mode": "markers", "marker": marker, **dots, **told})
    x, y = axis("Sharpe ratio with no filter", ".2f"), axis("Sharpe ratio of the trial", ".2f")
    return Chart(figure(traces, x=x, y=y, hovermode="closest", showlegend=True, height=340))


def _hover(names: Sequence[str], values: Sequence[Any]) -> str:
    return "<br>".join(
        f"{name} {escape(value_text(value))}" for name, value in zip(names, values, strict=True)
    )
