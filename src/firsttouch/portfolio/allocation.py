"""What sizing by risk needs to know of the market. None of it depends on a portfolio's path."""

import numpy as np

from firsttouch.bars.times import to_timestamps
from firsttouch.compiled import Array, frozen
from firsttouch.indicators.averages import rolling_mean
from firsttouch.portfolio.market import FEWEST_RETURNS, VOLATILITY_BARS, Market

_WINDOW = 252
_PERIOD = 21
_HIGHEST_CORRELATION = 0.9


def risk_parity_weights(market: Market) -> tuple[Array, Array]:
    """A row of weights for every 21 closes, with a column a symbol and a mean of 1; and each step's row."""
    numbers = (len(market.earlier) + np.arange(len(market))) // _PERIOD
    steps = np.unique(numbers) * _PERIOD - len(market.earlier)
    weights = market.once("hrp", lambda: frozen([_weights_at(market, int(step)) for step in steps]))
    return weights, frozen(numbers - numbers[0], np.int64)


def _weights_at(market: Market, step: int) -> Array:
    """From the returns up to a step. A symbol with too few, or none that moves, gets the mean weight."""
    from firsttouch.sizing.risk_parity import hrp_weights

    panel = market.panel
    rows = market.last_rows(np.arange(panel.symbol_count), step)
    listed = (rows >= 0) & (step - market.steps[rows] < _PERIOD)
    symbols = np.flatnonzero(listed if market.members is None else listed & market.members[rows])
    symbols = symbols[np.argsort(market.name_order[symbols])]
    recent = np.maximum(rows[symbols, None] - np.arange(_WINDOW), panel.starts[symbols, None])
    ages = step - market.steps[recent]
    known = (recent > panel.starts[symbols, None]) & (ages < _WINDOW)
    returns = np.zeros((len(symbols), _WINDOW))
    returns[np.nonzero(known)[0], ages[known]] = market.returns[recent[known]]
    counts = known.sum(axis=1)
    usable = (counts >= FEWEST_RETURNS) & returns.any(axis=1)
    weights = np.ones(panel.symbol_count)
    if usable.sum() > 1:
        # Each symbol's variance is over the bars that it has, or a new listing would look calm.
        scaled = returns[usable] / np.sqrt(counts[usable, None])
        weights[symbols[usable]] = hrp_weights(scaled @ scaled.T) * usable.sum()
    return weights


def yearly_volatility(market: Market, rows: Array) -> Array:
    """At some rows, by the closes that a year has had so far; NaN with fewer than 20 returns."""
    panel = market.panel
    per_year: Array | float = market.year
    if not panel.time.dtype.is_integer():
        elapsed = panel.timestamps[rows] - to_timestamps(market.all_times[:1])
        per_year = (market.steps[rows] + len(market.earlier)) * market.year / np.maximum(elapsed, 1)
    known = rows - panel.starts[panel.codes[rows]] >= FEWEST_RETURNS
    return np.where(known, market.volatility[rows] * np.sqrt(per_year), np.nan)


def diversification(market: Market) -> Array:
    """For each step: the most symbols that a close has had, and their mean correlation over the last 60."""
    volatility, closes = market.volatility, len(market.all_times)
    scaled = np.divide(market.returns, volatility, out=np.zeros(len(volatility)), where=volatility > 0)
    places = market.steps + len(market.earlier)
    count, total, squares = (np.bincount(places, part, closes)[:closes] for part in (None, scaled, scaled**2))
    # The products of all pairs add up to the square of the sum, less the squares.
    products, most = (
        rolling_mean(frozen(part), frozen([0, closes], np.int64), VOLATILITY_BARS, from_start=True)
        for part in (total**2 - squares, (count - 1) * squares)
    )
    mean = np.divide(products, most, out=np.zeros(closes), where=most > 0).clip(0.0, _HIGHEST_CORRELATION)
    return frozen(np.column_stack([np.maximum.accumulate(count), mean])[len(market.earlier) :])
