"""Trades with more than two fills, their own weights, entry orders, and declared actions."""

import numpy as np
import polars as pl
import pytest
from portfolio.plain_portfolio import closes, hand_made

import firsttouch as ft
from firsttouch.errors import DataError, SettingError
from firsttouch.portfolio import Rules, open_market, prepare_trades, round_trip_costs
from firsttouch.verdict.earnings import earnings_of, picker_of

FREE = {"fee_rate": 0, "slippage": 0, "max_volume": np.inf}


def scaled(*fills, weight=None):
    """One long in A, decided a bar before the first of its fills (time, price, share)."""
    trades = hand_made(("A", fills[0][0] - 1, 1, *fills[0][:2], *fills[-1][:2], "signal"))
    listed = [
        {"time": time, "price": float(price), "share": float(share), "at": "close"}
        for time, price, share in fills
    ]
    return trades.with_columns(fills=pl.Series([listed]), weight=pl.lit(weight, pl.Float64))


def test_a_trade_scales_in_and_out_in_whole_shares():
    bars = closes(A=[100, 100, 110, 120, 130])
    trades = scaled((1, 100, 1), (2, 110, 0.5), (3, 120, -0.75), (4, 130, -0.75), weight=0.333)
    result = ft.backtest(bars, trades, fractional=False, **FREE)
    assert result.orders["quantity", "price"].rows() == [(333, 100), (166, 110), (-249, 120), (-250, 130)]
    assert result.positions["profit"].sum() == pytest.approx(249 * 120 + 250 * 130 - 33_300 - 166 * 110)
    assert (result.signal_counts["taken"], result.summary["win_rate"], result.median_bars_held) == (1, 1, 3)


def test_an_addition_without_cash_is_counted():
    trades = scaled((1, 100, 1), (2, 100, 1), (3, 100, -2), weight=0.8)
    result = ft.backtest(closes(A=[100] * 4), trades, **FREE)
    assert result.orders["quantity"].to_list() == [800, 200, -1000]
    assert result.signal_counts["capped"] == 1


@pytest.mark.parametrize(
    "fills",
    [
        [(1, 100, 2), (3, 100, -2)],
        [(1, 100, 1), (2, 100, -0.5), (3, 100, -1)],
        [(1, 100, 1), (2, 100, -1), (2, 100, 1), (3, 100, -1)],
        [(1, 100, 1), (3, 100, -0.5), (2, 100, -0.5)],
        [(1, 100, 1), (2, np.nan, -0.5), (3, 100, -0.5)],
    ],
)
def test_fills_that_make_no_position_are_refused(fills):
    with pytest.raises(DataError, match="row 0"):
        ft.backtest(closes(A=[100] * 4), scaled(*fills))


def test_round_trip_costs_are_what_the_account_pays():
    bars, trades = (
        closes(A=[100] * 6),
        scaled((1, 100, 1), (2, 100, 1), (3, 100, -1.5), (5, 100, -0.5), weight=0.2),
    )
    funding = bars.select("time", "symbol", rate=0.001)
    rules = FREE | {"fee_rate": 0.001, "min_fee": 15}
    cost = round_trip_costs(prepare_trades(open_market(bars, funding=funding), trades), Rules(**rules))
    assert cost[0] * 20_000 == pytest.approx(
        100_000 - ft.backtest(bars, trades, funding=funding, **rules).values[-1]
    )


def test_the_verdict_counts_each_share_while_it_is_held():
    bars = ft.simulate(symbols=3, bars=40, closes_only=True)
    bars = closes(**dict(zip("ABC", bars["close"].to_numpy().reshape(3, -1), strict=True)))
    price = bars["close"]

    def earned(*fills):
        trades = scaled(*((time, price[time], share) for time, share in fills), weight=0.1)
        picker = picker_of(prepare_trades(open_market(bars), trades), Rules(fractional=True, **FREE))
        own, exposure, held, _ = earnings_of(picker, np.ones(1), np.ones(1))
        return np.concatenate([own, exposure.ravel(), [held]])

    parts = earned((5, 1), (10, -1)) + 2 * earned((10, 1), (20, -1)) + 0.5 * earned((20, 1), (30, -1))
    np.testing.assert_allclose(earned((5, 1), (10, 1), (20, -1.5), (30, -0.5)), parts, atol=1e-9)


