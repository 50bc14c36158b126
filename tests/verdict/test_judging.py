from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.portfolio import Rules, open_market, prepare_trades, run_portfolio
from firsttouch.verdict import Filtered, Verdict, in_words, judge, random_filter_equity, skill_returns


def market_of(symbols=30, bars=900, **settings):
    """Bars, trades that are long every bar for five with their bar's columns, and those trades prepared."""
    bars = ft.simulate(symbols, bars, truth=True, **settings)
    bars = bars.with_columns(volatility=ft.volatility(bars))
    trades = ft.triple_barrier(bars, horizon=5, entry="next").hstack(bars["expected_return", "volatility"])
    return bars, trades, prepare_trades(open_market(bars), trades)


def scenario(prepared, size, name="macd"):
    return Filtered(
        name, prepared, size, run_portfolio(prepared, size).returns, run_portfolio(prepared).returns
    )


@pytest.fixture(scope="module")
def with_edge():
    return market_of(edge=0.1)


def test_an_oracle_helps_and_its_opposite_hurts(with_edge):
    _, trades, prepared = with_edge
    good = trades["expected_return"] > 0
    helps, hurts = judge([scenario(prepared, good), scenario(prepared, ~good)])
    assert (helps.verdict, hurts.verdict, helps.note) == ("helps", "hurts", "")
    assert max(helps.p_value, hurts.p_hurts) < 0.01
    assert 0 < helps.interval[0] < helps.sharpe_change < helps.interval[1]


def test_skill_in_sizes_alone_counts(with_edge):
    _, trades, prepared = with_edge
    (found,) = judge([scenario(prepared, 0.2 + 0.8 * (trades["expected_return"] > 0))])
    assert (found.verdict, found.accepted, found.note) == ("helps", 1, "")


def test_skill_that_did_not_raise_the_real_sharpe_ratio_is_no_evidence(with_edge):
    _, trades, prepared = with_edge
    real = scenario(prepared, trades["expected_return"] > 0)
    (found,) = judge([replace(real, returns=real.primary_returns - 0.001)])
    assert (found.verdict, found.p_value < 0.01) == ("no evidence", True)


@pytest.mark.parametrize(
    ("every", "sizes", "note"),
    [
        (1, (0, 0), "accepts nothing"),
        (1, (0.5, 0.5), "accepts everything"),
        (101, (1, 0), "accepts almost nothing"),
        (101, (0, 1), "accepts almost everything"),
    ],
)
def test_a_filter_that_barely_chooses_is_named(with_edge, every, sizes, note):
    prepared = with_edge[2]
    (found,) = judge([scenario(prepared, np.where(np.arange(len(prepared)) % every == 0, *sizes))])
    assert (found.note, np.isnan(found.t)) == (note, every == 1)
    assert note in in_words([found])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bars", [1, 2, 40])
def test_too_little_data_is_no_evidence(bars):
    prepared = market_of(bars=bars)[2]
    (found,) = judge([scenario(prepared, np.arange(len(prepared)) % 2)])
    assert (found.verdict, found.p_value, found.note) == ("no evidence", 1, "has too little data to test")


@pytest.mark.parametrize(("symbols", "settings"), [(10, {"drift": 0.002}), (1, {"tails": 3})])
def test_preferring_calm_markets_is_no_skill(symbols, settings):
    scores = []
    for seed in range(60):
        _, trades, prepared = market_of(symbols, 500, seed=seed, **settings)
        skill = skill_returns(prepared, trades["volatility"] < 0.016)
        scores += [skill.mean() / skill.std() * len(skill) ** 0.5] if skill.any() else []
    assert abs(np.mean(scores)) < 0.35
    assert 0.7 < np.std(scores) < 1.3


