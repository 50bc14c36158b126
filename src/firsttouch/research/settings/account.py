"""The account, and what trading costs it."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from firsttouch.research.settings.group import Group, setting
from firsttouch.research.settings.spellings import (
    Cost,
    Count,
    Lower,
    Number,
    Positive,
    Share,
    Source,
    Width,
)


def _instruments(given: Any) -> Any:
    if given is None or isinstance(given, str):
        return given
    from firsttouch.portfolio.instruments import instruments_table  # which loads Numba

    return instruments_table(given)


class AccountSettings(Group):
    step: ClassVar[str] = "Portfolio"

    cash: Positive = setting(
        100_000.0, "The cash at the start. By default 1 where all prices are in BTC, ETH or BNB."
    )
    slots: Count | None = setting(
        None, "Positions held at once. By default 10, or as many as there are symbols."
    )
    allocation: Annotated[Literal["slots", "hrp"], Lower] = setting(
        "slots", "Size new positions by equal slots, or by hierarchical risk parity (hrp)."
    )
    replace: bool = setting(
        True, "Let a fresh signal on a held symbol reverse the position, or restart its horizon."
    )
    fractional: bool | None = setting(
        None, "Trade fractions of a unit. By default where whole shares make no sense."
    )
    instruments: Annotated[Source, BeforeValidator(_instruments)] = setting(
        None,
        "A table of symbol and any of multiplier, lot, tick, spread, fee_rate, fee_per_unit, margin, sector.",
        holds="table",
    )
    fee_rate: Annotated[Cost, Field(lt=1)] | None = setting(
        None, "Commission as a share of the order. Without any fee, the market's usual one is assumed."
    )
    fee_per_share: Cost | None = setting(None, "Commission for each share or contract.")
    min_fee: Cost | None = setting(None, "The least commission of an order.")
    max_fee: Share | None = setting(None, "The greatest commission, as a share of the order.")
    slippage: Annotated[Number, Field(ge=0, lt=1)] = setting(0.0, "The share by which every fill is worse.")
    impact: Cost = setting(
        0.0, "A fill is worse by this × the volatility × √(quantity ÷ usual volume). About 1 is usual."
    )
    borrow_rate: Cost = setting(0.0, "The yearly cost of a short, as a share of its value.")
    funding: Source = setting(
        None, "A table of time, symbol and the rate that longs pay and shorts get.", holds="table"
    )
    leverage: Positive | None = setting(
        None, "The most gross exposure, over equity. A slot grows by this factor."
    )
    maintenance_margin: Share = setting(
        0.0, "Liquidate the account when its equity falls to this share of its positions' value."
    )
    risk: Positive | None = setting(None, "Size a position to lose this share of equity at its stop.")
    volatility_target: Positive | None = setting(
        None, "Size positions for this yearly volatility of the portfolio."
    )
    max_position: Positive | None = setting(None, "The most that one entry is worth, as a share of equity.")
    max_sector: Positive | None = setting(None, "The most that one sector is worth, as a share of equity.")
    max_net: Cost | None = setting(None, "The most that longs less shorts are worth, as a share of equity.")
    max_volume: Width | None = setting(
        None, "The most that an entry takes of a bar's usual volume. By default 0.1; inf for no cap."
    )
    risk_free: Number = setting(0.0, "The yearly risk-free rate.")
    psr_against: Number = setting(0.0, "The yearly Sharpe ratio that psr tests against.")
