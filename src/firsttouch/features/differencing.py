"""Fractional differencing with a window of fixed width."""

import math
from typing import Any, cast

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.types import BarsForColumn, BarsLike, Series
from firsttouch.compiled import Array, frozen, kernel, share_out, vector_kernel
from firsttouch.errors import DataError, SettingError, check_choice, check_count, check_number, missing_extra
from firsttouch.indicators.by_symbol import closes_of

FORMS = ("close", "log", "relative")

_MOST_WEIGHTS = 100_000
_FEWEST_TESTED = 50
_BLOCK = 1024  # answers that stay in the fastest cache while all the weights pass over them
_NEEDS_POSITIVE = 'Logarithms need positive prices; pass form="close".'


def fracdiff_weights(d: float, window: int | None = None, *, threshold: float = 1e-4) -> Array:
    """The weights of (1 − B)^d, newest bar first: w₀ = 1 and wₖ = −wₖ₋₁ (d − k + 1) ÷ k.

    See López de Prado, *Advances in Financial Machine Learning* (2018), sections 5.4 and 5.5.

    Args:
        d: The order, from 0 (the series itself) through 1 (its differences) to 2.
        window: The number of weights, at most 100,000.
        threshold: Without a `window`, stop before the first weight that is smaller than this.

    Examples:
        >>> import firsttouch as ft
        >>> ft.fracdiff_weights(0.5, 5).tolist()
        [1.0, -0.5, -0.125, -0.0625, -0.0390625]
    """
    check_number("d", d, 0, 2)
    check_number("threshold", threshold, 0, 1)
    size = 1024 if window is None else check_count("window", window)
    for count in (size, _MOST_WEIGHTS + 1) if size <= _MOST_WEIGHTS else ():
        lags = np.arange(1, count)
        weights: Array = np.append(1.0, np.cumprod((lags - 1 - d) / lags))
        if window is not None:
            return weights
        if (small := (np.abs(weights) < threshold) | (weights == 0)).any():
            return weights[: small.argmax()]
    raise SettingError(f"That takes more than {_MOST_WEIGHTS:,} weights. Raise threshold, or shorten window.")


def fracdiff(
    bars: BarsForColumn[Series],
    d: float,
    *,
    form: str = "close",
    window: int | None = None,
    threshold: float = 1e-4,
) -> Series:
    """The closes, differenced just enough: Σ wₖ × close(t − k), with the weights of `fracdiff_weights`.

    Args:
        bars: Bars of any kind, or closes.
        d: The order, from 0 to 2.
        form: `"close"`; `"log"`, on log closes; or `"relative"`, on log closes measured from the window's
            oldest. Truncated weights do not sum to zero, so the first two keep a trace of the price level,
            and adjusted prices carry later splits. Give a model `"relative"`, which has no such trace.
        window: The number of weights.
        threshold: Without a `window`, the smallest weight to keep. d = 0.4 keeps 282 by default.

    Returns:
        One value for each row of the bars, in their kind and order; null until a symbol has a whole window.

    Examples:
        >>> import firsttouch as ft
        >>> ft.fracdiff([100, 104, 108, 106], 0.5, window=3).to_list()
        [None, None, 43.5, 39.0]
    """
    weights = fracdiff_weights(d, window, threshold=threshold)
    panel, series = _series(bars, form)
    return cast(Series, panel.column("fracdiff", _differenced(panel, series, weights, form)))


