"""Nothing fills on a bar without volume, or at an open that nobody traded at."""

import numpy as np
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.bars.opens import notes_on_opens, untrue_opens
from firsttouch.bars.volumes import untraded_bars

LAST_CLOSE = pl.col("close").shift().over("symbol")
COPIED = {"open": LAST_CLOSE.fill_null(pl.col("open"))}
FLAWS = {
    "nine opens in ten are blank": {"open": pl.when(pl.int_range(pl.len()) % 10 == 0).then("open")},
    "one symbol has opens": {"open": pl.when(symbol="S00").then("open")},
    "the open is the last close": COPIED,
    "the copy is moved into the range": {"open": LAST_CLOSE.clip("low", "high").fill_null(pl.col("open"))},
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_bid_ask_bounce_is_no_edge(flaw):
    bars = ft.simulate(20, 600, bounce=0.02, drift=0).with_columns(**FLAWS[flaw])
    against_the_move = bars.select((LAST_CLOSE - pl.col("close")).sign()).to_series()

    def edge(entry):
        trades = ft.triple_barrier(bars, against_the_move, horizon=2, entry=entry)
        return trades.filter(pl.col("bar") > 150)["realized_return"].mean()

    assert edge("close") > 0.003
    with pytest.warns(UserWarning, match="fill at their close"):
        assert abs(edge("next")) < 0.001


def test_a_market_that_opens_at_its_last_close_and_does_not_bounce_fills_there():
    bars = ft.simulate(20, 600).with_columns(**COPIED)
    entries = ft.triple_barrier(bars, horizon=1)["entry_price"]
    assert (entries == bars["close"]).all()
    assert len(notes_on_opens(as_bars(bars))) == 1


@pytest.mark.parametrize("share", [0.4, 0.6, 0.79, 0.81])
def test_copies_of_bouncing_closes_are_found_however_many_they_are(share):
    copy = pl.Series(np.random.default_rng(0).random(30_000) < share)
    opens = pl.when(copy).then(COPIED["open"]).otherwise("open")
    bars = as_bars(ft.simulate(30, 1000, bounce=0.02).with_columns(open=opens))
    untrue, late = untrue_opens(bars), bars.bar_numbers() > 400
    assert untrue[late & copy.to_numpy()].all()
    assert untrue[~copy.to_numpy()].mean() < 0.05


def test_opens_that_equal_a_bouncing_close_by_chance_are_used():
    random = np.random.default_rng(0)
    true = 50 + random.normal(0, 0.1, (3000, 50)).cumsum().reshape(3000, 50)
    trades = 100 + np.floor(true) + random.integers(0, 2, true.shape)
    prices = {"open": trades[:, 0], "high": trades.max(1), "low": trades.min(1), "close": trades[:, -1]}
    assert (prices["open"][1:] == prices["close"][:-1]).mean() > 0.4
    assert untrue_opens(as_bars(prices)) is None


def test_later_bars_change_no_judgement_of_an_open_or_a_volume():
    volume = pl.col("volume") * (np.random.default_rng(0).random(1500) < 0.3)
    bars = as_bars(ft.simulate(5, 300, bounce=0.02).with_columns(**COPIED, volume=volume))
    for judge in (untrue_opens, untraded_bars):
        whole = judge(bars)
        assert 0.1 < whole.mean() < 0.9
        for count in range(20, 300, 20):
            kept = bars.bar_numbers() < count
            early = judge(bars.filter(kept))
            assert not whole[kept].any() if early is None else (early == whole[kept]).all()


def test_orders_wait_for_a_bar_with_volume():
    prices = [10, 11, 12, 13, 14, 15]
    bars = {"open": prices, "close": np.add(prices, 0.5), "volume": [5, 0, 5, 0, 0, 5]}
    trade = ft.triple_barrier(bars, horizon=3).select("entry_time", "entry_price", "exit_time", "exit_price")
    assert trade.row(0) == (2, 12, 5, 15.5)
    assert ft.triple_barrier(bars, profit=0.1).select("exit_time", "exit_price").row(0) == (5, 15)


@pytest.mark.parametrize(
    "volume",
    [
        [0] * 200,
        [None] * 199 + [0],
        [9, None] * 100,
        [9] * 50 + [0] * 150,
        [0] * 150 + [9] * 50,
        ([9] + [0] * 19) * 10,
    ],
    ids=["none", "blank", "partly blank", "no longer reported", "reported of late", "reported now and then"],
)
def test_an_index_or_currency_trades_without_volume(volume):
    bars = ft.simulate(1, 200).with_columns(volume=pl.Series(volume, dtype=pl.Float64))
    assert (ft.triple_barrier(bars, horizon=1)["bars_held"][100:-1] == 1).all()


def test_a_thin_stock_does_not_trade_on_its_stale_bars():
    bars = {"close": np.repeat(np.arange(1.0, 6), 100), "volume": ([9] + [0] * 99) * 5}
    trades = ft.triple_barrier(bars, horizon=1, entry="next")
    assert set(trades["entry_time"].drop_nulls()) == {100, 200, 300, 400}
