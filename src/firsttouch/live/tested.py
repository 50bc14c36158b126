"""What a study found out about one of its scenarios."""

from dataclasses import dataclass

import polars as pl

from firsttouch.research.plans import Plan
from firsttouch.research.runs import run
from firsttouch.research.saved.folder import Folder
from firsttouch.research.steps.account import Scenario


@dataclass(frozen=True, eq=False)
class Tested:
    """A strategy that was only fitted has its refit alone."""

    refit: str
    verdict: str | None = None
    decisions: pl.DataFrame | None = None
    quantities: dict[str, float] | None = None
    """By symbol, what the study's portfolio held at its end."""

    @classmethod
    def read(cls, saved: Folder, primary: str, refit: str) -> "Tested":
        verdict = {(name, own): one for name, own, one in saved.manifest["verdicts"]}.get((primary, refit))
        if saved.manifest["kind"] != "study":
            return cls(refit, verdict)
        decisions, orders = (
            saved.table(f"{name}.parquet").filter(primary=primary, refit=refit)
            for name in ("decisions", "orders")
        )
        held = orders.group_by(pl.col("symbol").cast(pl.String)).agg(pl.col("quantity").sum().round(8))
        return cls(refit, verdict, decisions, dict(held.rows()))

    def portfolio_before(self, past: Plan, newest: int) -> Scenario | None:
        """Up to the close before `newest`, or before the study's last, which may have been unfinished."""
        market, decisions = past.inputs.market, self.decisions
        if (
            decisions is None
            or (steps := min(int(market.calendar.searchsorted(newest)), len(market) - 1)) < 1
        ):
            return None

        def work() -> Scenario:
            shorter = past.with_inputs(past.inputs.with_bars(past.inputs.bars, end=market.times[steps - 1]))
            return run(shorter, decisions={self.refit: decisions}).scenarios[self.refit]

        return past.stages.once("portfolio", steps, "before", work)

    @property
    def notes(self) -> list[str]:
        """A warning where the study did not show that the filter helps."""
        if self.verdict in (None, "helps"):
            return []
        advice = "did worse than" if self.verdict == "hurts" else "was not shown to beat"
        return [
            f'The study\'s verdict was "{self.verdict}", not "helps": this filter {advice} the rule alone. '
            "With refit none, the rule is traded without it."
        ]
