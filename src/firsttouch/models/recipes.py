"""An unfitted estimator as JSON: its class and its arguments.

A recipe outlives an upgrade of scikit-learn, as a fitted estimator does not. Reading one builds only estimators
and splitters from a list of trusted packages, and runs nothing that came with the file.
"""

import importlib
import inspect
import json
from pathlib import Path
from typing import Any

import numpy as np

from firsttouch.errors import DataError, SettingError

TRUSTED_PACKAGES = ("sklearn", "lightgbm", "xgboost", "firsttouch")

# Keywords that LightGBM takes without naming them, and that choose among its own options.
_CHOICES = (
    *("metric", "metrics", "boosting", "boost", "tree_learner", "data_sample_strategy"),
    *("device", "device_type"),
    *("monotone_constraints", "monotone_constraints_method", "interaction_constraints", "max_bin_by_feature"),
)


def recipe_text(estimator: Any) -> str:
    """The estimator's recipe. Arguments that have their default value are left out."""
    return json.dumps(_describe(estimator), indent=2)


def load_recipe(path: Path, content: bytes | None = None) -> Any:
    """The estimator that a recipe's file describes. Its `content` may have been read already."""
    try:
        return json.loads(path.read_bytes() if content is None else content, object_hook=_build)
    except (OSError, ValueError, TypeError, KeyError, ImportError, AttributeError) as error:
        raise DataError(f"The model in {path} cannot be built: {error}") from None


def _describe(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic | np.ndarray):
        return _describe(value.tolist())
    if isinstance(value, list):
        return [_describe(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _describe(list(value))}
    if isinstance(value, dict):
        return {"pairs": [_describe(list(pair)) for pair in value.items()]}
    kind = type(value)
    if not _is_trusted(kind):
        raise SettingError(
            f"{getattr(value, '__name__', kind.__name__)} is code of your own, which is not stored."
        )
    defaults = {name: parameter.default for name, parameter in _parameters(kind).items()}
    given = (
        value.get_params(deep=False)
        if hasattr(value, "get_params")
        else {name: getattr(value, name) for name in defaults}
    )
    arguments = {name: item for name, item in given.items() if repr(item) != repr(defaults.get(name, kind))}
    _check_arguments(kind, arguments)
    public = kind.__module__.partition("._")[0]
    module = (
        public if getattr(importlib.import_module(public), kind.__name__, None) is kind else kind.__module__
    )
    return {"class": f"{module}.{kind.__name__}", "arguments": _describe(arguments)}


def _build(node: dict[str, Any]) -> Any:
    if "tuple" in node:
        return tuple(node["tuple"])
    if "pairs" in node:
        return dict(node["pairs"])
    module, _, name = node["class"].rpartition(".")
    if module.startswith("firsttouch."):
        module = "firsttouch"  # our classes may move between files
    parts = module.split(".")
    importable = parts[0] in TRUSTED_PACKAGES and not any(part.startswith("__") for part in parts)
    kind = getattr(importlib.import_module(module), name) if importable else None
    if not (isinstance(kind, type) and _is_trusted(kind)):
        raise ValueError(f"{node['class']} is no estimator of {', '.join(TRUSTED_PACKAGES)}.")
    _check_arguments(kind, node["arguments"])
    return kind(**node["arguments"])


def _check_arguments(kind: type, arguments: dict[str, Any]) -> None:
    """`memory` would unpickle a cache, and free-form text can name files to write or hosts to call."""
    named = {*_parameters(kind), *_CHOICES} - {"memory"}
    for name, value in arguments.items():
        if name not in named and not isinstance(value, int | float | None):
            raise SettingError(f"The argument {name} of {kind.__name__} is not stored.")


def _parameters(kind: type) -> dict[str, inspect.Parameter]:
    """The arguments that a class names. One that takes `**kwargs`, as XGBoost's do, hands them to its bases."""
    named: dict[str, inspect.Parameter] = {}
    for base in (base for base in kind.__mro__[:-1] if "__init__" in vars(base)):
        own = inspect.signature(base).parameters.values()
        named = {one.name: one for one in own if one.kind != one.VAR_KEYWORD} | named
        if all(one.kind != one.VAR_KEYWORD for one in own):
            break
    return named


def _is_trusted(kind: type) -> bool:
    is_estimator = hasattr(kind, "get_params") or hasattr(kind, "get_n_splits")
    return is_estimator and kind.__module__.partition(".")[0] in TRUSTED_PACKAGES
