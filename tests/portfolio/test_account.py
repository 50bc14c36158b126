"""Instruments, leverage, funding, sizes by risk, caps, and costs that depend on the order."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from portfolio.plain_portfolio import closes, hand_made, held_from

import firsttouch as ft
from firsttouch.portfolio import (
    AccountState,
    Rules,
    in_whole_units,
    open_market,
    prepare_trades,
    round_trip_costs,
    run_portfolio,
)

FLAT = [100] * 5
STOCKS = ft.simulate(symbols=12, bars=500, seed=4)
LONG_A = hand_made(held_from("A", 0))


def full_bars(*bars):
    """One symbol, A, from (open, high, low, close)."""
    table = pl.DataFrame(
        bars, schema=dict.fromkeys(("open", "high", "low", "close"), pl.Float64), orient="row"
    )
    return table.with_columns(time=pl.int_range(pl.len()), symbol=pl.lit("A"))


def quantities(bars, trades, **settings):
    return ft.backtest(bars, trades, fee_rate=0, **settings).orders["quantity"].to_list()


def test_a_future_trades_in_whole_contracts_at_its_quoted_price():
    trades = hand_made(("A", 0, 1, 1, 785, 3, 795, "signal"))
    result = ft.backtest(
        closes(A=[785, 785, 790, 795]), trades, instruments={"symbol": ["A"], "multiplier": [50]}
    )
    assert result.orders.drop("time", "symbol").rows() == [(2, 785, 5), (-2, 795, 5)]
    assert result.values.tolist() == [100_000, 99_995, 100_495, 100_990]
    assert "2.5 a contract, assumed" in result.costs


@pytest.mark.parametrize(("lot", "quantity"), [(0.1, 0.3), (0.001, 0.333), (100, None)])
def test_quantities_are_whole_lots(lot, quantity):
    bars, trades = closes(A=[300_000] * 3), hand_made(held_from("A", 0, price=300_000))
    assert quantities(bars, trades, instruments={"symbol": ["A"], "lot": [lot]}) == [quantity] * bool(
        quantity
    )


@pytest.mark.parametrize(
    ("margin", "settings", "contracts"),
    [
        (12_000, {}, 1),
        (12_000, {"leverage": 5}, 2),
        (12_000, {"leverage": 100}, 8),
        (0.1, {"leverage": 100}, 4),
    ],
)
def test_margin_and_leverage_each_limit_the_contracts(margin, settings, contracts):
    future = {"symbol": ["A"], "multiplier": [2_500], "margin": [margin]}
    assert quantities(closes(A=FLAT), LONG_A, instruments=future, **settings) == [contracts]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"symbol": ["A"], "lot": [1]}, "no row for B"),
        ({"symbol": ["A", "B", "B"]}, "more than one row for B"),
        ({"symbol": ["A", "B"], "multiplier": [1, 0]}, "B has a multiplier of 0"),
        ({"symbol": ["A", "B"], "fee_rate": [5, 0]}, "A has a fee_rate of 5"),
        (
            {"symbol": ["A", "B"], "multiplyer": [1, 2]},
            'unknown column multiplyer. Did you mean "multiplier"',
        ),
        ({"symbol": ["A", "B"], "tick": ["1", "a quarter"]}, "'a quarter', which is not a number"),
    ],
)
def test_a_faulty_table_of_instruments_is_refused_by_name(columns, message):
    with pytest.raises(ft.DataError, match=message):
        ft.backtest(closes(A=FLAT, B=FLAT), LONG_A, instruments=columns)


def test_instruments_may_come_from_pandas_in_any_order_with_other_symbols():
    table = pd.DataFrame({"Symbol": ["Z", "B", "A"], "Fee Rate": [0.5, None, 0.002], "Lot": [1, 1, 300]})
    trades = hand_made(held_from("A", 0), held_from("B", 0))
    for given in (table, table.set_index("Symbol")):
        result = ft.backtest(closes(A=FLAT, B=FLAT), trades, instruments=given, fee_rate=0.001)
        assert result.orders.select("quantity", "fee").rows() == [(300, 60), (500, 50)]


def test_prices_go_to_the_nearest_tick():
    market = open_market(closes(A=FLAT, B=FLAT), instruments={"symbol": ["A", "B"], "tick": [0.1, None]})
    assert market.instruments.on_tick(np.array([0.31, 0.31]), np.array([0, 1])).tolist() == [0.3, 0.31]


@pytest.mark.parametrize(("spread", "instruments"), [(0.2, None), (20, {"symbol": ["A"], "tick": [0.01]})])
def test_every_fill_pays_half_of_its_bars_spread(spread, instruments):
    bars = closes(A=FLAT).with_columns(spread=pl.Series([9, 1, 9, 2, 9]) * spread)
    trades = hand_made(("A", 0, 1, 1, 100, 3, 100, "signal"))
    assert ft.backtest(bars, trades, instruments=instruments).orders["price"].to_list() == [100.1, 99.8]


def test_a_spread_in_points_needs_a_tick():
    with pytest.raises(ft.DataError, match=r"spread of 15.*give the size of one as tick"):
        ft.backtest(closes(A=[1.1] * 3).with_columns(spread=15), hand_made(held_from("A", 0, price=1.1)))


def test_only_a_symbol_with_a_multiplier_may_reach_zero():
    bars = closes(A=[100, 100, -1], B=[100, 100, -2])
    with pytest.raises(ft.DataError, match=r"B has a close of -2.*multiplier"):
        ft.backtest(bars, LONG_A, instruments={"symbol": ["A", "B"], "multiplier": [10, None]})


def test_a_back_adjusted_future_earns_the_same_wherever_zero_lies():
    bars = ft.simulate(symbols=1, bars=300, seed=1)
    prices, results = pl.col("open", "high", "low", "close"), []
    for shifted in (bars, bars.with_columns(prices - bars["close"].median())):
        trades = ft.triple_barrier(shifted, stop=3, profit=3, unit="price").with_columns(stop_distance=3)
        future = {"symbol": bars["symbol"][:1], "multiplier": [10], "margin": [100]}
        results.append(ft.backtest(shifted, trades, instruments=future, risk=0.005))
    np.testing.assert_allclose(results[0].values, results[1].values)
    assert len(results[1].orders) > 20
    assert np.isfinite(list(results[1].summary.values())).all()
    by_slot = ft.backtest(shifted, trades, instruments=future, start=bars["time"][30])
    assert by_slot.summary["max_drawdown"] < 0.6


@pytest.mark.parametrize("multiplier", [1, 10])
def test_a_future_that_reaches_zero_later_is_sized_as_if_it_never_did(multiplier):
    bars = ft.simulate(symbols=1, bars=400, seed=1)
    bars = bars.with_columns(
        pl.col("open", "high", "low", "close") - pl.int_range(400) * bars["close"][0] / 250
    )
    future = {"symbol": bars["symbol"][:1], "multiplier": [multiplier]}

    def orders(bars):
        trades = ft.triple_barrier(bars, horizon=5, unit="price")
        return ft.backtest(bars, trades, instruments=future, slots=10, slippage=0.001).orders

    whole = orders(bars)
    assert bars["close"][:100].min() > 0 > bars["close"].min()
    assert whole["time"][-1] > bars["time"][390]
    for last in bars["time"][30::30]:
        early = pl.col("time") <= last
        assert_frame_equal(orders(bars.filter(early)), whole.filter(early), check_exact=True)


def test_a_contract_near_zero_counts_for_ten_daily_moves():
    bars = closes(A=[3, 1] * 50)
    future = {"symbol": ["A"], "multiplier": [10]}
    assert quantities(bars, hand_made(held_from("A", 91, price=3)), instruments=future) == [500]


@pytest.mark.parametrize(("side", "exit_price"), [(1, 90 / 0.98), (-1, 110 / 1.02)])
def test_a_maintenance_margin_liquidates_before_the_equity_is_gone(side, exit_price):
    bars, trades = full_bars(*[(100,) * 4] * 2, (100, 109, 91, 100)), hand_made(held_from("A", 0, side))
    assert not ft.backtest(bars, trades, leverage=10, fee_rate=0).ruined
    result = ft.backtest(bars, trades, leverage=10, fee_rate=0, maintenance_margin=0.02)
    assert (result.ruined, result.values[-1]) == (True, 0)
    assert result.orders["price"][-1] == pytest.approx(exit_price)


def test_a_funding_payment_that_is_listed_twice_is_paid_once():
    def paid(*rates):
        funding = {"time": [2] * len(rates), "symbol": ["A"] * len(rates), "rate": list(rates)}
        return ft.backtest(closes(A=FLAT), LONG_A, funding=funding, fee_rate=0).summary["funding"]

    assert paid(0.001) == paid(0.001, 0.001) == 100
    with pytest.raises(ft.DataError, match="two rates for A at 2"):
        paid(0.001, 0.002)


@pytest.mark.parametrize(
    "instruments",
    [
        {"A": {"multiplier": 50}, "B": {"lot": 0.5}},
        [{"symbol": "B", "lot": 0.5}, {"symbol": "A", "multiplier": 50}],
        pd.DataFrame({"multiplier": [50, None]}, index=["A", "B"]),
    ],
)
def test_instruments_may_be_given_symbol_by_symbol(instruments):
    assert quantities(closes(A=FLAT, B=FLAT), LONG_A, instruments=instruments) == [10]


def test_an_order_for_a_broker_is_in_whole_shares_even_if_they_are_dear():
    bars = closes(A=[3000] * 5, B=FLAT, C=FLAT).with_columns(volume=10**6)
    prepared = prepare_trades(open_market(bars, end=0), hand_made(held_from("A", 0, price=3000)))
    live = run_portfolio(prepared, rules=in_whole_units(run_portfolio(prepared).rules))
    assert live.next_orders["quantity"].to_list() == [11]


@pytest.mark.parametrize(
    ("bar", "barrier", "exit_price"),
    [((100, 101, 85, 100), "open", 90), ((100, 101, 85, 100), "time", 90), ((80, 101, 75, 100), "open", 80)],
)
def test_a_leveraged_account_is_liquidated_where_its_equity_is_gone(bar, barrier, exit_price):
    bars = full_bars(*[(100,) * 4] * 2, bar, (100, 120, 100, 120))
    trades = hand_made(
        ("A", 0, 1, 1, 100, *((2, 100) if barrier == "time" else (None, None)), barrier), held_from("A", 2)
    )
    result = ft.backtest(bars, trades, leverage=10, fee_rate=0)
    assert result.ruined
    assert result.orders.select("time", "quantity", "price").rows() == [
        (1, 10_000, 100),
        (2, -10_000, exit_price),
    ]
    assert result.values.tolist() == [100_000, 100_000, 0, 0]
    assert result.signal_counts["no_cash"] == 1


@pytest.mark.parametrize(
    ("moment", "ruined", "paid"), [("open", False, 0), ("inside", True, 1), ("close", True, 1)]
)
def test_a_fills_moment_counts_although_its_price_is_the_open_and_the_close(moment, ruined, paid):
    times = [datetime(2024, 1, day) for day in (1, 2, 3)]
    bars = full_bars(*[(100,) * 4] * 2, (100, 101, 85, 100)).with_columns(time=pl.Series(times))
    trades = hand_made(("A", times[0], 1, times[1], 100, times[2], 100, "time")).with_columns(
        exit_at=pl.lit(moment)
    )
    assert ft.backtest(bars, trades, leverage=10).ruined == ruined
    funding = {"time": [times[2] + timedelta(hours=8)], "symbol": ["A"], "rate": [0.001]}
    prepared, rules = prepare_trades(open_market(bars, funding=funding), trades), Rules(fee_rate=0)
    assert run_portfolio(prepared, rules=rules).summary["funding"] == pytest.approx(100 * paid)
    assert round_trip_costs(prepared, rules) == pytest.approx([0.001 * paid])


@pytest.mark.parametrize("moment", ["noon", 1])
def test_an_unknown_moment_is_refused(moment):
    with pytest.raises(ft.DataError, match="entry_at"):
        ft.backtest(closes(A=FLAT), LONG_A.with_columns(entry_at=pl.lit(moment)))


def test_a_stop_above_the_liquidation_price_saves_the_account():
    bars = full_bars(*[(100,) * 4] * 2, (100, 101, 85, 86))
    result = ft.backtest(bars, hand_made(("A", 0, 1, 1, 100, 2, 95, "stop")), leverage=10, fee_rate=0)
    assert (result.ruined, result.values[-1]) == (False, 50_000)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize(("adverse", "ruined"), [(-0.12, True), (-0.02, False), (None, True)])
def test_what_a_bar_did_before_the_target_can_liquidate(side, unit, adverse, ruined):
    bars = full_bars(*[(100,) * 4] * 2, (100, 112, 88, 100))
    trades = hand_made(("A", 0, side, 1, 100, 2, 100 + 5 * side, "profit")).with_columns(
        realized_return=0.05 * unit, max_adverse=pl.lit(adverse, pl.Float64) * unit
    )
    assert ft.backtest(bars, trades, leverage=10).ruined == ruined


def test_cash_earns_the_rate_by_the_time_that_passes_and_nothing_beyond_it():
    result = ft.backtest(STOCKS, ft.triple_barrier(STOCKS, horizon=5), size=0, risk_free=0.04)
    years = (result.times[-1] - result.times[0]).days / 365.25
    assert result.values[-1] == pytest.approx(100_000 * np.exp(0.04 * years), rel=1e-4)
    assert result.interest == pytest.approx(result.values[-1] - 100_000)
    assert not result.excess_returns.any()
    assert result.summary["alpha"] == 0


def test_the_rate_takes_as_much_off_a_small_bets_sharpe_ratio_as_off_a_larger_ones():
    trades = ft.triple_barrier(STOCKS, horizon=5)
    small, large = (
        ft.backtest(STOCKS, trades, size=size, risk_free=0.04, fractional=True).summary["sharpe"]
        for size in (0.01, 0.5)
    )
    assert small == pytest.approx(large, abs=0.01)


@pytest.mark.parametrize(
    ("side", "settings", "balance"),
    [
        (1, {"size": 0.25}, 0.75),
        (1, {"leverage": 3}, -2),
        (-1, {}, 1),
        (1, {"leverage": 3, "instruments": {"A": {"multiplier": 10}}}, 1),
        (1, {"leverage": 3, "funding": {"time": [0], "symbol": ["A"], "rate": [0.001]}}, 1),
    ],
)
def test_interest_is_on_the_equity_less_the_longs_that_were_paid_for(side, settings, balance):
    trades = hand_made(("A", 0, side, 0, 100, None, None, "open"))
    result = ft.backtest(closes(A=[100] * 2), trades, risk_free=0.0252, fee_rate=0, spread=0, **settings)
    assert result.values[-1] - 100_000 == pytest.approx(10 * balance)


def test_a_hedged_account_is_not_liquidated_by_a_move_that_both_sides_share():
    one = full_bars(*[(100,) * 4] * 2, (100, 115, 85, 100))
    bars = pl.concat([one, one.with_columns(symbol=pl.lit("B"))])
    assert not ft.backtest(bars, hand_made(held_from("A", 0), held_from("B", 0, -1)), leverage=10).ruined


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("hours", "payments"), [(1, 2), (24, 6)])
def test_longs_pay_the_funding_that_falls_due_while_they_are_held(side, hours, payments):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    times = [start + timedelta(hours=hours * bar) for bar in range(30)]
    bars = full_bars(*[(100,) * 4] * 30).with_columns(time=pl.Series(times))
    late = [start + timedelta(hours=8 * number, milliseconds=number % 2 * 8) for number in range(200)]
    funding = {"time": late, "symbol": ["A"] * 200, "rate": [0.001] * 200}
    entry, leave = (8, 24) if hours == 1 else (1, 3)
    trades = hand_made(("A", times[entry - 1], side, times[entry], 100, times[leave], 100, "signal"))
    result = ft.backtest(bars, trades, funding=funding, fee_rate=0)
    assert 100_000 - result.values[-1] == pytest.approx(result.summary["funding"]) == side * 100 * payments
    prepared = prepare_trades(open_market(bars, funding=funding), trades)
    assert round_trip_costs(prepared, Rules(fee_rate=0)) == pytest.approx([side * 0.001 * payments])


@pytest.mark.parametrize(
    ("funding", "message"),
    [
        ({"time": [1], "symbol": ["A"], "open": [0.001]}, "no rate column"),
        ({"time": [1], "symbol": ["A"], "rate": [1]}, "0.01% is 0.0001"),
        ({"time": [1], "symbol": ["Z"], "rate": [0.001]}, "funding"),
    ],
)
def test_funding_that_cannot_be_used_is_refused(funding, message):
    with pytest.raises(ft.DataError, match=message):
        ft.backtest(closes(A=FLAT, B=FLAT), LONG_A, funding=funding)


def test_the_cash_of_a_margin_account_is_its_wallet():
    prepared = prepare_trades(open_market(closes(A=[102_430] * 2, B=[100] * 2)), hand_made(held_from("B", 1)))
    held = {"symbol": ["A"], "quantity": [0.3], "entry_price": [100_000]}
    live = run_portfolio(prepared, rules=Rules(leverage=5), state=AccountState(1, 10_000, held))
    assert (live.values[-1], live.cash) == pytest.approx((10_729, 10_000))
    with pytest.raises(ft.DataError, match="A is held without an entry_price"):
        run_portfolio(
            prepared, rules=Rules(leverage=5), state=AccountState(1, 1, held | {"entry_price": [None]})
        )


def test_a_position_that_is_sized_by_risk_loses_that_share_at_its_stop():
    trades = hand_made(("A", 0, -1, 1, 100, 3, 104, "stop")).with_columns(stop_distance=4)
    for size, left in ((1, 99_000), (0.5, 99_500)):
        assert ft.backtest(closes(A=FLAT), trades, risk=0.01, size=size, fee_rate=0).values[-1] == left
    assert ft.backtest(closes(A=FLAT), trades, risk=0.1).signal_counts["capped"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"risk": 0.01}, "these trades have none"),
        ({"risk": 1}, "1% is 0.01"),
        ({"volatility_target": 10}, "10% a year is 0.1"),
        ({"leverage": 0}, "leverage is 0"),
        ({"max_sector": 0.3}, "needs a sector for A"),
        ({"max_volume": 0.1}, "needs the bars' volume"),
        ({"impact": 1}, "needs the bars' volume"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(settings, message):
    with pytest.raises(ft.SettingError, match=message):
        ft.backtest(closes(A=FLAT).drop("volume"), LONG_A, **settings)


@pytest.mark.parametrize(("symbols", "hedged"), [(1, False), (12, False), (12, True)])
def test_a_full_portfolio_has_its_target_volatility(symbols, hedged):
    bars = ft.simulate(symbols=symbols, bars=1000, seed=4)
    side = np.repeat(np.resize([1, -1 if hedged else 1], symbols), 1000)
    trades = ft.triple_barrier(bars, side, horizon=10, entry="close")
    result = ft.backtest(
        bars, trades, slots=symbols, volatility_target=0.1, leverage=5, start=bars["time"][60]
    )
    assert result.summary["annual_variance"] ** 0.5 == pytest.approx(0.1, rel=0.15)


def test_the_filters_size_multiplies_a_capped_position():
    assert quantities(closes(A=FLAT), LONG_A, max_position=0.2, size=0.5) == [100]


def test_max_net_holds_when_a_filter_takes_one_side_and_when_the_other_leaves():
    side = np.repeat(np.resize([1, -1], 12), 500)
    trades = ft.triple_barrier(STOCKS, side, horizon=21, stop=0.05)
    size = (trades["side"].to_numpy() > 0) | (np.random.default_rng(0).random(len(trades)) < 0.05)
    free, held = (ft.backtest(STOCKS, trades, size=size, slots=12, max_net=cap) for cap in (None, 0.1))
    assert free.exposure["net"].max() > 0.45
    assert held.exposure["exposure"].mean() > 0.3
    # What a close finds beyond the cap is trimmed at the next open, so at each open the cap holds.
    for end in held.times[30::20]:
        then = ft.backtest(STOCKS, trades, size=size, slots=12, max_net=0.1, end=end)
        staying = then.next_holdings
        assert abs((staying["quantity"] * staying["close"]).sum()) <= 0.1000001 * then.values[-1]


def test_max_net_leaves_room_for_the_sides_to_drift_apart():
    bars = closes(A=[100, 100, 102, 102], B=[100, 100, 102, 102], C=[100, 100, 100, 100])
    trades = hand_made(held_from("A", 0), held_from("B", 0), held_from("C", 0, -1))
    assert 0.08 < ft.backtest(bars, trades, max_net=0.1).exposure["net"].max() <= 0.1


def test_a_balanced_book_is_built_at_once_under_max_net():
    trades = hand_made(held_from("A", 0), held_from("B", 0), held_from("C", 0, -1), held_from("D", 0, -1))
    assert quantities(closes(**dict.fromkeys("ABCD", FLAT)), trades, max_net=0.05) == [250, 250, -250, -250]


def test_an_entry_takes_at_most_a_tenth_of_the_usual_volume():
    bars = closes(A=FLAT).with_columns(volume=pl.Series([100, 500, 10**9, 10**9, 10**9]))
    trades = hand_made(held_from("A", 1))
    assert quantities(bars, trades) == [30]
    assert quantities(bars, trades, max_volume=0.5) == [150]
    assert quantities(bars, trades, max_volume=np.inf) == [1000]
    assert ft.backtest(bars, trades).signal_counts["capped"] == 1


def thin_bars(*volumes):
    """A's price rises by 1 a bar from 100."""
    bars = full_bars(*((100 + bar,) * 2 + (99 + bar, 100 + bar) for bar in range(len(volumes))))
    return bars.with_columns(volume=pl.Series(volumes))


