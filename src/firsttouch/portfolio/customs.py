"""What kind of market the bars are from, which decides the defaults for units, fees and volume.

The hours of trading are read from the first weeks, and prices and volumes from no bar after the first
decision, so later bars change nothing.
"""

import re
from typing import Literal

import numpy as np
import polars as pl

from firsttouch.bars.times import day_numbers, from_timestamps
from firsttouch.portfolio.market import Market

Kind = Literal["shares", "crypto", "currencies"]

_CURRENCY = (
    "(?:USD|EUR|JPY|GBP|CHF|AUD|NZD|CAD|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ZAR|MXN|BRL|RUB|INR|CNH|CNY|HKD|SGD|KRW|"
    "THB|ILS|XAU|XAG|XPT|XPD)"
)
_PAIR = re.compile(f"{_CURRENCY}[/_.-]?{_CURRENCY}|.*=X$", re.IGNORECASE)
_COIN = re.compile(r".*(USDT|USDC|BUSD)|(BTC|ETH)[/_-]?USD", re.IGNORECASE)
_SATURDAY = 2
_FIRST_BARS = 50_000
_FIRST_DAYS = 28
# Below this price, or with fewer than this many shares in a slot, whole units make no sense.
_TINY_PRICE = 2.0
_FEWEST_SHARES = 5
_CALM_MOVE = 0.006


def kind_of(market: Market, step: int) -> Kind:
    """Crypto trades all weekend. Currencies are named as pairs, trade all night, or are calm and near 1."""
    panel = market.panel
    symbols = [] if panel.symbols is None else panel.symbols.cast(pl.String)
    if len(symbols) and all(map(_COIN.match, symbols)):
        return "crypto"
    if len(symbols) and all(map(_PAIR.match, symbols)):
        return "currencies"
    if not panel.time.dtype.is_integer():
        earliest = panel.starts[market.steps[panel.starts[:-1]].argmin() :][:2]
        times = from_timestamps(panel.timestamps[earliest[0] : earliest[1]][:_FIRST_BARS], panel.time.dtype)
        days = day_numbers(times)
        times, days = (
            times.filter(days < days[0] + _FIRST_DAYS),
            np.unique(days[days < days[0] + _FIRST_DAYS]),
        )
        # A week's bar may be dated on any day, and currencies trade at both edges of the weekend in some zones.
        if ((days[:-1] % 7 == _SATURDAY) & (np.diff(days) == 1)).any() and _hours(
            times, saturday=True
        ) != "part":
            return "crypto"
        if _hours(times) == "all" and not market.instruments.contracts.any():
            return "currencies"
    if panel.symbol_count == 1:
        closes = panel.close[: max(int(np.searchsorted(market.steps, step, "right")), 2)][-250:]
        if len(closes) > 2 and 0.5 < closes.min() <= closes.max() < _TINY_PRICE:
            return "currencies" if np.median(np.abs(np.diff(closes) / closes[1:])) < _CALM_MOVE else "shares"
    return "shares"


def _hours(times: pl.Series, *, saturday: bool = False) -> Literal["daily", "part", "all"]:
    """How much of the day the bars cover: on Saturdays, or on any day."""
    if not isinstance(times.dtype, pl.Datetime) or times.dt.date().n_unique() == len(times):
        return "daily"
    hours = (times.filter(times.dt.weekday() == 6) if saturday else times).dt.hour()
    return "all" if (hours // 4).n_unique() == 6 else "part"


def suit_whole_shares(market: Market, step: int, slot: float) -> bool:
    """Whether the bars up to a step have a volume, and prices at which a slot holds some whole shares."""
    panel = market.panel
    rows = market.last_rows(np.arange(panel.symbol_count), step)
    firsts, rows = panel.starts[:-1][rows >= 0], rows[rows >= 0]
    if panel.volume is None or not any(
        (panel.volume[a : b + 1] > 0).any() for a, b in zip(firsts, rows, strict=True)
    ):
        return False
    prices = (panel.close if panel.raw_close is None else panel.raw_close)[rows]
    return bool(_TINY_PRICE <= np.median(prices) <= slot / _FEWEST_SHARES)
