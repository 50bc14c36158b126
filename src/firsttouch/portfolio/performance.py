"""The statistics of an equity curve on a market's calendar."""

import numpy as np

from firsttouch import stats
from firsttouch.compiled import Array
from firsttouch.portfolio.market import Market


def period_returns(values: Array, starting_equity: float) -> Array:
    """The return into each close but the first, whose fees count with the second. After ruin they are 0."""
    before = values[:-1].copy()
    before[:1] = starting_equity
    growth = np.divide(values[1:], before, out=np.ones(len(before)), where=before > 0)
    return np.asarray(np.maximum(growth, 0.0) - 1)


def summarise_equity(
    market: Market, values: Array, starting_equity: float, risk_free: float = 0.0, psr_against: float = 0.0
) -> dict[str, float]:
    """`psr`, `total_return`, `sharpe`, `max_drawdown`, `alpha`, `beta` and `annual_variance`.

    `values` has one value a close. The benchmark's own are `market.benchmark.growth`, starting from 1.
    """
    returns, year = period_returns(values, starting_equity), market.periods_per_year
    sharpe = stats.sharpe_ratio(returns, periods_per_year=year, risk_free=risk_free)
    skew, kurtosis = stats.skew_kurtosis(returns)
    alpha, beta = _alpha_beta(market, returns, risk_free)
    return {
        "psr": stats.probabilistic_sharpe(
            sharpe, len(returns), against=psr_against, skew=skew, kurtosis=kurtosis, periods_per_year=year
        ),
        "total_return": float(values[-1] / starting_equity - 1),
        "sharpe": sharpe,
        "max_drawdown": stats.max_drawdown(np.append(starting_equity, values)),
        "alpha": alpha,
        "beta": beta,
        "annual_variance": float(returns.var(ddof=1) * year) if len(returns) > 1 else np.nan,
    }


def _alpha_beta(market: Market, returns: Array, risk_free: float) -> tuple[float, float]:
    """Measured between the benchmark's own prices: against its stale ones, every beta would be near 0."""
    closes = np.flatnonzero(market.benchmark.priced)
    if len(closes) < 3 or len(returns) != len(market) - 1:
        return np.nan, np.nan
    growth = market.benchmark.growth[closes]
    own = np.multiply.reduceat(1 + returns[: closes[-1]], closes[:-1]) - 1
    year = market.periods_per_year * (len(closes) - 1) / (closes[-1] - closes[0])
    return stats.alpha_beta(own, growth[1:] / growth[:-1] - 1, periods_per_year=year, risk_free=risk_free)
