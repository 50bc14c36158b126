"""Notes on the bars and the tables that go with them."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from firsttouch.errors import DataError, some
from firsttouch.io.jumps import find_jumps, named_jumps, without_jumps
from firsttouch.research.inputs import Inputs
from firsttouch.research.notes.account import benchmark_summary
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.steps.account import Scenario


def data_notes(pipelines: Sequence[Pipeline]) -> list[str]:
    """What was mended or left out, and what the result is without the jumps that may be false."""
    return [*pipelines[0].inputs.notes, *pipelines[0].universe.notes, *_without_doubtful_jumps(pipelines)]


def _without_doubtful_jumps(pipelines: Sequence[Pipeline]) -> list[str]:
    inputs = pipelines[0].inputs
    jumps = find_jumps(inputs.bars)
    jumps = jumps.filter(inputs.bars.timestamps[jumps["row"].to_numpy()] >= inputs.start_timestamp)
    if jumps.is_empty():
        return []
    lead = f"Without the tested period's jumps that may be false, {some(named_jumps(inputs.with_symbol(jumps)))},"
    smooth = replace(inputs, market=replace(inputs.market, panel=without_jumps(inputs.bars, jumps)))
    try:
        pairs = [pair for pipeline in pipelines for pair in _scenario_pairs(pipeline, smooth)]
    except DataError:
        return [f"{lead} the primary has no trades that can be tested."]
    totals = {
        f"{'filtered' if counted.filtered else 'unfiltered'} {counted.primary}"
        + f" ({counted.refit})" * (counted.filtered and len(pipelines[0].settings.schedules) > 1): [
            one.backtest.summary["total_return"] for one in (counted, without)
        ]
        for counted, without in pairs
    }
    totals["the benchmark"] = [benchmark_summary(one)["total_return"] for one in pairs[0]]
    shown = {name: [f"{total:+,.1%}" for total in both] for name, both in totals.items()}
    changes = [f"{new} for {name}, not {old}" for name, (old, new) in shown.items() if old != new]
    if not changes:
        return [f"{lead} the total returns are the same."]
    kept = " The filter's decisions are kept as they are." * any(one.filtered for one, _ in pairs)
    return [f"{lead} the total return is {'; '.join(changes)}.{kept}"]


def _scenario_pairs(pipeline: Pipeline, inputs: Inputs) -> list[tuple[Scenario, Scenario]]:
    """Each scenario, and the same on other prices. Training again would double a study's time.

    So a filtered scenario keeps its scores, and passes over the few signals that the other prices add.
    """
    unfiltered = replace(pipeline, inputs=inputs)
    pairs = [(pipeline.scenario(), unfiltered.scenario())]
    if pipeline.settings.schedules:
        known = pipeline.tested.select("row", "side", place=pl.int_range(pl.len())).unique(
            ["row", "side"], keep="first"
        )
        places = unfiltered.tested.join(known, ["row", "side"], "left", maintain_order="left")["place"]
        filtered = replace(pipeline, inputs=inputs)
        filtered.universe, filtered.exits = unfiltered.universe, unfiltered.exits
        filtered.trades = unfiltered.tested.filter(places.is_not_null())
        filtered.scores = {refit: scores[places.drop_nulls()] for refit, scores in pipeline.scores.items()}
        pairs += [
            (pipeline.scenario(refit), filtered.scenario(refit)) for refit in pipeline.settings.schedules
        ]
    return pairs
