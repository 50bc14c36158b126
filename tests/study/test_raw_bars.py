"""A study of bars as they were downloaded: jumps that count as quoted, and a universe from the bars."""

import polars as pl
import pytest
from study.markets import BARS, DAYS, QUICK, SYMBOLS

import firsttouch as ft

HOLDING = QUICK | {"primary": "momentum", "momentum_level": 0, "fractional": True, "fee_rate": 0.001}


def with_reverse_split(bars=BARS, names=("open", "high", "low", "close")):
    before = (pl.col("symbol") == SYMBOLS[1]) & (pl.col("time") < DAYS[560])
    return bars.with_columns(pl.col(names) * pl.when(before).then(0.25).otherwise(1.0))


def test_adjust_false_leaves_a_false_jump():
    result = ft.study(with_reverse_split(), **HOLDING, adjust=False)
    assert result.benchmark["total_return"] > ft.study(BARS, **HOLDING).benchmark["total_return"] + 0.2


def test_most_traded_limits_the_symbols_of_each_month():
    decisions = ft.study(BARS, **QUICK, most_traded=2).decisions
    symbols = decisions.group_by(pl.col("time").dt.month()).agg(pl.col("symbol").n_unique())["symbol"]
    assert symbols.max() == 2


def test_min_price_reads_the_quoted_close_and_says_what_it_assumes():
    limit = BARS["close"].median()
    result = ft.study(BARS.with_columns(adj_close=pl.col("close") / 1000), **QUICK, min_price=limit)
    assert result.decisions.join(BARS, on=["time", "symbol"])["close"].min() >= limit
    assert any(note.startswith("min_price reads") for note in result.notes)


def test_prices_below_zero_need_barriers_in_price():
    lone = BARS.filter(symbol=SYMBOLS[0])
    future = lone.with_columns(pl.col("open", "high", "low", "close") - lone["close"][:300].median())
    with pytest.raises(ft.DataError, match='unit="price" or "atr"'):
        ft.study(future, **QUICK)
    contract = pl.DataFrame({"symbol": SYMBOLS[:1], "multiplier": [10.0]})
    result = ft.study(future, **QUICK, unit="atr", profit=2, stop=2, instruments=contract)
    assert result.trades["volatility"].is_between(0, 1, "right").all()
