import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.sizing import SIZE_RULES


def test_normal_sizes_match_the_published_values():
    sizes = ft.bet_size([0.3, 0.6, 0.7, 0.9], "normal")
    np.testing.assert_allclose(sizes, [0, 0.161744, 0.337479, 0.817578], atol=5e-7)


@pytest.mark.parametrize(
    ("rule", "size"), [("full", 1), ("probability", 0.4), ("linear", 0.2), ("kelly", 0.1), ("ecdf", 2 / 3)]
)
def test_a_rule_that_seldom_wins_but_wins_big_still_trades(rule, size):
    past = [0.1, 0.25, 0.3, None, 0.4, 0.9]
    assert ft.bet_size(0.4, rule, break_even=0.25, past=past) == pytest.approx(size)


def test_the_full_kelly_bet_grows_wealth_fastest():
    bets = np.linspace(0, 0.9, 9001)
    growth = 0.4 * np.log1p(3 * bets) + 0.6 * np.log1p(-bets)
    assert ft.bet_size(0.4, "kelly", break_even=0.25, kelly_fraction=1) == pytest.approx(
        bets[growth.argmax()]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("break_even", [0, 0.3, 0.5, 1])
@pytest.mark.parametrize("rule", SIZE_RULES)
def test_sizes_rise_from_zero_at_break_even_to_at_most_one(rule, break_even):
    chances = np.linspace(0, 1, 101)
    sizes = ft.bet_size(chances, rule, break_even=break_even, past=chances[:40], kelly_fraction=2)
    assert np.array_equal(sizes > 0, chances > break_even)
    assert sizes.min() == 0
    assert sizes.max() <= 1
    assert (np.diff(sizes) >= 0).all()


def test_each_row_can_have_its_own_break_even():
    sizes = ft.bet_size([0.6, 0.6, 0.6, None], "linear", break_even=[0.2, 0.7, None, 0.5])
    np.testing.assert_allclose(sizes, [0.5, 0, 0, 0])


def test_steps_round_to_the_nearest():
    assert ft.bet_size([0.55, 0.6, 0.8, 0.99], "linear", steps=4).tolist() == [0, 0.25, 0.5, 1]


def test_a_column_comes_back_in_its_own_kind():
    assert ft.bet_size(pd.Series([0.9, 0.1], index=["b", "a"])).to_dict() == {"b": 1, "a": 0}
    assert ft.bet_size(pl.Series([0.9, None])).to_list() == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"probability": [60]}, "between 0 and 1"),
        ({"probability": np.ones((3, 2)) / 2}, "Pass one column"),
        ({"rule": "kely"}, 'Did you mean "kelly"'),
        ({"rule": "ecdf"}, "Pass those as past"),
        ({"break_even": [0.5, 0.5]}, "2 values for 1 probabilities"),
        ({"steps": 0.25}, "whole number"),
        ({"kelly_fraction": 0}, "above 0"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ft.FirstTouchError, match=message):
        ft.bet_size(**{"probability": [0.6]} | arguments)
