"""The statistics of an equity curve on a market's calendar."""

import numpy as np

from firsttouch import stats
from firsttouch.compiled import Array
from firsttouch.portfolio.market import Market


def period_returns(values: Array, starting_equity: float, rates: Array | float = 0.0) -> Array:
    """The return into each close but the first, whose fees count with the second. After ruin they are 0.

    With `rates`, it is the return beyond them: exactly 0 for an account that holds only cash.
    """
    before = values[:-1].copy()
    before[:1] = starting_equity
    gains = np.maximum(values[1:], 0.0) - (before + before * rates)
    return np.asarray(np.divide(gains, before, out=np.zeros(len(before)), where=before > 0))


def cash_rates(market: Market, risk_free: float) -> Array:
    """What cash earns into each close but the first, by the time that passes."""
    return risk_free * market.years[1:]


def summarise_equity(
    market: Market, values: Array, starting_equity: float, risk_free: float = 0.0, psr_against: float = 0.0
) -> dict[str, float]:
    """`psr`, `total_return`, `sharpe`, `max_drawdown`, `alpha`, `beta` and `annual_variance`.

    `values` has one value a close. The benchmark's own are `market.benchmark.growth`, starting from 1.
    """
    rates = cash_rates(market, risk_free)[len(market) - len(values) :]
    returns, year = period_returns(values, starting_equity, rates), market.periods_per_year
    plain = period_returns(values, starting_equity)
    sharpe = stats.sharpe_ratio(returns, periods_per_year=year)
    skew, kurtosis = stats.skew_kurtosis(returns)
    alpha, beta = _alpha_beta(market, returns, rates)
    return {
        "psr": stats.probabilistic_sharpe(
            sharpe, len(returns), against=psr_against, skew=skew, kurtosis=kurtosis, periods_per_year=year
        ),
        "total_return": float(values[-1] / starting_equity - 1),
        "sharpe": sharpe,
        "max_drawdown": stats.max_drawdown(np.append(starting_equity, values)),
        "alpha": alpha,
        "beta": beta,
        "annual_variance": float(plain.var(ddof=1) * year) if len(plain) > 1 else np.nan,
    }


def _alpha_beta(market: Market, returns: Array, rates: Array) -> tuple[float, float]:
    """Measured between the benchmark's own prices: against its stale ones, every beta would be near 0."""
    closes = np.flatnonzero(market.benchmark.priced)
    if len(closes) < 3 or len(returns) != len(market) - 1:
        return np.nan, np.nan
    growth = market.benchmark.growth[closes]
    own = np.multiply.reduceat(1 + returns[: closes[-1]], closes[:-1]) - 1
    year = market.periods_per_year * (len(closes) - 1) / (closes[-1] - closes[0])
    excess = period_returns(growth, growth[0], np.add.reduceat(rates[: closes[-1]], closes[:-1]))
    return stats.alpha_beta(own, excess, periods_per_year=year)