def fills(bars, trades, **settings):
    result = ft.backtest(bars, trades, fee_rate=0, spread=0, fractional=False, **settings)
    return result.orders.select("time", "quantity", "price").rows(), result.outcomes.to_list()


def test_what_a_bar_cannot_take_of_an_entry_lapses():
    bars, trades = thin_bars(10**6, 505, 10**6), hand_made(held_from("A", 0, price=101))
    assert fills(bars, trades) == ([(1, 50, 101)], ["capped"])
    assert fills(bars, trades, max_volume=np.inf) == ([(1, 1000, 101)], ["taken"])
    assert fills(thin_bars(10**6, 9, 10**6), trades) == ([], ["capped"])
    assert ft.backtest(bars, trades, end=0).next_orders["quantity"].to_list() == [1000]


def test_what_a_bar_cannot_take_of_an_exit_is_sold_at_the_next_opens():
    bars, trades = (
        thin_bars(10**6, 10**6, 1000, 0, 3000, 10**6),
        hand_made(("A", 0, 1, 1, 101, 2, 101.5, "stop")),
    )
    assert fills(bars, trades)[0] == [(1, 1000, 101), (2, -100, 101.5), (4, -300, 104), (5, -600, 105)]
    printed = ft.backtest(bars, trades, end=2, fractional=False).next_orders
    assert printed.select("quantity", "reason", "when").rows() == [(-900, "exit", "next open")]


