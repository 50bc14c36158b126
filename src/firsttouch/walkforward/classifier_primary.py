"""A classifier as the primary: its out-of-sample predictions give the side, and become a feature."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import to_timestamps
from firsttouch.compiled import Array, in_threads
from firsttouch.errors import SettingError, some
from firsttouch.features import WARM_UP
from firsttouch.labels import triple_barrier
from firsttouch.models import MetaLabeler
from firsttouch.models.estimators import one_native_thread
from firsttouch.portfolio import open_market
from firsttouch.primaries import Signals
from firsttouch.settings import Settings
from firsttouch.walkforward.examples import Examples, gather_examples
from firsttouch.walkforward.plan import Plan

_HORIZON = 5
_FIRST_FIT, _LEAST_STRIDE = 250, 125


def classifier_horizon(settings: Settings) -> Any:
    """How far ahead the classifier predicts, and so how long its trades last."""
    return _HORIZON if settings.horizon in (None, np.inf) else settings.horizon


def classifier_signals(plan: Plan, classifier: Any, notes: list[str]) -> Signals:
    """Long where a rise is the likelier, and short where a fall is. `confidence` is the chance of that side."""
    panel = plan.data.panel
    rows = np.flatnonzero(panel.bar_numbers() >= (WARM_UP if plan.settings.standard_features else 0))
    rows = rows[np.argsort(panel.timestamps[rows], kind="stable")]
    examples = gather_examples(plan, rows, np.ones(len(rows)), {})
    lean = np.full(len(panel), np.nan)
    if plan.settings.primary_trained_until is not None:
        lean[rows] = _as_fitted(plan, classifier, examples, panel.timestamps[rows])
    else:
        lean[rows] = _refitted(plan, classifier, examples, rows)
        if hasattr(classifier, "classes_"):
            notes.append(
                "The fitted primary may have seen these bars, so a copy was refitted on the past alone. "
                "To use it as it is, set primary_trained_until."
            )
    return Signals(
        np.sign(np.nan_to_num(lean)).astype(np.int8), features={"confidence": (1 + np.abs(lean)) / 2}
    )


def _refitted(plan: Plan, classifier: Any, examples: Examples, rows: Array) -> Array:
    """The chance of a rise less that of a fall, from models that are refitted as the past grows by an eighth."""
    panel, settings = plan.data.panel, plan.settings
    trades = triple_barrier(panel, horizon=classifier_horizon(settings), entry=settings.entry)
    returns, known = trades["realized_return"].to_numpy()[rows], to_timestamps(trades["exit_time"])[rows]
    steps = [_FIRST_FIT]
    while steps[-1] < len(panel.calendar):
        steps.append(steps[-1] + max(_LEAST_STRIDE, steps[-1] // 8))
    refits = panel.calendar[steps[:-1]]
    edges = np.append(np.searchsorted(panel.timestamps[rows], refits), len(rows))
    lean = np.full(len(rows), np.nan)

    def predict(period: int) -> None:
        past = np.flatnonzero((known < refits[period]) & ~np.isnan(returns))
        rose, ahead = returns[past] > 0, slice(edges[period], edges[period + 1])
        if rose.any() and not rose.all() and ahead.stop > ahead.start:
            with one_native_thread():
                model = MetaLabeler(classifier, random_state=settings.seed % 2**32).fit(
                    examples.values[past], rose
                )
                lean[ahead] = 2 * model.assess(examples.values[ahead]).score - 1

    with one_native_thread():
        in_threads(predict, range(len(refits)))
    return lean


def _as_fitted(plan: Plan, classifier: Any, examples: Examples, timestamps: Array) -> Array:
    if not (hasattr(classifier, "classes_") and hasattr(classifier, "predict_proba")):
        raise SettingError("primary_trained_until needs a fitted classifier that has predict_proba.")
    names = [str(name) for name in getattr(classifier, "feature_names_in_", examples.names)]
    missing = [name for name in names if name not in examples.names]
    if missing or getattr(classifier, "n_features_in_", len(names)) != len(names):
        raise SettingError(
            f"The primary was fitted on {some(missing) or 'other columns'}, but the study's features are "
            f"{some(examples.names)}. Fit it on ft.standard_features(bars), or pass its columns as features."
        )
    values = examples.values[:, [examples.names.index(name) for name in names]]
    seen_until = open_market(plan.data.panel, end=plan.settings.primary_trained_until).calendar[-1]
    usable = (timestamps > seen_until) & np.isfinite(values).all(axis=1)
    lean = np.full(len(timestamps), np.nan)
    if usable.any():
        table: Any = values[usable]
        if hasattr(classifier, "feature_names_in_"):
            table = plan.data.caller.table(pl.DataFrame(table, names, orient="row"))
        chances = classifier.predict_proba(table)
        lean[usable] = chances[:, -1] - chances[:, 0]
    return lean
