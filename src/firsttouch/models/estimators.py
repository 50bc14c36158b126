"""The models that go by a name, and how any model is given its seed and its weights."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from firsttouch.compiled import Array
from firsttouch.errors import SettingError, check_choice
from firsttouch.models.network import Network
from firsttouch.models.preparation import evenly

MODELS = ("network", "logistic", "forest", "boosting")

_SEEDS = ("random_state", "random_seed", "seed")
_ROWS_PER_TREE = 2_000
# Trees this shallow gain nothing from more rows, and neighbouring bars' trades are nearly the same trade.
_MOST_ROWS = {"forest": 30_000, "boosting": 100_000}

_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def one_native_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread: ours share out whole fits, and sums must not depend on the count."""
    pools = _native_pools(len(sys.modules))
    # OpenMP's limit is each thread's own. BLAS has one for the process, which the last to leave puts back.
    with _blas_lock:
        _blas_limits.append(pools.select(user_api="blas").limit(limits=1))
    try:
        with pools.select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


@lru_cache(maxsize=1)
def _native_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries is slow, and they only change with an import."""
    return ThreadpoolController()


def fit_model(
    model: Any, features: Array, labels: Array, weights: Array | None, seed: int, reseed: bool
) -> Any:
    """A fresh copy of `model`, fitted. A seed that the user gave it stays, unless `reseed`."""
    if isinstance(model, str):
        if len(labels) > _MOST_ROWS.get(model, len(labels)):
            rows = evenly(len(labels), _MOST_ROWS[model])
            features, labels, weights = (
                features[rows],
                labels[rows],
                None if weights is None else weights[rows],
            )
        if model == "logistic":
            features = features.astype(np.float64)  # near-collinear features make float32 Hessians singular
        estimator = _named_model(model, len(labels))
    else:
        estimator = _own_model(model)
    estimator.set_params(**dict.fromkeys(_seed_parameters(estimator, reseed), seed))
    keywords = {} if weights is None else dict.fromkeys(_weight_keywords(estimator), weights)
    with config_context(enable_metadata_routing=False):
        estimator.fit(features, labels, **keywords)
    return estimator


def model_scores(estimator: Any, features: Array) -> Array:
    """The model's output for the second class, from 0 to 1."""
    if type(estimator).__name__ == "LogisticRegression":
        # A matrix product rounds a row by its place in the matrix; a decision must not depend on that.
        margin = (features * estimator.coef_[0].astype(np.float64)).sum(axis=1) + estimator.intercept_[0]
    elif hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(features)[:, 1], np.float64)
    else:
        margin = estimator.decision_function(features)
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * np.asarray(margin, np.float64)))


def _named_model(name: str, rows: int) -> Any:
    check_choice("model", name, MODELS)
    if name == "network":
        return Network()
    if name == "logistic":
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(solver="newton-cholesky")
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    if name == "forest":
        return RandomForestClassifier(200, max_depth=5, max_samples=min(rows, _ROWS_PER_TREE))
    boosted = HistGradientBoostingClassifier(max_depth=3, learning_rate=0.05, early_stopping=False)
    return make_pipeline(FunctionTransformer(_coarse), boosted)


def _coarse(prepared: Array) -> Array:
    """Fewer values than the booster has bins. Its own search for weighted quantiles takes most of a fit."""
    return np.asarray(np.round(np.clip(prepared, -7, 7) * 16))


def _own_model(model: Any) -> Any:
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if isinstance(model, type) or not (scores and hasattr(model, "get_params")):
        raise SettingError(
            f"model is {model!r}, but must be one of {', '.join(MODELS)}, or an instance of a scikit-learn "
            "classifier with predict_proba or decision_function."
        )
    return clone(model)


def _seed_parameters(estimator: Any, reseed: bool) -> list[str]:
    """The parameters to seed, in the estimator and in those inside it. Each keeps the spelling that it was given."""
    parameters = estimator.get_params()
    parts = {"": estimator} | {f"{name}__": part for name, part in parameters.items() if hasattr(part, "fit")}
    names = []
    for prefix, part in parts.items():
        given = [prefix + name for name in _SEEDS if parameters.get(prefix + name) is not None]
        # CatBoost lists only the parameters that it was given.
        takes_one = prefix + "random_state" in parameters or "random_seed" in signature(type(part)).parameters
        if given:
            names += given if reseed else []
        elif takes_one:
            names.append(f"{prefix}random_state")
    return names


def _weight_keywords(estimator: Any) -> list[str]:
    """The keywords of `fit` through which weights reach the classifier inside any wrappers."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return [f"{name}__{keyword}" for keyword in _weight_keywords(last)]
    if isinstance(members := getattr(estimator, "estimators", None), list):
        # Voting and stacking hand this one keyword to every member.
        for name, member in members:
            if member != "drop" and _weight_keywords(member) != ["sample_weight"]:
                raise SettingError(
                    f"{type(estimator).__name__} cannot pass sample weights into its member {name}. Features are "
                    'scaled already, so give that member without its pipeline, or set weights="none".'
                )
        return ["sample_weight"]
    inner = getattr(estimator, "estimator", None)
    if has_fit_parameter(estimator, "sample_weight"):
        # CalibratedClassifierCV takes weights, then keeps them from a classifier that does not name them.
        calibrates = inner is not None and hasattr(estimator, "method")
        return sorted({"sample_weight", *(_weight_keywords(inner) if calibrates else ())})
    if inner is not None and has_fit_parameter(estimator, "params"):
        return _weight_keywords(inner)
    raise SettingError(
        f'{type(estimator).__name__} takes no sample weights. Choose a model that does, or set weights="none".'
    )
