"""The verdict on each filtered scenario of a study."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr

from firsttouch.compiled import Array
from firsttouch.errors import check_count
from firsttouch.portfolio import PreparedTrades, Rules
from firsttouch.portfolio.performance import cash_rates, period_returns
from firsttouch.verdict.bootstrap import sharpe_change_interval, standard_error
from firsttouch.verdict.evidence import (
    Evidence,
    capped_gains,
    capped_sharpe_change,
    own_p_value,
    sharpe_or_zero,
    weigh_evidence,
)
from firsttouch.verdict.random_filters import RANDOM_FILTERS, random_filter_equity
from firsttouch.verdict.skill import skill_returns

_ALMOST = 0.02
_POWER = 0.8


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
    """The `excess_returns` of the filtered backtest."""
    primary_returns: Array
    """The `excess_returns` of the unfiltered one."""
    rank: Any = None
    """The filter's own order for free slots, such as its scores. None if it keeps the primary's order."""
    rules: Rules | None = None
    """The rules of both backtests."""
    primary_rank: Any = None
    """The `rank` of the unfiltered backtest."""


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
    random_sharpe: float = np.nan
    """The mean Sharpe ratio of the random filters."""
    detectable_gain: float = np.nan
    """About the least true gain in Sharpe ratio for which data like these say "helps" four times in five."""
    extreme_bars: int = 0
    """How many bars gave either portfolio a gain so large that the verdict capped it."""
    years: float = np.nan
    """The length of the tested period."""
    random_equity: Array = field(default_factory=lambda: np.empty((0, 0)), repr=False, compare=False)
    """The equity of the random filters: a row a filter and a column a close."""

    @property
    def sharpe_change(self) -> float:
        return self.sharpe - self.primary_sharpe

    @property
    def p(self) -> float:
        """The p-value that belongs to the verdict: `p_hurts` where the filter hurts, else `p_value`."""
        return own_p_value(self.verdict, self.p_value, self.p_hurts)


def judge(
    scenarios: Sequence[Filtered], *, seed: int = 0, random_filters: int = RANDOM_FILTERS
) -> list[Verdict]:
    """A verdict for each scenario, allowing for all of them. They must share one period.

    `random_filters` is how many are run for each `random_sharpe`. The test does not need them, so it may be 0.
    """
    check_count("random_filters", random_filters, 0)
    if not scenarios:
        return []
    series = [skill_returns(one.trades, one.size, one.rank, one.rules, one.primary_rank) for one in scenarios]
    year = scenarios[0].trades.market.periods_per_year
    changes = [capped_sharpe_change(one.returns, one.primary_returns, year) for one in scenarios]

    def verdict(one: Filtered, skill: Array, evidence: Evidence) -> Verdict:
        both, t = (one.returns, one.primary_returns), evidence.t
        sizes = np.nan_to_num(one.trades.sizes(one.size)[one.trades.arrays.queue])
        accepted = float((sizes > 0).mean()) if len(sizes) else np.nan
        interval = sharpe_change_interval(*both, year, seed=seed)
        equity = random_filter_equity(
            one.trades, one.size, one.rank, one.rules, one.primary_rank, count=random_filters, seed=seed
        )
        rules = one.rules or Rules()
        rates = cash_rates(one.trades.market, rules.risk_free)
        random_sharpes = [
            sharpe_or_zero(period_returns(values, rules.cash, rates), year) for values in equity
        ]
        skill_error = np.nan if np.isnan(t) else standard_error(skill) * np.sqrt(year)
        return Verdict(
            name=one.name,
            verdict=evidence.verdict,
            t=t,
            p_value=evidence.p_value,
            p_hurts=evidence.p_hurts,
            accepted=accepted,
            sharpe=sharpe_or_zero(both[0], year),
            primary_sharpe=sharpe_or_zero(both[1], year),
            interval=interval,
            note=_note(sizes, accepted, t, ranks=one.rank is not None),
            random_sharpe=float(np.mean(random_sharpes)) if random_sharpes else np.nan,
            detectable_gain=_detectable_gain(evidence.needed_t, skill_error, interval),
            extreme_bars=int(np.any([capped_gains(returns) < returns for returns in both], axis=0).sum()),
            years=len(one.returns) / year,
            random_equity=equity,
        )

    return list(map(verdict, scenarios, series, weigh_evidence(series, changes, seed)))


def _detectable_gain(needed_t: float, skill_error: float, interval: tuple[float, float]) -> float:
    """The least gain at which t passes and the measured Sharpe ratio rises, taken as independent events."""
    change_error = (interval[1] - interval[0]) / (2 * 1.96)
    if not (skill_error > 0 and change_error > 0):
        return np.nan
    gains = np.linspace(0, (needed_t + 2) * skill_error + 2 * change_error, 1000)
    power = ndtr(gains / skill_error - needed_t) * ndtr(gains / change_error)
    return float(np.interp(_POWER, power, gains))


def _note(sizes: Array, accepted: float, t: float, *, ranks: bool) -> str:
    if accepted < _ALMOST:
        return "accepts almost nothing" if accepted else "accepts nothing"
    chooses_by_rank = ranks and not np.isnan(t)
    if len(sizes) and not chooses_by_rank and (unchanged := (sizes == sizes.max()).mean()) > 1 - _ALMOST:
        return "accepts almost everything" if unchanged < 1 else "accepts everything"
    return "has too little data to test" if np.isnan(t) else ""
