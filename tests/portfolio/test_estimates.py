"""The costs that past bars prove: the spread, the tick and the overshoot of stops."""

import bidask
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from portfolio.plain_portfolio import closes, hand_made, held_from

import firsttouch as ft
from firsttouch.portfolio import open_market
from firsttouch.portfolio.estimates import proven_spreads, squared_spreads

LAST_CLOSE = pl.col("close").shift().over("symbol")


def walk(days, trades=50, volatility=0.02, first=50.0, seed=0):
    """A row of true prices for each day."""
    moves = np.random.default_rng(seed).normal(0, volatility / np.sqrt(trades), days * trades)
    return first * np.cumprod(1 + moves).reshape(days, trades)


def bouncing(prices, spread):
    return prices * (1 + np.random.default_rng(1).choice([-0.5, 0.5], prices.shape) * spread)


def bars_of(trades):
    prices = {"open": trades[:, 0], "high": trades.max(1), "low": trades.min(1), "close": trades[:, -1]}
    return pl.DataFrame(prices)


def spread_of(bars, **tables):
    """The spread of each row, in price units."""
    market = open_market(bars, **tables)
    return market.bar_costs.spread if len(market.bar_costs.spread) else np.zeros(len(market.panel))


def dips(bars, **rules):
    signals = bars.select((pl.col("close") < LAST_CLOSE).fill_null(False).cast(int)).to_series()
    return ft.backtest(bars, ft.triple_barrier(bars, signals, horizon=1, entry="close"), **rules)


@pytest.mark.parametrize(("spread", "trades"), [(0.005, 50), (0.02, 50), (0.02, 4), (0.05, 200)])
def test_the_mean_of_the_bars_estimates_is_edge(spread, trades):
    bars = bars_of(bouncing(walk(3000, trades), spread))
    own = np.sqrt(squared_spreads(open_market(bars).panel)[0].mean())
    assert own == pytest.approx(bidask.edge(*bars.to_numpy().T), rel=0.02)
    assert own == pytest.approx(spread, rel=0.1)


def test_with_closes_alone_it_is_rolls_estimate():
    close = bouncing(walk(2000), 0.03)[:, -1]
    moves = np.diff(close)
    roll = -4 * moves[1:] * moves[:-1] / close[1:-1] ** 2
    np.testing.assert_allclose(squared_spreads(open_market({"close": close}).panel)[0, 2:], roll)


def test_the_proven_spread_is_the_weighted_past_less_two_standard_errors():
    market = open_market({"close": bouncing(walk(300), 0.05)[:, -1]})
    squares, plain = squared_spreads(market.panel)[0], [0.0]
    for row in range(1, 300):
        weights = (1 - 1 / 250) ** np.arange(row)[::-1]
        shares = weights * squares[:row] / weights.sum()
        plain.append(np.sqrt(max(shares.sum() - 2 * np.linalg.norm(shares), 0)))
    assert plain[-1] > 0.03
    np.testing.assert_allclose(proven_spreads(market.panel, market.steps), plain, atol=1e-9)


def copied(share):
    copy = pl.Series(np.random.default_rng(0).random(10_000) < share)
    return pl.when(copy).then(LAST_CLOSE.fill_null(pl.col("open"))).otherwise("open")


