import numpy as np
import polars as pl
import pytest
from portfolio.plain_portfolio import closes, hand_made

import firsttouch as ft
from firsttouch.portfolio import Rules, decide_last_close, open_market, prepare_trades

FLAT = [100] * 5


def fills(bars, trades, **settings):
    result = ft.backtest(bars, trades, **{"slots": 1, "fee_rate": 0} | settings)
    return result.orders.select("time", "symbol", "quantity").rows()


def held_from(symbol, time):
    return (symbol, time, 1, time + 1, 100, None, None, "open")


def test_a_pending_sale_frees_its_slot_and_its_cash():
    trades = hand_made(("A", 0, 1, 1, 100, 3, 100, "signal"), held_from("B", 2))
    assert fills(closes(A=FLAT, B=FLAT), trades) == [(1, "A", 1000), (3, "A", -1000), (3, "B", 1000)]


@pytest.mark.parametrize("barrier", ["stop", "ledger", None])
def test_an_exit_that_nobody_knew_of_frees_nothing_the_close_before(barrier):
    trades = hand_made(("A", 0, 1, 1, 100, 3, 100, barrier), held_from("B", 2))
    assert fills(closes(A=FLAT, B=FLAT), trades) == [(1, "A", 1000), (3, "A", -1000)]


def test_a_symbol_that_is_being_sold_is_not_bought_at_that_open():
    trades = hand_made(("A", 0, 1, 1, 100, 3, 100, "signal"), held_from("A", 2), held_from("A", 3))
    assert fills(closes(A=FLAT), trades) == [(1, "A", 1000), (3, "A", -1000), (4, "A", 1000)]


def test_entering_at_the_close_follows_that_closes_exits_and_gets_no_notice_of_the_next():
    early, on_time = ((name, time, 1, time, 100, None, None, "open") for name, time in (("B", 1), ("C", 2)))
    trades = hand_made(("A", 0, 1, 0, 100, 2, 100, "signal"), early, on_time)
    assert fills(closes(A=FLAT, B=FLAT, C=FLAT), trades) == [(0, "A", 1000), (2, "A", -1000), (2, "C", 1000)]


def test_an_order_waits_for_its_symbols_next_bar_and_holds_its_slot():
    trades = hand_made(("A", 0, 1, 3, 100, None, None, "open"), held_from("B", 1))
    assert fills(closes(A=[100, None, None, 100, 100], B=FLAT), trades) == [(3, "A", 1000)]


def test_an_order_for_a_delisted_symbol_lapses_when_that_is_known():
    trades = hand_made(("A", 0, 1, None, None, 2, None, "delisted"), held_from("B", 1), held_from("B", 2))
    assert fills(closes(A=[100], B=FLAT), trades) == [(3, "B", 1000)]


def test_a_skipped_trade_takes_no_slot():
    trades = hand_made(("A", 0, 1, None, None, None, None, "skipped"), held_from("B", 0))
    assert fills(closes(A=FLAT, B=FLAT), trades) == [(1, "B", 1000)]


@pytest.mark.parametrize(
    ("rank", "bought"), [([1, 2, 3], "B"), ([5, 5, 5], "A"), ([-9, None, None], "C"), (None, "B")]
)
def test_the_slot_goes_to_the_best_rank_then_by_name(rank, bought):
    bars = closes(C=FLAT, A=FLAT, B=FLAT).with_columns(volume=1 + (pl.col("symbol") == "B"))
    trades = hand_made(*(held_from(name, 0) for name in "CAB"))
    assert fills(bars, trades, rank=rank) == [(1, bought, 1000)]


def test_the_default_rank_ignores_later_dividends():
    bars = closes(A=[99] * 5, B=FLAT).with_columns(adj_close=pl.Series([99.0] * 5 + [50.0] * 5))
    assert fills(bars, hand_made(held_from("A", 0), held_from("B", 0)))[0][1] == "B"


@pytest.mark.parametrize(("size", "quantity"), [([True], 1000), ([0.25], 250), ([False], 0), ([None], 0)])
def test_a_size_is_a_share_of_the_slot(size, quantity):
    assert sum(row[2] for row in fills(closes(A=FLAT), hand_made(held_from("A", 0)), size=size)) == quantity


