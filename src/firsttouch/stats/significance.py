"""How sure one can be of a Sharpe ratio, after Bailey and López de Prado."""

import math
from statistics import NormalDist

import numpy as np

from firsttouch.errors import SettingError, check_count, check_positive

_NORMAL = NormalDist()


def probabilistic_sharpe(
    sharpe: float,
    periods: int,
    *,
    against: float = 0.0,
    skew: float = 0.0,
    kurtosis: float = 3.0,
    periods_per_year: float = 1.0,
) -> float:
    """The confidence that the true Sharpe ratio is above `against`.

    With ratios per period it is Φ((SR − SR*) √(n − 1) ÷ √(1 − skew × SR + (kurtosis − 1) ÷ 4 × SR²)), from
    Bailey and López de Prado, "The Sharpe Ratio Efficient Frontier" (2012).

    Args:
        sharpe: The observed ratio, per period unless `periods_per_year` is given.
        periods: The number of returns behind it.
        against: The ratio to beat, in the same unit.
        skew: The returns' skew; see `skew_kurtosis`.
        kurtosis: Their kurtosis, 3 if they are normal.
        periods_per_year: Give it if the ratios are annual.

    Example:
        >>> import firsttouch as ft
        >>> round(ft.stats.probabilistic_sharpe(0.458, 24, skew=-2.448, kurtosis=10.164), 3)
        0.913
    """
    periods = check_count("periods", periods, 0)
    edge = _edge_in_errors(sharpe, against, skew, kurtosis, periods_per_year)
    return _NORMAL.cdf(edge * math.sqrt(periods - 1)) if periods > 1 else math.nan


def deflated_sharpe(
    sharpe: float,
    periods: int,
    *,
    trials: int,
    variance: float,
    skew: float = 0.0,
    kurtosis: float = 3.0,
    periods_per_year: float = 1.0,
) -> float:
    """The probabilistic Sharpe ratio of the best trial, against the best that luck alone would give.

    Luck's best of N is √V × ((1 − g) Φ⁻¹(1 − 1 ÷ N) + g Φ⁻¹(1 − 1 ÷ (N e))), where g is Euler's constant,
    from Bailey and López de Prado, "The Deflated Sharpe Ratio" (2014).

    Args:
        sharpe: The best trial's ratio, per period unless `periods_per_year` is given.
        periods: The number of returns behind it.
        trials: N, the number of independent trials.
        variance: V, the variance of the trials' ratios, in the same unit as `sharpe`.
        skew: The skew of the best trial's returns.
        kurtosis: Their kurtosis, 3 if they are normal.
        periods_per_year: Give it if the ratios are annual.

    Example:
        >>> import firsttouch as ft
        >>> shape = {"skew": -3, "kurtosis": 10, "periods_per_year": 250}
        >>> round(ft.stats.deflated_sharpe(2.5, 1250, trials=100, variance=0.5, **shape), 4)
        0.9004
    """
    if variance < 0:
        raise SettingError(f"variance is {variance!r}, but cannot be negative.")
    luck = 0.0
    if check_count("trials", trials) > 1:
        near, far = -_NORMAL.inv_cdf(1 / trials), -_NORMAL.inv_cdf(1 / (trials * math.e))
        luck = math.sqrt(variance) * ((1 - np.euler_gamma) * near + np.euler_gamma * far)
    return probabilistic_sharpe(
        sharpe, periods, against=luck, skew=skew, kurtosis=kurtosis, periods_per_year=periods_per_year
    )


def min_track_record(
    sharpe: float,
    *,
    against: float = 0.0,
    skew: float = 0.0,
    kurtosis: float = 3.0,
    confidence: float = 0.95,
    periods_per_year: float = 1.0,
) -> float:
    """How long a record must be for its probabilistic Sharpe ratio to reach `confidence`.

    Args:
        sharpe: The observed ratio, per period unless `periods_per_year` is given.
        against: The ratio to beat, in the same unit.
        skew: The returns' skew.
        kurtosis: Their kurtosis, 3 if they are normal.
        confidence: Between 0.5 and 1.
        periods_per_year: Give it if the ratios are annual.

    Returns:
        Years if `periods_per_year` is given, otherwise periods; infinity unless `sharpe` is above `against`.

    Example:
        >>> import firsttouch as ft
        >>> round(ft.stats.min_track_record(2, against=1, periods_per_year=252), 2)
        2.73
    """
    if not 0.5 < confidence < 1:
        raise SettingError(f"confidence is {confidence!r}, but must lie between 0.5 and 1, such as 0.95.")
    edge = _edge_in_errors(sharpe, against, skew, kurtosis, periods_per_year)
    return math.inf if edge <= 0 else (1 + (_NORMAL.inv_cdf(confidence) / edge) ** 2) / periods_per_year


def _edge_in_errors(
    sharpe: float, against: float, skew: float, kurtosis: float, periods_per_year: float
) -> float:
    """The lead over `against`, in standard errors of a ratio that is taken from one period."""
    check_positive("periods_per_year", periods_per_year)
    if kurtosis < (1 + skew**2) * (1 - 1e-9):
        raise SettingError(
            f"No returns have a skew of {skew:g} and a kurtosis of {kurtosis:g}. Add 3 to an excess kurtosis."
        )
    ratio, hurdle = sharpe / math.sqrt(periods_per_year), against / math.sqrt(periods_per_year)
    variance = 1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2
    return (ratio - hurdle) / math.sqrt(variance) if variance > 0 else math.nan
