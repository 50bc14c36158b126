import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from portfolio.plain_portfolio import awkward_market, plain_backtest, rules_of, run, trades_of

import firsttouch as ft
from firsttouch.portfolio import Rules, decide_last_close, open_market, prepare_trades


@pytest.mark.parametrize("seed", range(30))
def test_orders_and_equity_match_a_plain_portfolio(seed):
    bars = awkward_market(seed)
    trades, result = trades_of(bars, seed), run(bars, seed)
    orders, equity = plain_backtest(bars, trades, trades["size"], trades["rank"], **rules_of(seed))
    assert len(orders) > 20
    assert_frame_equal(result.orders, pl.DataFrame(orders, result.orders.schema, orient="row"), rel_tol=1e-9)
    np.testing.assert_allclose(result.equity["equity"], equity, rtol=1e-10)


def rebuilt_equity(bars, orders, borrow_rate):
    """Cash and holdings from the orders, less what open shorts owe: the order that closes one pays it."""
    cash, held, owed, closes, equity, before = 100_000, {}, {}, {}, [], None
    for (now,), day in bars.sort("time").group_by("time", maintain_order=True):
        for symbol, quantity in held.items():
            owed[symbol] -= min(quantity, 0) * closes[symbol] * borrow_rate * (now - before).days / 365.25
        closes.update(zip(day["symbol"], day["close"], strict=True))
        for _, symbol, quantity, price, fee in orders.filter(time=now).rows():
            cash -= quantity * price + fee
            held[symbol], owed[symbol] = held.get(symbol, 0) + quantity, 0
        equity.append(cash + sum(held[symbol] * closes[symbol] - owed[symbol] for symbol in held))
        before = now
    return equity


@pytest.mark.parametrize("allocation", ["slots", "hrp"])
@pytest.mark.parametrize("seed", range(5))
def test_the_books_balance(seed, allocation):
    bars = awkward_market(seed)
    result = run(bars, seed, allocation=allocation)
    np.testing.assert_allclose(result.values, rebuilt_equity(bars, result.orders, result.rules.borrow_rate))
    assert result.positions["profit"].sum() == pytest.approx(result.values[-1] - 100_000)
    assert result.summary["fees"] == pytest.approx(result.orders["fee"].sum())
    assert result.summary["orders"] == len(result.orders)


@pytest.mark.parametrize("seed", range(5))
def test_a_position_earns_its_trades_return(seed):
    bars = awkward_market(seed)
    positions = run(bars, seed, slippage=0).positions
    names = ["symbol", "entry_time", "entry_price", "exit_time", "exit_price", "realized_return"]
    assert_frame_equal(positions[names], trades_of(bars, seed)[positions["trade"]][names], abs_tol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_cutting_off_later_bars_changes_nothing_earlier(seed):
    bars, allocation = awkward_market(seed), ("slots", "hrp")[seed % 3 == 1]
    whole = run(bars, seed, allocation=allocation, fractional=None)
    for last in whole.times[24::5]:
        early = pl.col("time") <= last
        cut = run(bars.filter(early), seed, allocation=allocation, fractional=None)
        assert_frame_equal(cut.orders, whole.orders.filter(early), check_exact=True)
        assert_frame_equal(cut.equity, whole.equity.filter(early), check_exact=True)
        ended = run(bars, seed, allocation=allocation, fractional=None, end=last)
        assert_frame_equal(cut.next_orders.drop("trade"), ended.next_orders.drop("trade"))


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 7, 8])
def test_a_decision_from_given_holdings_is_the_backtests_own(seed):
    bars, allocation = awkward_market(seed), ("slots", "hrp")[seed % 3 == 1]
    trades, orders = trades_of(bars, seed), 0
    rules = Rules(**rules_of(seed), allocation=allocation)
    for last in bars["time"].unique().sort()[25:85:2]:
        own = ft.backtest(bars, trades, size=trades["size"], rank=trades["rank"], end=last, **vars(rules))
        today = trades.filter(time=last)
        prepared = prepare_trades(open_market(bars, end=last), today)
        live = decide_last_close(
            prepared, today["size"], today["rank"], rules, holdings=own.holdings, cash=own.cash
        )
        assert_frame_equal(live.next_orders.drop("trade"), own.next_orders.drop("trade"), rel_tol=1e-12)
        orders += len(live.next_orders)
    assert orders > 10


def test_next_orders_are_filled_at_the_next_open():
    bars = ft.simulate(symbols=15, bars=200, seed=1)
    signals = ft.primary_signals(bars, "macd-rsi")
    trades = ft.triple_barrier(bars, signals["side"], exits=signals["exit"])
    whole, names = ft.backtest(bars, trades, slots=3), ["symbol", "quantity"]
    assert len(whole.orders) > 30
    for today, tomorrow in zip(whole.times[100:150], whole.times[101:151], strict=True):
        decided = ft.backtest(bars, trades, slots=3, end=today).next_orders
        assert decided[names].rows() == whole.orders.filter(time=tomorrow)[names].rows()


@pytest.mark.filterwarnings("ignore")
def test_one_symbol_matches_backtesting_py():
    import backtesting

    bars = ft.simulate(symbols=1, bars=600, seed=3)
    signals = ft.primary_signals(bars, "macd")
    enter, leave = signals["side"].to_numpy() == 1, signals["exit"].to_numpy()

    class Macd(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            bar = len(self.data) - 1
            if self.position and leave[bar]:
                self.position.close()
            elif not self.position and enter[bar]:
                self.buy(size=int(self.equity / 2 / self.data.Close[-1]))

    frame = bars.drop("symbol").to_pandas().set_index("time").rename(columns=str.title)
    theirs = backtesting.Backtest(frame, Macd, cash=100_000).run()
    ours = ft.backtest(frame, ft.triple_barrier(frame, enter, exits=leave), size=0.5, fee_rate=0)
    closed, fills = ours.positions.dropna(), theirs["_trades"]
    assert len(closed) == len(fills) > 5
    for own, other in {"quantity": "Size", "entry_price": "EntryPrice", "exit_price": "ExitPrice"}.items():
        np.testing.assert_allclose(closed[own], fills[other])
    assert list(closed["exit_time"]) == list(fills["ExitTime"])
    np.testing.assert_allclose(ours.equity["equity"], theirs["_equity_curve"]["Equity"])
