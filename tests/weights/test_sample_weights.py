import numpy as np
import polars as pl
import pytest
from weights import plain_weights as plain

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.weights import METHODS


@pytest.fixture(scope="module")
def bars():
    return ft.simulate(symbols=3, bars=90, seed=2)


@pytest.fixture(scope="module")
def trades(bars):
    """With skipped rows at each symbol's start, and open ones at its end."""
    return ft.triple_barrier(bars, profit=2 * ft.volatility(bars), stop=0.02, horizon=8)


def unit_mean(values):
    return np.asarray(values) / np.asarray(values).mean()


def test_overlap_counts_both_ends():
    weights = ft.sample_weights({"bar": [0, 2, 4], "bars_held": [3, 2, 2]}, method="overlap")
    assert weights.to_list() == pytest.approx([9 / 8, 6 / 8, 9 / 8])


@pytest.mark.parametrize("decay", [None, 0.3])
@pytest.mark.parametrize("method", METHODS)
def test_every_row_gets_a_finite_weight_whatever_the_order(bars, trades, method, decay):
    assert {"skipped", "open"} <= set(trades["barrier"])
    weights = ft.sample_weights(trades, method, decay, bars, classes=trades["label"]).to_numpy()
    assert weights.min() == 0
    assert weights.mean() == pytest.approx(1)
    assert not weights[trades["barrier"] == "skipped"].any()
    order = np.random.default_rng(0).permutation(len(trades))
    shuffled = trades[order].to_pandas()
    again = ft.sample_weights(shuffled, method, decay, bars.reverse(), classes=shuffled["label"])
    np.testing.assert_allclose(again, weights[order])


@pytest.mark.parametrize("length", [80, 20_000])
def test_return_attribution_matches_a_plain_loop(length):
    random = np.random.default_rng(1)
    closes = {name: 100 * np.exp(random.normal(0, 0.01, length).cumsum()) for name in "CAB"}
    bars = pl.concat(pl.DataFrame({"symbol": name, "close": close}) for name, close in closes.items())
    trades = plain.random_trades(3)
    expected = unit_mean(plain.attributed_returns(trades, closes))
    np.testing.assert_allclose(ft.sample_weights(trades, "return", bars=bars), expected)


def test_payoff_is_the_capped_return_over_the_events_volatility(bars):
    trades = ft.triple_barrier(bars, horizon=3)
    volatility = ft.volatility(bars)
    sizes = trades["realized_return"].abs() / volatility.fill_null(volatility.median())
    expected = unit_mean(sizes.clip(None, sizes.quantile(0.99, "linear")).fill_null(0))
    np.testing.assert_allclose(ft.sample_weights(trades, "payoff", bars=bars), expected)
    own = trades.select("realized_return", volatility=volatility)
    np.testing.assert_allclose(ft.sample_weights(own, "payoff"), expected)


def test_a_volatility_of_zero_takes_the_median():
    trades = {"realized_return": [0.02, -0.02, 0.02], "volatility": [0.01, 0.0, 0.01]}
    assert ft.sample_weights(trades, "payoff").to_list() == pytest.approx([1, 1, 1])


def test_trades_that_all_earned_nothing_weigh_alike():
    trades = {"realized_return": [0.0, 0.0], "volatility": [0.01, 0.02]}
    assert ft.sample_weights(trades, "payoff").to_list() == [1, 1]


@pytest.mark.parametrize("method", METHODS)
def test_bars_after_the_last_exit_change_no_weight(bars, trades, method):
    cut = bars["time"][60]
    past = trades.filter(pl.col("exit_time") <= cut).sort("exit_time", maintain_order=True)
    whole = ft.sample_weights(past, method, 0.5, as_bars(bars))
    assert whole.equals(ft.sample_weights(past, method, 0.5, as_bars(bars.filter(pl.col("time") <= cut))))