def test_a_table_of_holdings_is_fully_invested_and_trades_only_its_changes():
    names = [f"S{number}" for number in range(14)]
    books = [(0, names[:12]), (2, names[2:])]
    rows = [(name, time, 1, time + 1, 100, time + 3, 100, "signal") for time, book in books for name in book]
    bars = closes(**{name: [100] * 6 for name in names})
    result = ft.backtest(bars, hand_made(*rows).with_columns(weight=1 / 12), fractional=True, **FREE)
    np.testing.assert_allclose(result.exposure["net"][1:5], 1)
    assert result.signal_counts["taken"] == 24
    assert sorted(result.orders.filter(time=3)["symbol"]) == ["S0", "S1", "S12", "S13"]


@pytest.mark.parametrize("sizing", [{"volatility_target": 0.1}, {"allocation": "hrp"}, {"risk": 0.01}])
def test_a_weight_is_refused_beside_another_way_of_sizing(sizing):
    with pytest.raises(SettingError, match=next(iter(sizing))):
        ft.backtest(closes(A=[100] * 4), scaled((1, 100, 1), (2, 100, -1), weight=0.5), **sizing)


@pytest.mark.parametrize("fills", [True, False])
def test_a_standing_order_holds_its_slot_whether_or_not_it_fills(fills):
    bars = closes(A=[100, 100, 100, 80, 80], B=[100] * 5)
    order = ("A", 0, 1, 3, 80, None, None, "open") if fills else ("A", 0, 1, None, None, 3, None, "unfilled")
    trades = hand_made(order, ("B", 1, 1, 2, 100, None, None, "open"))
    trades = trades.with_columns(entry_limit=pl.Series([80.0, None]), entry_bars=3)
    early = ft.backtest(bars, trades, slots=1, end=2, **FREE)
    assert early.next_orders["symbol", "quantity", "entry_limit", "entry_bars"].rows() == [("A", 1250, 80, 1)]
    assert early.state.positions["waiting", "entry_limit", "entry_bars"].rows() == [(True, 80, 1)]
    outcomes = ft.backtest(bars, trades, slots=1, **FREE).outcomes
    assert outcomes.to_list() == ["taken" if fills else "unfilled", "no_slot"]


def test_a_stop_entry_overshoots_and_a_limit_entry_does_not():
    bars = ft.simulate(symbols=1, bars=100).with_columns(open=pl.col("low"))
    day, level = bars["time"], bars["close"][50]
    trade = pl.DataFrame({"time": day[50:51], "entry_time": day[51:52], "exit_time": day[52:53]})
    trade = trade.with_columns(entry_price=level, exit_price=level, entry_at=pl.lit("inside"))
    paid = {
        name: ft.backtest(bars, trade.with_columns(pl.lit(level).alias(name))).orders["price"][0]
        for name in ("entry_limit", "entry_stop", "other")
    }
    overshoot = open_market(bars).bar_costs.overshoot[51]
    assert overshoot > 0
    assert paid["entry_limit"] == paid["other"] == pytest.approx(paid["entry_stop"] - overshoot)


def test_a_trade_within_one_bar_shows_in_the_exposure():
    bars = closes(A=[100] * 3).with_columns(open="close", high="close", low="close")
    trades = hand_made(("A", 0, 1, 1, 100, 1, 100, "time")).with_columns(
        entry_at=pl.lit("open"), exit_at=pl.lit("close")
    )
    result = ft.backtest(bars, trades, slots=2, **FREE)
    assert (result.exposure["exposure"].to_list(), result.median_bars_held) == ([0, 0.5, 0], 1)


