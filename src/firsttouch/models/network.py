"""A small neural network that trains in a fraction of a second."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from math import ceil
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from firsttouch.compiled import Array, frozen
from firsttouch.errors import SettingError, check_count
from firsttouch.models import network_kernels
from firsttouch.models.binary import BinaryClassifier, checked_labels, checked_weights

_USUAL_EPOCHS, _LEAST_STEPS = 5, 200
_MASK_POOL = 1 << 13


@dataclass(eq=False, repr=False)
class Network(BinaryClassifier):
    """Two hidden layers with leaky ReLU and dropout, and a sigmoid output, trained by Adam on cross-entropy.

    It expects features of similar scale, as `MetaLabeler` prepares them.

    Args:
        hidden: Units in each hidden layer, a multiple of 4.
        epochs: Passes over the rows. By default 5, or as many as give a small set 200 steps.
        batch_size: Rows a step.
        learning_rate: Adam's step size.
        dropout: The share of hidden units that is switched off for each training row.
        leak: The slope of the activation below zero.
        random_state: Seeds the first weights, the order of the rows and the dropout.

    Examples:
        >>> import numpy as np, firsttouch as ft
        >>> x = np.random.default_rng(0).normal(size=(5000, 2))
        >>> y = x[:, 0] * x[:, 1] > 0
        >>> ft.Network(random_state=0).fit(x, y).score(x, y) > 0.9
        True
    """

    hidden: int = 32
    _: KW_ONLY
    epochs: int | None = None
    batch_size: int = 256
    learning_rate: float = 0.001
    dropout: float = 0.1
    leak: float = 0.01
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from fresh weights."""
        X = self._checked(X, reset=True)
        y = checked_labels(y, len(X))
        self._start(y)
        features, labels, weights = self._training_rows(X, y, sample_weight)
        usual = max(_USUAL_EPOCHS, ceil(_LEAST_STEPS / ceil(len(labels) / self.batch_size)))
        epochs = usual if self.epochs is None else check_count("epochs", self.epochs)
        return self._train(features, labels, weights, epochs)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on training with one pass over these rows."""
        fresh = not hasattr(self, "state_")
        X = self._checked(X, reset=fresh)
        y = checked_labels(y, len(X))
        if fresh:
            self._start(y if classes is None else classes)
        return self._train(*self._training_rows(X, y, sample_weight), epochs=1)

    def continued(self, X: Array, y: Array, sample_weight: Array | None) -> Self:
        """A copy that has made one more pass over these rows."""
        return copy(self).partial_fit(X, y, sample_weight=sample_weight)

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class."""
        check_is_fitted(self)
        features, leak = frozen(self._checked(X), np.float32), np.float32(self.leak)
        return network_kernels.predict(self.state_[0].copy(), features, self.hidden, leak)  # type: ignore[arg-type]

    def predict_proba(self, X: Any) -> Array:
        """The chance of each class."""
        chance = expit(self.decision_function(X))
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Array:
        """The likelier class."""
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(np.intp)])

    def _start(self, labels: Any) -> None:
        check_count("batch_size", self.batch_size)
        if (hidden := check_count("hidden", self.hidden)) % 4:
            raise SettingError(f"hidden is {hidden}, but must be a multiple of 4.")
        if not (0 <= self.dropout < 1 and self.learning_rate > 0):
            raise SettingError("dropout must be from 0 to below 1, and learning_rate above 0.")
        self._learn_classes(labels)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        random = np.random.default_rng(self.seed_)
        layers = []
        for inputs, outputs in ((4 * ceil(self.n_features_in_ / 4), hidden), (hidden, hidden), (hidden, 1)):
            reach = np.sqrt(6 / (inputs + outputs))  # Glorot and Bengio (2010)
            layers += [random.uniform(-reach, reach, inputs * outputs), np.zeros(outputs)]
        self.state_ = np.outer([1, 0, 0, 0], np.concatenate(layers)).astype(np.float32)
        self.steps_ = 0

    def _training_rows(self, features: Array, y: Array, sample_weight: Any) -> tuple[Array, Array, Array]:
        labels = y == self.classes_[1]
        weights = np.ones(len(y)) if sample_weight is None else checked_weights(sample_weight, len(y))
        if len(y) <= self.batch_size:
            # Within one batch, a weight of 2 should mean just what a repeated row means.
            kept = np.column_stack([features, labels])[weights > 0]
            distinct, which = np.unique(kept, axis=0, return_inverse=True)
            features, labels = distinct[:, :-1], distinct[:, -1]
            weights = np.bincount(which.ravel(), weights[weights > 0])
        return (
            frozen(features, np.float32),
            frozen(labels, np.float32),
            frozen(weights / weights.mean(), np.float32),
        )

    def _train(self, features: Array, labels: Array, weights: Array, epochs: int) -> Self:
        random = np.random.default_rng([self.seed_, self.steps_])
        steps = ceil(len(labels) / self.batch_size)
        # Each unit's dropout for a batch is a slice of one pool, at a random offset: far cheaper than new draws.
        pool = _MASK_POOL + self.batch_size
        masks = ((random.permutation(pool) >= self.dropout * pool) / (1 - self.dropout)).astype(np.float32)
        self.state_ = self.state_.copy()
        for _ in range(epochs):
            network_kernels.train_epoch(
                self.state_,
                self.steps_,
                float(self.learning_rate),
                features,
                labels,
                weights,
                random.permutation(len(labels)),
                self.batch_size,
                np.float32(self.leak),  # type: ignore[arg-type]
                masks,
                random.integers(_MASK_POOL, size=(steps, 2 * self.hidden)),
            )
            self.steps_ += steps
        return self
