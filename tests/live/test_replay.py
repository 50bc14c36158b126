import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, QUICK, SYMBOLS, ragged, up_to

import firsttouch as ft

STUDY_END, LAST = 560, 590
SCENARIOS = {
    "monthly": {"model": "network", "slots": 3, "primary": "macd-rsi", "rsi_low": 50},
    "weekly with sizes": {
        "model": "network",
        "refit": "weekly",
        "primary": "macd-rsi",
        "size": "probability",
    },
    "daily with shorts": {
        **{"model": "network", "refit": "daily", "primary": "momentum", "slots": 3, "size": "ecdf"},
        **{"profit": 0.06, "stop": 0.04, "trail": 0.05, "horizon": 8, "borrow_rate": 0.1, "slippage": 0.001},
    },
    "logistic weekly": {
        "refit": "weekly",
        "rank": "probability",
        "slots": 2,
        "unit": "volatility",
        "stop": 1.5,
        "primary": "momentum",
    },
    "unfiltered": {"refit": "none", "primary": "macd-rsi", "allocation": "hrp", "slots": 3},
}


def saved_strategy(bars, settings, folder):
    """The strategy of a study that ended early, and the backtest over all the bars."""
    settings = QUICK | settings
    ft.study(up_to(bars, DAYS[STUDY_END]), **settings).save(folder)
    whole = ft.study(bars, **settings)
    return (
        ft.Strategy.load(folder, refit=settings["refit"]),
        whole.orders.filter(refit=settings["refit"]),
        whole,
    )


def attached(held, bar):
    """Whether one of a position's standing orders fills during a bar."""
    side = 1 if held["quantity"] > 0 else -1
    best, worst = (bar["high"], bar["low"])[::side]
    stops = [level for level in (held["stop"], held["trail"]) if level is not None]
    return (
        held["expiry"] == 1
        or (held["profit"] is not None and side * best >= side * held["profit"])
        or any(side * worst <= side * level for level in stops)
    )


@pytest.mark.parametrize("name", SCENARIOS)
def test_feeding_the_bars_a_day_at_a_time_gives_the_backtests_orders(name, tmp_path):
    strategy, fills, whole = saved_strategy(BARS, SCENARIOS[name], tmp_path)
    equity, count = whole.equity.filter(refit=strategy.refit), 0
    for day in range(STUDY_END - 3, LAST):
        live = strategy.orders(up_to(BARS, DAYS[day]))
        tomorrow = {bar["symbol"]: bar for bar in BARS.filter(time=DAYS[day + 1]).to_dicts()}
        expected = live.orders.select("symbol", "quantity").rows()
        standing = live.holdings.to_dicts()
        for entry in live.orders.filter(reason="entry").to_dicts():
            moved = (
                tomorrow[entry["symbol"]]["open"]
                / BARS.filter(time=DAYS[day], symbol=entry["symbol"])["close"][0]
            )
            standing.append(
                entry | {key: entry[key] and entry[key] * moved for key in ("profit", "stop", "trail")}
            )
        expected += [
            (one["symbol"], -one["quantity"]) for one in standing if attached(one, tomorrow[one["symbol"]])
        ]
        assert sorted(expected) == sorted(
            fills.filter(time=DAYS[day + 1]).select("symbol", "quantity").rows()
        )
        assert live.equity == pytest.approx(equity.filter(time=DAYS[day])["equity"][0], rel=1e-12)
        count += len(expected)
    assert count >= 4


@pytest.mark.parametrize("name", ["monthly", "daily with shorts"])
def test_the_same_account_given_as_positions_gets_the_same_orders(name, tmp_path):
    strategy, _, _ = saved_strategy(BARS, SCENARIOS[name] | {"slippage": 0, "borrow_rate": 0}, tmp_path)
    fills = ft.study(BARS, **QUICK | SCENARIOS[name] | {"slippage": 0, "borrow_rate": 0}).orders
    for day in DAYS[STUDY_END:LAST:2]:
        past = up_to(fills, day).filter(refit=strategy.refit)
        cash = 100_000 - (past["quantity"] * past["price"] + past["fee"]).sum()
        positions = (
            past.group_by("symbol")
            .agg(
                pl.col("quantity").sum(), entry_time=pl.col("time").last(), entry_price=pl.col("price").last()
            )
            .filter(pl.col("quantity") != 0)
        )
        own, carried = (
            strategy.orders(up_to(BARS, day), **given)
            for given in ({"positions": positions, "cash": cash}, {})
        )
        assert_frame_equal(own.orders.sort("symbol"), carried.orders.sort("symbol"))
        assert_frame_equal(own.holdings.sort("symbol"), carried.holdings.sort("symbol"))


def test_with_entry_at_the_close_the_orders_are_that_closes_fills(tmp_path):
    closes = BARS.select("time", "symbol", "close", "volume")
    strategy, fills, _ = saved_strategy(
        closes, {"primary": "momentum", "entry": "close", "slots": 3}, tmp_path
    )
    for day in DAYS[STUDY_END : STUDY_END + 10]:
        live = strategy.orders(up_to(closes, day)).orders
        assert sorted(live.select("symbol", "quantity").rows()) == sorted(
            fills.filter(time=day).select("symbol", "quantity").rows()
        )


def test_halts_listings_and_delistings_keep_the_account_in_step(tmp_path):
    bars = ragged()
    strategy, _, whole = saved_strategy(bars, {"primary": "momentum", "slots": 5, "keep": 0.9}, tmp_path)
    for day in DAYS[568:588]:
        live = strategy.orders(up_to(bars, day))
        assert live.equity == pytest.approx(
            whole.equity.filter(refit="monthly", time=day)["equity"][0], rel=1e-12
        )
        assert set(live.stale) == set(SYMBOLS) - set(bars.filter(time=day)["symbol"])
        assert not set(live.stale) & set(live.orders["symbol"])


@pytest.mark.parametrize("refit", ["monthly", "weekly", "daily"])
def test_a_fitted_strategy_gives_the_studys_decisions(refit):
    settings = {"start": QUICK["start"], "size": "probability"}
    decisions = ft.study(BARS, primary="momentum", refit=refit, progress=False, **settings).decisions
    strategy = ft.Strategy("momentum", refit, **settings).fit(up_to(BARS, DAYS[STUDY_END]))
    for day in DAYS[STUDY_END:LAST:3]:
        taken = decisions.filter(pl.col("size") > 0, refit=refit, time=day)
        live = strategy.evaluate(up_to(BARS, day))
        assert live.time == day
        assert_frame_equal(live.signals, taken.select(live.signals.columns), check_exact=True)