@pytest.mark.parametrize("decay", [1, 0.5, 0, -0.4])
def test_decay_follows_the_book_by_time_across_symbols(decay):
    listed = pl.col("symbol").replace_strict({"A": 0, "B": 30, "C": 45})
    trades = plain.random_trades(5).with_columns(time=pl.col("bar") + listed)
    unique = plain.uniqueness(trades)
    factors = plain.decay_factors(unique, trades["time"].to_numpy(), decay)
    np.testing.assert_allclose(
        ft.sample_weights(trades, decay=decay), unit_mean(unique * factors), atol=1e-12
    )
    np.testing.assert_allclose(ft.sample_weights(trades, "none", decay), unit_mean(factors), atol=1e-12)


def test_decay_goes_by_bars_where_there_are_no_times():
    trades = {"bar": [4, 0, 2, 6], "bars_held": [1, 1, 1, 1]}
    assert ft.sample_weights(trades, decay=0).to_list() == pytest.approx([1.2, 0.4, 0.8, 1.6])


@pytest.mark.parametrize("labels", [(True, False), (1, -1), (1.0, np.nan), ("won", "lost")])
def test_classes_keep_their_base_rate(labels):
    trades = plain.random_trades(1)
    won = trades["bars_held"].to_numpy() > 7
    raw = ft.sample_weights(trades, "overlap").to_numpy()
    weights = ft.sample_weights(trades, "overlap", classes=np.where(won, *labels)).to_numpy()
    assert raw[won].mean() < 0.95
    np.testing.assert_allclose(weights[won], unit_mean(raw[won]))
    np.testing.assert_allclose(weights[~won], unit_mean(raw[~won]))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"method": "payoff"}, "Pass bars="),
        ({"method": "return"}, "Pass bars="),
        ({"method": "overlaps"}, 'Did you mean "overlap"'),
        ({"decay": -1}, "decay is -1"),
        ({"decay": "half"}, "decay is 'half'"),
        ({"classes": [1, 0]}, "2 labels for 270 trades"),
    ],
)
def test_a_faulty_setting_is_refused_by_name(trades, settings, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        ft.sample_weights(trades, **settings)


@pytest.mark.parametrize("method", ["return", "payoff"])
def test_other_bars_than_the_trades_own_are_refused(bars, trades, method):
    early = trades.filter(pl.col("bar") < 40)
    with pytest.raises(ft.DataError, match="no symbol S00"):
        ft.sample_weights(early, method, bars=bars.filter(pl.col("symbol") != "S00"))
    with pytest.raises(ft.DataError, match="past the last bar"):
        ft.sample_weights(early, method, bars=bars.filter(pl.col("time") < bars["time"][30]))
    with pytest.raises(ft.DataError, match="is dated"):
        ft.sample_weights(early, method, bars=bars.slice(1))


@pytest.mark.parametrize("entry", ["close", "next"])
def test_events_between_bars_are_matched_to_their_bars(bars, entry):
    events = bars.select(pl.col("time").cast(pl.Datetime("us")) + pl.duration(hours=15), "symbol")[25:60]
    trades = ft.triple_barrier(bars, events, horizon=3, entry=entry)
    expected = ft.sample_weights(trades.drop("time"), "payoff", bars=bars)
    assert ft.sample_weights(trades, "payoff", bars=bars).equals(expected)


def test_a_ledger_needs_its_bars_before_it_can_be_weighed(bars):
    days = bars["time"]
    ledger = {
        "symbol": ["S00"] * 3,
        "side": [1, 1, -1],
        "entry_time": days[[30, 32, 50]],
        "exit_time": days[[33, 35, 50]],
        "entry_price": bars["open"][[30, 32, 50]],
        "exit_price": bars["close"][[33, 35, 50]],
    }
    with pytest.raises(ft.DataError, match="from_ledger fills it in"):
        ft.sample_weights(ft.from_ledger(ledger))
    trades = ft.from_ledger(ledger, bars)
    assert ft.uniqueness(trades).to_list() == pytest.approx([0.75, 0.75, 1])
    assert ft.sample_weights(trades, "payoff", bars=bars).min() > 0
