import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft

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


def test_pandas_needs_no_pyarrow():
    code = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd, firsttouch as ft
bars = pd.DataFrame({"symbol": "A", "close": [1, 2]}, pd.date_range("2024", periods=2, tz="UTC"))
print(ft.triple_barrier(bars, profit=0.1)["barrier"].tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['profit', 'open']"
