"""The market that is declared or assumed, and the fees and units that follow from it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from portfolio.plain_portfolio import closes, hand_made, held_from

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.portfolio import open_market
from firsttouch.portfolio.asset_class import priced_in_coins

DAYS = pl.date_range(date(2024, 1, 1), date(2024, 3, 1), eager=True)
COIN = pl.DataFrame({"time": DAYS, "symbol": "A", "close": 100.0 + np.arange(len(DAYS))})
FILLED = COIN.with_columns(pl.when(DAYS.dt.weekday() < 6).then("close").forward_fill(), symbol=pl.lit("B"))


def rates(bars, names, **settings):
    orders = ft.backtest(bars, hand_made(*(held_from(name, 0) for name in names)), **settings).orders
    return (
        orders.sort("symbol")
        .select(pl.col("fee") / pl.col("quantity") / pl.col("price"))
        .to_series()
        .to_list()
    )


@pytest.mark.parametrize(
    ("name", "market"),
    [
        *((name, "currencies") for name in ("EUR/USD", "EURUSD=X", "USDCHF", "usd_try")),
        *((name, "crypto") for name in ("BTC/USDT", "EURUSDT", "ETH-USD", "ADA/BTC", "SOL/USDT:USDT")),
        *((name, "shares") for name in ("IBM", "BRK/B", "GBTC", "bitstamp_btc")),
    ],
)
def test_a_name_that_is_written_as_a_pair_says_its_market(name, market):
    assert open_market(closes(**{name: [1, 1]})).asset_classes(None).tolist() == [market]


def test_only_a_pair_is_priced_in_coins():
    names = ["ADA/BTC", "ADABTC", "ADA_ETH", "bitstamp_btc", "BITSTAMP_BTC", "GBTC", "BTC"]
    assert [name for name in names if priced_in_coins(as_bars(closes(**{name: [1, 1]})))] == names[:3]


def test_a_share_whose_weekends_are_filled_in_is_no_coin():
    assert open_market(pl.concat([COIN, FILLED])).asset_classes(None).tolist() == ["crypto", "shares"]


@pytest.mark.parametrize(
    ("market", "rate"), [("shares", 0.0001), ("crypto", 0.001), ("currencies", 0.00005), ("futures", 0.0002)]
)
def test_a_declared_market_overrides_the_name(market, rate):
    assert rates(closes(BTCUSDT=[100] * 3), ["BTCUSDT"], market=market) == pytest.approx([rate])


def test_instruments_declare_the_markets_of_a_mixed_panel():
    bars = closes(A=[100] * 3, B=[100] * 3, C=[100] * 3).with_columns(volume=10**6)
    instruments = {"A": {"market": "Crypto"}, "B": {"market": "shares"}, "C": {"market": None}}
    assert rates(bars, "ABC", instruments=instruments, market="currencies") == pytest.approx(
        [1e-3, 1e-4, 5e-5]
    )
    orders = ft.backtest(
        bars, hand_made(held_from("A", 0), held_from("B", 0)), instruments=instruments
    ).orders
    assert (orders.sort("symbol")["quantity"] % 1 == 0).to_list() == [False, True]


def test_an_unknown_market_is_refused():
    bars, trades = closes(A=[100] * 3), hand_made(held_from("A", 0))
    with pytest.raises(ft.SettingError, match="currencies"):
        ft.backtest(bars, trades, market="forex")
    with pytest.raises(ft.DataError, match="currencies"):
        ft.backtest(bars, trades, instruments={"A": {"market": "forex"}})


@pytest.mark.parametrize("fee", ["fee_per_share", "fee_rate", "max_fee"])
def test_a_fee_of_zero_brings_no_other(fee):
    assert rates(closes(A=[100] * 3), "A", **{fee: 0}) == [0]
