from datetime import date, datetime

import empyrical
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
from sklearn import metrics

import firsttouch as ft


def test_the_first_loss_counts_in_the_drawdown():
    assert ft.stats.max_drawdown([100, 90, 95]) == pytest.approx(0.1)


@pytest.mark.parametrize("seed", range(3))
def test_statistics_of_returns_match_empyrical_and_scipy(seed):
    market, own = np.random.default_rng(seed).standard_t(4, (2, 500)) / 100
    returns = own + 0.7 * market
    equity = np.cumprod(np.append(1, 1 + returns))
    assert ft.stats.max_drawdown(equity) == pytest.approx(-empyrical.max_drawdown(returns))
    assert ft.stats.skew_kurtosis(returns) == pytest.approx(
        (scipy.stats.skew(returns), scipy.stats.kurtosis(returns, fisher=False))
    )
    returns[0] = np.nan
    ours, theirs = {"risk_free": 0.0252}, {"risk_free": 0.0001}
    assert ft.stats.sharpe_ratio(returns, **ours) == pytest.approx(empyrical.sharpe_ratio(returns, **theirs))
    assert ft.stats.alpha_beta(returns, market, **ours) == pytest.approx(
        tuple(empyrical.alpha_beta(returns, market, **theirs))
    )


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_table_gives_one_sharpe_ratio_a_column(kind):
    returns = np.random.default_rng(0).normal(size=(50, 3))
    np.testing.assert_allclose(ft.stats.sharpe_ratio(kind(returns)), empyrical.sharpe_ratio(returns))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("returns", [[], [0.1], [0.0] * 9, [0.1] * 7])
def test_returns_that_never_vary_have_no_ratio(returns):
    assert np.isnan([ft.stats.sharpe_ratio(returns), *ft.stats.alpha_beta(returns, returns)]).all()


def test_returns_passed_as_equity_and_times_passed_as_returns_are_refused():
    with pytest.raises(ft.DataError, match="takes equity, not returns"):
        ft.stats.max_drawdown([0.01, -0.02, 0.03])
    with pytest.raises(ft.DataError, match="numbers only"):
        ft.stats.sharpe_ratio(pl.DataFrame({"time": [date(2020, 1, 1)] * 2, "returns": [0.1, 0.2]}))


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (pd.bdate_range("2015-01-01", "2020-01-01"), 261),
        (pd.date_range("2015-01-01", "2020-01-01").repeat(3)[::-1], 365.25),
        (pd.date_range("2015-01-01", periods=3, freq="7D"), 52.18),
        (pd.date_range(datetime(2020, 1, 6, 9, 30), periods=390, freq="min"), 390 * 252),
        (pd.date_range("2020-01-01", periods=24 * 7, freq="h", tz="UTC"), 24 * 365.25),
        (np.arange(1000), 252),
    ],
)
def test_a_year_has_the_bars_that_there_really_are(times, expected):
    assert ft.stats.periods_per_year(times) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_classifier_statistics_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    labels = random.random(300) < 0.3
    scores = np.round(labels * 0.2 + random.random(300), 1)
    accepted = scores > 0.6
    assert ft.stats.auc(labels, scores) == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert ft.stats.precision(labels, accepted) == pytest.approx(metrics.precision_score(labels, accepted))
    assert ft.stats.recall(labels, accepted) == pytest.approx(metrics.recall_score(labels, accepted))
    assert ft.stats.f1(labels, accepted) == pytest.approx(metrics.f1_score(labels, accepted))


def test_open_trades_are_left_out_and_one_class_has_no_auc():
    assert ft.stats.auc(pl.Series([True, None, False]), [0.9, 0.1, 0.5]) == 1
    assert np.isnan([ft.stats.auc([1, 1], [0.2, 0.3]), ft.stats.precision([1, 0], [False, False])]).all()
    with pytest.raises(ft.DataError, match="0 and 1 only"):
        ft.stats.auc([-1, 1], [0.2, 0.3])