def test_a_reversal_lapses_while_the_old_position_cannot_get_out():
    trades = hand_made(("A", 0, 1, 1, 101, 2, 102, "signal"), held_from("A", 1, -1, 102))
    orders = [(1, 1000, 101), (2, -100, 102), (3, -900, 103)]
    assert fills(thin_bars(10**6, 10**6, 1000, 10**6), trades) == (orders, ["taken", "capped"])


@pytest.mark.parametrize(("sizes", "change"), [([1, 0.5], -100), ([0.5, 1], 100)])
def test_only_the_difference_of_a_renewal_needs_volume(sizes, change):
    trades = hand_made(("A", 0, 1, 1, 101, 2, 102, "signal"), held_from("A", 1, 1, 102))
    assert fills(thin_bars(10**6, 10**6, 1000, 10**6), trades, size=sizes)[0][1:] == [(2, change, 102)]


def locked_bars(*prices):
    """Thirty bars that trade around 100, then a bar at each single price, and then one that trades again."""
    last = prices[-1]
    return full_bars(
        *[(100, 101, 99, 100)] * 30, *((price,) * 4 for price in prices), (last, last + 1, last - 1, last)
    )


def test_a_ruined_short_is_not_bought_back_at_the_upper_limit():
    bars = locked_bars(150, 225, 330)
    assert fills(bars, hand_made(held_from("A", 0, -1)))[0] == [(1, -1000, 100), (33, 1000, 330)]


