"""A study's scenarios side by side: their tables, their verdicts, and what a reader should be told."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch import verdict
from firsttouch.bars.times import show_time
from firsttouch.errors import counted, some
from firsttouch.io import suspected_splits
from firsttouch.portfolio.performance import summarise_equity
from firsttouch.strategy.scenario import UNFILTERED, Scenario
from firsttouch.walkforward import Plan, Probe

_MEASURES = (
    *("psr", "unrealized", "fees", "total_return", "sharpe", "max_drawdown", "win_rate", "alpha", "beta"),
    *("annual_variance", "accepted", "auc", "precision", "recall", "f1", "p_value"),
)
SUMMARY_SCHEMA = pl.Schema(
    {"primary": pl.String, "refit": pl.String, "orders": pl.Int64}
    | dict.fromkeys(_MEASURES, pl.Float64)
    | {"verdict": pl.String}
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each primary, its unfiltered scenario and then its filtered ones."""

    plan: Plan
    scenarios: tuple[Scenario, ...]
    probes: dict[str, Probe | None]
    """By primary, from the models that start afresh each month."""
    feature_names: dict[str, tuple[str, ...]]

    def unfiltered(self, primary: str) -> Scenario:
        return next(one for one in self.scenarios if (one.primary, one.refit) == (primary, UNFILTERED))

    @cached_property
    def verdicts(self) -> dict[Scenario, verdict.Verdict]:
        """Of the filtered scenarios, each allowing for the others."""
        filtered = [one for one in self.scenarios if one.refit != UNFILTERED]
        claims = [
            verdict.Filtered(
                f"{one.primary}, refit {one.refit}",
                one.candidates.prepared,
                one.size,
                one.backtest.returns,
                self.unfiltered(one.primary).backtest.returns,
            )
            for one in filtered
        ]
        settings = self.plan.settings
        return dict(
            zip(
                filtered, verdict.judge(claims, seed=settings.seed, risk_free=settings.risk_free), strict=True
            )
        )

    @cached_property
    def answer(self) -> str:
        return verdict.in_words(list(self.verdicts.values()))

    @cached_property
    def summary(self) -> pl.DataFrame:
        rows = []
        for one in self.scenarios:
            found = self.verdicts.get(one)
            judged = {"p_value": found.p_value, "verdict": found.verdict} if found else {}
            rows.append({"primary": one.primary, "refit": one.refit, **one.statistics, **judged})
        return pl.DataFrame(rows, SUMMARY_SCHEMA).fill_nan(None)

    @cached_property
    def benchmark(self) -> dict[str, float]:
        market, settings = self.plan.data.market, self.plan.settings
        return summarise_equity(
            market, market.benchmark.growth, 1.0, settings.risk_free, settings.psr_against
        )

    @cached_property
    def heading(self) -> str:
        data, rules = self.plan.data, self.plan.rules
        times, count = data.market.times, data.panel.symbol_count
        own = "holding the symbol" if count == 1 else "the symbols in equal weights"
        return (
            f"{counted(count, 'simulated symbol' if data.simulated else 'symbol')}, tested from {show_time(times[0])} "
            f"to {show_time(times[-1])} with {rules.cash:,.0f} in {counted(rules.slots or 1, 'slot')}. {rules.costs}"
            + ("" if data.benchmark else f" The benchmark is {own}.")
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        own = [note for one in self.scenarios for note in one.candidates.notes]
        ruined = [f"{one.primary} ({one.refit})" for one in self.scenarios if one.backtest.ruined]
        endings = [f"Zero equity ended the run of {some(ruined)}."] if ruined else []
        cash, totals = self.plan.rules.cash, [one.backtest.summary for one in self.scenarios]
        if eaten := sum(0 < -total["total_return"] * cash < total["fees"] for total in totals):
            endings.append(
                f"In {counted(eaten, 'scenario')} the fees alone exceed the loss. Check that they are yours."
            )
        return tuple(dict.fromkeys([*self.plan.data.notes, *own, *self._crossed_splits(), *endings]))

    def tables(self, *, judged: bool = True) -> dict[str, pl.DataFrame]:
        """`decisions`, `orders` and `equity` of all scenarios; and `summary`, if they are to be `judged`."""

        def stacked(table_of: Callable[[Scenario], pl.DataFrame]) -> pl.DataFrame:
            return pl.concat(
                table_of(one).select(
                    pl.lit(one.primary).alias("primary"), pl.lit(one.refit).alias("refit"), pl.all()
                )
                for one in self.scenarios
            )

        with_symbol = self.plan.data.with_symbol
        return ({"summary": self.summary} if judged else {}) | {
            "decisions": stacked(lambda one: with_symbol(one.decisions())),
            "orders": stacked(lambda one: with_symbol(one.backtest.orders)),
            "equity": stacked(lambda one: one.backtest.equity),
        }

    def _crossed_splits(self) -> list[str]:
        panel, crossed = self.plan.data.panel, []
        primaries = [one.candidates for one in self.scenarios if one.refit == UNFILTERED]
        spans = [(one.rows, one.rows + one.trades["bars_held"].fill_null(0).to_numpy()) for one in primaries]
        for row, phrase in suspected_splits(panel).select("row", "phrase").iter_rows():
            if any(np.any((first < row) & (row <= last)) for first, last in spans):
                who, when = panel.describe(row)
                crossed.append(
                    f"{who if panel.symbols is not None else self.plan.data.lone_symbol} {when} ({phrase})"
                )
        if not crossed:
            return []
        return [
            f"Trades cross what looks like an unadjusted split, and count it as a gain or loss: {some(crossed)}. "
            "Use prices that are adjusted for splits."
        ]
