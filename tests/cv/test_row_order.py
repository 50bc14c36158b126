import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft

DAYS = pd.date_range("2024-01-01", periods=60)
TRADES = pd.DataFrame({"time": DAYS.repeat(2), "symbol": ["A", "B"] * 60, "exit_time": DAYS.repeat(2)})
INDEXES = {
    "numbers": TRADES.index,
    "some numbers": TRADES.index * 3,
    "times": pd.Index(TRADES["time"]),
    "dates": pd.Index(TRADES["time"].dt.date),
    "symbols and times": pd.MultiIndex.from_frame(TRADES[["symbol", "time"]]),
}
SPLITTERS = [ft.PurgedKFold, ft.WalkForward, ft.CombinatorialPurgedCV]


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
@pytest.mark.parametrize("kind", ["same index", "row numbers", "polars"])
def test_shuffled_rows_are_refused_and_rows_in_order_are_not(splitter, index, kind):
    trades = {"same index": TRADES.set_axis(index), "row numbers": TRADES, "polars": pl.from_pandas(TRADES)}
    cv, X = splitter(trades[kind]), pd.DataFrame({"x": np.arange(120)}, index)
    assert len(next(cv.split(X, X["x"]))[1])
    shuffled = X.sample(frac=1, random_state=0)
    with pytest.raises(ft.DataError, match="index of X"):
        next(cv.split(shuffled))
    with pytest.raises(ft.DataError, match="index of y"):
        next(cv.split(X, shuffled["x"]))


def test_trades_that_were_shuffled_need_their_features_shuffled_too():
    trades, X = TRADES.sample(frac=1, random_state=0), pd.DataFrame({"x": np.arange(120)})
    cv = ft.PurgedKFold(trades)
    with pytest.raises(ft.DataError, match=r"X.loc\[trades.index\]"):
        next(cv.split(X))
    X = X.loc[trades.index]
    assert sorted(X["x"].iloc[next(cv.split(X))[1]]) == [*range(24)]
