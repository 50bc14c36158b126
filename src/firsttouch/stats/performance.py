"""What a series of returns earned, and at what risk."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from firsttouch.bars.convert import to_series
from firsttouch.bars.times import DAY, as_times, day_numbers, resolution_of, to_timestamps
from firsttouch.bars.types import AnyColumn, AnyTable, ColumnLike
from firsttouch.compiled import Array
from firsttouch.errors import DataError, check_positive
from firsttouch.stats.samples import as_column, as_columns, as_pair

TRADING_DAYS = 252.0
CALENDAR_DAYS = 365.25

# A spread this small beside the mean is rounding: the returns are constant.
_FLAT = 1e-12


@overload
def sharpe_ratio(returns: AnyTable, *, periods_per_year: float = ..., risk_free: float = ...) -> Array: ...
@overload
def sharpe_ratio(
    returns: AnyColumn | Sequence[float], *, periods_per_year: float = ..., risk_free: float = ...
) -> float: ...
@overload
def sharpe_ratio(returns: ColumnLike, *, periods_per_year: float = ..., risk_free: float = ...) -> Any: ...
def sharpe_ratio(
    returns: AnyTable | ColumnLike, *, periods_per_year: float = TRADING_DAYS, risk_free: float = 0.0
) -> Array | float:
    """The mean excess return over its sample standard deviation, times √`periods_per_year`.

    Args:
        returns: Simple returns, one a period; missing ones are left out. A table or matrix gives one ratio a
            column.
        periods_per_year: 1 gives the ratio per period.
        risk_free: An annual rate.

    Returns:
        The ratio; NaN for returns that never vary.

    Example:
        >>> import firsttouch as ft
        >>> round(ft.stats.sharpe_ratio([0.01, -0.01, 0.03], periods_per_year=4), 6)
        1.0
    """
    check_positive("periods_per_year", periods_per_year)
    values = as_columns(returns, "returns")
    known = ~np.isnan(values)
    count = known.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(known, values, 0.0).sum(axis=0) / count
        spread = np.sqrt((np.where(known, values - mean, 0.0) ** 2).sum(axis=0) / (count - 1))
        ratio = (mean - risk_free / periods_per_year) / spread * np.sqrt(periods_per_year)
    ratio = np.where(spread > _FLAT * np.abs(mean), ratio, np.nan)
    return ratio if values.ndim == 2 else float(ratio)


def max_drawdown(equity: ColumnLike) -> float:
    """The deepest fall from an earlier peak, as a positive share of that peak.

    Args:
        equity: The account's values, from the first; not returns.

    Example:
        >>> import firsttouch as ft
        >>> round(ft.stats.max_drawdown([100, 90, 95]), 6)
        0.1
    """
    values = as_column(equity, "equity")
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan
    # An account can end below zero, but it does not start there or come back.
    if values[0] <= 0 or ((values[:-1] <= 0) & (values[1:] > 0)).any():
        raise DataError("max_drawdown takes equity, not returns. Pass the cumulative product of 1 + returns.")
    return float(1 - (values / np.maximum.accumulate(values)).min())


def alpha_beta(
    returns: ColumnLike,
    benchmark: ColumnLike,
    *,
    periods_per_year: float = TRADING_DAYS,
    risk_free: float = 0.0,
) -> tuple[float, float]:
    """The intercept, compounded over a year, and the slope of excess returns on the benchmark's.

    Args:
        returns: Simple returns, one a period.
        benchmark: The benchmark's returns over the same periods: by index for two pandas Series, or else row by row.
        periods_per_year: The periods that the intercept compounds over.
        risk_free: An annual rate.

    Example:
        >>> import firsttouch as ft
        >>> alpha, beta = ft.stats.alpha_beta([0.03, -0.01, 0.05], [0.01, -0.01, 0.02], periods_per_year=1)
        >>> round(alpha, 6), round(beta, 6)
        (0.01, 2.0)
    """
    check_positive("periods_per_year", periods_per_year)
    own, market = as_pair(returns, benchmark, ("returns", "benchmark"))
    if len(own) < 2 or not market.std() > _FLAT * abs(market.mean()):
        return np.nan, np.nan
    beta = ((market - market.mean()) * own).mean() / market.var()
    rate = risk_free / periods_per_year
    intercept = own.mean() - rate - beta * (market.mean() - rate)
    with np.errstate(over="ignore"):
        return float(np.maximum(1 + intercept, 0.0) ** periods_per_year - 1), float(beta)


def skew_kurtosis(returns: ColumnLike) -> tuple[float, float]:
    """The third and fourth standardised moments: 0 and 3 for normal returns.

    Example:
        >>> import firsttouch as ft
        >>> ft.stats.skew_kurtosis([-1, 1, -1, 1])
        (0.0, 1.0)
    """
    values = as_column(returns, "returns")
    values = values[~np.isnan(values)]
    if len(values) < 2 or not values.std() > _FLAT * abs(values.mean()):
        return np.nan, np.nan
    standard = (values - values.mean()) / values.std()
    squared = standard * standard
    return float((squared * standard).mean()), float((squared * squared).mean())


def periods_per_year(times: ColumnLike) -> float:
    """The bars that there really are in a year: about 252 for a stock's days, 365 for a coin's.

    Less than four weeks of daily or finer bars would misjudge the weekends, so there it is the bars of a day
    times 252, or times 365.25 if Saturdays trade. Whole numbers, which have no clock, count as 252.

    Args:
        times: The bars' times, in any order. A time that several symbols share counts once.

    Example:
        >>> import firsttouch as ft
        >>> round(ft.stats.periods_per_year(["2020-01-01", "2020-07-01", "2021-01-01"]))
        2
    """
    distinct = as_times(to_series(times, "times"), "times").drop_nulls().unique().sort()
    resolution = resolution_of(distinct.dtype)
    if resolution is None or len(distinct) < 2:
        return TRADING_DAYS
    timestamps = to_timestamps(distinct)
    span = float(timestamps[-1] - timestamps[0]) * resolution / DAY
    if span >= 28 or float(np.diff(timestamps).min()) * resolution > 4 * DAY:
        return (len(timestamps) - 1) / span * CALENDAR_DAYS
    days = np.unique(day_numbers(distinct))
    saturdays = (days % 7 == 2).any()
    return len(timestamps) / len(days) * (CALENDAR_DAYS if saturdays else TRADING_DAYS)
