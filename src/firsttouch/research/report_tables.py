"""Working out all that a study's report draws."""

import numpy as np
import polars as pl

from firsttouch.bars.times import wall_clock
from firsttouch.compiled import Array, in_threads
from firsttouch.report.view import Lookup, ScenarioTables, SignalTables, StudyTables
from firsttouch.research import breakdown
from firsttouch.research.analysis import ANALYSES, OF_PORTFOLIOS, filters
from firsttouch.research.findings import Findings
from firsttouch.research.pipeline import Pipeline, unused_settings
from firsttouch.research.reasons import MOST_SIGNALS
from firsttouch.research.settings.describing import described_settings, without_folders
from firsttouch.research.steps.account import Scenario

_LEADING_FEATURES = 6
_MOST_BARS = 1_000_000
"""More than the look-up has room for."""


def study_tables(findings: Findings, decisions: pl.DataFrame, equity: pl.DataFrame) -> StudyTables:
    """From the findings and two of their `tables`."""

    def tables_of(scenario: Scenario) -> ScenarioTables:
        # A primary's refits share their features.
        chosen = ANALYSES if scenario.filtered else OF_PORTFOLIOS
        tables = {name: chosen[name](findings, scenario) for name in chosen.keys() - {"feature_quantiles"}}
        return ScenarioTables(scenario.primary, scenario.refit, findings.verdicts.get(scenario), tables)

    settings, inputs = findings.settings, findings.inputs
    return StudyTables(
        answer=findings.answer,
        advice=findings.advice,
        heading=findings.heading,
        notes=[without_folders(note, settings) for note in findings.cautions],
        settings=described_settings(settings, unused_settings(list(findings.pipelines.values()))),
        psr_against=settings.psr_against,
        summary=findings.summary,
        benchmark=findings.benchmark,
        scenarios=in_threads(tables_of, findings.scenarios),
        importance=findings.importance,
        meanings={
            one.primary: filters.meanings_of(findings.pipelines[one.primary].features)
            for one in _first_filters(findings)
        },
        features={one.primary: _leading_features(findings, one) for one in _first_filters(findings)},
        by_side=breakdown.by_side(decisions),
        by_regime=breakdown.by_regime(decisions, equity, inputs, settings.cash),
        bars=inputs.bars,
        lookup=_lookup(findings),
    )


def _first_filters(findings: Findings) -> list[Scenario]:
    return [one for one in findings.scenarios if one.refit in findings.settings.schedules[:1]]


def _leading_features(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    names = findings.pipelines[scenario.primary].features.names
    leading = findings.importance.filter(primary=scenario.primary)["feature"].to_list() or names
    return filters.feature_quantiles(findings, scenario, leading[:_LEADING_FEATURES])


def _lookup(findings: Findings) -> Lookup:
    """The prices and signals of the newest closes."""
    inputs, pipelines = findings.inputs, list(findings.pipelines.values())
    bars, steps, count = inputs.bars, inputs.market.steps, len(inputs.market)
    signalled = np.concatenate([steps[one.tested["row"].to_numpy()] for one in pipelines])
    tested = (steps >= 0) & (steps < count)
    first = max(_first_step(signalled, MOST_SIGNALS, count), _first_step(steps[tested], _MOST_BARS, count))
    rows = np.flatnonzero(tested & (steps >= first))
    symbols = [inputs.lone_symbol] if bars.symbols is None else bars.symbols.cast(pl.String).to_list()
    return Lookup(
        times=wall_clock(inputs.market.times),
        symbols=symbols,
        prices=pl.DataFrame({"symbol": bars.codes[rows], "step": steps[rows], "close": bars.close[rows]}),
        signals={one.name: _signals(findings, one, first) for one in pipelines},
        first_step=first,
    )


def _first_step(steps: Array, most: int, count: int) -> int:
    """The earliest step from which there are at most so many, and the last one at the latest."""
    from_the_end = np.bincount(steps, minlength=count)[::-1].cumsum()
    return min(int((from_the_end > most).sum()), count - 1)


def _signals(findings: Findings, pipeline: Pipeline, first: int) -> SignalTables:
    bars, steps, rows = pipeline.inputs.bars, pipeline.inputs.market.steps, pipeline.tested["row"].to_numpy()
    order = np.flatnonzero(steps[rows] >= first)
    order = order[np.argsort(rows[order], kind="stable")]
    rows, trades = (
        rows[order],
        pipeline.tested.select("side", "barrier", "realized_return", "bars_held")[order],
    )
    ends = steps[np.minimum(rows + trades["bars_held"].fill_null(0).to_numpy(), len(steps) - 1)]
    trades = trades.drop("bars_held").with_columns(symbol=bars.codes[rows], step=steps[rows], exit_step=ends)
    if pipeline.name in findings.reasons:
        reasons = findings.reasons[pipeline.name].of(pipeline.filter.asked[pipeline.first_tested + order])
        for kind, each in zip(("feature", "value", "contribution"), reasons, strict=True):
            trades = trades.with_columns(pl.Series(f"{kind}{place}", one) for place, one in enumerate(each))
    decisions = {
        one.refit: one.trades.select(*("score", "cutoff") * one.filtered, "accepted").with_columns(
            one.backtest.outcomes
        )[order]
        for one in findings.scenarios
        if one.primary == pipeline.name and (one.filtered or not findings.verdicts)
    }
    return SignalTables(trades, decisions)