def test_a_share_that_costs_more_than_the_slot_passes_it_on():
    trades = hand_made(held_from("A", 0), held_from("B", 0))
    assert fills(closes(A=[2e5] * 5, B=FLAT), trades, fractional=False) == [(1, "B", 1000)]


def test_a_gap_may_overdraw_and_then_nothing_is_bought():
    trades = hand_made(("A", 0, 1, 1, 250, None, None, "open"), held_from("B", 1))
    result = ft.backtest(closes(A=[100, 250, 250], B=FLAT), trades, slots=2, fee_rate=0)
    assert (result.cash, len(result.orders)) == (-25_000, 1)


def test_a_short_reserves_its_full_value():
    trades = hand_made(("A", 0, -1, 1, 100, None, None, "open"), held_from("B", 2))
    assert fills(closes(A=[100, 100, 140], B=FLAT), trades, slots=2) == [(1, "A", -500), (3, "B", 100)]


def test_zero_equity_closes_everything_and_ends_the_run():
    trades = hand_made(("A", 0, -1, 1, 100, 4, 50, "time"), held_from("A", 3))
    result = ft.backtest(closes(A=[100, 100, 210, 90, 50]), trades, fee_rate=0)
    assert result.ruined
    assert result.orders.select("time", "quantity", "price").rows() == [(1, -1000, 100), (2, 1000, 210)]
    assert result.values.tolist() == [100_000, 100_000, -10_000, -10_000, -10_000]
    assert result.returns.tolist() == [0, -1, 0, 0]
    assert result.exposure["exposure"].to_list() == [0, 1, 0, 0, 0]
    assert "Zero equity" in repr(result)


@pytest.mark.parametrize(
    ("price", "settings", "fee"),
    [
        (100, {}, 5),
        (1000, {}, 1),
        (0.5, {"fractional": False}, 500),
        (100, {"fractional": True}, 10),
        (100, {"fractional": True, "fee_per_share": 0.02}, 20),
        (100, {"fee_rate": 0.001}, 100),
    ],
)
def test_fees(price, settings, fee):
    trades = hand_made(("A", 0, 1, 1, price, None, None, "open"))
    assert ft.backtest(closes(A=[price] * 3), trades, **settings).summary["fees"] == pytest.approx(fee)


def test_the_costs_are_stated():
    assert Rules(fractional=True, slippage=0.0005, borrow_rate=0.03).costs == (
        "Fractional units cost 0.01% of the order; slippage is 0.05% a fill; shorts pay 3% a year to borrow."
    )


def test_risk_parity_gives_the_calm_symbol_more():
    moves = np.random.default_rng(0).standard_normal((2, 300)) * [[0.01], [0.02]]
    prices = 100 * np.cumprod(1 + moves, axis=1)
    trades = hand_made(
        *((name, 280, 1, 280, p[280], None, None, "open") for name, p in zip("AB", prices, strict=True))
    )
    bars = closes(A=prices[0], B=prices[1])
    orders = ft.backtest(bars, trades, slots=4, fractional=True, allocation="hrp").orders.sort("symbol")
    inverse = 1 / (moves[:, 29:281] ** 2).mean(axis=1)
    np.testing.assert_allclose(orders["quantity"] * orders["price"], 50_000 * inverse / inverse.sum())


@pytest.mark.parametrize(
    ("holdings", "cash", "message"),
    [
        ({"symbol": ["Z"], "quantity": [1]}, 1, "Z is held, but has no bar"),
        ({"symbol": ["A", "A"], "quantity": [1, 2]}, 1, "A is in the holdings more than once"),
        ({"symbol": ["A"], "quantity": [None]}, 1, "Row 0 of the holdings has no quantity"),
        ({"symbol": ["A"], "quantity": [-5]}, 1, "no equity"),
    ],
)
def test_impossible_holdings_are_refused(holdings, cash, message):
    prepared = prepare_trades(open_market(closes(A=FLAT, B=FLAT)), hand_made(held_from("B", 4)))
    with pytest.raises(ft.DataError, match=message):
        decide_last_close(prepared, None, None, Rules(), holdings=holdings, cash=cash)
