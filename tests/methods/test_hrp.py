import numpy as np
import pandas as pd
import polars as pl
import pytest
from methods import plain_methods as plain

import firsttouch as ft


def test_the_books_ten_assets():
    random = np.random.RandomState(12345)
    first = random.normal(size=(10_000, 5))
    returns = np.hstack([first, first[:, [2, 0, 4, 1, 1]] + random.normal(0, 0.25, (10_000, 5))])
    published = [7.00, 7.59, 10.84, 19.03, 9.72, 10.19, 6.62, 9.10, 7.12, 12.79]
    assert (100 * ft.hrp(returns)).round(2).to_list() == published


@pytest.mark.parametrize("assets", [2, 3, 7, 40])
def test_weights_match_a_plain_recursion_even_with_fewer_rows_than_assets(assets):
    random = np.random.default_rng(assets)
    returns = random.normal(size=(30, assets)) @ random.normal(size=(assets, assets))
    expected = plain.hrp(np.cov(returns.T))
    np.testing.assert_allclose(ft.hrp(returns), expected)
    np.testing.assert_allclose(ft.hrp(covariance=np.cov(returns.T)), expected)


def test_bars_and_every_kind_of_table_agree():
    bars = ft.simulate(symbols=5, bars=200)
    wide = bars.pivot("symbol", index="time", values="close").with_columns(pl.exclude("time").pct_change())
    weights = ft.hrp(bars)
    expected = pd.Series(weights["weight"].to_numpy(), weights["symbol"].to_list(), name="weight")
    pd.testing.assert_series_equal(ft.hrp(wide.to_pandas()), expected)
    pd.testing.assert_series_equal(ft.hrp(covariance=wide.drop("time").to_pandas().cov()), expected)
    for table in (wide, wide.lazy(), wide.to_arrow(), wide.to_dict()):
        np.testing.assert_allclose(ft.hrp(table), expected)
    for table in (bars.lazy(), bars.to_arrow(), bars.to_pandas().pivot(index="time", columns="symbol")):
        np.testing.assert_allclose(ft.hrp(table)["weight"], expected)


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame])
def test_a_ticker_named_like_a_column_is_still_an_asset(kind):
    returns = {"Date": ["2024-01-02", "2024-01-03"], "TIME": [0.01, -0.01], "LOW": [-0.02, 0.02]}
    assert ft.hrp(kind(returns)).to_list() == pytest.approx([0.8, 0.2])


def test_a_late_listing_does_not_look_safer():
    returns = np.random.default_rng(0).normal(size=(400, 2))
    returns[:300, 1] = np.nan
    inverse = 1 / np.nanvar(returns, axis=0, ddof=1)
    np.testing.assert_allclose(ft.hrp(returns), inverse / inverse.sum())


def test_one_asset_and_identical_assets_still_sum_to_one():
    returns = np.random.default_rng(0).normal(size=(50, 1))
    assert ft.hrp(returns).to_list() == [1]
    assert ft.hrp(returns.repeat(4, axis=1)).to_list() == pytest.approx([0.25] * 4)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "either returns or covariance"),
        ({"returns": {"A": [0.1, -0.2], "CASH": [0.1, 0.1]}}, "CASH never vary"),
        ({"returns": pd.DataFrame({"A": [0.1, 0.2], "B": ["x", "y"]})}, "numbers only"),
        ({"returns": [0.1, 0.2]}, "one column an asset"),
        ({"returns": {"A": [100, 101, 99], "B": [20, 21, 22]}}, "look like prices"),
        ({"returns": {"close": [1, 2, 3]}}, "no symbol column"),
        ({"returns": np.ones((2, 10_001))}, "limit is 10,000"),
        ({"covariance": np.ones((2, 3))}, "must be square"),
        ({"covariance": [[1, 0], [0, 0]]}, "Column 1"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "not symmetric"),
    ],
)
def test_faults_are_refused_by_name(given, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        ft.hrp(**given)
