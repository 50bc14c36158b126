"""Notes on the bars and the tables that go with them."""

from collections.abc import Sequence
from dataclasses import replace

from firsttouch.bars.actions import with_splits
from firsttouch.errors import DataError, some
from firsttouch.io.jumps import find_jumps, named_jumps
from firsttouch.research.notes.account import benchmark_summary
from firsttouch.research.runs import Run, run


def data_notes(runs: Sequence[Run]) -> list[str]:
    """What was mended or left out, and what the result is without the jumps that may be false."""
    return [*runs[0].plan.inputs.notes, *runs[0].plan.universe.notes, *_without_doubtful_jumps(runs)]


def _without_doubtful_jumps(runs: Sequence[Run]) -> list[str]:
    inputs = runs[0].plan.inputs
    jumps = find_jumps(inputs.bars)
    jumps = jumps.filter(inputs.bars.timestamps[jumps["row"].to_numpy()] >= inputs.start_timestamp)
    if jumps.is_empty():
        return []
    lead = f"Without the tested period's jumps that may be false, {some(named_jumps(inputs.with_symbol(jumps)))},"
    smooth = replace(
        inputs,
        market=replace(
            inputs.market, panel=with_splits(inputs.bars, jumps["row"].to_numpy(), jumps["ratio"].to_numpy())
        ),
    )
    try:
        # Training again would double a study's time.
        again = [run(one.plan.with_inputs(smooth), decisions=one.decided) for one in runs]
    except DataError:
        return [f"{lead} the primary has no trades that can be tested."]
    before, after = (
        [one for each in some_runs for one in each.scenarios.values()] for some_runs in (runs, again)
    )
    pairs = list(zip(before, after, strict=True))
    totals = {
        f"{'filtered' if counted.filtered else 'unfiltered'} {counted.primary}"
        + f" ({counted.refit})" * (counted.filtered and len(runs[0].plan.settings.schedules) > 1): [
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
