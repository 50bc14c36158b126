"""What the estimators share as scikit-learn classifiers of two classes."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from firsttouch.compiled import Array
from firsttouch.errors import DataError


class BinaryClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The second of `classes_` means "take the trade"."""

    classes_: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _checked(self, X: Any, *, reset: bool = False, finite: bool = True) -> Array:
        """The features as float32."""
        return np.asarray(validate_data(self, X, dtype=np.float32, ensure_all_finite=finite, reset=reset))

    def _learn_classes(self, labels: Any) -> None:
        classes = np.unique(labels)
        if classes.dtype.kind == "f" and not np.isfinite(classes).all():
            raise DataError(
                "y contains NaN or infinity. Drop the open trades, or give a MetaLabeler its trades."
            )
        check_classification_targets(classes)
        if len(classes) > 2:
            raise DataError(
                f"Only binary classification is supported, and there are {len(classes)} classes. "
                "ft.meta_labels(trades) gives two."
            )
        if len(classes) < 2:
            raise DataError("The labels hold one class only. Use more trades, or another label rule.")
        self.classes_ = classes


def checked_labels(y: Any, count: int) -> Array:
    """One label a row."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise DataError(f"Found inconsistent numbers of samples: {count:,} rows and {len(labels):,} labels.")
    return np.asarray(labels)


def checked_weights(sample_weight: Any, count: int) -> Array:
    """One weight a row, as float64."""
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (count,):
        raise DataError(f"sample_weight has the shape {weights.shape}, but there are {count} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise DataError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise DataError("Every sample_weight is zero, so there is nothing to learn from.")
    return weights