def test_a_holding_is_not_trimmed_at_the_lower_limit():
    bars = locked_bars(90, 81)
    bars = pl.concat([bars, full_bars(*[(100, 101, 99, 100)] * 33).with_columns(symbol=pl.lit("B"))])
    trades = hand_made(held_from("A", 0), ("B", 0, -1, 1, 100, 29, 100, "stop"))
    orders = ft.backtest(bars, trades, max_net=0.1).orders
    assert orders.filter(pl.col("quantity") < 0, symbol="A")["time"].to_list() == [32]


def test_a_real_fill_stands_on_a_locked_bar_and_pays_no_estimate():
    trades = hand_made(held_from("A", 29, price=110))
    assert fills(locked_bars(110), trades) == ([], ["capped"])
    real = ft.backtest(locked_bars(110), trades.with_columns(realized_profit=None))
    assert real.orders["price"].to_list() == [110]


def test_a_ruined_account_buys_back_as_the_bars_allow_and_stays_ruined():
    bars = closes(A=[100, 100, 210, None, 50], B=[1] * 5).with_columns(
        volume=10**6 - 999_000 * pl.col("time").eq(2)
    )
    result = ft.backtest(bars, hand_made(held_from("A", 0, -1)), slots=1, fee_rate=0, spread=0)
    assert result.orders.select("time", "quantity").rows() == [(1, -1000), (2, 100), (4, 900)]
    assert result.values.tolist() == [100_000, 100_000, -10_000, -10_000, 0]


