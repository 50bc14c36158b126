"""The account, and what trading costs it."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, create_model, model_validator

from firsttouch.portfolio.rules import RULES, Rules
from firsttouch.research.settings.group import Group, setting
from firsttouch.research.settings.spellings import Lower, Number, NumberOrInf, Source

_SPELLINGS: dict[Any, Any] = {float: NumberOrInf, float | None: NumberOrInf | None}

if TYPE_CHECKING:

    class RuleSettings(Group, Rules, frozen=True): ...

else:
    RuleSettings = create_model(
        "RuleSettings",
        __base__=Group,
        **{
            name: (
                _SPELLINGS.get(rule.type, Annotated[rule.type, Lower]),
                setting(rule.default, rule.metadata["description"]),
            )
            for name, rule in RULES.items()
        },
    )


def _instruments(given: Any) -> Any:
    if given is None or isinstance(given, str):
        return given
    from firsttouch.portfolio.instruments import instruments_table  # which loads Numba

    return instruments_table(given)


class AccountSettings(RuleSettings, frozen=True):
    """A setting for each of the account's `Rules`, and its tables and measures."""

    step: ClassVar[str] = "Portfolio"

    instruments: Annotated[Source, BeforeValidator(_instruments)] = setting(
        None,
        "A table of symbol and any of market, multiplier, lot, tick, spread, fee_rate, fee_per_unit, margin, sector.",
        holds="table",
    )
    funding: Source = setting(
        None, "A table of time, symbol and the rate that longs pay and shorts get.", holds="table"
    )
    psr_against: Number = setting(0.0, "The yearly Sharpe ratio that psr tests against.")

    @model_validator(mode="after")
    def _rules_are_in_range(self) -> Self:
        Rules(**{name: getattr(self, name) for name in RULES})
        return self
