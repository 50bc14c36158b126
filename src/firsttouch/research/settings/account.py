"""The account, and what trading costs it."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from firsttouch.research.settings.group import Group, setting
from firsttouch.research.settings.spellings import (
    Cost,
    Count,
    Lower,
    Number,
    Positive,
    Share,
)


class AccountSettings(Group):
    step: ClassVar[str] = "Portfolio"

    cash: Positive = setting(100_000.0, "The cash at the start.")
    slots: Count | None = setting(None, "Positions held at once. By default 10, or 1 for one symbol.")
    allocation: Annotated[Literal["slots", "hrp"], Lower] = setting(
        "slots", "Size new positions by equal slots, or by hierarchical risk parity (hrp)."
    )
    fractional: bool | None = setting(
        None, "Trade fractions of a unit. By default where whole shares make no sense."
    )
    fee_per_share: Cost = setting(0.005, "The fee for each whole share.")
    min_fee: Cost = setting(1.0, "The least fee for an order of whole shares.")
    max_fee: Share = setting(0.005, "The greatest such fee, as a share of the order.")
    fee_rate: Share | None = setting(None, "A fee as a share of the order; 0.01% for fractional units.")
    slippage: Annotated[Number, Field(ge=0, lt=1)] = setting(0.0, "The share by which every fill is worse.")
    borrow_rate: Cost = setting(0.0, "The yearly cost of a short, as a share of its value.")
    risk_free: Number = setting(0.0, "The yearly risk-free rate.")
    psr_against: Number = setting(0.0, "The yearly Sharpe ratio that psr tests against.")
