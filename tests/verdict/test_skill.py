import numpy as np
import polars as pl
import pytest
from verdict.every_bar import market_of, scenario, traded

import firsttouch as ft
from firsttouch.portfolio import Rules, open_market, prepare_trades, run_portfolio
from firsttouch.verdict import judge, max_t_test, skill_returns
from firsttouch.verdict.earnings import earnings_of, picker_of

PRICES = ("open", "high", "low", "close")


def assert_standard_normal(series):
    t = max_t_test(np.column_stack(series))[0]
    assert abs(np.nanmean(t)) < 2.7 / np.sqrt(len(t))
    assert 0.7 < np.nanstd(t) < 1.3


@pytest.mark.parametrize(
    ("symbols", "settings"),
    [(10, {"drift": 0.002}), (1, {"tails": 3, "drift": 0.002}), (20, {"bounce": 0.03, "closes_only": True})],
)
def test_preferring_calm_symbols_is_no_skill(symbols, settings):
    series = []
    for seed in range(40):
        _, trades, prepared = market_of(symbols, 400, seed=seed, **settings)
        calm = -trades["volatility"]
        series.append(skill_returns(prepared, calm > calm.median(), calm, Rules(spread=0)))
    assert_standard_normal(series)


def test_preferring_high_betas_in_a_rising_market_is_no_skill():
    series, betas = [], np.linspace(0, 2, 20)
    for seed in range(30):
        bars = market_of(20, 400, seed=seed, drift=0.0, correlation=0.0)[0]
        growth = np.cumprod(
            1 + betas[:, None] * np.random.default_rng(seed).normal(0.0015, 0.01, 400), axis=1
        )
        prepared = traded(bars.with_columns(pl.col(PRICES) * growth.ravel()))[1]
        series.append(skill_returns(prepared, betas.repeat(400) > 1))
    assert_standard_normal(series)


def test_preferring_longs_in_a_rising_market_is_no_skill():
    series = []
    for seed in range(30):
        bars, side = (
            ft.simulate(10, 400, seed=seed, drift=0.002),
            np.random.default_rng(seed).choice([-1, 1], 4000),
        )
        prepared = prepare_trades(open_market(bars), ft.triple_barrier(bars, side, horizon=5))
        series.append(skill_returns(prepared, side > 0))
    assert_standard_normal(series)


def test_buying_after_long_falls_is_no_skill():
    series = []
    for seed in range(250):
        bars, _, prepared = market_of(1, 300, seed=seed, drift=0.0)
        series.append(skill_returns(prepared, bars["close"].pct_change(80) < 0))
    assert_standard_normal(series)


@pytest.mark.parametrize(("spread", "verdict"), [(0.0, "helps"), (0.02, "no evidence")])
def test_buying_at_the_bid_is_no_skill_where_the_spread_is_paid(spread, verdict):
    bars, at_ask = (
        ft.simulate(20, 400, drift=0.0, closes_only=True),
        np.random.default_rng(0).random(8000) < 0.5,
    )
    bars = bars.with_columns(pl.col("close") * np.where(at_ask, 1.01, 0.99))
    prepared = prepare_trades(open_market(bars), ft.triple_barrier(bars, horizon=2, entry="close"))
    (found,) = judge([scenario(prepared, ~at_ask, rules=Rules(spread=spread))], random_filters=0)
    assert (found.verdict, found.p_value < 0.05) == (verdict, verdict == "helps")


def test_paying_a_spread_does_not_make_a_random_filter_hurt():
    series = []
    for seed in range(10):
        prepared, size = market_of(10, 300, seed=seed)[2], np.random.default_rng(seed).random(3000) < 0.5
        series.append(skill_returns(prepared, size, rules=Rules(spread=0.02, fee_rate=0.01)))
    t = max_t_test(np.column_stack(series))[0]
    assert -3 < t.min() <= t.max() < 1e-6


def test_a_rate_on_cash_does_not_punish_a_filter_that_bets_little():
    _, trades, prepared = market_of(edge=0.1)
    size = (trades["expected_return"] > 0) * 0.02
    free, paid = judge(
        [scenario(prepared, size, rules=Rules(risk_free=rate, fractional=True)) for rate in (0, 0.04)],
        random_filters=2,
    )
    assert (free.verdict, paid.verdict) == ("helps", "helps")
    assert 0 < free.sharpe - paid.sharpe < 0.5
    assert 0 < free.random_sharpe - paid.random_sharpe < 0.5


def test_shunning_bars_that_hold_both_barriers_is_no_skill():
    bars, own, _ = market_of()
    trades = ft.triple_barrier(bars, profit=0.02, stop=0.01, horizon=5, ties="stop")
    (found,) = judge([scenario(prepare_trades(open_market(bars), trades), own["volatility"] < 0.016)])
    assert found.sharpe_change > 1
    assert found.verdict == "no evidence"


