"""The report of a study."""

import math
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

from firsttouch.report import filter_charts, portfolio_charts, trade_charts
from firsttouch.report.periods import periods_of
from firsttouch.report.settings_section import settings_section, without_folders
from firsttouch.report.shell import Block, Interval, Section, Table, render
from firsttouch.report.summary_table import cell_text, cells
from firsttouch.report.view import Reruns, View
from firsttouch.research.findings import Findings
from firsttouch.verdict import Verdict

_POINTS = 12_000
"""What the scenarios share between them in each chart over time."""

_OUTCOME = (
    *("primary", "refit", "total_return", "sharpe", "psr", "max_drawdown", "alpha", "beta"),
    *("annual_variance", "orders", "win_rate", "fees", "unrealized"),
)
_QUALITY = ("accepted", "auc", "precision", "recall", "f1")


def study_page(findings: Findings) -> str:
    """The report, as one HTML page that needs no network."""
    verdicts = list(findings.verdicts.values())
    named = _named(verdicts)
    word = "" if named is None else "cannot be judged" if math.isnan(named.t) else named.verdict
    primaries = (" or " if verdicts else " and ").join(findings.pipelines)
    sections = [
        _scenario_section(findings),
        *_detail_sections(findings),
        settings_section(findings.settings),
    ]
    return render(
        f"Does a filter improve {primaries}?" if verdicts else f"A backtest of {primaries}",
        findings.answer,
        sections,
        verdict=word,
        lead=_changes(verdicts),
        heading=findings.heading,
        notes=[without_folders(note, findings.settings) for note in findings.notes],
        view=named.name if named else "",
    )


def _named(verdicts: list[Verdict]) -> Verdict | None:
    """The scenario that the answer names."""
    for word, clearest in ("helps", max), ("hurts", min), ("no evidence", max):
        if found := [one for one in verdicts if one.verdict == word and not math.isnan(one.t)]:
            return clearest(found, key=attrgetter("t"))
    return verdicts[0] if verdicts else None


def _changes(verdicts: list[Verdict]) -> list[Block]:
    """Each scenario's change in Sharpe ratio, with the intervals drawn on one scale."""
    if not verdicts:
        return []
    ends = [
        0.0,
        *(end for one in verdicts for end in (*one.interval, one.sharpe_change) if math.isfinite(end)),
    ]
    left, width = min(ends), max(ends) - min(ends) or 1.0
    rows: list[list[str | Interval]] = [
        ["scenario", "Sharpe ratio", "change", "95% interval", "", "p", "verdict"]
    ]
    for one in verdicts:
        low, high = one.interval
        known = math.isfinite(low)
        start, middle, end, zero = ((value - left) / width for value in (low, one.sharpe_change, high, 0.0))
        p_value = one.p_hurts if one.verdict == "hurts" else one.p_value
        rows.append([
            one.name,
            f"{one.primary_sharpe:.2f} → {one.sharpe:.2f}",
            f"{one.sharpe_change:+.2f}",
            f"{low:+.2f} to {high:+.2f}" if known else "",
            Interval(start, middle, end, zero, one.verdict) if known else "",
            "" if math.isnan(one.t) else cell_text("p_value", p_value),
            one.verdict + (f": {one.note}" if one.note else ""),
        ])  # fmt: skip
    return [
        Table(rows, words=(0, 6), wraps=True),
        "The interval is for one portfolio alone, and includes luck in who got a slot. The p-value tests the "
        "filter’s picks among all signals and allows for every scenario, so the two can disagree.",
    ]


def _scenario_section(findings: Findings) -> Section:
    summary, benchmark = findings.summary, findings.benchmark
    names = _OUTCOME + (_QUALITY if findings.verdicts else ())
    reading = "Compare each row with the benchmark."
    if findings.verdicts:
        reading = "Compare each filtered row with its primary’s unfiltered one, whose refit is “none”."
    key = (
        "PSR is the confidence that the true Sharpe ratio is above "
        f"{findings.settings.psr_against:g}, and max DD is the deepest drawdown. "
        "Alpha and variance are yearly."
    )
    return Section("Scenarios", reading, [Table(cells(summary, benchmark, names), (0, 1)), key])


