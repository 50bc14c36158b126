import warnings
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import firsttouch as ft


def test_scaling_and_a_reversal_make_round_trips():
    fills = {
        "time": [1, 2, 3, 4],
        "quantity": [10, 10, -5, -25],
        "price": [100, 102, 105, 101],
        "fee": [1, 1, 1, 5],
    }
    trades = ft.from_ledger(fills).select("side", "quantity", "exit_price", "realized_profit", "barrier")
    assert trades.rows() == [(1, 20, 102, 14, "signal"), (-1, 10, None, None, "open")]


def test_the_event_is_the_last_bar_that_had_closed(tmp_path):
    bars = pl.DataFrame({"time": [date(2024, 1, day) for day in (2, 3, 4, 5)], "close": [1.0, 2, 3, 4]})
    times = [datetime(2024, 1, 3, 10), datetime(2024, 1, 5, 11)]
    pl.DataFrame({"time": times, "side": ["Buy", "Sell"], "quantity": 1, "price": [2, 4]}).write_csv(
        tmp_path / "a.csv"
    )
    trades = ft.from_ledger(tmp_path / "a.csv", bars)
    assert trades.select("time", "bar", "bars_held", "realized_return").row(0) == (date(2024, 1, 2), 0, 3, 1)
    assert ft.uniqueness(trades).to_list() == [1]


@pytest.mark.filterwarnings("ignore")
def test_the_trades_of_backtesting_py_keep_their_profit():
    from backtesting import Backtest, Strategy
    from backtesting.test import GOOG

    class Flip(Strategy):
        def init(self):
            pass

        def next(self):
            if len(self.data) % 10 == 0:
                (self.sell if self.position.is_long else self.buy)(
                    size=5, tag={"why": 1} if self.position else "long"
                )

    theirs = Backtest(GOOG[:100], Flip, commission=0.001, exclusive_orders=True).run()["_trades"]
    trades = ft.from_ledger(theirs.drop(columns="PnL"), GOOG)
    assert set(trades["side"]) == {1, -1}
    assert trades["realized_profit"].tolist() == pytest.approx(theirs["PnL"].tolist())
    assert ft.from_ledger(theirs)["realized_profit"].tolist() == theirs["PnL"].tolist()
    assert (trades["bar"] == theirs["EntryBar"] - 1).all()
    assert (trades["bar"] + trades["bars_held"] == theirs["ExitBar"]).all()


def test_fills_take_the_price_basis_of_adjusted_bars():
    bars = {"close": [100, 100, 95], "adj_close": [95, 95, 95]}
    fills = {"time": [1, 2], "quantity": [1, -1], "price": [100, 95]}
    columns = ("entry_price", "realized_return", "realized_profit")
    assert ft.from_ledger(fills, bars).select(columns).row(0) == pytest.approx((95, 0, -5))
    assert ft.from_ledger(fills, bars, adjust=False).select(columns).row(0) == pytest.approx((100, -0.05, -5))


def test_a_ledgers_exit_frees_no_slot_before_it_has_happened():
    days = [date(2024, 1, day) for day in range(1, 7)]
    bars = pl.DataFrame({"time": days * 2, "symbol": ["A"] * 6 + ["B"] * 6, "close": [10.0] * 12})
    closed = {"symbol": ["A", "B"], "entry_time": [days[1], days[3]], "exit_time": [days[3], days[5]]}
    trades = ft.from_ledger(closed | {"entry_price": [9.9, 9.9], "exit_price": [10, 10]}, bars)
    assert set(ft.backtest(bars, trades, slots=1).orders["symbol"]) == {"A"}


def hourly(count=400):
    close = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.003, count)))
    opens = np.append(100, close[:-1])
    times = pl.Series([datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(count)])
    prices = {
        "open": opens,
        "high": np.maximum(opens, close),
        "low": np.minimum(opens, close),
        "close": close,
    }
    return pl.DataFrame({"time": times.dt.replace_time_zone("UTC"), **prices})