def declared(tmp_path, prices, **action):
    """Daily bars of one symbol with an action on the fourth, and a long from the second to the last."""
    days = pl.date_range(pl.date(2020, 1, 6), pl.date(2020, 1, 10), eager=True)
    pl.DataFrame({"time": days, "symbol": "A", "close": prices}).write_csv(tmp_path / "bars.csv")
    bars = ft.read_bars(
        tmp_path / "bars.csv", actions=pl.DataFrame({"time": days[3:4], "symbol": "A", **action})
    )
    return bars, ft.triple_barrier(bars, np.array([1, 0, 0, 0, 0]), horizon=4, entry="close")


def test_a_roll_earns_nothing_and_costs_two_fills(tmp_path):
    bars, trades = declared(tmp_path, [100.0, 100, 100, 110, 112], roll=10.0)
    future, rules = {"A": {"multiplier": 100, "fee_per_unit": 2, "spread": 0.1}}, {"slippage": 0, "slots": 2}
    result = ft.backtest(bars, trades, instruments=future, **rules)
    expected = [(5, 100.05, 10), (-5, 99.95, 10), (5, 110.05, 10), (-5, 111.95, 10)]
    np.testing.assert_allclose(result.orders["quantity", "price", "fee"].rows(), expected)
    profit = 5 * 100 * 2 - 4 * (10 + 25)
    assert result.values[-1] - 100_000 == pytest.approx(profit) == result.positions["profit"].sum()
    cost = round_trip_costs(prepare_trades(open_market(bars, instruments=future), trades), Rules(**rules))
    assert cost[0] == pytest.approx(4 * (10 + 25) / 50_000)


def test_shares_and_their_fees_are_those_of_their_own_day(tmp_path):
    bars, trades = declared(tmp_path, [990.0, 990, 990, 99, 99], split=10.0)
    result = ft.backtest(bars, trades, fractional=False, slippage=0, fee_per_share=0.01, min_fee=0)
    np.testing.assert_allclose(
        result.orders["quantity", "price", "fee"].rows(), [(101, 990, 1.01), (-1010, 99, 10.1)]
    )


def test_additions_stay_within_the_cap_of_their_sector():
    trades = scaled((1, 100, 1), (2, 100, 1), (4, 100, -2), weight=0.2)
    other = hand_made(("B", 0, 1, 1, 100, None, None, "open")).with_columns(weight=0.2)
    sectors = {"symbol": ["A", "B"], "sector": ["banks", "banks"]}
    bars, trades = closes(A=[100] * 5, B=[100] * 5), pl.concat([trades, other], how="diagonal_relaxed")
    result = ft.backtest(bars, trades, instruments=sectors, max_sector=0.5, **FREE)
    assert result.orders.filter(symbol="A")["quantity"].to_list() == [200, 100, -300]
    assert result.outcomes.to_list() == ["capped", "taken"]


def swinging(swing):
    """Flat bars, of which the third goes that far both ways."""
    away = pl.Series([0, 0, swing, 0])
    return closes(A=[100] * 4).with_columns(open="close", high=100 + away, low=100 - away)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("swing", "ruined"), [(11, False), (13, True)])
def test_an_entry_inside_a_bar_can_be_liquidated_in_it(side, swing, ruined):
    price = 100 - 2.0 * side
    trades = hand_made(("A", 1, side, 2, price, None, None, "open"))
    trades = trades.with_columns(entry_limit=price, entry_at=pl.lit("inside"))
    result = ft.backtest(swinging(swing), trades, leverage=10, fractional=True, **FREE)
    assert result.ruined == ruined
    assert result.orders["price"].to_list() == pytest.approx([price, price * (1 - side / 10)][: 1 + ruined])


@pytest.mark.parametrize(
    ("at", "swing", "ruined"), [("inside", 9, False), ("inside", 11, True), ("close", 11, False)]
)
def test_an_addition_inside_a_bar_can_be_liquidated_in_it(at, swing, ruined):
    trades = scaled((1, 100, 1), (2, 100, 1), (3, 100, -2), weight=5)
    trades = trades.with_columns(pl.col("fills").list.eval(pl.element().struct.with_fields(at=pl.lit(at))))
    assert ft.backtest(swinging(swing), trades, leverage=10, **FREE).ruined == ruined
