"""How a portfolio trades, and what trading costs it."""

import math
from dataclasses import dataclass
from typing import Literal

from firsttouch.errors import SettingError, as_number, check_choice, check_count

AssetClass = Literal["shares", "crypto", "currencies"]

USUAL_RATES = {"shares": 0.0001, "crypto": 0.001, "currencies": 0.00005}
"""The commission, as a share of the order, where no fee is given."""
USUAL_CONTRACT_FEE = 2.5

_SLOTS = 10
_BY_THE_SHARE = {"fee_per_share": 0.005, "min_fee": 1.0, "max_fee": 0.005}

_ABOVE_ZERO = ("cash", "leverage", "risk", "volatility_target", "max_position", "max_sector", "max_volume")
_ZERO_OR_MORE = (
    *_BY_THE_SHARE,
    "fee_rate",
    "slippage",
    "impact",
    "borrow_rate",
    "maintenance_margin",
    "max_net",
)
# A number at or above its limit was surely meant as a percentage.
_SHARES = {
    "fee_rate": (1, "the order: 5 basis points is 0.0005"),
    "slippage": (1, "the order: 5 basis points is 0.0005"),
    "maintenance_margin": (1, "the positions' value: 0.5% is 0.005"),
    "risk": (1, "equity: 1% is 0.01"),
    "volatility_target": (3, "equity: 10% a year is 0.1"),
}


@dataclass(frozen=True)
class Rules:
    """The settings of `ft.backtest`, apart from its tables. None leaves a setting to its default."""

    cash: float = 100_000
    slots: int | None = None
    fractional: bool | None = None
    fee_per_share: float | None = None
    min_fee: float | None = None
    max_fee: float | None = None
    fee_rate: float | None = None
    slippage: float = 0.0
    borrow_rate: float = 0.0
    allocation: str = "slots"
    impact: float = 0.0
    replace: bool = True
    leverage: float | None = None
    maintenance_margin: float = 0.0
    risk: float | None = None
    volatility_target: float | None = None
    max_position: float | None = None
    max_sector: float | None = None
    max_net: float | None = None
    max_volume: float | None = None

    def __post_init__(self) -> None:
        check_choice("allocation", self.allocation, ("slots", "hrp"))
        if self.slots is not None:
            check_count("slots", self.slots)
        for name in ("fractional", "replace"):
            if getattr(self, name) not in (getattr(Rules, name), True, False):
                raise SettingError(f"{name} is {getattr(self, name)!r}, but must be true or false.")
        for name in (*_ABOVE_ZERO, *_ZERO_OR_MORE):
            if (value := getattr(self, name)) is not getattr(Rules, name):
                _check_number(name, value)


def _check_number(name: str, value: object) -> None:
    number = as_number(value)
    if not (number > 0 if name in _ABOVE_ZERO else number >= 0) or (
        number == math.inf and "max_" not in name
    ):
        least = "above 0" if name in _ABOVE_ZERO else "of 0 or more"
        raise SettingError(f"{name} is {value!r}, but must be a number {least}.")
    if name in _SHARES and number >= _SHARES[name][0]:
        raise SettingError(f"{name} is {value!r}, but must be a share of {_SHARES[name][1]}.")


@dataclass(frozen=True)
class ResolvedRules(Rules):
    """Rules on one market, with `slots`, `fractional` and `max_volume` decided."""

    slots: int = 1
    fractional: bool = False
    max_volume: float = math.inf
    kind: AssetClass = "shares"
    units_assumed: bool = False
    """Whether `fractional` was decided from the bars."""
    cap_assumed: bool = False
    """Whether `max_volume` is the default, which spares currency pairs."""
    margin_account: bool = False
    """Whether the account's cash is a wallet, from which a position takes only its costs and its result."""
    market_costs: tuple[str, ...] = ()
    """The costs that come with the market's tables, in words."""
    needs_fee: tuple[bool, bool] = (True, False)
    """Whether some plain symbol, and whether some contract, has no fee in the instruments."""

    @property
    def impact_at_size(self) -> float:
        """The impact with which larger accounts are tried: 1, where none is set and the volume is real."""
        return self.impact or float(self.max_volume < math.inf)

    @property
    def fees(self) -> dict[str, float] | None:
        """`fee_rate`, `fee_per_share`, `min_fee` and `max_fee`; None if the market's usual fees are assumed."""
        given = {
            name: value for name in ("fee_rate", *_BY_THE_SHARE) if (value := getattr(self, name)) is not None
        }
        others = (
            _BY_THE_SHARE if self.fee_rate is None else {"fee_per_share": 0.0, "min_fee": 0.0, "max_fee": 1.0}
        )
        return {"fee_rate": 0.0} | others | given if given else None

    @property
    def costs(self) -> str:
        """The costs as sentences, which say what was assumed."""
        parts = [
            f"Commission: {self._commission}",
            *self.market_costs,
            f"Slippage: {_percent(self.slippage)} a fill" if self.slippage else "No slippage",
            *([f"Impact: {self.impact:g} × volatility × √(order ÷ usual volume)"] if self.impact else []),
            f"Shorts pay {_percent(self.borrow_rate)} a year"
            if self.borrow_rate
            else "Shorts borrow for free",
        ]
        if self.max_volume < math.inf:
            parts.append(f"An entry is at most {_percent(self.max_volume)} of a bar's usual volume")
        return ". ".join(parts) + "."

    @property
    def _commission(self) -> str:
        (plain, contracts), fees = self.needs_fee, self.fees
        if not (plain or contracts):
            return "as in the instruments" + (", which override the fee settings" if fees else "")
        if fees is None:
            usual = (
                [f"{_percent(USUAL_RATES[self.kind])} of an order, assumed for {self.kind}"] if plain else []
            )
            usual += [f"{USUAL_CONTRACT_FEE:g} a contract, assumed for futures"] if contracts else []
            return f"{'; '.join(usual)} (set your own with fee_rate or fee_per_share)"
        charged = [f"{_percent(fees['fee_rate'])} of an order"] if fees["fee_rate"] else []
        charged += [f"{fees['fee_per_share']:g} a share"] if fees["fee_per_share"] else []
        least = f", at least {fees['min_fee']:g} an order" if fees["min_fee"] else ""
        most = f", at most {_percent(fees['max_fee'])} of an order" if fees["max_fee"] < 1 else ""
        return (" plus ".join(charged) or "none") + least + most


def default_slots(symbols: int) -> int:
    """A slot for which there is no symbol would only hold cash."""
    return min(_SLOTS, symbols)


def _percent(share: float) -> str:
    return f"{share * 100:g}%"