def reversals(bars):
    """Every 20 bars, one order closes the position and the next, a second later, opens the other side."""
    at = bars[20::20].with_columns(
        price=(pl.col("open") + pl.col("close")) / 2, quantity=pl.int_range(pl.len()) % 2 * 2 - 1
    )
    orders = [
        at[first:].select(pl.col("time") + timedelta(seconds=4 - first), "price", "quantity")
        for first in (0, 1)
    ]
    return pl.concat(orders).sort("time")


def test_a_fill_belongs_to_the_bar_that_it_came_in_and_a_reversal_has_one_time():
    bars = hourly()
    trades = ft.from_ledger(reversals(bars), bars)
    assert trades["entry_time"].equals(bars["time"][20::20])
    assert trades["time"].equals(bars["time"][19:-1:20])
    assert trades["exit_time"][:-1].equals(trades["entry_time"][1:])


@pytest.mark.parametrize(
    ("seconds", "prices", "expected"),
    [
        ((0, 7_200), (100, 101), ("open", "close")),
        ((3, 7_203), (100, 100), ("open", "open")),
        ((0, 7_200), (100.5, 99.5), ("inside", "inside")),
        ((1_800, 9_000), (100, 101), ("inside", "inside")),
        ((3_598, 9_000), (101, 100), ("close", "inside")),
        ((0, 5), (100.5, 100), ("inside", "inside")),
        ((0,), (100,), ("open", None)),
    ],
)
def test_a_fills_time_says_when_in_its_bar_it_came_or_else_its_price_does(seconds, prices, expected):
    bars = hourly(6).with_columns(open=100.0, high=102.0, low=99.0, close=101.0)
    times = [bars["time"][1] + timedelta(seconds=one) for one in seconds]
    fills = {"time": times, "quantity": [1, -1][: len(times)], "price": [float(one) for one in prices]}
    assert ft.from_ledger(fills, bars).select("entry_at", "exit_at").row(0) == expected
    assert ft.from_ledger(fills).select("entry_at", "exit_at").row(0) == (None, None)


def test_a_wrong_time_zone_is_found_from_the_prices():
    bars = hourly()
    local = reversals(bars).with_columns(
        pl.col("time").dt.convert_time_zone("Asia/Tokyo").dt.replace_time_zone(None)
    )
    with pytest.raises(ft.DataError, match=r"9h earlier.*time zone"):
        ft.from_ledger(local, bars)
    assert ft.from_ledger(local, bars, timezone="Asia/Tokyo").equals(ft.from_ledger(reversals(bars), bars))


def test_bars_that_are_dated_at_their_end_are_known_by_the_fills():
    bars = hourly()
    with pytest.warns(UserWarning, match="time is its end"):
        trades = ft.from_ledger(reversals(bars), bars.with_columns(pl.col("time") + timedelta(hours=1)))
    assert trades["bar"].equals(ft.from_ledger(reversals(bars), bars)["bar"])


def test_a_fill_before_the_open_is_decided_at_the_last_close_and_one_after_the_bars_is_skipped():
    bars = hourly().filter(pl.col("time").dt.hour().is_between(9, 15)).head(21)
    times = pl.Series([datetime(2024, 1, day, 8) for day in (2, 3, 4, 5)]).dt.replace_time_zone("UTC")
    with pytest.warns(UserWarning, match="Skipped 1 trade"):
        trades = ft.from_ledger({"time": times, "quantity": [1, -1, 1, -1], "price": [100] * 4}, bars)
    assert trades.select("bar", "barrier").rows() == [(6, "signal"), (None, "skipped")]


def test_fills_outside_their_bars_are_refused_unless_they_are_few():
    bars = hourly()
    fills = reversals(bars).with_row_index()

    def off(rows, factor):
        return fills.with_columns(price=pl.when(rows).then(pl.col("price") * factor).otherwise("price")).drop(
            "index"
        )

    with pytest.warns(UserWarning, match=r"row 5: a fill at .* 1 of 37 fills"):
        ft.from_ledger(off(pl.col("index") == 5, 1.05), bars)
    for wrong in (off(pl.col("index") == 5, 10), off(pl.col("index") >= 5, 1.05)):
        with pytest.raises(ft.DataError, match=r"row 5: a fill at .* outside"):
            ft.from_ledger(wrong, bars)


