"""How a portfolio trades, and what trading costs it."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from firsttouch.bars.times import day_numbers, from_timestamps
from firsttouch.errors import SettingError, check_choice, check_count
from firsttouch.portfolio.market import Market

ALLOCATIONS = ("slots", "hrp")

_SLOTS = 10
_FRACTIONAL_FEE = 0.0001
# Under this price, the usual fee a share is over 0.25% of an order.
_TINY_PRICE = 2.0
_FEWEST_SHARES = 5


@dataclass(frozen=True)
class Rules:
    """The settings of `ft.backtest`. `resolve_rules` fills in those that are None."""

    cash: float = 100_000
    slots: int | None = None
    fractional: bool | None = None
    fee_per_share: float = 0.005
    min_fee: float = 1.0
    max_fee: float = 0.005
    fee_rate: float | None = None
    slippage: float = 0.0
    borrow_rate: float = 0.0
    allocation: str = "slots"

    def __post_init__(self) -> None:
        check_choice("allocation", self.allocation, ALLOCATIONS)
        if self.slots is not None:
            check_count("slots", self.slots)
        if self.fractional not in (None, True, False):
            raise SettingError(f"fractional is {self.fractional!r}, but must be true or false.")
        for name in ("cash", "fee_per_share", "min_fee", "max_fee", "fee_rate", "slippage", "borrow_rate"):
            value = getattr(self, name)
            if value is None and name == "fee_rate":
                continue
            if not (isinstance(value, Real) and 0 <= float(value) < np.inf) or (name == "cash" and not value):
                least = "above 0" if name == "cash" else "of 0 or more"
                raise SettingError(f"{name} is {value!r}, but must be a number {least}.")
            if name in ("fee_rate", "slippage") and float(value) >= 1:
                raise SettingError(
                    f"{name} is {value!r}, but is a share of the order: 5 basis points is 0.0005."
                )

    @property
    def charged_rate(self) -> float | None:
        """The fee as a share of the order; None where fees are by the share."""
        by_the_share = (self.fee_per_share, self.min_fee, self.max_fee)
        untouched = by_the_share == (Rules.fee_per_share, Rules.min_fee, Rules.max_fee)
        return _FRACTIONAL_FEE if self.fee_rate is None and self.fractional and untouched else self.fee_rate

    @property
    def costs(self) -> str:
        """The assumed costs, as a sentence."""
        if self.charged_rate is not None:
            fee = f"{_percent(self.charged_rate)} of the order"
        else:
            fee = (
                f"{self.fee_per_share:g} each, at least {self.min_fee:g} "
                f"and at most {_percent(self.max_fee)} of the order"
            )
        slippage = (
            f"slippage is {_percent(self.slippage)} a fill" if self.slippage else "there is no slippage"
        )
        borrow = f"{_percent(self.borrow_rate)} a year" if self.borrow_rate else "nothing"
        units = "Fractional units" if self.fractional else "Whole shares"
        return f"{units} cost {fee}; {slippage}; shorts pay {borrow} to borrow."


def resolve_rules(market: Market, rules: Rules, first_decision: int = 0) -> Rules:
    """`rules` with `slots` and `fractional` decided, from no bar after the step `first_decision`."""
    if rules.slots is None:
        rules = replace(rules, slots=1 if market.panel.symbol_count == 1 else _SLOTS)
    if rules.fractional is None:
        slot = rules.cash / (rules.slots or 1)
        rules = replace(rules, fractional=not _trades_like_shares(market, first_decision, slot))
    return rules


def _trades_like_shares(market: Market, step: int, slot: float) -> bool:
    panel = market.panel
    if panel.volume is None or not ((panel.volume > 0) & (market.steps <= step)).any():
        return False
    if not panel.time.dtype.is_integer():
        known = np.append(market.earlier, market.calendar[: step + 1])
        days = day_numbers(from_timestamps(known, panel.time.dtype))
        # Some exchanges open on Sundays, and a week's bar may be dated on either day, but none has both.
        if ((days[:-1] % 7 == 2) & (np.diff(days) == 1)).any():
            return False
    rows = market.last_rows(np.arange(panel.symbol_count), step)
    prices = (panel.close if panel.raw_close is None else panel.raw_close)[rows[rows >= 0]]
    return bool(_TINY_PRICE <= np.median(prices) <= slot / _FEWEST_SHARES)


def _percent(share: float) -> str:
    return f"{share * 100:g}%"
