import subprocess
import sys
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars, to_polars
from firsttouch.bars.times import day_numbers

CLOSES = [100, 101, 99, 103, 102, 100]
BOX = {"profit": 0.02, "stop": 0.01}
LABELS = [-1, -1, 1, -1, -1]


@pytest.mark.parametrize("dtype", ["i4", "f4", ">f8"])
def test_strided_read_only_arrays_of_any_type_are_closes(dtype):
    closes = np.repeat(CLOSES, 2).astype(dtype)[::2]
    closes.flags.writeable = False
    assert ft.triple_barrier(closes, **BOX)["label"][:5].to_list() == LABELS


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-03-10 00:00:00.000000001", periods=6, freq="h", tz="America/New_York"),
        pd.date_range("2024-01-01", periods=6, unit="s"),
        pd.Index(np.arange(6) + 2**60),
    ],
)
def test_times_come_back_as_they_came(index):
    trades = ft.triple_barrier(pd.Series(CLOSES, index), horizon=1)
    assert trades.index.equals(index)
    assert trades["time"].dtype == index.dtype
    assert trades["exit_time"].iloc[:5].tolist() == index[1:].tolist()


@pytest.mark.parametrize("kind", ["multiindex", "categorical", "arrow", "polars"])
def test_a_panel_in_date_order_keeps_its_order_and_kind(kind):
    times = pd.date_range("2024-01-01", periods=6).repeat(2)
    flat = pd.DataFrame({"Date": times, "Symbol": ["B", "A"] * 6, "Close": np.repeat(CLOSES, 2)})
    polars = pl.from_pandas(flat).cast({"Symbol": pl.Categorical})
    bars = {
        "multiindex": flat.set_index(["Date", "Symbol"]),
        "categorical": flat.astype({"Symbol": "category"}),
        "arrow": polars.to_arrow(),
        "polars": polars,
    }[kind]
    trades = ft.triple_barrier(bars, **BOX)
    assert type(trades) is type(bars)
    table = pl.DataFrame(trades)
    assert table["symbol"].to_list() == ["B", "A"] * 6
    assert table["label"][:10].to_list() == np.repeat(LABELS, 2).tolist()


def test_polars_needs_no_pandas():
    code = """
import sys
class NoPandas:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas)
import numpy as np, firsttouch as ft
bars = {"time": np.arange(2).astype("M8[s]"), "symbol": np.array(["A", "A"], object), "close": [1, 2]}
print(ft.triple_barrier(bars, profit=0.1)["barrier"].to_list())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['profit', 'open']"


@pytest.mark.parametrize("offset", ["+05:30", "+05:45", "-03:30", "+10:30", "+09:00", "-05:00"])
@pytest.mark.parametrize("kind", ["index", "column", "arrow"])
def test_times_at_a_fixed_offset_keep_their_dates_and_come_back(offset, kind):
    days = pd.date_range("2024-01-01", periods=6, tz=offset, name="time")
    bars = pd.DataFrame({"close": CLOSES}, days)
    bars = {"index": bars, "column": bars.reset_index(), "arrow": pa.table(bars.reset_index())}[kind]
    trades = ft.triple_barrier(bars, {"time": [date(2024, 1, 3)]}, horizon=1)
    if kind == "arrow":
        assert trades["exit_time"].type == bars["time"].type
        trades = trades.to_pandas()
    assert trades["exit_time"].dtype == days.dtype
    assert trades.iloc[0][["bar", "time", "exit_time"]].tolist() == [2, days[2], days[3]]


@pytest.mark.parametrize("zone", ["+05:30", "+05:45", "+02:00", "Europe/Berlin"])
@pytest.mark.parametrize("form", [str, pd.Timestamp.to_pydatetime])
def test_local_midnights_as_text_or_objects_keep_their_dates(zone, form):
    days = pd.date_range("2024-03-28", periods=6, tz=zone)
    bars = as_bars({"time": [form(day) for day in days], "close": CLOSES})
    assert day_numbers(bars.time).astype("M8[D]").tolist() == list(days.date)


def test_trades_of_a_time_and_symbol_index_group_by_symbol_and_line_up_with_the_bars():
    bars = ft.simulate(2, 30).to_pandas().set_index(["time", "symbol"])
    trades = ft.triple_barrier(bars, horizon=2)
    assert trades.groupby("symbol").size().tolist() == [30, 30]
    assert len(trades.sort_values("time").reset_index()) == 60
    assert bars.assign(bar=trades["bar"][::-1])["bar"].tolist() == [*range(30)] * 2
    assert bars.index.names == ["time", "symbol"]


def test_every_column_of_a_pandas_answer_can_be_written_to():
    trades = ft.triple_barrier(ft.simulate(2, 30).to_pandas(), horizon=2)
    for column in range(trades.shape[1]):
        trades.iloc[0, column] = trades.iloc[31, column]
    assert trades.iloc[0].equals(trades.iloc[31].rename(0))


def test_pandas_series_in_a_dict_are_lined_up_by_index():
    first = pd.Series([1, 2, 3], list("abc"))
    table = to_polars({"x": first, "y": first[::-1]}, "table")[0]
    assert table["y"].to_list() == [1, 2, 3]


def test_sparse_and_arrow_backed_pandas_columns_are_read():
    days = pd.date_range("2024-01-01", periods=6, tz="+05:45")
    bars = pd.DataFrame({"time": days}).convert_dtypes(dtype_backend="pyarrow")
    trades = ft.triple_barrier(bars.assign(close=pd.arrays.SparseArray(CLOSES)), **BOX)
    assert trades["time"].tolist() == days.tolist()
    assert trades["label"][:5].tolist() == LABELS


def test_a_spread_follows_its_bar():
    bars = as_bars({"time": [3, 1, 2], "close": [1, 1, 1], "Spread": [0.3, 0.1, None]})
    assert bars.filter(np.array([False, True, True])).to_frame()["spread"].to_list() == [None, 0.3]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("label", [partial(ft.triple_barrier, horizon=3, **BOX), ft.trend_scanning])
def test_bars_in_date_order_give_the_same_trades_in_their_own_order(label, sparse):
    bars = ft.simulate(3, 80).to_pandas()
    bars.loc[[5, 100], "close"] = np.nan
    by_date = bars.sort_values("time", kind="stable")
    trades, mixed = (label(one, one["volume"] % 3 < 1 if sparse else None) for one in (bars, by_date))
    assert len(trades) > 30
    pd.testing.assert_frame_equal(mixed, trades.loc[by_date.index.intersection(trades.index, sort=False)])
