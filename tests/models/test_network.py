import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import firsttouch as ft
from firsttouch.compiled import frozen
from firsttouch.models import network_kernels


def plain_logits(parameters, features, hidden, leak, masks):
    """The same network in float64 NumPy."""
    rest, values = parameters, features
    for layer, units in enumerate((hidden, hidden, 1)):
        size = values.shape[1] * units
        values = values @ rest[:size].reshape(-1, units) + rest[size : size + units]
        rest = rest[size + units :]
        if layer < 2:
            values = np.where(values > 0, values, leak * values) * masks[layer]
    return values[:, 0]


@pytest.mark.parametrize("seed", range(3))
def test_gradients_match_finite_differences(seed):
    random = np.random.default_rng(seed)
    rows, inputs, hidden, leak = 24, 8, 4, 0.01
    features = frozen(random.normal(size=(rows, inputs)), np.float32)
    labels, weights = random.integers(2, size=rows), random.uniform(0.2, 2, rows)
    parameters = random.normal(0, 0.5, (inputs + 1) * hidden + (hidden + 1) ** 2).astype(np.float32)
    pool = ((random.random(200) > 0.2) / 0.8).astype(np.float32)
    offsets = random.integers(150, size=2 * hidden)
    masks = (
        np.array([pool[offset : offset + rows] for offset in offsets]).reshape(2, hidden, rows).swapaxes(1, 2)
    )

    def loss(at):
        logits = plain_logits(at, features, hidden, leak, masks)
        return np.sum(weights * (np.logaddexp(0, logits) - labels * logits))

    batch, work, logits = buffers = network_kernels.new_buffers(inputs, hidden, rows)
    gradient = np.zeros_like(parameters)
    network_kernels.forward(parameters, features, np.arange(rows), np.float32(leak), pool, offsets, buffers)
    np.testing.assert_allclose(logits, plain_logits(parameters, features, hidden, leak, masks), atol=1e-5)
    errors = ((1 / (1 + np.exp(-logits)) - labels) * weights).astype(np.float32)
    network_kernels.backward(parameters, errors, batch, work, gradient)
    nudges = 1e-6 * np.eye(len(parameters))
    differences = [(loss(parameters + nudge) - loss(parameters - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(gradient, differences, atol=1e-4)


def test_training_follows_plain_adam():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(30, 4)).astype(np.float32), random.integers(2, size=30)
    network = ft.Network(4, dropout=0, learning_rate=0.01, random_state=0).partial_fit(features, labels)
    parameters, mean, square = network.state_[:3].astype(np.float64)

    def loss(at):
        logits = plain_logits(at, features, 4, 0.01, (1, 1))
        return np.mean(np.logaddexp(0, logits) - labels * logits)

    for step in range(2, 7):
        nudges = 1e-7 * np.eye(len(parameters))
        gradient = np.array(
            [(loss(parameters + nudge) - loss(parameters - nudge)) / 2e-7 for nudge in nudges]
        )
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        parameters -= 0.01 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-7)
        network.partial_fit(features, labels)
    np.testing.assert_allclose(network.state_[0], parameters, atol=1e-4)


def test_weights_move_the_output():
    features, labels = np.zeros((4000, 3)), np.arange(4000) % 2
    network = ft.Network(epochs=60, learning_rate=0.01, random_state=0)
    network.fit(features, labels, sample_weight=1 + 2 * labels)
    assert network.predict_proba(features[:1])[0, 1] == pytest.approx(0.75, abs=0.03)


def test_a_rows_score_does_not_depend_on_the_rows_beside_it():
    features = np.random.default_rng(0).normal(size=(1000, 7))
    network = ft.Network(random_state=0).fit(features, features[:, 0] > 0)
    assert np.array_equal(
        network.decision_function(features)[333:340], network.decision_function(features[333:340])
    )


@parametrize_with_checks([ft.Network(), ft.MetaLabeler(), ft.MetaLabeler("logistic")])
def test_estimators_pass_scikit_learns_checks(estimator, check):
    check(estimator)
