"""A strategy's live record, as text and as a page."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from firsttouch.bars.times import wall_clock
from firsttouch.report import charts
from firsttouch.report.display import aligned, number_text, result_text, terminal_width
from firsttouch.report.shell import Block, Chart, Page, Section, Table

_SIGNALS = {
    "period": "",
    "decision": "",
    "signals": ",",
    "closed": ",",
    "mean_return": "+.2%",
    "win_rate": ".0%",
}
_FEATURES = {"feature": "", "outside": ".0%", "low": ".4g", "high": ".4g", "latest": ".4g"}
_FILLS = {"fill": "", "count": ",", "mean_slippage": "+.3%", "median_slippage": "+.3%", "assumed": ".3%"}
_IN_RANGE = "No feature has left its training range."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Record:
    """What is shown. `ft.Strategy.monitor` describes the tables."""

    title: str
    heading: str
    answer: str
    worse: bool | None
    decisions: pl.DataFrame
    signals: pl.DataFrame
    gains: pl.DataFrame
    features: pl.DataFrame
    fills: pl.DataFrame | None
    assumed_slippage: float
    notes: tuple[str, ...]


def monitor_text(record: Record) -> str:
    """The record for a terminal."""

    def table(rows: list[list[str]], words: int) -> str:
        return aligned(rows, [column < words for column in range(len(rows[0]))], terminal_width())

    parts = [table(_cells(record.signals, _SIGNALS), 2), _IN_RANGE]
    if len(record.features):
        parts[1] = (
            f"Features that have left their training range:\n{table(_cells(record.features, _FEATURES), 1)}"
        )
    if record.fills is not None and len(record.fills):
        parts.append(
            f"Real against assumed fills:\n{table(_slippage(record.fills, record.assumed_slippage), 1)}"
        )
    return result_text(f"{record.title}. {record.heading}", "\n\n".join(parts), record.notes, record.answer)


def monitor_page(record: Record) -> str:
    """The record as one HTML page."""
    sections = [
        Section(
            "Accepted against rejected signals",
            "The gain is the mean return of the accepted signals less that of the rejected ones, over the trades "
            "that have closed. Below the band, the filter is doing worse than chance can explain.",
            [
                *([_gain_chart(record.gains)] if len(record.gains) else []),
                Table(_cells(record.signals, _SIGNALS), (0, 1)),
            ],
        ),
        Section(
            "Features outside their training range",
            "The range from low to high holds 99% of the training signals. A feature is listed if over a tenth of "
            "the latest signals fall outside it. The model has seen little of such a market.",
            [Table(_cells(record.features, _FEATURES)) if len(record.features) else _IN_RANGE],
        ),
        Section(
            "Real against assumed fills",
            "Slippage is the share by which a real price was worse than the one that the study assumes.",
            _fill_blocks(record.fills, record.assumed_slippage),
        ),
    ]
    return Page(
        f"Live record of {record.title}", record.answer, sections, heading=record.heading, notes=record.notes
    ).html()


def _gain_chart(gains: pl.DataFrame) -> Chart:
    times, (gain, expected, low, high) = wall_clock(gains["time"]).to_numpy(), gains.drop("time").to_numpy().T
    traces = [
        charts.line("Highest expected", times, high, charts.PALE, width=0, showlegend=False),
        charts.line(
            "Range from the test", times, low, charts.PALE, width=0, fill="tonexty", fillcolor=charts.BAND
        ),
        charts.line("Expected", times, expected, charts.BENCHMARK, dash="dash"),
        charts.line("Live", times, gain, charts.FILTERED, width=2.4),
    ]
    return Chart(
        charts.over_time(traces, gains["time"], y=charts.axis("Gain a trade, so far", ".2%"), height=360),
        wide=True,
    )


def _fill_blocks(fills: pl.DataFrame | None, assumed: float) -> list[Block]:
    if fills is None or fills.is_empty():
        return [
            "Give a list of your real trades as ledger (--ledger) to compare them."
            if fills is None
            else "No fill can be compared."
        ]
    times, slippage = wall_clock(fills["time"]).to_numpy(), fills["slippage"].to_numpy()
    traces = [
        charts.line(name, times[kept], slippage[kept], color, mode="markers")
        for name, fill, color in (("Entries", "entry", charts.FILTERED), ("Exits", "exit", charts.PRIMARY))
        if (kept := (fills["fill"] == fill).to_numpy()).any()
    ]
    traces.append(charts.line("Assumed", times[[0, -1]], np.full(2, assumed), charts.BENCHMARK, dash="dash"))
    figure = charts.figure(traces, y=charts.axis("Slippage", ".3%"), hovermode="closest")
    return [Chart(figure, wide=True), Table(_slippage(fills, assumed))]


def _slippage(fills: pl.DataFrame, assumed: float) -> list[list[str]]:
    slippage = pl.col("slippage")
    table = fills.group_by("fill").agg(
        count=pl.len(), mean_slippage=slippage.mean(), median_slippage=slippage.median()
    )
    return _cells(table.sort("fill").with_columns(assumed=assumed), _FILLS)


def _cells(table: pl.DataFrame, formats: Mapping[str, str]) -> list[list[str]]:
    rows = (list(map(number_text, row, formats.values())) for row in table.select(*formats).iter_rows())
    return [[name.replace("_", " ") for name in formats], *rows]
