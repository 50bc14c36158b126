"""A sweep's report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from firsttouch.plot.style import BLUE, GREEN, GREY, INK, RED, escape
from firsttouch.report.charts import Trace, axis, figure, line, tick_text
from firsttouch.report.settings_section import settings_section
from firsttouch.report.shell import Block, Cell, Chart, Page, Section, Table, Toned
from firsttouch.report.summary_table import COLUMNS, cell_text
from firsttouch.report.trial_table import MORE_MEASURES, trial_cells, value_text
from firsttouch.verdict import LEVEL

_MOST_ROWS, _MOST_WRITTEN_CELLS = 2_000, 100
_LOSS, _GAIN = "rgba(213,94,0,{})".format, "rgba(0,130,205,{})".format
_OF_THE_HOLDOUT = ("orders", "total_return", "max_drawdown", "sharpe", "primary_sharpe", "p_value", "verdict")
_PASSING = ("winner", "yes")


def sweep_page(
    trials: pl.DataFrame,
    varied: Sequence[str],
    means: Sequence[pl.DataFrame],
    settings: Mapping[str, Mapping[str, str]],
    *,
    answer: str,
    heading: str,
    luck: str,
    notes: Sequence[str],
    holdout: Mapping[str, Any] | None,
) -> str:
    """The page for ranked `trials` with their `passes`. `settings` are those of the winner, or the top trial."""
    winners = trials.filter(passes="winner")["trial"]
    sections = [
        Section(
            "The winner on the holdout",
            "No trial saw this period, so the search cannot have made this result look better than it is.",
            [] if holdout is None else [_holdout_table(holdout)],
        ),
        Section(
            "Sharpe ratio across the grid",
            "Blue is above zero and orange below. Trust a broad region more than a lone peak.",
            [_heat_map(table, _scale(means)) for table in means],
        ),
        Section(
            "What the filters added",
            "Each dot is a trial. Above the dotted line, the filter raised the Sharpe ratio of its primary.",
            [_against_unfiltered(trials, varied)],
        ),
        Section(
            "Trials",
            f"A trial passes if its filter helps and “beats luck” is at least {1 - LEVEL:.0%}. That is the "
            "confidence that its Sharpe ratio is above what the luckiest trial would get by chance (the deflated "
            "Sharpe test). Like p, it allows for all the trials. Click a heading to sort.",
            _trial_table(trials, varied),
        ),
        settings_section(settings, f"Settings of trial {(winners if len(winners) else trials['trial'])[0]}"),
    ]
    unconfirmed = holdout is not None and holdout["verdict"] != "helps"
    return Page(
        f"Sweep of {', '.join(varied)}" if varied else "Sweep",
        answer,
        [section for section in sections if section.blocks],
        verdict="not confirmed on the holdout" if unconfirmed else "helps" if len(winners) else "no winner",
        lead=[luck] if luck else [],
        heading=heading,
        notes=notes,
    ).html()


def luck_in_words(deflated_sharpe: float, overfitting: float) -> str:
    """The two measures of luck, as far as they could be measured."""
    deflated = (
        f"The confidence that the top trial beats luck is {cell_text('deflated_sharpe', deflated_sharpe)}."
    )
    overfit = f"The probability of backtest overfitting is {overfitting:.0%}, where luck alone gives 50%."
    pairs = (deflated_sharpe, deflated), (overfitting, overfit)
    return " ".join(sentence for value, sentence in pairs if not np.isnan(value))


def _holdout_table(holdout: Mapping[str, Any]) -> Table:
    *numbers, verdict = (cell_text(name, holdout[name]) for name in _OF_THE_HOLDOUT)
    headings = ["trial", *(COLUMNS[name][0] for name in _OF_THE_HOLDOUT)]
    return Table([headings, [str(holdout["trial"]), *numbers, Toned(verdict, verdict)]])


def _trial_table(trials: pl.DataFrame, varied: Sequence[str]) -> list[Block]:
    shown = trials.filter((pl.int_range(pl.len()) < _MOST_ROWS) | (pl.col("passes") == "winner"))
    (headings, *body), left = trial_cells(shown, varied, MORE_MEASURES)
    rows: list[list[Cell]] = [[headings[0], "passes", *headings[1:]]]
    for (number, *cells), passes in zip(body, shown["passes"], strict=True):
        rows.append([number, Toned(passes, "helps") if passes in _PASSING else passes, *cells])
    winner = shown["passes"].index_of("winner")
    table = Table(
        rows,
        words=[0, 1, *(column + 1 for column, flush in enumerate(left) if flush)],
        filters=[*range(1, len(varied) + 2), rows[0].index("verdict")],
        marked=None if winner is None else winner + 1,
    )
    return [
        table,
        *[f"The other {len(trials) - len(shown):,} are in trials.csv."] * (len(shown) < len(trials)),
    ]


def _scale(means: Sequence[pl.DataFrame]) -> Trace:
    """One for all maps, so that a setting that hardly matters looks flat. Its hue changes at zero."""
    ratios = np.concatenate([table["sharpe"] for table in means])
    low, high = min(ratios.min(), -0.01), max(ratios.max(), 0.01)
    zero = low / (low - high)
    return {
        "colorscale": [[0, _LOSS(0.8)], [zero, _LOSS(0.2)], [zero, _GAIN(0.15)], [1, _GAIN(0.7)]],
        "zmin": low,
        "zmax": high,
    }


def _heat_map(means: pl.DataFrame, scale: Trace) -> Chart:
    names = means.columns[:-3]

    def levels(name: str) -> list[Any]:
        values = means[name].unique(maintain_order=True)
        return (values.sort() if values.dtype.is_numeric() else values).to_list()

    def labelled(name: str) -> dict[str, Any]:
        step = -(-len(levels(name)) // 12)
        texts = [tick_text(value_text(level), longest=40) for level in levels(name)]
        ticks: dict[str, Any] = {"tickvals": list(range(len(texts)))[::step], "ticktext": texts[::step]}
        return axis(escape(name), showgrid=False, zeroline=False, **ticks)

    def hover(cell: tuple[Any, ...]) -> str:
        count = known[cell][1] if cell in known else 0
        return _hover(names, cell) + f"<br>the mean of {count:,} trials" * (count > 1)

    known = {row[:-3]: row[-3:] for row in means.iter_rows()}
    across = levels(names[0])
    down = [(level,) for level in levels(names[1])] if len(names) > 1 else [()]
    cells = [[(x, *y) for x in across] for y in down]
    trace = {
        "type": "heatmap",
        "z": [[known[cell][0] if cell in known else None for cell in row] for row in cells],
        "hovertext": [list(map(hover, row)) for row in cells],
        "hovertemplate": "%{hovertext}<br>Sharpe %{z:.2f}<extra></extra>",
        "hoverongaps": False,
        **scale,
        "textfont": {"color": INK},
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "texttemplate": "%{z:.2f}" if len(known) <= _MOST_WRITTEN_CELLS and len(across) <= 12 else "",
        "xgap": 1,
        "ygap": 1,
    }
    places = [(across.index(cell[0]), down.index(cell[1:])) for cell, (*_, winner) in known.items() if winner]
    frames = [
        {"x0": x - 0.48, "x1": x + 0.48, "y0": y - 0.48, "y1": y + 0.48, "line": {"color": INK, "width": 3}}
        for x, y in places
    ]
    y_axis = labelled(names[1]) if len(names) > 1 else {"visible": False}
    height = 320 if len(names) > 1 else 160
    drawn = figure([trace], x=labelled(names[0]), y=y_axis, hovermode="closest", height=height, shapes=frames)
    counts = " to ".join(f"{count:,}" for count in dict.fromkeys(means["trials"].sort()[[0, -1]]))
    caption = "Each cell is one trial." if counts == "1" else f"Each cell is the mean of {counts} trials."
    return Chart(drawn, caption + " The framed one holds the winner." * len(frames), wide=True)


def _against_unfiltered(trials: pl.DataFrame, varied: Sequence[str]) -> Chart:
    trials = trials.with_columns(pl.col("sharpe", "primary_sharpe").fill_null(0))
    ends = np.quantile(trials.select("sharpe", "primary_sharpe").to_numpy(), (0, 1)) + np.array([-0.1, 0.1])
    traces: list[Trace] = [
        line("No change", ends, ends, GREY, dash="dot", showlegend=False, hoverinfo="skip")
    ]
    fails, names = ~pl.col("passes").is_in(_PASSING), ("trial", *varied)
    kinds: dict[str, tuple[pl.Expr, Trace]] = {
        "no filter": (pl.col("verdict").is_null(), {"color": GREY}),
        "hurts": (pl.col("verdict") == "hurts", {"color": RED}),
        "does not pass": (fails & (pl.col("verdict") != "hurts"), {"color": BLUE}),
        "passes": (pl.col("passes") == "yes", {"color": GREEN}),
        "winner": (
            pl.col("passes") == "winner",
            {"color": GREEN, "symbol": "star", "size": 18, "opacity": 1},
        ),
    }
    for name, (chosen, look) in kinds.items():
        if len(these := trials.filter(chosen)):
            dots = {"x": these["primary_sharpe"].to_numpy(), "y": these["sharpe"].to_numpy()}
            labels = {"name": name, "hovertext": [_hover(names, row) for row in these.select(names).rows()]}
            marker = {"size": 8, "opacity": 0.7, **look}
            traces.append({"type": "scatter", "mode": "markers", "marker": marker, **dots, **labels})
    x, y = axis("Sharpe ratio with no filter", ".2f"), axis("Sharpe ratio of the trial", ".2f")
    return Chart(figure(traces, x=x, y=y, hovermode="closest", showlegend=True, height=340))


def _hover(names: Sequence[str], values: Sequence[Any]) -> str:
    return "<br>".join(
        f"{name} {escape(value_text(value))}" for name, value in zip(names, values, strict=True)
    )
