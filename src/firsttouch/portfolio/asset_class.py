"""The asset class of the bars, which decides the defaults for units, fees and volume.

It is read from the symbols' names, their first weeks and the bars up to the first decision, so later bars
change nothing.
"""

import re

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import day_numbers, from_timestamps
from firsttouch.compiled import Array
from firsttouch.portfolio.instruments import Instruments
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.rules import AssetClass

_CURRENCY = (
    "(?:USD|EUR|JPY|GBP|CHF|AUD|NZD|CAD|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ZAR|MXN|BRL|RUB|INR|CNH|CNY|HKD|SGD|KRW|"
    "THB|ILS|XAU|XAG|XPT|XPD)"
)
_PAIR = f"(?i)^{_CURRENCY}[/_.-]?{_CURRENCY}|=X$"
_COIN = "(?i)(USDT|BUSD|USDC)([^A-Z]|$)|^(BTC|ETH)[/_-]?USD"
_IN_COINS = "(?i)...(BTC|ETH|BNB)(:[A-Z]+)?$"
_SATURDAY = 2
_FIRST_BARS = 50_000
_FIRST_DAYS = 28
# Below this price, or with fewer than this many shares in a slot, whole units make no sense.
_TINY_PRICE = 2.0
_FEWEST_SHARES = 5
_CALM_MOVE = 0.008


def asset_class_of(market: Market, step: int) -> AssetClass:
    """Crypto trades all weekend. Currencies are named as pairs, trade all night, or are calm and near 1."""
    panel = market.panel
    if currency_pairs(panel).all():
        return "currencies"
    if _named(panel, _COIN).all() or priced_in_coins(panel):
        return "crypto"
    if not panel.time.dtype.is_integer():
        first_row, end_row = panel.starts[market.steps[panel.starts[:-1]].argmin() :][:2]
        times = from_timestamps(panel.timestamps[first_row:end_row][:_FIRST_BARS], panel.time.dtype)
        days = day_numbers(times)
        times = times.filter(days < days[0] + _FIRST_DAYS)
        days = np.unique(days[: len(times)])
        intraday = len(days) < len(times)
        # A week's bar may be dated on any day, and currencies trade at both edges of the weekend in some zones.
        weekends = ((days[:-1] % 7 == _SATURDAY) & (np.diff(days) == 1)).any()
        if weekends and (not intraday or _round_the_clock(times.filter(times.dt.weekday() == 6))):
            return "crypto"
        if intraday and _round_the_clock(times) and not market.instruments.contracts.any():
            return "currencies"
    if panel.symbol_count == 1 and len(panel) > 2:
        closes = panel.close[: max(int(np.searchsorted(market.steps, step, "right")), _FIRST_DAYS)][-250:]
        near_one = closes.min() > 0.5 and closes.max() < _TINY_PRICE
        if near_one and np.median(np.abs(np.diff(closes) / closes[1:])) < _CALM_MOVE:
            return "currencies"
    return "shares"


def currency_pairs(bars: Bars) -> Array:
    """Whether each symbol is named like EURUSD or EUR/USD. Its volume then counts one broker's ticks."""
    return _named(bars, _PAIR)


def priced_in_coins(bars: Bars) -> bool:
    """Whether all symbols are named like ADA/BTC, so that a unit of cash is a whole coin."""
    return bool(_named(bars, _IN_COINS).all())


def are_futures(instruments: Instruments, kind: AssetClass) -> Array:
    """The symbols whose usual commission is by the contract. A crypto exchange charges a rate for these too."""
    return np.asarray((instruments.unit != 1) & (kind != "crypto"))


def _named(bars: Bars, pattern: str) -> Array:
    if bars.symbols is None:
        return np.zeros(1, bool)
    search = re.compile(pattern).search
    return np.array([search(str(symbol)) is not None for symbol in bars.symbols.to_list()])


def _round_the_clock(times: pl.Series) -> bool:
    return (times.dt.hour() // 4).n_unique() == 6


def suit_whole_shares(market: Market, step: int, slot: float) -> bool:
    """Whether the bars up to a step have a volume, and prices at which a slot holds some whole shares."""
    panel = market.panel
    rows = market.last_rows(np.arange(panel.symbol_count), step)
    firsts, rows = panel.starts[:-1][rows >= 0], rows[rows >= 0]
    if panel.volume is None or not any(
        (panel.volume[a : b + 1] > 0).any() for a, b in zip(firsts, rows, strict=True)
    ):
        return False
    prices = panel.traded_close[rows]
    return bool(_TINY_PRICE <= np.median(prices) <= slot / _FEWEST_SHARES)