FLAWS = {
    "whole bars": lambda bars: bars,
    "closes only": lambda bars: bars.drop("open", "high", "low"),
    "no opens": lambda bars: bars.drop("open"),
    "blank opens": lambda bars: bars.with_columns(open=pl.when(pl.int_range(pl.len()) % 3 == 0).then("open")),
    "some opens copied": lambda bars: bars.with_columns(open=copied(0.6)),
    "all opens copied": lambda bars: bars.with_columns(open=copied(1)),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_buying_dips_does_not_earn_the_bounce(flaw):
    bars = FLAWS[flaw](ft.simulate(20, 500, bounce=0.02, drift=0))
    assert 0.014 < np.median(spread_of(bars) / bars["close"].to_numpy()) < 0.021
    assert dips(bars).summary["sharpe"] < 0 < 3 < dips(bars, spread=0).summary["sharpe"]


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_market_without_a_spread_pays_next_to_none(flaw):
    bars = FLAWS[flaw](ft.simulate(20, 500))
    assert np.mean(spread_of(bars) / bars["close"].to_numpy()) < 0.0003


def test_a_symbol_whose_bars_rule_out_the_others_spread_does_not_pay_it():
    calm = ft.simulate(1, 500, seed=1).with_columns(symbol=pl.lit("Z"))
    bars = pl.concat([ft.simulate(20, 500, bounce=0.03), calm])
    shares = spread_of(bars) / bars["close"].to_numpy()
    assert shares[-100:].mean() < 0.008 < 0.025 < np.median(shares)


@pytest.mark.parametrize("flaw", FLAWS)
def test_later_bars_change_no_estimate(flaw):
    bars = ft.simulate(20, 500, bounce=0.01).with_columns(pl.col("open", "high", "low", "close").round(1))
    bars = FLAWS[flaw](bars).filter(pl.int_range(pl.len()) % 7 > 0)
    early = bars["time"] < bars["time"][200]
    whole, cut = open_market(bars).bar_costs, open_market(bars.filter(early)).bar_costs
    np.testing.assert_array_equal(whole.spread[early], cut.spread)
    if flaw != "closes only":
        np.testing.assert_array_equal(whole.overshoot[early], cut.overshoot)


@pytest.mark.parametrize("kind", [pl.Float64, pl.Float32])
@pytest.mark.parametrize(
    ("first", "tick"), [(0.15, 0.01), (30, 0.01), (4000, 0.25), (110, 1 / 32), (5, 0.0073)]
)
def test_the_tick_is_read_from_past_closes(first, tick, kind):
    close = np.round(walk(600, 1, 0.01, first, seed=3)[:, 0] / tick) * tick
    spread = spread_of(pl.DataFrame({"close": close}).cast(kind))[400:]
    assert spread.min() > 0.98 * tick
    assert np.median(spread) == pytest.approx(tick, rel=0.02)


def test_the_tick_of_adjusted_prices_is_adjusted_too():
    close, scale = walk(600, 1, 0.02, 1.0)[:, 0].round(2), 0.5 * 1.01 ** (np.arange(600) // 60)
    for bars in ({"close": close, "adj_close": close * scale}, {"close": (close * scale).round(6)}):
        assert np.median(spread_of(bars)[100:] / scale[100:]) == pytest.approx(0.01, rel=0.02)
        assert (spread_of(bars)[100:] > 0.009 * scale[100:]).all()


@pytest.mark.parametrize("spread", [0, 0.02])
def test_no_fill_after_a_collapse_pays_more_than_its_price(spread):
    trades = bouncing(walk(300), spread).round(2)
    trades[-3, 25:], trades[-2:] = trades[-3, 25:] / 1e5, trades[-2:] / 1e5
    bars = bars_of(trades)
    result = ft.backtest(bars, ft.triple_barrier(bars, horizon=1, entry="close")[-3:], fractional=True)
    assert result.orders["price"].min() > 0
    assert not result.ruined


def test_round_prices_that_never_turn_show_no_tick():
    assert not spread_of({"close": np.arange(100, 300)}).any()


def test_a_declared_tick_is_the_least_spread_and_a_given_spread_replaces_it():
    bars, trades = closes(A=[100] * 3, B=[100] * 3), hand_made(held_from("A", 0), held_from("B", 0))
    instruments = {"A": {"tick": 0.5}, "B": {"tick": 0.5, "spread": 0.2}}

    def prices(**rules):
        return (
            ft.backtest(bars, trades, instruments=instruments, **rules)
            .orders.sort("symbol")["price"]
            .to_list()
        )

    assert prices() == pytest.approx([100.25, 100.1])
    assert prices(slippage=0) == pytest.approx([100, 100.1])
    assert prices(spread=0.02) == pytest.approx([101, 101])
    assert prices(spread=0) == [100, 100]


def test_a_given_spread_is_a_share_of_the_fills_own_price():
    bars = {"open": [100, 100, 120], "close": [100, 110, 130]}
    orders = ft.backtest(bars, ft.triple_barrier(bars, [1, 0, 0], horizon=2), spread=0.01).orders
    assert orders["price"].to_list() == pytest.approx([100.5, 130 * 0.995])


@pytest.mark.parametrize("trades", [8, 78, 400])
def test_the_overshoot_is_that_of_the_path(trades):
    paths = walk(2500, trades)
    gains = paths / paths[:, :1] - 1
    passed = gains[gains.max(axis=1) > 0.015]
    real = passed[np.arange(len(passed)), (passed > 0.015).argmax(axis=1)].mean() - 0.015
    estimated = open_market(bars_of(paths)).bar_costs.overshoot / paths[:, 0]
    assert estimated[100:].mean() == pytest.approx(real, rel=0.2)


@pytest.mark.parametrize("given", ["spread", "slippage"])
def test_a_cost_of_zero_replaces_every_estimate(given):
    bars = bars_of(bouncing(walk(300, 8), 0.02))
    trades = ft.triple_barrier(bars, stop=0.01, horizon=5)
    free, charged = ft.backtest(bars, trades, **{given: 0}), ft.backtest(bars, trades)
    positions = free.positions.drop_nulls("exit_time").select("entry_price", "exit_price", "trade")
    assert_frame_equal(
        positions.drop("trade"), trades[positions["trade"]].select("entry_price", "exit_price")
    )
    assert charged.summary["total_return"] < free.summary["total_return"]
    assert all(f"{share * 100:.2g}%" in charged.costs for share in charged.rules.estimates)
    assert all(f"{share * 100:.2g}%" not in free.costs for share in charged.rules.estimates)


def test_a_universe_shares_its_markets_estimates():
    market = open_market(ft.simulate(2, 100, bounce=0.02))
    assert market.with_members(np.ones(200, bool)).bar_costs.spread is market.bar_costs.spread
