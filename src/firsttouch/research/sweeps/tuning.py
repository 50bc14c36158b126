"""A model's own parameters as axes of a sweep."""

import inspect
from collections.abc import Mapping
from typing import Any

from firsttouch.errors import SettingError, did_you_mean


def with_parameters(model: Any, parameters: Mapping[str, Any]) -> Any:
    """A copy of a model with some parameters set, by scikit-learn's names for them."""
    if not parameters:
        return model
    from sklearn.base import clone

    from firsttouch.models import Network

    model = Network() if isinstance(model, str) and model == "network" else model
    if isinstance(model, str):
        raise SettingError(
            f"model__{next(iter(parameters))} needs an estimator as the model, since the parameters of {model} "
            "are fixed. Give one, such as model=LGBMClassifier() in Python, or file.py:name."
        )
    # LightGBM and XGBoost accept any name without a word, and CatBoost lists only those that it was given.
    known = {*model.get_params(), *inspect.signature(type(model)).parameters} - {"kwargs"}
    for name in parameters.keys() - known:
        raise SettingError(
            f"{type(model).__name__} has no parameter {name}.{did_you_mean(name, known)} If it takes one that it "
            "does not list, give the model a first value for it."
        )
    return clone(model).set_params(**parameters)
