import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from portfolio.plain_portfolio import (
    PlainPortfolio,
    account_of,
    awkward_market,
    rules_of,
    run,
    trades_of,
    varied_trades,
)

import firsttouch as ft
from firsttouch.portfolio import AccountState, Rules, open_market, prepare_trades, run_portfolio


@pytest.mark.parametrize("with_account", [False, True])
@pytest.mark.parametrize("seed", [*range(30), *range(100, 104), *range(105, 109), *range(110, 114)])
def test_orders_equity_and_signal_counts_match_a_plain_portfolio(seed, with_account):
    bars = awkward_market(seed)
    account, trades = account_of(bars, seed) if with_account else {}, trades_of(bars, seed)
    if seed >= 100:
        account = {name: value for name, value in account.items() if name not in ("risk", "max_sector")}
        trades = varied_trades(bars, seed)
    result = run(bars, seed, trades, **account)
    plain = PlainPortfolio(bars, trades, **rules_of(seed), **account)
    assert len(plain.orders) > 20
    assert_frame_equal(
        result.orders, pl.DataFrame(plain.orders, result.orders.schema, orient="row"), rel_tol=1e-8
    )
    np.testing.assert_allclose(result.equity["equity"], plain.equity, rtol=1e-10)
    assert {name: count for name, count in result.signal_counts.items() if count} == +plain.outcomes
    assert sum(result.signal_counts.values()) == len(trades)
    assert result.positions["profit"].sum() == pytest.approx(result.values[-1] - 100_000)


def rebuilt_equity(bars, orders):
    cash, held, closes, equity = 100_000, {}, {}, []
    for (now,), day in bars.sort("time").group_by("time", maintain_order=True):
        closes.update(zip(day["symbol"], day["close"], strict=True))
        for _, symbol, quantity, price, fee in orders.filter(time=now).rows():
            cash -= quantity * price + fee
            held[symbol] = held.get(symbol, 0) + quantity
        equity.append(cash + sum(held[symbol] * closes[symbol] for symbol in held))
    return equity


def sizing_of(seed):
    """The ways of sizing that the plain portfolio lacks."""
    return ({}, {"allocation": "hrp"}, {"max_net": 0.15}, {"volatility_target": 0.1})[seed // 2 % 4]


@pytest.mark.parametrize("seed", range(16))
def test_the_books_balance(seed):
    bars = awkward_market(seed)
    result = run(bars, seed, borrow_rate=0, **sizing_of(seed))
    np.testing.assert_allclose(result.values, rebuilt_equity(bars, result.orders))
    assert result.positions["profit"].sum() == pytest.approx(result.values[-1] - 100_000)
    assert result.summary["fees"] == pytest.approx(result.orders["fee"].sum())
    assert result.summary["orders"] == len(result.orders)


@pytest.mark.parametrize("seed", range(5))
def test_a_position_earns_its_trades_return(seed):
    bars = awkward_market(seed)
    positions = run(bars, seed, slippage=0, replace=False).positions
    names = ["symbol", "entry_time", "entry_price", "exit_time", "exit_price", "realized_return"]
    assert_frame_equal(positions[names], trades_of(bars, seed)[positions["trade"]][names], abs_tol=1e-12)


@pytest.mark.parametrize("seed", range(16))
def test_cutting_off_later_bars_changes_nothing_earlier(seed):
    bars, settings = awkward_market(seed), {"fractional": None, **sizing_of(seed)}
    if seed % 3 == 0:
        settings |= account_of(bars, seed) | {"slots": 8, "maintenance_margin": 0.01}
    whole = run(bars, seed, **settings)
    # Bars that end ten days into a halt cannot tell it from a delisting.
    for last in whole.times[15::11]:
        early = pl.col("time") <= last
        cut = run(bars.filter(early), seed, **settings)
        assert_frame_equal(cut.orders, whole.orders.filter(early), check_exact=True)
        assert_frame_equal(cut.equity, whole.equity.filter(early), check_exact=True)
        ended = run(bars, seed, **settings, end=last)
        assert_frame_equal(cut.next_orders.drop("trade"), ended.next_orders.drop("trade"))


def accounts_so_far(seed):
    """For some closes: trades prepared up to it, with their size, rank and rules, and the backtest until then."""
    bars = awkward_market(seed)
    settings = rules_of(seed) | sizing_of(seed) | (account_of(bars, seed) if seed % 3 == 0 else {})
    settings["risk_free"] = 0.05
    tables = {name: settings.pop(name, None) for name in ("instruments", "funding")}
    trades = trades_of(bars, seed) if seed < 100 else varied_trades(bars, seed).drop("weight")
    given = (trades["size"], trades["rank"], Rules(**settings))
    for last in bars["time"].unique().sort()[25::4]:
        prepared = prepare_trades(open_market(bars, end=last, **tables), trades)
        yield prepared, given, run_portfolio(prepared, *given)


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 6, 7, 8, 12, 13, 21])
def test_a_decision_from_given_holdings_is_the_backtests_own(seed):
    orders, names = 0, ["symbol", "quantity", "position", "when"]
    for prepared, given, own in accounts_so_far(seed):
        live = run_portfolio(prepared, *given, state=AccountState(own.times[-1], own.cash, own.holdings))
        assert_frame_equal(live.next_orders[names], own.next_orders[names], check_row_order=False)
        assert live.values[-1] == pytest.approx(own.values[-1])
        orders += len(live.next_orders)
    assert orders > 10