def test_a_currency_among_other_symbols_is_capped_only_if_that_is_asked_for():
    bars = closes(EURUSD=FLAT, IBM=FLAT).with_columns(volume=pl.int_range(10) % 5 + 100)
    trades = hand_made(held_from("EURUSD", 0), held_from("IBM", 0))
    assert quantities(bars, trades) == [500, 10]
    assert quantities(bars, trades, max_volume=0.1) == [10, 10]


def hours(count, *, weekends):
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 3, 1), "1h", eager=True)
    return (times if weekends else times.filter(times.dt.weekday() < 6))[:count]


@pytest.mark.parametrize(
    ("changes", "kind", "rate", "capped"),
    [
        ({}, "shares", 0.0001, True),
        ({"symbol": pl.lit("SOL/USDT")}, "crypto", 0.001, True),
        ({"symbol": pl.lit("USDJPY.m")}, "currencies", 0.00005, False),
        ({"time": hours(500, weekends=False)}, "shares", 0.0001, True),
        ({"close": 1.1 + pl.col("close") / 1e4}, "shares", 0.0001, True),
        ({"time": hours(500, weekends=True)}, "crypto", 0.001, True),
        ({"time": pl.date_range(date(2024, 1, 1), date(2025, 5, 14), eager=True)}, "crypto", 0.001, True),
        ({"volume": pl.when(pl.int_range(500) < 5).then(300).otherwise(0)}, "shares", 0.0001, False),
    ],
)
def test_fees_and_the_cap_on_volume_follow_the_kind_of_market(changes, kind, rate, capped):
    bars = (
        STOCKS[:500]
        .select("time", "symbol", "close", volume=pl.int_range(500) % 7 + 300)
        .with_columns(**changes)
    )
    result = ft.backtest(bars, ft.triple_barrier(bars, bars["time"][200:201], horizon=5))
    first = result.orders.row(0, named=True)
    assert result.signal_counts["capped"] == capped
    assert first["fee"] == pytest.approx(rate * first["quantity"] * first["price"])
    assert kind in result.costs


