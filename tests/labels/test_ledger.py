from datetime import date, datetime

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
                (self.sell if self.position.is_long else self.buy)(size=5)

    theirs = Backtest(GOOG[:100], Flip, commission=0.001, exclusive_orders=True).run()["_trades"]
    trades = ft.from_ledger(theirs.drop(columns="PnL"), GOOG)
    assert set(trades["side"]) == {1, -1}
    assert trades["realized_profit"].tolist() == pytest.approx(theirs["PnL"].tolist())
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
    trades = ft.from_ledger(closed | {"entry_price": [10, 10], "exit_price": [10, 10]}, bars)
    assert set(ft.backtest(bars, trades, slots=1).orders["symbol"]) == {"A"}
