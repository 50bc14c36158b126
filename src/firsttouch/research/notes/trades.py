"""Notes on the primaries' signals and their fills."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from firsttouch.bars.opens import notes_on_opens
from firsttouch.errors import counted, some
from firsttouch.research.pipeline import Pipeline, unused_settings
from firsttouch.research.settings import UNFILTERED
from firsttouch.research.settings.exits import MEASURES, WIDTHS
from firsttouch.research.steps.account import prepare
from firsttouch.research.steps.trade_list import TradeList

_FEW_AMBIGUOUS = 0.01
_DETAIL = "Finer bars, given as detail, can show what came first."


def trade_notes(pipelines: Sequence[Pipeline]) -> list[str]:
    """Settings that no primary uses, what each primary has to say, and what its fills rest on."""
    settings, unused = pipelines[0].settings, unused_settings(pipelines)
    if settings.unit in MEASURES and not any(set(one.exits.barriers) & set(WIDTHS) for one in pipelines):
        unused["unit"] = "a profit, stop or trail to measure"
    given = settings.model_fields_set
    notes = [f"{name} has no effect without {needs}." for name, needs in unused.items() if name in given]
    if settings.entry == "next" and not all(isinstance(one.primary, TradeList) for one in pipelines):
        notes += notes_on_opens(pipelines[0].inputs.bars)
    for pipeline in pipelines:
        notes += [
            *pipeline.exits.signals.notes,
            *_skipped(pipeline),
            *_ambiguous(pipeline),
            *_constant(pipeline),
        ]
    return notes


def _constant(pipeline: Pipeline) -> Iterator[str]:
    """The user's own features from which nothing can be learned."""
    if pipeline.settings.schedules:
        block = pipeline.features
        own = [place for place, (family, _) in enumerate(block.origins) if family == "own"]
        columns = {block.names[place]: block.values[:, place] for place in own}
        if names := [name for name, one in columns.items() if not np.fmax.reduce(one) > np.fmin.reduce(one)]:
            yield f"{pipeline.name}: these features are constant or empty, so they have no effect: {some(names)}."


def _skipped(pipeline: Pipeline) -> Iterator[str]:
    if reasons := pipeline.exits.reasons_to_skip:
        trades = pipeline.exits.trades_where(pipeline.universe.allowed & (pipeline.inputs.market.steps >= 0))
        if count := int((trades["barrier"] == "skipped").sum()):
            yield f"{pipeline.name}: {count:,} of {counted(len(trades), 'signal')} have no trade, because {reasons}."


def _ambiguous(pipeline: Pipeline) -> Iterator[str]:
    """How much the results rest on bars that hold both barriers."""
    exits, trades = pipeline.exits, pipeline.tested
    if (count := int(trades["ambiguous"].sum())) <= _FEW_AMBIGUOUS * len(trades):
        return
    note = (
        f"{pipeline.name}: {count:,} of {counted(len(trades), 'trade')} ({count / len(trades):.1%}) are ambiguous, "
        "because one bar holds both barriers. "
    )
    if exits.settings.ties == "stop":
        yield f"{note}The stop always wins them. {_DETAIL}"
        return
    rows = trades["row"].to_numpy()
    worst = replace(exits, settings=exits.settings.model_copy(update={"ties": "stop"}))
    stopped = trades.with_columns(worst.trades_at(rows, trades["side"].to_numpy(), exits.widths(rows)))
    prepared, changes = prepare(stopped, pipeline.inputs, pipeline.universe), []
    for refit in (UNFILTERED, *pipeline.settings.schedules):
        scenario = pipeline.scenario(refit)
        before, after = (
            np.nan_to_num(one.backtest.summary["sharpe"])
            for one in (scenario, replace(scenario, prepared=prepared))
        )
        which = f"with the filter ({refit})" if scenario.filtered else "without the filter"
        changes.append(f"{after:.2f} in place of {before:.2f} {which}")
    yield f"{note}If the stop always wins, the Sharpe ratio is {', and '.join(changes)}. {_DETAIL}"
