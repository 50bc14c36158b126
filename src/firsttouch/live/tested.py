"""What a study found out about one of its scenarios."""

from dataclasses import dataclass

import polars as pl

from firsttouch.io.writing import unguarded
from firsttouch.research.pipeline import Pipeline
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
        if saved.manifest["kind"] != "study":
            return cls(saved.manifest.get("verdict"))
        summary = pl.read_csv(saved.contents["summary.csv"], infer_schema=False).select(
            "primary", "refit", "verdict"
        )
        verdict = next(one for name, own, one in summary.rows() if (unguarded(name), own) == (primary, refit))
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


def with_decisions(pipeline: Pipeline, decisions: pl.DataFrame) -> pl.DataFrame:
    """The pipeline's tested trades with a study's stored decisions, which spares training its models again."""
    keys = pipeline.inputs.bars.keys(pipeline.tested["row"].to_numpy())
    names = ["accepted", "size", *(["score", "probability"] if pipeline.settings.schedules else [])]
    stored = decisions.select(*(pl.col(key.name).cast(key.dtype) for key in keys), *names).unique(
        keys.columns, keep="first"
    )
    stored = keys.join(stored, on=keys.columns, how="left", maintain_order="left").select(names)
    return pipeline.tested.hstack(stored).with_columns(
        pl.col("size").fill_null(0.0), pl.col("accepted").fill_null(False)
    )
