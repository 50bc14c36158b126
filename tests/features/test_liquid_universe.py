from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.features.universe import liquid


def ragged_market():
    bars = ft.simulate(symbols=12, bars=200, seed=3)
    gone = (pl.col("symbol") == "S03") & (pl.col("time").dt.month() == 4)
    return bars.filter(~gone, np.random.default_rng(0).random(len(bars)) > 0.1)


def test_most_traded_keeps_each_month_the_leaders_of_the_month_before():
    bars = ragged_market().with_columns(month=pl.col("time").dt.month())
    values = bars.group_by("month", "symbol").agg(value=(pl.col("close") * pl.col("volume")).sum())
    leaders = {
        month + 1: set(part.top_k(4, by="value")["symbol"]) for (month,), part in values.group_by("month")
    }
    expected = [symbol in leaders.get(month, ()) for symbol, month in bars["symbol", "month"].iter_rows()]
    assert liquid(as_bars(bars), most_traded=4).tolist() == expected


def test_most_traded_ranks_only_the_members():
    panel = as_bars(ragged_market())
    kept = liquid(panel, most_traded=2, among=panel.codes >= 9)
    assert set(panel.codes[kept]) <= {9, 10, 11}
    assert panel.keys().filter(kept, pl.col("time").dt.month() == 2)["symbol"].n_unique() == 2


@pytest.mark.parametrize("limit", [{"min_price": 80}, {"min_traded_value": 1e8}, {"most_traded": 5}])
def test_later_bars_and_dividends_change_no_earlier_member(limit):
    bars = ragged_market()
    early = (bars["time"] < date(2015, 6, 10)).to_numpy()
    whole = liquid(as_bars(bars.with_columns(adj_close=pl.col("close") / 3)), **limit)[early]
    assert 0 < whole.mean() < 1
    assert whole.tolist() == liquid(as_bars(bars.filter(early)), **limit).tolist()


def test_traded_value_is_counted_by_the_day():
    times = [datetime(2024, 1, day, hour) for day in (1, 2, 3) for hour in (10, 11)]
    panel = as_bars({"time": times, "close": [10.0] * 6, "volume": [6, 6, 1, 1, 9, 9]})
    assert liquid(panel, min_traded_value=100).tolist() == [False, False, True, True, False, False]


def test_a_limit_on_value_needs_volume():
    with pytest.raises(ft.SettingError, match="most_traded needs bars with dates and a volume"):
        liquid(as_bars(ft.simulate(2, 30, closes_only=True)), most_traded=1)
