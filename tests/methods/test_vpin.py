import numpy as np
import polars as pl
import pytest
from methods import plain_methods as plain
from scipy.stats import norm

import firsttouch as ft


@pytest.mark.parametrize("seed", range(5))
def test_ticks_match_dealing_out_one_unit_at_a_time(seed):
    tape = plain.random_tape(seed)
    expected = plain.vpin(tape["volume"], plain.tick_rule(tape["price"]), 17, 5)
    np.testing.assert_allclose(ft.vpin(tape, 17, 5), expected, atol=1e-12)
    side = np.random.default_rng(seed).choice([-1, 1], 400)
    expected = plain.vpin(tape["volume"], side, 17, 5)
    for sides in (side, np.where(side > 0, "Buy", "SELL ")):
        np.testing.assert_allclose(ft.vpin({**tape, "side": sides}, 17, 5), expected, atol=1e-12)


def test_bars_are_split_by_the_normal_curve_and_their_side_is_ignored():
    volume = np.random.default_rng(0).integers(1, 60, 300)
    bars = ft.simulate(symbols=1, bars=300).with_columns(volume=volume, side=1)
    z = (bars["close"].pct_change() / ft.volatility(bars, method="close").shift(1)).drop_nulls()
    expected = plain.vpin(volume[-len(z) :], 2 * norm.cdf(z) - 1, 100, 8)
    np.testing.assert_allclose(ft.vpin(bars, 100, 8)[-len(z) :], expected)


def test_the_default_bucket_holds_fifty_recent_trades():
    tape = pl.DataFrame(plain.random_tape(0, 1000)).with_columns(volume=3, side=pl.int_range(1000) % 3 - 1)
    np.testing.assert_allclose(ft.vpin(tape, buckets=4)[50:], ft.vpin(tape[50:], 150, 4))


def test_the_default_bucket_follows_volume_as_it_grows():
    bars = ft.simulate(symbols=1, bars=3000).with_columns(volume=1.004 ** pl.int_range(3000))
    values = ft.vpin(bars, buckets=20)
    assert values[-1000:].mean() == pytest.approx(values[:1000].mean(), abs=0.04)


def test_one_huge_trade_in_tiny_buckets_is_all_one_sided():
    tape = {"price": [1, 2, 1], "quantity": [1, 1e18, None]}
    assert ft.vpin(tape, 1e-3).to_list() == pytest.approx([0, 1, 1])


@pytest.mark.parametrize(
    ("columns", "settings", "words"),
    [
        ({}, {}, "no volume, size or quantity column"),
        ({"size": [1, -2]}, {}, "volume of -2 at bar 1"),
        ({"size": [1, 2], "side": ["bid", "ask"]}, {}, "side is 'bid'"),
        ({"size": [1, 2], "side": [1, 2]}, {}, "side is 2"),
        ({"size": [1, 2], "side": [1, 0]}, {}, "side holds only 1 and 0"),
        ({"size": [1, 2]}, {"bucket_size": 0}, "bucket_size is 0"),
        ({"size": [1, 2]}, {"buckets": 10**9}, "the most is 10,000"),
        ({"size": [1, 2]}, {"method": "bulky"}, 'Did you mean "bulk"'),
    ],
)
def test_faults_are_refused_by_name(columns, settings, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        ft.vpin({"price": [1, 2], **columns}, **settings)
