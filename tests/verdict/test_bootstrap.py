from itertools import product

import numpy as np
import pytest
import scipy.stats

from firsttouch.verdict import max_t_test, sharpe_change_interval


def test_p_values_match_every_flip_of_signs_done_plainly():
    series = np.random.default_rng(0).normal([0.8, 0, -0.5], 1, (10, 3))
    flips = np.array(list(product([-1, 1], repeat=10)))
    drawn = scipy.stats.ttest_1samp(flips[:, :, None] * series, 0, axis=1).statistic
    t, above, below = max_t_test(series)
    np.testing.assert_allclose(t, drawn[-1])
    np.testing.assert_allclose(above, (drawn.max(axis=1)[:, None] >= t - 1e-9).mean(axis=0), atol=0.02)
    np.testing.assert_allclose(below, (drawn.min(axis=1)[:, None] <= t + 1e-9).mean(axis=0), atol=0.02)


def test_copies_and_empty_trials_cost_nothing_and_independent_ones_do():
    noise = np.random.default_rng(1).normal(size=(600, 1200))
    real = noise[:, :1] - noise[:, 0].mean() + 0.1
    alone = max_t_test(real)[1][0]
    t, above, _ = max_t_test(np.column_stack([np.tile(real, 600), np.zeros(600)]))
    assert above[0] == alone < 0.02
    assert (np.isnan(t[-1]), above[-1]) == (True, 1)
    assert max_t_test(np.column_stack([real, noise]))[1][0] > 0.9


def test_a_few_lucky_days_are_no_evidence():
    series = np.zeros((900, 1))
    series[[100, 400, 700]] = 1
    assert max_t_test(series)[1][0] == pytest.approx(1 / 8, abs=0.02)


def test_the_interval_covers_the_true_change_about_as_often_as_it_says():
    random, covered = np.random.default_rng(2), []
    for seed in range(200):
        common, own = random.normal(size=(2, 400))
        low, high = sharpe_change_interval(0.8 * common + 0.6 * own + 0.1, common + 0.05, 100, seed=seed)
        covered.append(low < 0.5 < high)
    assert 0.9 <= np.mean(covered) <= 0.99
