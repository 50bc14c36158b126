"""What a study will run: its settings with nothing left open, and its primaries and model as objects."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from firsttouch.bars.convert import is_table
from firsttouch.bars.user_functions import function_name, load_function
from firsttouch.errors import SettingError, check_choice
from firsttouch.features.differencing import smallest_stationary_d
from firsttouch.models.estimators import MODELS
from firsttouch.models.labeler import DEFAULT_KEEP
from firsttouch.models.recipes import load_recipe
from firsttouch.portfolio import Rules, resolve_rules
from firsttouch.primaries import BUILT_IN
from firsttouch.settings import Settings
from firsttouch.walkforward.inputs import Data, is_classifier, names_code
from firsttouch.walkforward.lookahead import refuse_look_ahead

DEFAULT_PRIMARIES = ("macd", "macd-rsi")
TABLE_PRIMARIES = ("signals", "ledger")


@dataclass(frozen=True, eq=False)
class Plan:
    """Settings that are resolved against the data, so that the same ones repeat the run on longer data."""

    settings: Settings
    data: Data
    primaries: dict[str, Any]
    """By name: a built-in name, "signals", "ledger", a function of bars, or a classifier."""
    model: Any
    rules: Rules

    @property
    def width_unit(self) -> Literal["return", "price"]:
        """What barrier distances are in, once multiples of volatility are worked out."""
        return "price" if self.settings.unit == "price" else "return"


def make_plan(settings: Settings, data: Data, *, audited: bool = False) -> Plan:
    """Resolve the settings. Unless they are `audited` already, users' functions must not look ahead."""
    sources = [*settings.primary, *(name for name in TABLE_PRIMARIES if name in data.tables)]
    sources = [source for at, source in enumerate(sources) if not _repeats(source, sources[:at])]
    primaries: dict[str, Any] = {}
    for source in sources or DEFAULT_PRIMARIES:
        primary = _primary(source, data)
        primaries[_free_name(primary, primaries)] = primary
    rules = Rules(**{name: getattr(settings, name) for name in Rules.__dataclass_fields__})
    if rules.slots is None and (data.market.steps[data.panel.starts[:-1]] <= 0).sum() == 1:
        rules = replace(rules, slots=1)  # symbols that list later must not change the first orders
    rules = resolve_rules(data.market, rules)
    resolved = {
        "primary": tuple(sources or DEFAULT_PRIMARIES),
        "start": settings.start or data.start,
        "slots": rules.slots,
        "fractional": rules.fractional,
    }
    if settings.keep is None and settings.threshold is None:
        resolved["keep"] = DEFAULT_KEEP
    if settings.fracdiff == "auto":
        past = data.panel.filter(data.panel.timestamps < data.start_timestamp)
        resolved["fracdiff"] = smallest_stationary_d(past, form="relative")
    plan = Plan(settings.model_copy(update=resolved), data, primaries, _model(settings.model), rules)
    if not audited:
        refuse_look_ahead(data, settings, primaries)
    return plan


def _repeats(source: Any, earlier: list[Any]) -> bool:
    return isinstance(source, str) and any(isinstance(other, str) and other == source for other in earlier)


def _object(source: Any) -> Any:
    if names_code(source):
        return load_function(source)
    if isinstance(source, str) and source.endswith(".json"):
        return load_recipe(Path(source))
    return source


def _primary(source: Any, data: Data) -> Any:
    primary = _object(source)
    if isinstance(primary, str):
        if primary in TABLE_PRIMARIES and primary not in data.tables:
            raise SettingError(f"The primary {primary} needs its table. Give it as the setting {primary}.")
        if primary not in TABLE_PRIMARIES:
            check_choice("primary", primary, (*BUILT_IN, "file.py:name"))
    elif is_table(primary):
        raise SettingError("primary is a table. Pass signals as signals=, and fills or trades as ledger=.")
    elif not (callable(primary) or is_classifier(primary)):
        raise SettingError(f"primary is {primary!r}, but must be a name, a function of bars or a classifier.")
    return primary


def _model(source: Any) -> Any:
    model = _object(source)
    if isinstance(model, str):
        check_choice("model", model, (*MODELS, "file.py:name"))
    return model() if names_code(source) and callable(model) and not is_classifier(model) else model


def _free_name(primary: Any, taken: dict[str, Any]) -> str:
    name = primary if isinstance(primary, str) else function_name(primary)
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)
