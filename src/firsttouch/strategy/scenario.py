"""From scores to a portfolio: accept, size, rank and trade. A study, a sweep and live orders all come here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch import stats
from firsttouch.bars.times import from_timestamps, show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, did_you_mean
from firsttouch.features import fundamental_rank
from firsttouch.models.labeler import accepts
from firsttouch.portfolio import Backtest, Rules, run_portfolio
from firsttouch.sizing import bet_size
from firsttouch.walkforward import Candidates, Plan, Scores

UNFILTERED = "none"

_RANKS = ("traded_value", "probability")


@dataclass(frozen=True, eq=False)
class Scenario:
    """One primary under one refit schedule. Arrays have one value for each tested signal."""

    plan: Plan
    """It may differ from the candidates' own in the settings of acceptance and of the portfolio."""
    candidates: Candidates
    refit: str = UNFILTERED
    scores: Scores | None = None

    @property
    def primary(self) -> str:
        return self.candidates.name

    def check(self) -> None:
        """Refuse a rank that does not exist, or a period in which there is nothing to test."""
        _ = self.rank
        if self.candidates.tested.is_empty():
            raise DataError(
                f"The primary {self.primary} gives no signal from {show_time(self.plan.data.start)} on, so there "
                "is nothing to test. Move start earlier, or choose another primary."
            )

    @cached_property
    def accepted(self) -> Array:
        if self.scores is None:
            return np.ones(len(self.candidates.tested), bool)
        settings = self.plan.settings
        return accepts(self.scores.probability, self.scores.percentile, settings.keep, settings.threshold)

    @cached_property
    def size(self) -> Array:
        """The share of a slot; 0 where the signal is rejected."""
        settings, scores = self.plan.settings, self.scores
        if scores is None or settings.size == "full":
            return self.accepted.astype(np.float64)
        if settings.size == "ecdf":
            size = bet_size(scores.ecdf, "probability", break_even=0.0, steps=settings.size_steps)
        else:
            shape: dict[str, Any] = {"steps": settings.size_steps, "kelly_fraction": settings.kelly_fraction}
            size = bet_size(
                scores.probability, settings.size, break_even=np.nan_to_num(scores.break_even), **shape
            )
        return np.where(self.accepted, size, 0.0)

    @cached_property
    def rank(self) -> Array | None:
        """None stands for traded value, which the unfiltered scenario also uses in place of a probability."""
        name, data = self.plan.settings.rank, self.plan.data
        if name.lower() in _RANKS:
            return self.scores.probability if self.scores and name.lower() == "probability" else None
        if "fundamentals" not in data.tables:
            raise SettingError(
                f"rank is {name!r}, but must be {' or '.join(_RANKS)}, or a column of the fundamentals, "
                f"and there are none.{did_you_mean(name, _RANKS)}"
            )
        return np.asarray(
            fundamental_rank(data.panel, data.tables["fundamentals"], name)[self.candidates.tested_rows]
        )

    @cached_property
    def backtest(self) -> Backtest:
        return self.rerun(self.size)

    def rerun(self, size: Array, rules: Rules | None = None) -> Backtest:
        """The same portfolio with other sizes or rules."""
        settings = self.plan.settings
        measures = {"risk_free": settings.risk_free, "psr_against": settings.psr_against}
        return run_portfolio(self.candidates.prepared, size, self.rank, rules or self.plan.rules, **measures)

    @cached_property
    def statistics(self) -> dict[str, float]:
        """The columns of a summary from `orders` to `f1`; NaN for what cannot be measured."""
        quality = dict.fromkeys(("auc", "precision", "recall", "f1"), np.nan)
        if self.scores is not None:
            labels = self.scores.label
            quality = {
                name: getattr(stats, name)(labels, self.accepted) for name in ("precision", "recall", "f1")
            }
            quality = {"auc": stats.auc(labels, self.scores.score)} | quality
        accepted = float(self.accepted.mean()) if len(self.accepted) else np.nan
        return self.backtest.summary | {"accepted": accepted} | quality

    def decisions(self) -> pl.DataFrame:
        """One row a tested signal. The unfiltered scenario has no score, probability or training."""
        panel = self.plan.data.panel
        scores = self.scores or Scores.blank(len(self.accepted))
        trained = pl.Series(scores.trained_until).set(pl.Series(np.isnan(scores.score)), None)
        return panel.keys(self.candidates.tested_rows).with_columns(
            side=self.candidates.tested["side"],
            score=pl.Series(scores.score, nan_to_null=True),
            probability=pl.Series(scores.probability, nan_to_null=True),
            accepted=self.accepted,
            size=self.size,
            trained_until=from_timestamps(trained, panel.time.dtype),
        )
