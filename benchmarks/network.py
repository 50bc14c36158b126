"""One fit of the network against Keras on JAX and against jitted JAX: time and out-of-sample AUC.

python benchmarks/network.py
"""

import os
import time

os.environ["KERAS_BACKEND"] = "jax"

import jax
import jax.numpy as jnp
import keras
import numpy as np
from timing import print_machine, print_table, seconds

import firsttouch as ft

ROWS, FEATURES, EPOCHS, BATCH, SEEDS = 250_000, 32, 5, 256, 5


def examples(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(ROWS + 100_000, FEATURES)).astype(np.float32)
    y = 0.3 * x[:, 0] + 0.3 * x[:, 1] * x[:, 2] + 0.3 * abs(x[:, 3]) + random.logistic(size=len(x)) > 0.3
    return x[:ROWS], y[:ROWS].astype(np.float32), x[ROWS:], y[ROWS:]


def fit_ours(x, y, seed):
    return ft.Network(epochs=EPOCHS, batch_size=BATCH, random_state=seed).fit(x, y).decision_function


def fit_keras(x, y, seed):
    keras.utils.set_random_seed(seed)
    layers = [keras.Input((FEATURES,))]
    for _ in range(2):
        layers += [keras.layers.Dense(32), keras.layers.LeakyReLU(0.01), keras.layers.Dropout(0.1)]
    model = keras.Sequential([*layers, keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy")
    model.fit(x, y, epochs=EPOCHS, batch_size=BATCH, verbose=0)
    return lambda rows: np.asarray(model(rows))[:, 0]


def jax_logits(layers, x, masks=(1, 1)):
    for (weights, bias), mask in zip(layers[:2], masks, strict=True):
        x = jax.nn.leaky_relu(x @ weights + bias, 0.01) * mask
    return (x @ layers[2][0] + layers[2][1])[:, 0]


@jax.jit
def jax_epoch(state, x, y, order, key):
    def loss(layers, rows, key):
        logits = jax_logits(layers, x[rows], jax.random.bernoulli(key, 0.9, (2, BATCH, 32)) / 0.9)
        return jnp.mean(jnp.logaddexp(0, logits) - y[rows] * logits)

    def step(state, batch):
        layers, mean, square, count = state
        gradient = jax.grad(loss)(layers, *batch)
        mean = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, mean, gradient)
        square = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new**2, square, gradient)
        rate = 0.001 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-7), layers, mean, square)
        return (layers, mean, square, count + 1), None

    return jax.lax.scan(step, state, (order, jax.random.split(key, len(order))))[0]


def fit_jax(x, y, seed):
    random, keys = np.random.default_rng(seed), jax.random.split(jax.random.key(seed), 3 + EPOCHS)
    shapes = (FEATURES, 32), (32, 32), (32, 1)
    start = jax.nn.initializers.glorot_uniform()
    layers = [(start(key, shape), jnp.zeros(shape[1])) for key, shape in zip(keys, shapes, strict=False)]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    state, x, y = (layers, zeros, zeros, jnp.float32(1)), jnp.asarray(x), jnp.asarray(y)
    for key in keys[3:]:
        state = jax_epoch(
            state, x, y, random.permutation(ROWS)[: ROWS // BATCH * BATCH].reshape(-1, BATCH), key
        )
    jax.block_until_ready(state)
    return lambda rows: np.asarray(jax_logits(state[0], rows))


def main():
    print_machine("keras", "jax")
    rows, ours = [], None
    for name, fit in (("firsttouch", fit_ours), ("jitted JAX", fit_jax), ("Keras on JAX", fit_keras)):
        times, aucs = [], []
        for seed in range(SEEDS):
            x, y, x_test, y_test = examples(seed)
            began = time.perf_counter()
            score = fit(x, y, seed)
            times.append(time.perf_counter() - began)
            aucs.append(ft.stats.auc(y_test, score(x_test)))
        ours = ours or min(times)
        rows.append(
            (
                name,
                seconds(min(times)),
                f"{min(times) / ours:.1f}×",
                f"{np.mean(aucs):.4f} ± {np.std(aucs):.4f}",
            )
        )
    print_table(("One fit", "Best time", "Against ours", f"AUC over {SEEDS} seeds"), rows)


if __name__ == "__main__":
    main()
