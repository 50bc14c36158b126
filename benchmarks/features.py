"""Indicators, features and primaries against TA-Lib, Polars, finmlkit and ml4t-engineer, where installed.

    python benchmarks/features.py

Everyone starts from one sorted Polars table and ends with one value a bar. The rivals take one symbol's
arrays at a time and check nothing; firsttouch's time includes checking the order and the prices.
"""

from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import polars as pl
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft

SHAPES = [(1, 2_500), (500, 2_500), (5_000, 250), (1, 1_000_000)]
OURS = {
    "SMA": ft.indicators.sma,
    "EMA": ft.indicators.ema,
    "RSI": ft.indicators.rsi,
    "MACD": ft.indicators.macd,
    "stochastic RSI": ft.indicators.stochastic_rsi,
    "volatility": lambda bars: ft.volatility(bars, method="close"),
    "macd-rsi signals": lambda bars: ft.primary_signals(bars, "macd-rsi"),
    "32 features": ft.standard_features,
}


def by_symbol(function, names=("close",)):
    """A function of one symbol's arrays, as a function of the table."""

    def run(bars):
        columns = [bars[name].to_numpy() for name in names]
        if "symbol" not in bars:
            return function(*columns)
        starts = [0, *bars["symbol"].rle().struct["len"].cum_sum()]
        parts = [function(*(values[first:stop] for values in columns)) for first, stop in pairwise(starts)]
        return np.concatenate(parts, axis=-1)

    return run


def lagged(values, bars):
    return np.concatenate([np.full(bars, np.nan), values[:-bars]])


def composed(sma, ema, rsi, macd, stochastic_rsi):
    """A library's indicators, and the signals and features that a user would build from them."""

    def awesome(high, low):
        middle = (high + low) / 2
        return sma(middle, 5) - sma(middle, 34)

    def signals(high, low, close):
        line, swing, k = macd(close)[0], awesome(high, low), stochastic_rsi(close)
        return (line > 0) & (swing > 0) & (k < 30), ((line < 0) & (swing < 0)) | (k > 70)

    def features(high, low, close, volume):
        lines, strength = macd(close), rsi(close, 14)
        spans, steps = (1, 3, 5, 10, 20, 60), (3, 5, 10, 15)
        return np.array(
            [
                *(close / lagged(close, span) - 1 for span in spans),
                *(lines[0] / close, lines[2] / close, strength - 50, awesome(high, low) / close),
                *((line - lagged(line, step)) / close for line in lines for step in steps),
                *(strength - lagged(strength, step) for step in steps),
                *(volume / lagged(volume, span) - 1 for span in spans),
            ],
            np.float32,
        )

    return {
        "SMA": by_symbol(lambda close: sma(close, 20)),
        "EMA": by_symbol(lambda close: ema(close, 20)),
        "RSI": by_symbol(lambda close: rsi(close, 14)),
        "MACD": by_symbol(macd),
        "stochastic RSI": by_symbol(stochastic_rsi),
        "macd-rsi signals": by_symbol(signals, ("high", "low", "close")),
        "32 features": by_symbol(features, ("high", "low", "close", "volume")),
    }


def rivals():
    def in_polars(expression):
        return lambda bars: bars.select(
            expression.over("symbol") if "symbol" in bars else expression
        ).to_series()

    found = {
        "Polars": {
            "SMA": in_polars(pl.col("close").rolling_mean(20)),
            "volatility": in_polars(pl.col("close").pct_change().ewm_std(span=20)),
        }
    }
    if find_spec("talib"):
        import talib

        found["TA-Lib"] = composed(
            talib.SMA, talib.EMA, talib.RSI, talib.MACD, lambda close: talib.STOCHRSI(close, 14, 14, 1)[0]
        )
    if find_spec("ml4t"):
        from ml4t.engineer.features.momentum.macd import macd_full
        from ml4t.engineer.features.momentum.rsi import rsi_numba
        from ml4t.engineer.features.momentum.stochrsi import stochrsi_fastk_numba
        from ml4t.engineer.features.trend.ema import ema_numba
        from ml4t.engineer.features.trend.sma import sma_numba

        found["ml4t-engineer"] = composed(
            sma_numba, ema_numba, rsi_numba, macd_full, lambda close: stochrsi_fastk_numba(close, 14, 14)
        )
    if find_spec("finmlkit"):
        from finmlkit.feature.core.momentum import rsi_wilder
        from finmlkit.feature.core.volatility import ewms

        found["finmlkit"] = {
            "RSI": by_symbol(lambda close: rsi_wilder(close, 14)),
            "volatility": by_symbol(lambda close: ewms(close / lagged(close, 1) - 1, 20)),
        }
    return found


def agree(ours, theirs):
    """On the last symbol's last 100 bars, which are past every warm-up."""
    theirs = np.atleast_2d(np.asarray(theirs))[:, -100:].T
    return np.allclose(ours[-100:].to_numpy().reshape(100, -1), theirs, rtol=1e-5, atol=1e-6)


def main():
    others = rivals()
    print_machine(*(name for name in others if name != "Polars"))
    rows = []
    for symbols, length in SHAPES:
        bars = ft.simulate(symbols, length, drift=0, volatility=0.018 if length < 10_000 else 0.001)
        bars = bars if symbols > 1 else bars.drop("symbol")
        for work, ours in OURS.items():
            calls = {name: works[work] for name, works in others.items() if work in works}
            answer = ours(bars)
            for name, call in calls.items():
                assert agree(answer, call(bars)), f"{name} disagrees on {work}"
            times = {
                name: best_time(lambda call=call, bars=bars: call(bars), repeats=7, budget=0.4)
                for name, call in {"firsttouch": ours, **calls}.items()
            }
            own = times.pop("firsttouch")
            best = min(times, key=times.get, default=None)
            against = (best, seconds(times[best]), f"{times[best] / own:.2g}×") if best else ("", "", "")
            rows.append((f"{symbols:,} × {length:,}", work, seconds(own), *against))
    print_table(("Symbols × bars", "Work", "firsttouch", "Fastest rival", "Its time", "Speed-up"), rows)


if __name__ == "__main__":
    main()
