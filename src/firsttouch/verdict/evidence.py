"""From the skill and the Sharpe ratios to a verdict. A study and a sweep both come here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firsttouch.compiled import Array
from firsttouch.stats import sharpe_ratio
from firsttouch.verdict.bootstrap import LEVEL, flip_signs

_EXTREME = 10.0  # times the 95th percentile of a portfolio's moves, or 20 standard deviations if normal


class Evidence(NamedTuple):
    """The fields of `Verdict` with the same names, and the t that "helps" needs."""

    verdict: str
    t: float
    p_value: float
    p_hurts: float
    needed_t: float


def weigh_evidence(skills: Sequence[Array], sharpe_changes: Sequence[float], seed: int) -> list[Evidence]:
    """A filter helps or hurts only where the test of its `skill_returns` and the real portfolio agree."""
    *tests, needed_t = flip_signs(np.column_stack(skills), seed)
    found = []
    for (t, p_value, p_hurts), change in zip(np.column_stack(tests).tolist(), sharpe_changes, strict=True):
        helps, hurts = p_value <= LEVEL and change > 0, p_hurts <= LEVEL and change < 0
        verdict = "helps" if helps else "hurts" if hurts else "no evidence"
        found.append(Evidence(verdict, t, p_value, p_hurts, needed_t))
    return found


def own_p_value(verdict: str, p_value: float, p_hurts: float) -> float:
    """The p-value to show beside a verdict."""
    return p_hurts if verdict == "hurts" else p_value


def capped_sharpe_change(returns: Array, primary_returns: Array, year: float) -> float:
    """The change in the Sharpe ratio of excess returns, with extreme gains capped. `year` is the periods in one.

    One huge gain, as when a coin is listed again in new units, gives every portfolio that held it the same
    Sharpe ratio. Losses count in full, since they end an account.
    """
    return sharpe_or_zero(capped_gains(returns), year) - sharpe_or_zero(capped_gains(primary_returns), year)


def capped_gains(returns: Array) -> Array:
    """The returns with extreme gains capped, if those make up most of the variance. Intraday bars have some."""
    moves = np.abs(returns[returns != 0])
    capped = np.minimum(returns, _EXTREME * np.quantile(moves, 0.95)) if len(moves) else returns
    return capped if capped @ capped < returns @ returns / 2 else returns


def sharpe_or_zero(returns: Array, year: float) -> float:
    """A portfolio that never trades has no Sharpe ratio; it earns as much as one of 0."""
    return float(np.nan_to_num(sharpe_ratio(returns, periods_per_year=year)))