@pytest.mark.parametrize("scale", [0.001, 30, 1000])
def test_a_prices_level_loses_no_signal_and_moves_no_result(scale):
    def run(factor):
        by = pl.when(symbol="S00").then(factor).otherwise(1)
        bars = STOCKS.with_columns(pl.col("open", "high", "low", "close") * by, pl.col("volume") / by)
        signals = ft.primary_signals(bars, "macd")
        return ft.backtest(bars, ft.triple_barrier(bars, signals["side"], exits=signals["exit"]), slots=12)

    plain, scaled = run(1), run(scale)
    assert_frame_equal(plain.positions.select("trade"), scaled.positions.select("trade"))
    assert scaled.summary["total_return"] == pytest.approx(plain.summary["total_return"], abs=0.003)
    assert scaled.summary["fees"] == pytest.approx(plain.summary["fees"], rel=0.01)
    assert (plain.orders["quantity"] % 1 == 0).all()


def test_there_are_no_more_slots_than_symbols_by_default():
    assert [ft.backtest(closes(A=FLAT, B=FLAT), LONG_A, slots=slots).rules.slots for slots in (None, 4)] == [
        2,
        4,
    ]


def test_the_default_benchmark_holds_the_members_of_the_universe():
    bars = closes(A=[100, 110, 121, 242], B=[100, 200, 100, 90])
    members = np.array([1, 1, 0, 0, 0, 1, 1, 1], bool)
    np.testing.assert_allclose(
        open_market(bars).with_members(members).benchmark.growth, np.cumprod([1, 1.1, 0.8, 0.9])
    )


