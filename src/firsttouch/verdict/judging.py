"""The verdict on each filtered scenario of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firsttouch.compiled import Array
from firsttouch.portfolio import PreparedTrades
from firsttouch.stats import sharpe_ratio
from firsttouch.verdict.bootstrap import max_t_test, sharpe_change_interval
from firsttouch.verdict.skill import skill_returns

LEVEL = 0.05
"""The p-value at or below which there is evidence."""

_ALMOST = 0.02


@dataclass(frozen=True, eq=False)
class Filtered:
    """One filter on one primary."""

    name: str
    """What the sentences call it, such as "macd, refit monthly"."""
    trades: PreparedTrades
    """The primary's trades."""
    size: Any
    """One value a trade: 0 or null where the filter rejected it."""
    returns: Array
    """The `returns` of the filtered backtest."""
    primary_returns: Array
    """The `returns` of the unfiltered one."""


@dataclass(frozen=True)
class Verdict:
    """What the test found for one scenario."""

    name: str
    verdict: str
    """"helps", "hurts" or "no evidence"."""
    t: float
    """The t-statistic of the filter's skill; NaN if there was nothing to test."""
    p_value: float
    """The chance that luck gives any of the scenarios a t this high."""
    p_hurts: float
    """The chance that it gives any a t this low."""
    accepted: float
    """The share of the period's signals that have a size above 0."""
    sharpe: float
    primary_sharpe: float
    interval: tuple[float, float]
    """A 95% interval for `sharpe_change`, with no allowance for the other scenarios."""
    note: str
    """Empty, or what is odd about the filter, such as "accepts almost nothing"."""

    @property
    def sharpe_change(self) -> float:
        return self.sharpe - self.primary_sharpe


def judge(scenarios: Sequence[Filtered], *, seed: int = 0, risk_free: float = 0.0) -> list[Verdict]:
    """A verdict for each scenario, allowing for all of them. They must share one period."""
    if not scenarios:
        return []
    series = [skill_returns(scenario.trades, scenario.size) for scenario in scenarios]
    tests = np.column_stack(max_t_test(np.column_stack(series), seed))
    return [
        _verdict(scenario, test, seed, risk_free) for scenario, test in zip(scenarios, tests, strict=True)
    ]


def verdict_of(p_value: float, p_hurts: float, sharpe_change: float) -> str:
    """A filter helps or hurts only where the test of its picks and the real portfolio agree."""
    if p_value <= LEVEL and sharpe_change > 0:
        return "helps"
    return "hurts" if p_hurts <= LEVEL and sharpe_change < 0 else "no evidence"


def _verdict(scenario: Filtered, test: Array, seed: int, risk_free: float) -> Verdict:
    t, p_value, p_hurts = test.tolist()
    year = scenario.trades.market.periods_per_year
    both = (scenario.returns, scenario.primary_returns)
    # A portfolio that never trades has no Sharpe ratio; it earns as much as one of 0.
    sharpe, primary = np.nan_to_num(
        [sharpe_ratio(r, periods_per_year=year, risk_free=risk_free) for r in both]
    )
    verdict = verdict_of(p_value, p_hurts, sharpe - primary)
    sizes = np.nan_to_num(scenario.trades.sizes(scenario.size)[scenario.trades.arrays.queue])
    accepted = float((sizes > 0).mean()) if len(sizes) else np.nan
    interval = sharpe_change_interval(*both, year, risk_free=risk_free, seed=seed)
    note = _note(sizes, accepted, t)
    return Verdict(
        scenario.name, verdict, t, p_value, p_hurts, accepted, float(sharpe), float(primary), interval, note
    )


def _note(sizes: Array, accepted: float, t: float) -> str:
    if accepted < _ALMOST:
        return "accepts almost nothing" if accepted else "accepts nothing"
    if len(sizes) and (unchanged := (sizes == sizes.max()).mean()) > 1 - _ALMOST:
        return "accepts almost everything" if unchanged < 1 else "accepts everything"
    return "has too little data to test" if np.isnan(t) else ""
