import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import binom
from statsmodels.tsa.stattools import adfuller

import firsttouch as ft
from firsttouch.features.differencing import dickey_fuller


def walk(seed, count=2500):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, count).cumsum())


def test_the_weights_of_a_half_difference():
    assert ft.fracdiff_weights(0.5)[:5].tolist() == [1, -0.5, -0.125, -0.0625, -0.0390625]


@pytest.mark.parametrize("d", [0.1, 0.45, 1.3])
def test_weights_are_binomial_coefficients_down_to_the_threshold(d):
    lags = np.arange(9000)
    expected = binom(d, lags) * (-1.0) ** lags
    np.testing.assert_allclose(ft.fracdiff_weights(d, threshold=1e-5), expected[np.abs(expected) >= 1e-5])


def test_whole_orders_are_the_series_and_its_differences():
    assert ft.fracdiff([3, -1, 4], 0).to_list() == [3, -1, 4]
    assert ft.fracdiff([3, -1, 4], 1).to_list() == [None, -4, 5]
    assert ft.fracdiff([3, -1, 4], 2).to_list() == [None, None, 9]


@pytest.mark.parametrize("window", [2, 4, 7, None])
def test_each_form_is_its_weighted_sum(window):
    close, weights = walk(0, 40_000), ft.fracdiff_weights(0.4, window)
    logs, warm_up = np.log(close), len(weights) - 1
    sums = {"close": np.convolve(close, weights, "valid"), "log": np.convolve(logs, weights, "valid")}
    sums["relative"] = sums["log"] - weights.sum() * logs[:-warm_up]
    for form, expected in sums.items():
        values = ft.fracdiff(close, 0.4, form=form, window=window)
        assert values.null_count() == warm_up
        np.testing.assert_allclose(values[warm_up:], expected, atol=1e-11)


@pytest.mark.filterwarnings("ignore:adfuller currently returns")
@pytest.mark.parametrize("seed", range(3))
def test_the_smallest_d_is_the_first_that_statsmodels_calls_stationary(seed):
    close = walk(seed)
    found = ft.smallest_stationary_d(close, form="log", step=0.1)
    assert 0 < found < 1
    for d in np.arange(round(found * 10) + 1) / 10:
        values = ft.fracdiff(close, d, form="log").drop_nulls().to_numpy()
        result = adfuller(values, 1, autolag=None)
        statistic, p_value = result[0], result[1]
        assert dickey_fuller(values) == pytest.approx(statistic)
        assert (p_value <= 0.05) == (d == found)


def test_a_panel_needs_a_share_of_its_symbols_to_pass():
    noise = 100 + np.random.default_rng(0).normal(size=2500)
    closes = {"noise": noise, "walk": walk(0), "flat": np.full(2500, 0.3), "short": walk(1, 9)}
    bars = pl.concat(pl.DataFrame({"symbol": name, "close": close}) for name, close in closes.items())
    assert ft.smallest_stationary_d(bars) == ft.smallest_stationary_d(walk(0)) > 0
    assert ft.smallest_stationary_d(bars, share=0.5) == 0


def test_the_relative_form_never_chooses_an_order_that_leaves_nothing():
    assert ft.smallest_stationary_d(100 + np.random.default_rng(0).normal(size=900), form="relative") > 0


def test_without_statsmodels_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "statsmodels.tsa.adfvalues", None)
    with pytest.raises(ft.FirstTouchError, match="stationarity extra"):
        ft.smallest_stationary_d(walk(0))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ft.fracdiff([1, 2], -0.1), "d is -0.1"),
        (lambda: ft.fracdiff([1, 2], 0.5, form="logs"), 'Did you mean "log"'),
        (lambda: ft.fracdiff([1, -2], 0.5, form="log"), 'pass form="close"'),
        (lambda: ft.fracdiff_weights(0.1, threshold=1e-12), "100,000 weights"),
        (lambda: ft.fracdiff_weights(0.1, 10**12), "100,000 weights"),
        (lambda: ft.smallest_stationary_d(walk(0, 30)), "more than 50 bars"),
        (lambda: ft.smallest_stationary_d(np.full(500, 0.3)), "prices move"),
    ],
)
def test_faults_are_refused_by_name(call, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        call()