@pytest.mark.parametrize("symbols", [1, 2, 20])
def test_timing_the_whole_market_is_skill(symbols):
    bars, _, prepared = market_of(symbols)
    ahead = bars.select(pl.col("close").pct_change(20).shift(-20).over("symbol"), "time")
    rising = ahead.select(pl.mean("close").over("time") > 0).to_series()
    assert judge([scenario(prepared, rising)], random_filters=0)[0].verdict == "helps"


def test_skill_is_the_same_at_any_price_level_and_with_risk_parity():
    bars, trades, prepared = market_of(12, 300)
    score, rules = trades["expected_return"] + trades["volatility"], Rules(slots=4, fractional=True)
    level = pl.when(pl.col("symbol") == "S03").then(1e-3).otherwise(1.0)
    cheap = traded(bars.with_columns(pl.col(PRICES) * level, pl.col("volume") / level))[1]
    skill = skill_returns(prepared, None, score, rules)
    np.testing.assert_allclose(skill_returns(cheap, None, score, rules), skill, atol=1e-6)
    by_risk = Rules(slots=4, fractional=True, allocation="hrp")
    np.testing.assert_array_equal(skill_returns(prepared, None, score, by_risk), skill)


@pytest.mark.parametrize("seed", range(4))
def test_earnings_match_a_plain_walk_through_each_position(seed):
    random = np.random.default_rng(seed)
    bars = ft.simulate(5, 150, seed=seed, closes_only=seed == 3).filter(random.random(750) < 0.9)
    events, exits = random.choice([-1, 0, 1], len(bars)), random.random(len(bars)) < 0.2
    trades = ft.triple_barrier(
        bars, events, profit=0.04, stop=0.03, exits=exits, entry="close" if seed == 2 else "next"
    )
    market = open_market(bars, start=bars["time"].min().replace(month=3))
    prepared, size = prepare_trades(market, trades), random.random(len(trades))
    positions, moves, panel = (
        run_portfolio(prepared, size, rules=Rules(fee_rate=0, spread=0)).position_records,
        market.moves,
        market.panel,
    )
    own, exposure = np.zeros((2, len(market), 2))
    for one in positions:
        rows = {market.steps[row]: row for row in range(*panel.starts[one["symbol"] :][:2])}

        def half(step, price, rows=rows):
            return step, int(panel.open is None or price != panel.open[rows[step]])

        entered = half(one["entry_step"], one["entry_price"])
        left = half(one["exit_step"], one["exit_price"]) if one["exit_step"] >= 0 else (len(market), 0)
        for step, part in (
            (step, part) for step in rows for part in (0, 1) if entered < (step, part) <= left
        ):
            bet = size[one["trade"]] * np.sign(one["quantity"])
            own[step, part] += bet * moves.own[rows[step], part]
            exposure[step, part] += bet * moves.value[rows[step]]
    found = earnings_of(picker_of(prepared, None), prepared.sizes(size), prepared.default_rank)
    assert len(positions) > 50
    np.testing.assert_allclose(found.own, own.sum(axis=1)[1:], atol=1e-9)
    np.testing.assert_allclose(found.exposure[:, 0], exposure[1:, 0], atol=1e-9)
    if panel.open is not None:
        np.testing.assert_allclose(found.exposure[:, 1], exposure[1:, 1], atol=1e-9)


def test_a_return_that_all_symbols_share_is_no_symbols_own_move():
    returns = np.random.default_rng(0).normal(0, 0.01, 100)
    close = np.outer([1, 20, 300], np.cumprod(1 + returns)).ravel()
    bars = {"time": np.tile(range(100), 3), "symbol": np.repeat(list("abc"), 100), "close": close}
    moves = open_market(bars).moves
    np.testing.assert_allclose(moves.own, 0, atol=1e-9)
    np.testing.assert_allclose(moves.market_returns.sum(axis=1)[25:], returns[26:], rtol=0.05)


def test_skill_shows_where_prices_cross_zero():
    bars, own, _ = market_of(edge=0.1)
    bars = bars.with_columns(pl.col(PRICES).log() * 100 - pl.col("close").log().mean().over("symbol") * 100)
    instruments = pl.DataFrame({"symbol": bars["symbol"].unique(), "multiplier": 1.0, "margin": 10.0})
    trades = ft.triple_barrier(bars.drop("volume"), horizon=5, unit="price")
    prepared = prepare_trades(open_market(bars.drop("volume"), instruments=instruments), trades)
    skill = skill_returns(prepared, own["expected_return"] > 0, rules=Rules(cash=1e7))
    assert max_t_test(skill[:, None])[0][0] > 3
