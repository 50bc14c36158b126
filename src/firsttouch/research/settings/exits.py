"""How a trade enters and ends."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import model_validator

from firsttouch.research.settings.group import Group, setting
from firsttouch.research.settings.spellings import (
    Horizon,
    Lower,
    Width,
)

WIDTHS = ("profit", "stop", "trail")


class ExitSettings(Group):
    step: ClassVar[str] = "Exits"

    profit: Width | None = setting(None, "Distance from the entry to the profit barrier; inf for none.")
    stop: Width | None = setting(None, "Distance from the entry to the stop; inf for none.")
    trail: Width | None = setting(None, "Distance from the best price so far to a trailing stop.")
    horizon: Horizon = setting(None, 'The longest a trade lasts: bars, a duration such as "5d", or inf.')
    unit: Annotated[Literal["return", "price", "volatility"], Lower] = setting(
        "return", "What the three distances are in: return, price, or multiples of volatility."
    )
    entry: Annotated[Literal["next", "close"], Lower] = setting(
        "next", "Fill at the next open (next), or at the close that gave the signal (close)."
    )

    @model_validator(mode="after")
    def _widths_fit_their_unit(self) -> Self:
        for name, most in (("profit", 2), ("stop", 1), ("trail", 1)):
            width = getattr(self, name) or math.inf
            if self.unit == "return" and most <= width < math.inf:
                raise ValueError(
                    f'{name} is {width:g}, which would be {width:.0%}. Write "{width:g}%", or set unit to price or '
                    "volatility."
                )
            if self.unit == "volatility" and width < 0.1:
                raise ValueError(
                    f"{name} is {width:g}, but with that unit it counts volatilities, such as 2."
                )
        return self

    def barriers(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Those that are in force, given a primary's own, whose distances are returns."""
        own = {name: value for name, value in defaults.items() if self.unit == "return" or name not in WIDTHS}
        given = {name: value for name in (*WIDTHS, "horizon") if (value := getattr(self, name)) is not None}
        return {name: value for name, value in (own | given).items() if value != math.inf}

    def unused(self) -> dict[str, str]:
        idle = self.unit == "volatility" and all(getattr(self, name) is None for name in WIDTHS)
        return super().unused() | ({"unit": "a profit, stop or trail to measure"} if idle else {})