def smallest_stationary_d(
    bars: BarsLike,
    *,
    form: str = "close",
    p_value: float = 0.05,
    step: float = 0.05,
    share: float = 0.9,
    threshold: float = 1e-4,
) -> float:
    """The smallest d whose `fracdiff` passes the augmented Dickey-Fuller test; 1 if no smaller one does.

    The test has a constant and one lag, as in López de Prado (2018), section 5.6. It reads all the bars
    given, so pass only those before the first decision. It needs the `stationarity` extra.

    Args:
        bars: Bars of any kind, or closes.
        form: As in `fracdiff`.
        p_value: The level at which a unit root is rejected.
        step: The spacing of the orders that are tried, from 0.
        share: The share of a panel's symbols that must pass. A symbol takes part if its prices move and its
            window leaves 50 values; an order for which none does is passed over.
        threshold: As in `fracdiff`.

    Examples:
        >>> import firsttouch as ft
        >>> 0 < ft.smallest_stationary_d(ft.simulate(symbols=3), form="log") < 1
        True
    """
    try:
        from statsmodels.tsa.adfvalues import mackinnonp
    except ImportError:
        raise missing_extra("stationarity", "Choosing d") from None
    check_number("p_value", p_value, 0.0001, 0.5)
    check_number("step", step, 0.001, 1)
    check_number("share", share, 0.01, 1)
    panel, series = _series(bars, form)
    for d in (*(round(step * count, 9) for count in range(math.ceil(round(1 / step, 9)))), 1.0):
        weights = fracdiff_weights(d, threshold=threshold)
        values = _differenced(panel, series, weights, form)
        spans = zip(panel.starts[:-1] + len(weights) - 1, panel.starts[1:], strict=True)
        statistics = [
            dickey_fuller(values[first:end_row])
            for first, end_row in spans
            if end_row - first >= _FEWEST_TESTED
        ]
        tested = [statistic for statistic in statistics if not math.isnan(statistic)]
        if tested and mackinnonp(np.quantile(tested, share, method="inverted_cdf"), "c", 1) <= p_value:
            return d
    if not tested:
        raise DataError(
            f"Choosing d needs a symbol with more than {_FEWEST_TESTED} bars on which prices move. "
            "Pass more bars, or give d yourself."
        )
    return 1.0


def dickey_fuller(values: Array) -> float:
    """The t-statistic of b in Δy(t) = a + b y(t − 1) + c Δy(t − 1); NaN if that cannot be fitted.

    It equals that of statsmodels' `adfuller(values, 1, autolag=None)`, without a matrix of all the rows.
    """
    count, products = len(values) - 2, _centred_products(frozen(values), float(values[1:-1].mean()))
    with np.errstate(all="ignore"):
        # What the earlier change leaves unexplained of the level and of the change.
        (level, both), (_, change) = (
            products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0]
        )
        statistic = both / np.sqrt((level * change - both * both) / (count - 3))
    return float(statistic) if np.isfinite(statistic) else math.nan


def _series(bars: Any, form: str) -> tuple[Bars, Array]:
    check_choice("form", form, FORMS)
    panel = closes_of(bars, positive=form != "close" and _NEEDS_POSITIVE)
    return panel, panel.close if form == "close" else frozen(np.log(panel.close))


def _differenced(panel: Bars, series: Array, weights: Array, form: str) -> Array:
    if form == "relative":
        weights = np.append(weights[:-1], -weights[:-1].sum())
    values, oldest_first, warm_up = np.empty(len(series)), frozen(weights[::-1]), len(weights) - 1

    def convolve(first: int, end_row: int) -> None:
        _convolve(
            series[first : end_row + warm_up], oldest_first, values[first + warm_up : end_row + warm_up]
        )

    share_out(convolve, max(len(series) - warm_up, 0), 4_000_000 // len(weights))
    for first, end_row in zip(panel.starts[:-1], panel.starts[1:], strict=True):
        values[first : min(first + warm_up, end_row)] = np.nan
    return values


@kernel
def _convolve(series: Array, weights: Array, values: Array) -> None:
    """Sums in one fixed order. A Fourier transform would let later bars move an answer's last digits."""
    whole = len(weights) - len(weights) % 4
    for first in range(0, len(values), _BLOCK):
        sums = values[first : first + _BLOCK]
        for row in range(len(sums)):
            sums[row] = 0.0
        for lag in range(0, whole, 4):
            past = series[first + lag :]
            a, b, c, d = weights[lag], weights[lag + 1], weights[lag + 2], weights[lag + 3]
            for row in range(len(sums)):
                sums[row] += (a * past[row] + b * past[row + 1]) + (c * past[row + 2] + d * past[row + 3])
        for lag in range(whole, len(weights)):
            past, a = series[first + lag :], weights[lag]
            for row in range(len(sums)):
                sums[row] += a * past[row]


@vector_kernel
def _centred_products(values: Array, mean: float) -> Array:
    """The sums of products of the earlier change, the level and the change, each less its mean."""
    count = len(values) - 2
    earlier_mean, change_mean = (values[-2] - values[0]) / count, (values[-1] - values[1]) / count
    ee = el = ec = ll = lc = cc = 0.0
    for row in range(count):
        earlier = values[row + 1] - values[row] - earlier_mean
        level, change = values[row + 1] - mean, values[row + 2] - values[row + 1] - change_mean
        ee, el, ec = ee + earlier * earlier, el + earlier * level, ec + earlier * change
        ll, lc, cc = ll + level * level, lc + level * change, cc + change * change
    return np.array([[ee, el, ec], [el, ll, lc], [ec, lc, cc]])
