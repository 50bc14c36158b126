"""The primaries that go by a name. A new one is a frozen dataclass in a file of its own, and a line here."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import signature
from typing import Any

from firsttouch.errors import check_choice
from firsttouch.primaries.momentum import Momentum
from firsttouch.primaries.signals import Primary
from firsttouch.primaries.trend import Macd, MacdRsi

BUILT_IN: dict[str, Callable[..., Primary]] = {
    "macd": Macd,
    "macd-rsi": MacdRsi,
    "momentum": Momentum,
}


@cache
def parameters_of(name: str) -> tuple[str, ...]:
    """The names of a built-in primary's parameters."""
    check_choice("primary", name, BUILT_IN)
    return tuple(signature(BUILT_IN[name]).parameters)


def rules_by_parameter() -> dict[str, str]:
    """Each built-in parameter, with the first primary that has it."""
    return {name: rule for rule in reversed(BUILT_IN) for name in parameters_of(rule)}


def built_in_primary(name: str, settings: Mapping[str, Any]) -> Primary:
    """A built-in primary, with those of the settings that are its parameters."""
    own = {parameter: settings[parameter] for parameter in parameters_of(name) if parameter in settings}
    return BUILT_IN[name](**own)
