"""Indicators of bars of any kind. Each value uses its own bar and earlier ones, of one symbol."""

from firsttouch.indicators.averages import ema, sma
from firsttouch.indicators.dispersion import volatility
from firsttouch.indicators.liquidity import traded_value
from firsttouch.indicators.oscillators import awesome, macd, rsi, stochastic_rsi
from firsttouch.indicators.ranges import atr

__all__ = ["atr", "awesome", "ema", "macd", "rsi", "sma", "stochastic_rsi", "traded_value", "volatility"]
