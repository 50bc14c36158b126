from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from verdict.every_bar import market_of, scenario, traded

import firsttouch as ft
from firsttouch.portfolio import Rules, open_market, prepare_trades, run_portfolio
from firsttouch.verdict import in_words, judge, random_filter_equity


@pytest.fixture(scope="module")
def with_edge():
    return market_of(edge=0.1)


def test_an_oracle_helps_and_its_opposite_hurts(with_edge):
    _, trades, prepared = with_edge
    good = trades["expected_return"] > 0
    helps, hurts = judge([scenario(prepared, good), scenario(prepared, ~good)])
    assert (helps.verdict, hurts.verdict, helps.note) == ("helps", "hurts", "")
    assert max(helps.p, hurts.p) < 0.01 < hurts.p_value
    assert 0 < helps.interval[0] < helps.sharpe_change < helps.interval[1]
    assert hurts.sharpe < hurts.random_sharpe
    assert helps.random_sharpe < helps.sharpe


def test_skill_in_sizes_alone_counts(with_edge):
    _, trades, prepared = with_edge
    (found,) = judge([scenario(prepared, 0.2 + 0.8 * (trades["expected_return"] > 0))])
    assert (found.verdict, found.accepted, found.note) == ("helps", 1, "")


def test_skill_in_who_gets_a_slot_alone_counts(with_edge):
    _, trades, prepared = with_edge
    (found,) = judge([scenario(prepared, None, trades["expected_return"])])
    assert (found.verdict, found.accepted, found.note) == ("helps", 1, "")


def test_skill_among_signals_that_never_get_a_slot_does_not_count(with_edge):
    _, trades, prepared = with_edge
    first_in_line = trades["symbol"] < "S10"
    size = first_in_line | (trades["expected_return"] > 0)
    unused, used = judge(
        [scenario(prepared, size, primary_rank=one) for one in (first_in_line, ~first_in_line)]
    )
    assert (unused.verdict, used.verdict) == ("no evidence", "helps")
    assert unused.t < 2 < 4 < used.t


def test_a_good_rank_of_the_primarys_own_is_not_the_filters_skill(with_edge):
    _, trades, prepared = with_edge
    draws = np.random.default_rng(0).random((8, len(prepared)))
    found = judge([scenario(prepared, draw < 0.8, primary_rank=trades["expected_return"]) for draw in draws])
    assert abs(np.mean([one.t for one in found])) < 1
    assert np.mean([one.sharpe for one in found]) == pytest.approx(found[0].random_sharpe, abs=0.1)


def test_skill_that_did_not_raise_the_real_sharpe_ratio_is_no_evidence(with_edge):
    _, trades, prepared = with_edge
    real = scenario(prepared, trades["expected_return"] > 0)
    (found,) = judge([replace(real, returns=real.primary_returns - 0.001)])
    assert (found.verdict, found.p_value < 0.01) == ("no evidence", True)


@pytest.mark.parametrize("units", [1e5, 1e-5])
def test_a_symbol_that_changes_its_units_does_not_decide_the_verdict(with_edge, units):
    bars, trades, prepared = with_edge
    relisted = (pl.col("symbol") == "S03") & (pl.col("time") >= bars["time"][453])
    factor = pl.when(relisted).then(units).otherwise(1.0)
    jumping = traded(bars.with_columns(pl.col("open", "high", "low", "close") * factor))[1]
    size, always = (trades["expected_return"] > 0) | (trades["symbol"] == "S03"), trades["symbol"] == "S03"
    clean, found = (
        judge([scenario(own, size, None, Rules(fractional=True), always)])[0] for own in (prepared, jumping)
    )
    assert (found.verdict, found.t) == ("helps", pytest.approx(clean.t, abs=0.7))
    assert (clean.extreme_bars, found.extreme_bars > 0) == (0, units > 1)
    assert ("extreme gain" in in_words([found])) == (units > 1)


@pytest.mark.parametrize(
    ("every", "sizes", "note"),
    [
        (1, (0, 0), "accepts nothing"),
        (1, (1, 1), "accepts everything"),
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


def test_the_detectable_gain_falls_with_the_years_and_rises_with_the_scenarios():
    def detectable(bars, scenarios):
        prepared = market_of(bars=bars)[2]
        draws = np.random.default_rng(0).random((scenarios, len(prepared)))
        found = judge([scenario(prepared, draw > 0.5, draw) for draw in draws], random_filters=0)
        return found[0].detectable_gain

    assert detectable(2000, 1) == pytest.approx(detectable(500, 1) / 2, rel=0.25)
    assert detectable(500, 10) > 1.2 * detectable(500, 1)


def test_the_same_seed_gives_the_same_verdict_whatever_the_rows_order(with_edge):
    bars, trades, prepared = with_edge
    shuffled = trades.sample(fraction=1, shuffle=True, seed=0)
    other = prepare_trades(open_market(bars.reverse()), shuffled)
    first, second = (
        judge([scenario(own, table["bar"] % 40 < 20, table["volatility"])], seed=3)[0]
        for own, table in ((prepared, trades), (other, shuffled))
    )
    assert (first.p_value, first.t) == (second.p_value, pytest.approx(second.t))
    np.testing.assert_allclose(first.random_equity, second.random_equity)


def test_the_random_sharpe_ratio_is_that_of_the_random_filters_equity(with_edge):
    _, trades, prepared = with_edge
    good = trades["expected_return"]
    (found,) = judge([scenario(prepared, good > 0, good)], random_filters=20)
    equity = found.random_equity
    assert equity.shape == (20, 900)
    assert equity[:, -1].max() < run_portfolio(prepared, good > 0, good).values[-1]
    year, returns = prepared.market.periods_per_year, equity[:, 1:] / equity[:, :-1] - 1
    assert found.random_sharpe == pytest.approx(
        ft.stats.sharpe_ratio(returns.T, periods_per_year=year).mean()
    )


def test_random_filters_are_the_real_sizes_and_ranks_moved_to_other_signals():
    prepared = market_of(3, 30)[2]
    (size, rank), rules = np.random.default_rng(0).random((2, 90)), Rules(slots=2)
    moved = [run_portfolio(prepared, np.roll(size, k), np.roll(rank, k), rules).values for k in range(9, 81)]
    for equity in random_filter_equity(prepared, pl.Series(size), rank, rules, count=5):
        assert any(np.array_equal(equity, other) for other in moved)
