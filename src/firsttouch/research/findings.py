"""Running every scenario of a study, and gathering what they found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from firsttouch.models.importance import IMPORTANCE_SCHEMA
from firsttouch.research.advice import what_now
from firsttouch.research.inputs import Inputs
from firsttouch.research.notes.account import account_notes, benchmark_summary, heading, signals_table
from firsttouch.research.notes.data import data_notes
from firsttouch.research.notes.trades import trade_notes
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.progress import progress_bar
from firsttouch.research.reasons import Reasons
from firsttouch.research.settings import UNFILTERED, Settings
from firsttouch.research.steps.account import Scenario
from firsttouch.research.steps.verdicts import judge_scenarios, summary_table
from firsttouch.verdict import Verdict, in_words


@dataclass(frozen=True, eq=False)
class Findings:
    """For each primary, its unfiltered scenario and then its filtered ones."""

    pipelines: dict[str, Pipeline]
    scenarios: tuple[Scenario, ...]
    reasons: dict[str, Reasons]
    """By primary, if the filters were explained."""

    @property
    def inputs(self) -> Inputs:
        return next(iter(self.pipelines.values())).inputs

    @property
    def settings(self) -> Settings:
        return next(iter(self.pipelines.values())).settings

    def pipeline(self, name: str, with_model: bool = True) -> Pipeline:
        return self.pipelines[name]

    @cached_property
    def verdicts(self) -> dict[Scenario, Verdict]:
        return judge_scenarios(self.scenarios, self.settings.seed)

    @cached_property
    def summary(self) -> pl.DataFrame:
        return summary_table(self.scenarios, self.verdicts)

    @cached_property
    def answer(self) -> str:
        return in_words(list(self.verdicts.values()), advice=False)

    @cached_property
    def advice(self) -> tuple[str, ...]:
        return what_now(
            self.scenarios, self.verdicts, self.summary, self.importance, self.benchmark["sharpe"]
        )

    @cached_property
    def heading(self) -> str:
        return heading(self.inputs, self.scenarios[0])

    @cached_property
    def benchmark(self) -> dict[str, float]:
        return benchmark_summary(self.scenarios[0])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (signals_table(self.scenarios), *self.cautions)

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """The notes, apart from the table of signals, of which the report has its own."""
        pipelines = list(self.pipelines.values())
        return tuple(
            dict.fromkeys([*data_notes(pipelines), *trade_notes(pipelines), *account_notes(self.scenarios)])
        )

    @property
    def importance(self) -> pl.DataFrame:
        nothing = pl.DataFrame(schema=IMPORTANCE_SCHEMA)
        return pl.concat(
            with_names(nothing if one.importance is None else one.importance, primary=name)
            for name, one in self.pipelines.items()
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        """`decisions`, `orders` and `equity` of all the scenarios."""

        def stacked(table_of: Callable[[Scenario], pl.DataFrame]) -> pl.DataFrame:
            return pl.concat(
                with_names(table_of(one), primary=one.primary, refit=one.refit) for one in self.scenarios
            )

        return {
            "decisions": stacked(lambda one: decisions_of(one, self.inputs)),
            "orders": stacked(lambda one: self.inputs.with_symbol(one.backtest.orders)),
            "equity": stacked(lambda one: one.backtest.equity),
        }


def run_scenarios(
    pipelines: Sequence[Pipeline], *, progress: bool = False, explained: bool = True
) -> Findings:
    """Whatever can be refused is refused before the first model trains."""
    schedules = pipelines[0].settings.schedules
    for pipeline in pipelines:
        pipeline.check()
    reasons = {one.name: Reasons(one.filter.refits) for one in pipelines if schedules and explained}
    if schedules:
        with progress_bar(
            "Training", sum(one.filter.cost(schedules) for one in pipelines), progress
        ) as advance:
            for pipeline in pipelines:
                visit = reasons[pipeline.name].visit if explained else None
                pipeline.train(advance, explained=explained, visit=visit)
    scenarios = tuple(one.scenario(refit) for one in pipelines for refit in (UNFILTERED, *schedules))
    return Findings({one.name: one for one in pipelines}, scenarios, reasons)


def decisions_of(scenario: Scenario, inputs: Inputs) -> pl.DataFrame:
    """One row a tested signal. The unfiltered scenario has no score, probability, cutoff or training."""
    trades, time = scenario.trades, inputs.bars.time.dtype

    def of_filter(name: str, kind: pl.DataType | type[pl.DataType] = pl.Float64) -> pl.Expr:
        return (pl.col(name) if scenario.filtered else pl.lit(None, kind)).alias(name)

    decided = trades.with_columns(
        *map(of_filter, ("score", "probability", "cutoff")), of_filter("trained_until", time)
    )
    names = "side", "score", "probability", "accepted", "size", "trained_until", "cutoff", "realized_return"
    keys = inputs.with_symbol(inputs.bars.keys(trades["row"].to_numpy()))
    return keys.hstack(decided.select(*names, scenario.backtest.outcomes))


def with_names(table: pl.DataFrame, **names: str) -> pl.DataFrame:
    """A table behind columns that say whose it is."""
    return table.with_columns(**{key: pl.lit(name) for key, name in names.items()}).select(
        *names, *table.columns
    )