@pytest.mark.parametrize("closes", [[100, 100, 100, 25.5, 25.5, 26], [25, 25, 25, 25.5, 25.5, 26]])
def test_a_split_inside_a_trade_makes_no_short(closes):
    bars = {"close": closes, "adj_close": [25, 25, 25, 25.5, 25.5, 26]}
    fills = {"time": [1, 3, 4, 5], "quantity": [10, -40, 40, -40], "price": [100, 25.5, 25.5, 26]}
    with pytest.warns(UserWarning, match="4 for 1"):
        trades = ft.from_ledger(fills, bars)
    assert trades.select("side", "entry_price", "realized_profit").rows() == [(1, 25, 20), (1, 25.5, 20)]


def test_the_average_price_of_a_trade_that_was_built_up_need_not_lie_in_its_first_bar():
    closes = np.array([10.0, 10, 11, 12, 13, 14])
    bars = {"open": closes, "high": closes + 0.1, "low": closes - 0.1, "close": closes}
    trades = {
        "entry_time": [1, 2],
        "entry_price": [10, 12.5],
        "exit_time": [2, None],
        "exit_price": [11, None],
    }
    assert ft.from_ledger(trades, bars)["entry_price"].to_list() == [10, 12.5]
    with pytest.raises(ft.DataError, match="outside"):
        ft.from_ledger(trades | {"entry_price": [10, 15]}, bars)


def test_a_backtest_on_adjusted_bars_is_not_adjusted_again():
    bars = {"close": [100, 100, 95], "adj_close": [95, 95, 95]}
    assert (
        ft.from_ledger({"time": [1, 2], "quantity": [1, -1], "price": [95, 95]}, bars)["realized_return"][0]
        == 0
    )


def test_symbols_are_spelled_as_the_bars_do_and_those_without_bars_are_named():
    bars = {"time": [0, 1, 2], "symbol": ["ETH_BTC"] * 3, "close": [1, 1, 1]}
    fills = {"time": [1, 1], "symbol": ["eth/btc", "XYZ"], "quantity": [1, 1], "price": [1, 50]}
    with pytest.warns(UserWarning, match="no symbol XYZ"):
        trades = ft.from_ledger(fills, bars)
    assert trades.select("symbol", "barrier").rows() == [("ETH_BTC", "open"), ("XYZ", "skipped")]


@pytest.mark.parametrize("seed", range(20))
def test_the_profits_of_round_trips_add_up_to_the_cash_that_changed_hands(seed):
    random = np.random.default_rng(seed)
    quantity = random.integers(-5, 6, 60)
    quantity[-1] = -quantity[:-1].sum()
    price, fee = random.uniform(90, 110, 60), random.uniform(0, 1, 60) * (quantity != 0)
    fills = pl.DataFrame({"time": range(60), "quantity": quantity, "price": price, "fee": fee}).filter(
        quantity != 0
    )
    assert ft.from_ledger(fills)["realized_profit"].sum() == pytest.approx(
        -(quantity * price).sum() - fee.sum()
    )


def numbered(opens, closes):
    opens, closes = np.array(opens, float), np.array(closes, float)
    high, low = np.maximum(opens, closes) + 1, np.minimum(opens, closes) - 1
    return {"open": opens, "high": high, "low": low, "close": closes}


RISING = numbered([100, 100, 104, 108, 112, 116], [101, 103, 107, 111, 115, 119])