def _detail_sections(findings: Findings) -> list[Section]:
    times = findings.inputs.market.times
    shown = {one.name: scenario for scenario, one in findings.verdicts.items()}
    shown = shown or {scenario.primary: scenario for scenario in findings.scenarios}
    long, short = periods_of(times, 1), periods_of(times, 12)
    points = min(1500, max(_POINTS // len(shown), 120))
    reruns = Reruns.under(next(iter(findings.pipelines.values())))
    views = {
        name: View(
            findings.pipelines[scenario.primary],
            scenario,
            findings.pipelines[scenario.primary].scenario(),
            long,
            short,
            points,
            reruns,
        )
        for name, scenario in shown.items()
    }
    filtered = bool(findings.verdicts)

    def section(title: str, draw: Callable[[View], list[Block]], reading: str, **style: Any) -> list[Section]:
        return [Section(title, reading, views={name: draw(view) for name, view in views.items()}, **style)]

    def of_filter(*parts: Any, **style: Any) -> list[Section]:
        return section(*parts, **style) if filtered else []

    @cache
    def importance(primary: str) -> list[Block]:
        return filter_charts.importance(findings.importance.filter(primary=primary))

    return [
        *section(
            "Equity",
            portfolio_charts.equity,
            f"The band holds the middle 90% of {reruns.random_filters} random filters that accept as "
            "many signals, so a line inside it is one that luck could have drawn."
            if filtered
            else "The primary and the benchmark start with the same cash, and the benchmark pays no costs.",
        ),
        *section(
            "Drawdown",
            portfolio_charts.drawdown,
            "Each line is the fall from its own highest equity so far: shallow and short is better.",
            half=True,
        ),
        *section(
            f"Returns by {long.unit}",
            portfolio_charts.returns,
            f"A gain that comes from one {long.unit} alone is fragile; the first and last may be incomplete.",
            half=True,
        ),
        *of_filter(
            "Return by score decile",
            filter_charts.deciles,
            "If the scores mean something, the trades’ mean returns before costs rise to the right, by more "
            "than their rough 95% whiskers.",
            half=True,
        ),
        *of_filter(
            "Calibration",
            filter_charts.calibration,
            "Each dot is a tenth of the closed trades, and lies on the dashed line if they won as often as "
            "their probability said.",
            half=True,
        ),
        *of_filter(
            "Moving the cutoff",
            filter_charts.cutoffs,
            "The dotted line is the cutoff that was tested; a better one picked from these curves has seen "
            "the answers, and the verdict does not cover it.",
            badge="hindsight",
        ),
        *section(
            "Acceptance and exposure" if filtered else "Exposure",
            portfolio_charts.activity,
            "A portfolio that holds less has shallower drawdowns with no skill at all, so see when it stood "
            "aside.",
        ),
        *of_filter(
            "AUC beside volatility alone",
            filter_charts.auc,
            "A coin scores 0.5; where volatility alone lies as far from that as the model, on either side, "
            "the model may have learned nothing else.",
            half=True,
        ),
        *of_filter(
            "Feature importance",
            lambda view: importance(view.scenario.primary),
            "Each bar is the out-of-sample AUC lost when a feature is swapped for a past signal’s; a pale "
            "one, whose 95% whisker reaches zero, may be noise.",
            half=True,
        ),
        *section(
            "Sensitivity to slippage",
            portfolio_charts.slippage,
            "The same decisions are filled at worse prices, and the dotted line is what the study assumed: "
            "the steeper the fall, the more the result rests on cheap fills.",
        ),
        *section(
            "Best and worst trades",
            trade_charts.extremes,
            "Each box runs from the entry to the exit, between any profit barrier and stop; a jump that "
            "looks like a bad price deserves a check.",
        ),
    ]