def winning_trades():
    trades = ft.triple_barrier(STOCKS, horizon=5)
    return trades.filter((pl.col("realized_return") > 0) | (pl.int_range(pl.len()) % 5 > 0))


def test_the_profit_is_gone_at_the_break_even_slippage():
    result = ft.backtest(STOCKS, winning_trades(), slippage=0.0001)
    again = ft.backtest(STOCKS, winning_trades(), slippage=result.break_even_slippage)
    assert result.summary["total_return"] > 0.15
    assert again.summary["total_return"] == pytest.approx(0, abs=0.01)


def test_the_break_even_and_the_assumed_slippage_stand_in_place_of_estimated_costs():
    bars = ft.simulate(10, 600, bounce=0.005)
    trades = ft.triple_barrier(bars, horizon=5).gather_every(6)
    trades = trades.filter((pl.col("realized_return") > 0) | (pl.int_range(pl.len()) % 2 == 0))
    result = ft.backtest(bars, trades)
    gone, same = (
        ft.backtest(bars, trades, slippage=value).summary["total_return"]
        for value in (result.break_even_slippage, result.assumed_slippage)
    )
    assert result.break_even_slippage > result.assumed_slippage > 0.0003
    assert (gone, same) == pytest.approx((0, result.summary["total_return"]), abs=0.03)