@pytest.mark.parametrize("seed", [*range(32), *range(100, 110)])
def test_a_backtest_that_goes_on_from_its_state_is_the_whole_one(seed):
    accounts = list(accounts_so_far(seed))
    prepared, given, whole = accounts[-1]
    for shorter, _, before in accounts:
        again, later = (run_portfolio(one, *given, state=before.state) for one in (shorter, prepared))
        assert_frame_equal(again.next_orders, before.next_orders)
        assert_frame_equal(again.state.positions, before.state.positions)
        np.testing.assert_allclose(later.values, whole.values[len(before.values) - 1 :], rtol=1e-12)
        since = pl.col("time") > before.state.time
        assert_frame_equal(later.orders.filter(since), whole.orders.filter(since))
        assert_frame_equal(later.next_orders, whole.next_orders)
        assert_frame_equal(later.state.positions, whole.state.positions)
        assert later.state.cash == pytest.approx(whole.state.cash)


def test_a_state_finds_its_trades_in_another_table():
    bars = awkward_market(1)
    trades, rules = trades_of(bars, 1), Rules(slots=3, fractional=True)
    whole = run_portfolio(prepare_trades(open_market(bars), trades), rules=rules)
    state = run_portfolio(prepare_trades(open_market(bars, end=whole.times[40]), trades), rules=rules).state
    prepared = prepare_trades(open_market(bars, start=state.time), trades.reverse())
    np.testing.assert_allclose(run_portfolio(prepared, rules=rules, state=state).values, whole.values[40:])


@pytest.mark.parametrize("seed", [4, 9, 14, 19, 24])
def test_orders_at_the_signals_close_take_the_state_to_the_next_holdings(seed):
    for _, _, result in accounts_so_far(seed):
        changes = pl.concat(one["symbol", "quantity"] for one in (result.state.positions, result.next_orders))
        held = changes.group_by("symbol").sum().filter(pl.col("quantity").abs() > 1e-9)
        assert_frame_equal(held, result.next_holdings["symbol", "quantity"], check_row_order=False)
        later = result.next_orders.filter(when="next open")
        assert later.is_empty() or (result.rules.max_volume < 0.1 and set(later["reason"]) == {"exit"})


def test_next_orders_are_filled_at_the_next_open():
    bars = ft.simulate(symbols=15, bars=200, seed=1)
    signals = ft.primary_signals(bars, "macd-rsi")
    trades = ft.triple_barrier(bars, signals["side"], exits=signals["exit"])
    whole, names = ft.backtest(bars, trades, slots=3), ["symbol", "quantity"]
    assert len(whole.orders) > 30
    for today, tomorrow in zip(whole.times[100:150], whole.times[101:151], strict=True):
        decided = ft.backtest(bars, trades, slots=3, end=today).next_orders
        assert decided[names].rows() == whole.orders.filter(time=tomorrow)[names].rows()


@pytest.mark.parametrize("seed", [0, 3, 4, 6, 9])
def test_trades_that_do_not_say_when_they_filled_give_the_same_account(seed):
    bars = awkward_market(seed)
    trades, account = trades_of(bars, seed), account_of(bars, seed)
    told, inferred = (
        ft.backtest(bars, one, **account) for one in (trades, trades.drop("entry_at", "exit_at"))
    )
    assert_frame_equal(told.positions, inferred.positions)


def test_a_long_run_keeps_every_fill():
    close = 100 + np.random.default_rng(0).random(300_001)
    bars, times = {"close": close}, np.arange(0, 300_000, 2)
    trades = {"time": times, "entry_time": times, "entry_price": close[times]}
    trades |= {"exit_time": times + 1, "exit_price": close[times + 1]}
    result = ft.backtest(bars, trades, fee_rate=0, slippage=0)
    np.testing.assert_array_equal(result.orders["price"], close[:-1])
    assert result.values[-1] == pytest.approx(100_000 * np.prod(close[times + 1] / close[times]))
