"""The simulated markets on which the verdict is measured."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

import firsttouch as ft

PRICES = pl.col("open", "high", "low", "close")


def simulated(change=None, **kind):
    """A function from a seed and a size to bars. `change` alters the bars, given a random generator."""

    def market(seed, **size):
        bars = ft.simulate(seed=seed, **size | kind)
        return bars if change is None else change(bars, np.random.default_rng([seed, 1]))

    return market


def blank_most_opens(bars, random):
    return bars.with_columns(pl.when(pl.Series(random.random(len(bars)) < 0.1)).then("open"))


def keep_one_symbols_opens(bars, _):
    return bars.with_columns(pl.when(pl.col("symbol") == "S00").then("open"))


def copy_closes_to_opens(bars, _):
    bars = bars.with_columns(open=pl.col("close").shift().over("symbol").fill_null(pl.col("open")))
    return bars.with_columns(high=pl.max_horizontal("high", "open"), low=pl.min_horizontal("low", "open"))


def add_betas(bars, random):
    """A rising market, with a Sharpe ratio of 1, that each symbol follows with a beta from 0 to 2."""
    symbols = bars["symbol"].n_unique()
    returns = random.uniform(0, 2, (symbols, 1)) * random.normal(
        0.01 / np.sqrt(252), 0.01, len(bars) // symbols
    )
    return bars.with_columns(PRICES * np.cumprod(1 + returns, axis=1).ravel())


NO_EDGE = {
    "drift, correlation 0.3": simulated(),
    "no drift, no correlation": simulated(drift=0.0, correlation=0.0),
    "strong drift, correlation 0.6": simulated(drift=0.0008, correlation=0.6),
    "drift in proportion to beta": simulated(add_betas, drift=0.0, correlation=0.0),
    "fat tails (t with 3 degrees)": simulated(tails=3),
    "one symbol": simulated(symbols=1),
    "closes only, 1% bounce": simulated(closes_only=True, bounce=0.01),
    "2% bounce, nine opens in ten blank": simulated(blank_most_opens, bounce=0.02),
    "2% bounce, one symbol has opens": simulated(keep_one_symbols_opens, bounce=0.02),
    "2% bounce, the last close as the open": simulated(copy_closes_to_opens, bounce=0.02),
}


def with_shown_edge(bars, edge, seed, *, common=False):
    """Adds to each return a state with a half-life of 20 bars. The answer is the bars and that state.

    With `common`, all symbols have the same state, so that only timing the market can use it.
    """
    symbols, memory = bars["symbol"].n_unique(), 0.5 ** (1 / 20)
    shocks = np.random.default_rng([seed, 1]).normal(size=len(bars)).reshape(symbols, -1)
    state = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks[[0] * symbols] if common else shocks)
    growth = np.exp(edge * 0.018 * (state.cumsum(axis=1) - state)).ravel()
    return bars.with_columns(PRICES * growth), state.ravel()