def test_shunning_bars_that_hold_both_barriers_is_no_skill():
    bars, own, _ = market_of()
    trades = ft.triple_barrier(bars, profit=0.02, stop=0.01, horizon=5)
    (found,) = judge([scenario(prepare_trades(open_market(bars), trades), own["volatility"] < 0.016)])
    assert found.sharpe_change > 1
    assert found.verdict == "no evidence"


def test_skill_matches_a_plain_version():
    bars = ft.simulate(4, 120, closes_only=True)
    random = np.random.default_rng(0)
    side, size = random.choice([-1, 1], (4, 120)), random.choice([0, 0.5, 1], (4, 120))
    trades = ft.triple_barrier(bars, side.ravel(), horizon=1)
    close, volatility = (values.to_numpy().reshape(4, -1) for values in (bars["close"], ft.volatility(bars)))
    usual, returns = np.nanmedian(volatility), close[:, 1:] / close[:, :-1] - 1
    stakes = side * usual / np.maximum(np.nan_to_num(volatility, nan=usual), usual / 4)
    every, accepted = ((held[:, :-1] * returns).sum(axis=0) for held in (stakes, stakes * size))
    beta = np.polyfit(every, accepted, 1)[0]
    exposure = (stakes * (size - beta))[:, :-1].sum(axis=0).mean()
    found = skill_returns(prepare_trades(open_market(bars), trades), size.ravel())
    np.testing.assert_allclose(found, accepted - beta * every - exposure * returns.mean(axis=0), atol=1e-12)


def test_the_same_seed_gives_the_same_verdict_whatever_the_rows_order(with_edge):
    bars, trades, prepared = with_edge
    shuffled = trades.sample(fraction=1, shuffle=True, seed=0)
    other = prepare_trades(open_market(bars.reverse()), shuffled)
    first, second = (
        judge([scenario(own, table["bar"] % 40 < 20)], seed=3)[0]
        for own, table in ((prepared, trades), (other, shuffled))
    )
    assert (first.p_value, first.t) == (second.p_value, pytest.approx(second.t))


def test_random_filters_lose_the_oracles_edge(with_edge):
    _, trades, prepared = with_edge
    good = trades["expected_return"] > 0
    band = random_filter_equity(prepared, good, count=20)
    assert band.shape == (20, 900)
    assert band[:, -1].max() < run_portfolio(prepared, good).values[-1]


def test_random_filters_are_the_real_decisions_shifted_as_a_panel():
    prepared = market_of(3, 30)[2]
    size, rules = np.random.default_rng(0).random((3, 30)), Rules(slots=3)
    shifted = [
        run_portfolio(prepared, np.roll(size, -k, 1).ravel(), None, rules).values for k in range(3, 27)
    ]
    for equity in random_filter_equity(prepared, pl.Series(size.ravel()), None, rules, count=5):
        assert any(np.array_equal(equity, other) for other in shifted)


def test_the_answer_in_words():
    luck = Verdict("macd, monthly", "no evidence", 0.5, 0.41, 0.8, 0.5, 0.95, 0.92, (-0.2, 0.3), "")
    skill = replace(luck, name="macd, daily", verdict="helps", t=3.0, p_value=0.004, sharpe=1.4)
    harm = replace(luck, verdict="hurts", t=-4.0, p_hurts=0.0002, sharpe=0.1)
    assert in_words([luck]) == (
        "There is no evidence that the filter helps: the Sharpe ratio went from 0.92 to 0.95, "
        "and its picks did no better than luck could (p = 0.41)."
    )
    assert in_words([luck, skill, harm]) == (
        "The filter helps in 1 of 3 scenarios: in the clearest case (macd, daily) the Sharpe ratio went from "
        "0.92 to 1.40, and luck is an unlikely cause (p = 0.004, allowing for the 3 tried). "
        "It hurts in 1 of 3 scenarios."
    )
    assert in_words([harm]).startswith("The filter hurts: the Sharpe ratio went from 0.92 to 0.10")
    assert in_words(judge([])) == "No filter was run, so there is no verdict."
