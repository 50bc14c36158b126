"""The primaries and the model that the settings name, as objects."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from firsttouch.bars.convert import is_table
from firsttouch.bars.user_functions import function_name, load_function
from firsttouch.errors import SettingError, check_choice
from firsttouch.models.estimators import MODELS
from firsttouch.models.recipes import load_recipe
from firsttouch.primaries import BUILT_IN

DEFAULT_PRIMARIES = ("macd", "macd-rsi")
TABLE_PRIMARIES = ("signals", "ledger")


def names_code(value: Any) -> bool:
    """Whether a setting's value is `file.py:name`."""
    return isinstance(value, str) and re.search(r"\.py(:\w*)?$", value) is not None


def is_estimator(value: Any) -> bool:
    """Whether a setting's value is a scikit-learn estimator, as against a function or a name."""
    return hasattr(value, "fit") and not isinstance(value, type)


def is_function(value: Any) -> bool:
    """Whether a setting's value is a function of bars."""
    return callable(value) and not is_estimator(value)


def primary_sources(given: Sequence[Any], tables: Collection[str]) -> tuple[Any, ...]:
    """The primaries that were named and the tables that are primaries, each once; or else the default ones."""
    sources = [*given, *(name for name in TABLE_PRIMARIES if name in tables)]
    distinct = {source if isinstance(source, str) else place: source for place, source in enumerate(sources)}
    return tuple(distinct.values()) or DEFAULT_PRIMARIES


def load_primaries(sources: Sequence[Any], tables: Collection[str]) -> dict[str, Any]:
    """By a name of its own: a built-in name, "signals", "ledger", a function of bars, or a classifier."""
    primaries: dict[str, Any] = {}
    for primary in map(_object, sources):
        if isinstance(primary, str):
            if primary in TABLE_PRIMARIES and primary not in tables:
                raise SettingError(
                    f"The primary {primary} needs its table. Give it as the setting {primary}."
                )
            if primary not in TABLE_PRIMARIES:
                check_choice("primary", primary, (*BUILT_IN, "file.py:name"))
        elif is_table(primary):
            raise SettingError(
                "primary is a table. Pass signals as signals=, and fills or trades as ledger=."
            )
        elif not (callable(primary) or is_estimator(primary)):
            raise SettingError(
                f"primary is {primary!r}, but must be a name, a function of bars or a classifier."
            )
        name = primary if isinstance(primary, str) else function_name(primary)
        numbered = (name, *(f"{name}-{number}" for number in range(2, len(primaries) + 2)))
        primaries[next(free for free in numbered if free not in primaries)] = primary
    return primaries


def load_model(source: Any) -> Any:
    """A model's name, or an estimator."""
    model = _object(source)
    if isinstance(model, str):
        check_choice("model", model, (*MODELS, "file.py:name"))
    return model() if names_code(source) and is_function(model) else model


def _object(source: Any) -> Any:
    if names_code(source):
        return load_function(source)
    if isinstance(source, str) and source.endswith(".json"):
        return load_recipe(Path(source))
    return source
