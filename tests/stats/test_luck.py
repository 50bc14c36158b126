from itertools import combinations

import numpy as np
import pytest

import firsttouch as ft


def test_the_probabilistic_sharpe_ratio_matches_the_published_values():
    assert round(ft.stats.probabilistic_sharpe(0.458, 24), 3) == 0.982
    assert round(ft.stats.probabilistic_sharpe(0.458, 24, skew=-2.448, kurtosis=10.164), 3) == 0.913
    assert round(ft.stats.probabilistic_sharpe(0.458 * 12**0.5, 24, periods_per_year=12), 3) == 0.982


@pytest.mark.parametrize(("trials", "expected"), [(100, 0.9004), (46, 0.9505)])
def test_the_deflated_sharpe_ratio_matches_the_published_values(trials, expected):
    shape = {"skew": -3, "kurtosis": 10, "periods_per_year": 250}
    assert round(ft.stats.deflated_sharpe(2.5, 1250, trials=trials, variance=0.5, **shape), 4) == expected


def test_one_trial_deflates_nothing():
    assert ft.stats.deflated_sharpe(0.1, 99, trials=1, variance=5) == ft.stats.probabilistic_sharpe(0.1, 99)


def test_the_minimum_track_record_matches_the_published_value():
    assert round(ft.stats.min_track_record(2, against=1, periods_per_year=252), 2) == 2.73
    assert ft.stats.min_track_record(1, against=1) == np.inf


def test_an_excess_kurtosis_is_refused():
    with pytest.raises(ft.SettingError, match="Add 3"):
        ft.stats.probabilistic_sharpe(0.1, 99, kurtosis=0)


def plain_overfitting(returns, blocks):
    parts, logits = np.split(returns, blocks), []
    for chosen in combinations(range(blocks), blocks // 2):
        inside, outside = (
            ft.stats.sharpe_ratio(np.vstack([parts[b] for b in range(blocks) if (b in chosen) == wanted]))
            for wanted in (True, False)
        )
        rank = (outside <= outside[inside.argmax()]).sum() / (len(outside) + 1)
        logits.append(np.log(rank / (1 - rank)))
    return np.mean((1 - np.sign(logits)) / 2)


@pytest.mark.parametrize(("blocks", "trials"), [(2, 4), (6, 7), (8, 30), (8, 2000)])
def test_the_probability_of_overfitting_matches_a_plain_version(blocks, trials):
    returns = np.random.default_rng(trials).normal(0.01, 1, (240, trials)) * np.linspace(1, 3, trials)
    assert ft.stats.probability_of_overfitting(returns, blocks=blocks) == plain_overfitting(returns, blocks)


def test_luck_alone_overfits_half_the_time_and_so_do_equal_trials():
    noise = np.random.default_rng(0).normal(size=(200, 80, 10))
    chances = [ft.stats.probability_of_overfitting(returns, blocks=8) for returns in noise]
    assert np.mean(chances) == pytest.approx(0.5, abs=0.05)
    assert ft.stats.probability_of_overfitting(np.tile(noise[0, :, :1], 5)) == 0.5


@pytest.mark.parametrize(
    ("shape", "blocks", "message"),
    [
        ((99, 3), 7, "even number"),
        ((99, 3), 40, "up to 20"),
        ((9, 3), 16, "too few"),
        ((99,), 4, "two trials"),
    ],
)
def test_overfitting_refuses_what_it_cannot_measure(shape, blocks, message):
    with pytest.raises(ft.FirstTouchError, match=message):
        ft.stats.probability_of_overfitting(np.ones(shape), blocks=blocks)
