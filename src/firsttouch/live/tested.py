"""What a study found out about one of its scenarios."""

from dataclasses import dataclass

import polars as pl

from firsttouch.research.saved.folder import Folder


@dataclass(frozen=True, eq=False)
class Tested:
    """All None for a strategy that was only fitted."""

    verdict: str | None = None
    decisions: pl.DataFrame | None = None
    quantities: dict[str, float] | None = None
    """By symbol, what the study's portfolio held at its end."""

    @classmethod
    def read(cls, saved: Folder, primary: str, refit: str) -> "Tested":
        verdict = {(name, own): one for name, own, one in saved.manifest["verdicts"]}.get((primary, refit))
        if saved.manifest["kind"] != "study":
            return cls(verdict)
        decisions, orders = (
            saved.table(f"{name}.parquet").filter(primary=primary, refit=refit)
            for name in ("decisions", "orders")
        )
        held = orders.group_by(pl.col("symbol").cast(pl.String)).agg(pl.col("quantity").sum().round(8))
        return cls(verdict, decisions, dict(held.rows()))

    @property
    def notes(self) -> list[str]:
        """A warning where the study did not show that the filter helps."""
        if self.verdict in (None, "helps"):
            return []
        advice = (
            "did worse than the rule alone"
            if self.verdict == "hurts"
            else "was not shown to beat the rule alone"
        )
        return [
            f'The study\'s verdict was "{self.verdict}", not "helps": this filter {advice}. '
            "With refit none, the rule is traded without it."
        ]
