"""A classifier as the primary: its out-of-sample predictions give the side, and become a feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, Caller
from firsttouch.bars.times import to_timestamps
from firsttouch.bars.user_warnings import warnings_shown_once
from firsttouch.compiled import Array
from firsttouch.errors import SettingError, some
from firsttouch.features import Feature, feature_matrix
from firsttouch.labels import triple_barrier
from firsttouch.models.estimators import fits_in_threads
from firsttouch.primaries import Signals

HORIZON = 5

_FIRST_FIT, _LEAST_STRIDE = 250, 125


@dataclass(frozen=True, eq=False)
class ClassifierPrimary:
    """Long where a rise is the likelier, and short where a fall is. `confidence` is the probability of that side."""

    classifier: Any
    features: Sequence[Feature]
    horizon: Any
    """How far ahead it predicts, and so how long its trades last."""
    entry: Any
    seed: int
    trained_until: int | None
    """The last timestamp that a fitted classifier saw, if it is to be used as it is."""
    caller: Caller

    @warnings_shown_once()
    def signals(self, bars: Bars) -> Signals:
        warm_up = max((family.warm_up for family in self.features), default=0)
        rows = np.flatnonzero(bars.bar_numbers() >= warm_up)
        rows = rows[np.argsort(bars.timestamps[rows], kind="stable")]
        values, features = feature_matrix(self.features, bars, rows)
        margin, notes = np.full(len(bars), np.nan), []
        if self.trained_until is not None:
            margin[rows] = self._as_fitted(values, features.names, bars.timestamps[rows] > self.trained_until)
        else:
            margin[rows] = self._refitted(bars, rows, values)
            if hasattr(self.classifier, "classes_"):
                notes.append(
                    "The fitted primary may have seen these bars, so a copy was refitted on the past alone. "
                    "To use it as it is, set primary_trained_until."
                )
        return Signals(
            side=np.sign(np.nan_to_num(margin)).astype(np.int8),
            features={"confidence": (1 + np.abs(margin)) / 2},
            barriers={"horizon": self.horizon},
            notes=tuple(notes),
        )

    def _refitted(self, bars: Bars, rows: Array, values: Array) -> Array:
        """The probability of a rise less that of a fall, from models refitted as the past grows by an eighth."""
        from firsttouch.models.labeler import MetaLabeler

        trades = triple_barrier(bars, horizon=self.horizon, entry=self.entry)
        returns, known = trades["realized_return"].to_numpy()[rows], to_timestamps(trades["exit_time"])[rows]
        steps = [_FIRST_FIT]
        while steps[-1] < len(bars.calendar):
            steps.append(steps[-1] + max(_LEAST_STRIDE, steps[-1] // 8))
        refits = bars.calendar[steps[:-1]]
        edges = np.append(np.searchsorted(bars.timestamps[rows], refits), len(rows))
        margin = np.full(len(rows), np.nan)

        def predict(period: int) -> None:
            past = np.flatnonzero((known < refits[period]) & ~np.isnan(returns))
            rose, ahead = returns[past] > 0, slice(edges[period], edges[period + 1])
            if rose.any() and not rose.all() and edges[period + 1] > edges[period]:
                model = MetaLabeler(self.classifier, random_state=self.seed % 2**32).fit(values[past], rose)
                margin[ahead] = 2 * model.assess(values[ahead]).score - 1

        fits_in_threads(predict, range(len(refits)))
        return margin

    def _as_fitted(self, values: Array, columns: tuple[str, ...], unseen: Array) -> Array:
        classifier = self.classifier
        if not (hasattr(classifier, "classes_") and hasattr(classifier, "predict_proba")):
            raise SettingError("primary_trained_until needs a fitted classifier that has predict_proba.")
        names = [str(name) for name in getattr(classifier, "feature_names_in_", columns)]
        missing = [name for name in names if name not in columns]
        if missing or getattr(classifier, "n_features_in_", len(names)) != len(names):
            raise SettingError(
                f"The primary was fitted on {some(missing) or 'other columns'}, but the study's features are "
                f"{some(columns)}. Fit it on ft.standard_features(bars), or pass its columns as features."
            )
        values = values[:, [columns.index(name) for name in names]]
        usable = unseen & np.isfinite(values).all(axis=1)
        margin = np.full(len(values), np.nan)
        if usable.any():
            table: Any = values[usable]
            if hasattr(classifier, "feature_names_in_"):
                table = self.caller.table(pl.DataFrame(table, names, orient="row"))
            chances = classifier.predict_proba(table)
            margin[usable] = chances[:, -1] - chances[:, 0]
        return margin
