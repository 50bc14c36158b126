"""Each symbol's asset class, which decides the defaults for units, fees and volume.

Unless it is declared, it is read from the symbol's name, its multiplier and its first weeks, so later bars change
nothing.
"""

import re

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.times import DAY, day_numbers, resolution_of
from firsttouch.compiled import Array
from firsttouch.portfolio.instruments import Instruments

_CURRENCY = (
    "(?:USD|EUR|JPY|GBP|CHF|AUD|NZD|CAD|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ZAR|MXN|BRL|RUB|INR|CNH|CNY|HKD|SGD|KRW|"
    "THB|ILS|XAU|XAG|XPT|XPD)"
)
_CURRENCY_PAIR = f"(?i)^{_CURRENCY}[/_.-]?{_CURRENCY}|=X$"
_COIN_PAIR = "(?i).(USDT|BUSD|USDC)([^A-Z]|$)|^(BTC|ETH)[/_-]?USD"
# ADA/BTC, ADABTC or ADA_BTC; but the name of a file, such as bitstamp_btc, is no pair.
_PRICED_IN_COINS = r"(?i:/(BTC|ETH|BNB)(:\w+)?$)|^([A-Z0-9]{3,}|[A-Z0-9]{2,5}[_-])(BTC|ETH|BNB)$"
_FIRST_DAYS = 28


def assumed_classes(bars: Bars, instruments: Instruments) -> Array:
    """What each symbol's name or multiplier says; or else the dearer of the classes that its bars leave possible."""
    coins = _named(bars, _COIN_PAIR) | _named(bars, _PRICED_IN_COINS)
    signs = [coins, _named(bars, _CURRENCY_PAIR), _moves_all_week(bars), instruments.unit != 1]
    return np.select(signs, ["crypto", "currencies", "crypto", "futures"], "shares")


def priced_in_coins(bars: Bars) -> bool:
    """Whether all symbols are named like ADA/BTC, so that a unit of cash is a whole coin."""
    return bool(_named(bars, _PRICED_IN_COINS).all())


def pay_by_contract(instruments: Instruments, classes: Array) -> Array:
    """The symbols whose usual commission is by the contract. A crypto exchange charges a rate for these too."""
    return np.asarray((instruments.unit != 1) & np.isin(classes, ("futures", "currencies")))


def _named(bars: Bars, pattern: str) -> Array:
    if bars.symbols is None:
        return np.zeros(1, bool)
    search = re.compile(pattern).search
    return np.array([search(str(symbol)) is not None for symbol in bars.symbols.to_list()])


def _moves_all_week(bars: Bars) -> Array:
    """Whether each symbol's price moved on all seven days of the week. A filled-in weekend does not move."""
    moved = np.zeros((bars.symbol_count, 7), bool)
    if (resolution := resolution_of(bars.time.dtype)) is not None:
        pieces = []
        for first, timestamps in zip(bars.starts, np.split(bars.timestamps, bars.starts[1:-1]), strict=False):
            count = np.searchsorted(timestamps, timestamps[0] + _FIRST_DAYS * DAY // resolution)
            pieces.append(np.arange(first + 1, first + count))
        rows = np.concatenate(pieces)
        rows = rows[bars.close[rows] != bars.close[rows - 1]]
        moved[np.searchsorted(bars.starts, rows, "right") - 1, day_numbers(bars.time[rows]) % 7] = True
    return np.asarray(moved.all(axis=1))
