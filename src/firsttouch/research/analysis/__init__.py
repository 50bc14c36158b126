"""The tables that a study's report draws, one scenario at a time. `Study.analysis` hands them to users."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from firsttouch.research.analysis import filters, portfolios
from firsttouch.research.findings import Findings
from firsttouch.research.steps.account import Scenario

Analysis = Callable[[Findings, Scenario], pl.DataFrame]

AnalysisName = Literal[
    "curves", "periods", "months", "activity", "signals", "costs", "slippage", "capacity", "extremes",
    "random_filters", "deciles", "calibration", "cutoffs", "auc", "feature_quantiles",
]  # fmt: skip

OF_PORTFOLIOS: dict[str, Analysis] = {
    "curves": portfolios.curves,
    "periods": portfolios.periods,
    "months": portfolios.months,
    "activity": portfolios.activity,
    "signals": portfolios.signals,
    "costs": portfolios.costs,
    "slippage": portfolios.slippage,
    "capacity": portfolios.capacity,
    "extremes": portfolios.extremes,
}
OF_FILTERS: dict[str, Analysis] = {
    "random_filters": filters.random_filters,
    "deciles": filters.deciles,
    "calibration": filters.calibration,
    "cutoffs": filters.cutoffs,
    "auc": filters.auc,
    "feature_quantiles": filters.feature_quantiles,
}
ANALYSES = OF_PORTFOLIOS | OF_FILTERS

__all__ = ["ANALYSES", "OF_FILTERS", "OF_PORTFOLIOS", "AnalysisName"]
