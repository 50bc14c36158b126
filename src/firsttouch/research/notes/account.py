"""What a study says of its portfolios."""

from collections.abc import Sequence

from firsttouch.bars.times import show_time
from firsttouch.errors import counted, some
from firsttouch.portfolio.performance import summarise_equity
from firsttouch.research.inputs import Inputs
from firsttouch.research.steps.account import Scenario


def heading(inputs: Inputs, scenario: Scenario) -> str:
    """What was tested, and the costs that were assumed."""
    times, count, rules = inputs.market.times, inputs.bars.symbol_count, scenario.rules
    own = "holding the symbol" if count == 1 else "the symbols in equal weights"
    return (
        f"{counted(count, 'simulated symbol' if inputs.simulated else 'symbol')}, tested from {show_time(times[0])} "
        f"to {show_time(times[-1])} with {rules.cash:,.0f} in {counted(rules.slots or 1, 'slot')}. {rules.costs}"
        + ("" if "benchmark" in inputs.tables else f" The benchmark is {own}.")
    )


def benchmark_summary(scenario: Scenario) -> dict[str, float]:
    """The benchmark's statistics, by the summary's names."""
    market, settings = scenario.prepared.market, scenario.settings
    return summarise_equity(market, market.benchmark.growth, 1.0, settings.risk_free, settings.psr_against)


def account_notes(scenarios: Sequence[Scenario]) -> list[str]:
    """Ruin, and fees that decide the result."""
    ruined = [f"{one.primary} ({one.refit})" for one in scenarios if one.backtest.ruined]
    notes = [f"Zero equity ended the run of {some(ruined)}."] if ruined else []
    cash, totals = scenarios[0].rules.cash, [one.backtest.summary for one in scenarios]
    if eaten := sum(0 < -total["total_return"] * cash < total["fees"] for total in totals):
        notes.append(
            f"In {counted(eaten, 'scenario')} the fees alone exceed the loss. Check that they are yours."
        )
    return notes
