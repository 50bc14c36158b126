import numpy as np
import polars as pl
import pytest
from scipy.stats import kurtosis

import firsttouch as ft


def grid(bars, name):
    return bars[name].to_numpy().reshape(bars["symbol"].n_unique(), -1)


def returns(bars):
    close = grid(bars, "close")
    return close[:, 1:] / close[:, :-1] - 1


def corr(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("options", [{}, {"tails": 3, "bounce": 0.01, "edge": 0.3}])
def test_bars_are_consistent_and_on_weekdays(options):
    bars = ft.simulate(12, 500, **options)
    assert bars.columns == ["time", "symbol", "open", "high", "low", "close", "volume"]
    assert bars.schema["time"] == pl.Date
    assert bars["time"].dt.weekday().max() == 5
    assert bars.equals(bars.sort("symbol", "time"))
    assert bars.select("symbol", "time").n_unique() == 6000
    top, bottom = pl.max_horizontal("open", "close"), pl.min_horizontal("open", "close")
    assert (
        len(bars.filter(pl.col("high") >= top, pl.col("low").is_between(0, bottom), pl.col("volume") > 0))
        == 6000
    )


def test_the_seed_alone_decides_the_market():
    assert ft.simulate(3, 50, seed=4).equals(ft.simulate(3, 50, seed=4))
    assert not ft.simulate(3, 50, seed=4).equals(ft.simulate(3, 50, seed=5))
    assert ft.simulate(3, 50, closes_only=True).equals(ft.simulate(3, 50).select("time", "symbol", "close"))


@pytest.mark.parametrize(("drift", "tails"), [(0.0, None), (0.002, None), (0.0, 4)])
def test_the_mean_simple_return_is_the_drift(drift, tails):
    # At this volatility, a forgotten variance drag would be 25 standard errors.
    moves = returns(
        ft.simulate(400, 1000, drift=drift, tails=tails, volatility=0.08, correlation=0, closes_only=True)
    )
    assert abs(moves.mean() - drift) < 3.5 * moves.std() / np.sqrt(moves.size)


def test_with_no_edge_no_feature_foretells_the_next_return():
    bars = ft.simulate(100, 1500, correlation=0)
    ahead = returns(bars)[:, 60:]
    for feature in ft.standard_features(bars):
        assert abs(corr(feature.to_numpy().reshape(100, -1)[:, 60:-1], ahead)) < 0.012, feature.name


def test_a_limit_order_at_a_barrier_earns_nothing_on_average():
    bars = ft.simulate(200, 1000, drift=0, correlation=0)
    opens, high, low, close = (grid(bars, name) for name in ("open", "high", "low", "close"))
    for touched, fill in ((high >= opens * 1.01, 1.01), (low <= opens * 0.99, 0.99)):
        earned = np.where(touched, fill, close / opens) - 1
        assert abs(earned.mean()) < 3.5 * earned.std() / np.sqrt(earned.size)


def test_the_truth_is_the_next_bars_expected_return_in_the_unit_of_the_edge():
    bars = ft.simulate(150, 1500, edge=0.1, truth=True, correlation=0)
    expected, moves = grid(bars, "expected_return")[:, 60:-1], returns(bars)[:, 60:]
    assert np.polyfit(expected.ravel(), moves.ravel(), 1)[0] == pytest.approx(1, abs=0.08)
    assert expected.std() / moves.std() == pytest.approx(0.1, rel=0.08)
    assert abs(corr(np.diff(expected), moves[:, 1:] - expected[:, 1:])) < 0.01


def test_the_features_see_the_edge_where_macd_is_on():
    bars = ft.simulate(40, 1500, edge=0.1, truth=True, closes_only=True)
    on = (
        ft.standard_features(bars)
        .hstack([bars["expected_return"]])
        .filter(ft.primary_signals(bars)["side"] > 0)
    )
    on = on.drop_nulls()
    assert corr((on["return_60"] - on["return_20"]).to_numpy(), on["expected_return"].to_numpy()) > 0.75


def test_returns_share_a_factor_and_their_size_clusters():
    bars = ft.simulate(30, 4000, correlation=0.5)
    moves = returns(bars)
    assert np.corrcoef(moves)[np.triu_indices(30, 1)].mean() == pytest.approx(0.5, abs=0.06)
    assert moves.std(axis=1).max() > 2 * moves.std(axis=1).min()
    sizes = np.abs(moves / moves.std(axis=1, keepdims=True))
    assert corr(sizes[:, 1:], sizes[:, :-1]) > 0.04
    gaps = grid(bars, "open")[:, 1:] / grid(bars, "close")[:, :-1] - 1
    assert gaps.var() / moves.var() == pytest.approx(0.2, abs=0.02)


def test_tails_are_fatter_on_request():
    thin, fat = (kurtosis(returns(ft.simulate(20, 2000, tails=tails)), axis=1).mean() for tails in (None, 4))
    assert fat > thin + 2


def test_the_bounce_has_rolls_autocovariance():
    moves = returns(ft.simulate(50, 2000, bounce=0.02, volatility=0.002))
    assert (moves[:, 1:] * moves[:, :-1]).mean() == pytest.approx(-(0.02**2) / 4, rel=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"symbols": 0}, "symbols is 0"),
        ({"edge": -1}, "edge is -1"),
        ({"tails": 2}, "tails is 2"),
        ({"correlation": float("nan")}, "correlation is nan"),
        ({"symbols": 10**6, "bars": 10**6}, "too many"),
        ({"symbols": 1, "bars": 50_000, "drift": 0.02}, "floating point"),
    ],
)
def test_impossible_settings_are_refused(options, words):
    with pytest.raises(ft.SettingError, match=words):
        ft.simulate(**options)