def test_a_position_that_scales_is_one_decision_in_a_list_of_fills_and_in_one_of_trades():
    fills = {"time": [1, 2, 3, 4], "quantity": [10, 20, -15, -15], "price": [100, 104, 108, 112]}
    lots = {"entry_time": [1, 2, 2], "entry_price": [100, 104, 104], "quantity": [10, 5, 15]}
    lots |= {"exit_time": [3, 3, 4], "exit_price": [108, 108, 112]}
    for ledger in (fills, lots):
        with warnings.catch_warnings(action="ignore"):
            (trade,) = ft.from_ledger(ledger, RISING).to_dicts()
        assert [tuple(one.values()) for one in trade["fills"]] == [
            (1, 100, 1, "open"),
            (2, 104, 2, "open"),
            (3, 108, -1.5, "open"),
            (4, 112, -1.5, "open"),
        ]
        assert [trade[name] for name in ("bar", "entry_price", "exit_time", "exit_price")] == [0, 100, 4, 110]
        assert (trade["realized_return"], trade["realized_profit"]) == pytest.approx((0.22, 220))
    with pytest.raises(ft.DataError, match="added to"):
        ft.from_ledger(ft.from_ledger(fills, RISING))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("more", "bars"), [({}, [0]), ({"account": ["a", "b"]}, [0, 1]), ({"side": [1, -1]}, [0, 1])]
)
def test_units_with_their_own_entries_and_exits_are_one_position_of_their_side_and_account(more, bars):
    lots = {"entry_time": [2, 1], "entry_price": [104, 100], "exit_time": [3, 4], "exit_price": [108, 112]}
    assert sorted(ft.from_ledger(lots | {"quantity": [1, 1]} | more, RISING)["bar"]) == bars


def test_trades_that_overlap_because_each_lasts_three_bars_stay_apart():
    bars = hourly(30)
    lots = bars.select(entry_time="time", entry_price="open", quantity=1)
    lots = lots.with_columns(exit_time=bars["time"].shift(-3), exit_price=bars["open"].shift(-3))
    assert len(ft.from_ledger(lots[1:-3], bars)) == 26


def test_the_pieces_of_one_order_are_one_entry():
    bars = hourly(6).with_columns(open=100.0, high=102.0, low=99.0, close=101.0)
    times = [bars["time"][1] + timedelta(seconds=one) for one in (600, 601, 7_000)]
    trades = ft.from_ledger({"time": times, "quantity": [1, 99, -100], "price": [100, 101, 102]}, bars)
    assert trades["entry_price"].to_list() == pytest.approx([100.99])
    assert "fills" not in trades.columns


@pytest.mark.parametrize("slippage", [0, 0.001])
def test_entries_on_the_close_are_decided_at_it_but_one_that_meets_it_by_chance_is_not(slippage):
    bars = hourly().with_columns(pl.col("high") + 0.2, pl.col("low") - 0.2)
    at = bars[10::10].with_columns(quantity=1 - pl.int_range(pl.len()) % 2 * 2)
    on_close = at.select("time", "quantity", price=pl.col("close") * (1 + slippage))
    assert ft.from_ledger(on_close, bars)["time"].equals(at["time"][::2])
    by_chance = pl.when(pl.int_range(pl.len()) == 4).then("close").otherwise("low")
    early = on_close.with_columns(pl.col("time") + timedelta(minutes=59, seconds=50))
    for ledger in (at.select("time", "quantity", price=by_chance), early):
        assert ft.from_ledger(ledger, bars)["time"].equals(bars["time"][9::20])


@pytest.mark.parametrize(
    ("side", "prices", "expected"),
    [(1, (100, 108), (0.08, -0.01)), (-1, (100, 111), (0.01, -0.12)), (1, (102, 109), (7 / 102, 0))],
)
def test_excursions_count_only_the_prices_that_a_trade_surely_saw(side, prices, expected):
    trades = ft.from_ledger({"time": [1, 3], "quantity": [side, -side], "price": prices}, RISING)
    assert trades.select("max_favorable", "max_adverse").row(0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("more", "paid"), [({"fee": [2]}, 2), ({"pnl": [37]}, 3), ({"fee": [2], "pnl": [37]}, 3)]
)
def test_a_trade_pays_the_fees_that_its_list_names_or_its_profit_shows(more, paid):
    lot = {"entry_time": [1], "entry_price": [100], "exit_time": [2], "exit_price": [104], "quantity": [10]}
    assert ft.from_ledger(lot | more, RISING)["fee_rate"].to_list() == pytest.approx([paid / 2040])
    assert "fee_rate" not in ft.from_ledger(lot | {"pnl": [40]}, RISING).columns


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_fees_inside_the_profits_of_contracts_are_found():
    entries, exits = np.array([100, 104, 108, 112]), np.array([103, 103, 112, 111])
    lots = {
        "entry_time": [1, 2, 3, 4],
        "exit_time": [1, 2, 3, 4],
        "entry_price": entries,
        "exit_price": exits,
    }
    trades = ft.from_ledger(lots | {"quantity": [1] * 4, "pnl": 50.0 * (exits - entries) - 4}, RISING)
    assert trades["fee_rate"].to_numpy() * 50 * (entries + exits) == pytest.approx([4] * 4)


