"""Meta-label your own pandas strategy: python examples/own_strategy.py [BARS]"""

import sys

import pandas as pd

import firsttouch as ft


def breakout(bars: pd.DataFrame):
    """Long at a 20-bar high, short at a 20-bar low. `bars` holds one symbol."""
    close = bars["close"]
    return (close >= close.rolling(20).max()).astype(int) - (close <= close.rolling(20).min())


result = ft.study(
    sys.argv[1:] or ft.simulate(edge=0.1),
    primary=breakout,
    per_symbol=True,
    unit="volatility",
    profit=4,
    stop=3,
    horizon=20,
    refit="monthly",
)
print(result)
result.save("breakout-study")