def test_turnover_is_how_often_a_year_the_equity_is_bought_and_sold():
    bars = closes(A=[100] * 253)
    trades = hand_made(*(("A", time, 1, time + 1, 100, time + 9, 100, "stop") for time in (0, 20, 40)))
    assert ft.backtest(bars, trades, size=0.5, fee_rate=0).summary["turnover"] == pytest.approx(1.5)


def test_the_sharpe_ratio_falls_as_the_account_grows():
    table = ft.backtest(STOCKS, winning_trades()).capacity([1, 30, 1000])
    assert table["cash"].to_list() == [1e5, 3e6, 1e8]
    assert (table["sharpe"].diff()[1:] < 0).all()
    assert table["capped"][0] == 0 < table["capped"][-1]


def test_a_round_trips_cost_is_what_a_portfolio_pays_for_it():
    bars = STOCKS.filter(symbol="S00")
    trades = ft.triple_barrier(bars, np.resize([0] * 60 + [1] + [0] * 60 + [-1], 500), horizon=2)
    instruments = {"symbol": ["S00"], "spread": [0.1], "fee_rate": [0.001], "fee_per_unit": [0.01]}
    prepared = prepare_trades(open_market(bars, instruments=instruments), trades)
    rules = Rules(slippage=0.0005, borrow_rate=0.3, impact=1)
    positions = run_portfolio(prepared, rules=rules).positions
    paid = trades["realized_return"] - positions["profit"] / (
        positions["quantity"].abs() * positions["entry_price"]
    )
    np.testing.assert_allclose(round_trip_costs(prepared, rules), paid, rtol=0.08)