def test_a_lists_stops_are_used_unless_they_were_moved():
    lots = {"entry_time": [1, 3], "entry_price": [100, 108], "exit_time": [2, 4], "exit_price": [104, 112]}
    assert ft.from_ledger(lots | {"S / L": [97, 0]}, RISING)["stop_distance"].to_list() == [3, None]
    fills = {"time": [1, 2, 3], "quantity": [1, 1, -2], "price": [100, 104, 108], "stop loss": [97, 101, 101]}
    assert ft.from_ledger(fills, RISING)["stop_distance"].to_list() == [3]
    with pytest.warns(UserWarning, match="stops"):
        assert "stop_distance" not in ft.from_ledger(lots | {"S / L": [97, 110]}, RISING).columns


@pytest.mark.parametrize("symbol", [{}, {"symbol": ["NQ"] * 6}, {"symbol": ["NQ=F"] * 6}])
def test_contracts_find_their_markets_bars_and_keep_their_own_positions(symbol):
    fills = {"time": [1, 2, 3, 4], "symbol": ["NQ 03-24", "NQ 06-24"] * 2, "quantity": [1, -1, -1, 1]}
    trades = ft.from_ledger(fills | {"price": [100, 104, 108, 112]}, RISING | symbol)
    assert trades.select("bar", "realized_profit").rows() == [(0, 160), (1, -160)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("action", "after", "sold", "profit"),
    [({"split": 1.1}, 100 / 1.1, 11, 0), ({"dividend": 5}, 95, 10, -50), ({"roll": 8}, 108, 10, 80)],
)
def test_a_declared_action_within_a_trade_neither_gains_nor_loses(action, after, sold, profit):
    days = [date(2024, 1, day) for day in range(1, 6)]
    bars = pl.DataFrame({"time": days, "close": [100.0, 100, 100, after, after]})
    fills = {"time": [days[1], days[4]], "quantity": [10, -sold], "price": [100.0, after]}
    trades = ft.from_ledger(fills, bars, actions=pl.DataFrame({"time": days[3]} | action))
    assert trades.select("realized_return", "realized_profit").rows() == [pytest.approx((0, profit))]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("roll", [8, -19.9, -25])
def test_the_fills_of_a_future_that_reaches_zero_follow_its_rolls(roll):
    days = [date(2024, 1, day) for day in range(1, 8)]
    closes = np.array([20, 20, 21, 21 + roll, 23 + roll, -1, 2.0])
    bars = pl.DataFrame(
        {"time": days, "open": closes, "high": closes + 1, "low": closes - 1, "close": closes}
    )
    given = {"bars": bars, "actions": pl.DataFrame({"time": days[3], "roll": roll})}
    fills = pl.DataFrame({"time": [days[1], days[4]], "quantity": [10, -10], "price": closes[[1, 4]]})
    trades = ft.from_ledger(fills, **given)
    assert trades.select("entry_price", "realized_return").row(0) == pytest.approx((20 + roll, 0.15))


def test_fills_that_stand_off_their_bars_by_no_ratio_of_whole_shares_ask_for_actions():
    with pytest.raises(ft.DataError, match=r"1\.59.*actions"):
        ft.from_ledger({"time": [1, 2], "quantity": [1, -1], "price": [159, 159]}, {"close": [100] * 3})
