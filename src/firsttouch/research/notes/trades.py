"""Notes on the primaries' signals and their fills."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from firsttouch.bars.opens import notes_on_opens
from firsttouch.errors import counted, some
from firsttouch.research.plans import Plan, unused_settings
from firsttouch.research.runs import Run, features_of, too_dear
from firsttouch.research.settings import UNFILTERED
from firsttouch.research.settings.exits import MEASURES, WIDTHS
from firsttouch.research.steps.account import prepare

_FEW_AMBIGUOUS = 0.01
_DETAIL = "Finer bars, given as detail, can show what came first."


def trade_notes(runs: Sequence[Run]) -> list[str]:
    """Settings that no primary uses, what each primary has to say, and what its fills rest on."""
    plans = [one.plan for one in runs]
    settings, unused = plans[0].settings, unused_settings(plans)
    if settings.unit in MEASURES and not any(set(one.exits.barriers) & set(WIDTHS) for one in plans):
        unused["unit"] = "a profit, stop or trail to measure"
    given = settings.model_fields_set
    notes = [f"{name} has no effect without {needs}." for name, needs in unused.items() if name in given]
    if settings.entry == "next" and not all(one.reads("ledger") for one in plans):
        notes += notes_on_opens(plans[0].inputs.bars)
    for one in runs:
        notes += [*one.plan.exits.signals.notes, *_skipped(one.plan), *_ambiguous(one), *_constant(one.plan)]
    return notes + [
        f"{plan.name}: no trade before the start gained more than it cost, so the filter learns from returns "
        "before costs. The portfolios pay them all the same."
        for plan in plans
        if too_dear(plan)
    ]


def _constant(plan: Plan) -> Iterator[str]:
    """The user's own features from which nothing can be learned."""
    if plan.settings.schedules:
        trades, features = features_of(plan)
        each = zip(features.names, features.origins, trades["features"].to_numpy().T, strict=True)
        columns = {name: values for name, (family, _), values in each if family == "own"}
        if names := [name for name, one in columns.items() if not np.fmax.reduce(one) > np.fmin.reduce(one)]:
            yield f"{plan.name}: these features are constant or empty, so they have no effect: {some(names)}."


def _skipped(plan: Plan) -> Iterator[str]:
    if reasons := plan.exits.reasons_to_skip:
        trades = plan.exits.trades_where(plan.universe.allowed & (plan.inputs.market.steps >= 0))
        if count := int((trades["barrier"] == "skipped").sum()):
            yield f"{plan.name}: {count:,} of {counted(len(trades), 'signal')} have no trade, because {reasons}."


def _ambiguous(run: Run) -> Iterator[str]:
    """How much the results rest on bars that hold both barriers."""
    plan, exits, trades = run.plan, run.plan.exits, run.decided[UNFILTERED]
    if (count := int(trades["ambiguous"].sum())) <= _FEW_AMBIGUOUS * len(trades):
        return
    note = (
        f"{plan.name}: {count:,} of {counted(len(trades), 'trade')} ({count / len(trades):.1%}) are ambiguous, "
        "because one bar holds both barriers. "
    )
    if exits.settings.ties == "stop":
        yield f"{note}The stop always wins them. {_DETAIL}"
        return
    worst = replace(exits, settings=exits.settings.model_copy(update={"ties": "stop"}))
    stopped = trades.with_columns(worst.trades_at(trades["row"].to_numpy(), trades["side"].to_numpy()))
    prepared, changes = prepare(stopped, plan.inputs, plan.universe), []
    for refit, scenario in run.scenarios.items():
        before, after = (
            np.nan_to_num(one.backtest.summary["sharpe"])
            for one in (scenario, replace(scenario, prepared=prepared))
        )
        which = f"with the filter ({refit})" if scenario.filtered else "without the filter"
        changes.append(f"{after:.2f} in place of {before:.2f} {which}")
    yield f"{note}If the stop always wins, the Sharpe ratio is {', and '.join(changes)}. {_DETAIL}"
