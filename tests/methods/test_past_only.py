"""What every method that gives one value a bar promises."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft

METHODS = {
    "cusum": lambda bars: ft.cusum(bars, 0.03),
    "cusum auto": ft.cusum,
    "fracdiff": lambda bars: ft.fracdiff(bars, 0.6, threshold=1e-3),
    "fracdiff relative": lambda bars: ft.fracdiff(bars, 0.4, form="relative", window=31),
    "vpin": lambda bars: ft.vpin(bars, buckets=6),
    "vpin fixed": lambda bars: ft.vpin(bars, 5e6, 6, method="tick"),
}
each_method = pytest.mark.parametrize("name", METHODS)


@pytest.fixture(scope="module")
def bars():
    return ft.simulate(symbols=3, bars=700, seed=4)


@each_method
def test_cutting_off_later_bars_changes_no_earlier_value(bars, name):
    whole = METHODS[name](bars)
    assert whole.drop_nulls().n_unique() > 1
    for cut in (0, 3, 25, 111, 698):
        early = bars["time"] <= bars["time"][cut]
        assert METHODS[name](bars.filter(early)).equals(whole.filter(early))


@each_method
def test_a_symbol_in_a_panel_gets_what_it_gets_alone(bars, name):
    alone = pl.concat([METHODS[name](one) for one in bars.partition_by("symbol", maintain_order=True)])
    assert METHODS[name](bars).equals(alone)


@each_method
def test_shuffled_pandas_rows_get_their_own_values_and_index(bars, name):
    frame = bars.to_pandas().set_index(["time", "symbol"])
    order = np.random.default_rng(0).permutation(len(bars))
    expected = METHODS[name](bars).to_pandas().set_axis(frame.index).iloc[order]
    pd.testing.assert_series_equal(METHODS[name](frame.iloc[order]), expected)


@pytest.mark.parametrize("name", ["cusum auto", "fracdiff relative", "vpin"])
def test_a_later_split_changes_no_feature(bars, name):
    split = bars.with_columns(pl.col("open", "high", "low", "close") / 7, pl.col("volume") * 7)
    before, after = (METHODS[name](table).cast(pl.Float64) for table in (bars, split))
    np.testing.assert_allclose(after, before, atol=1e-10)


@each_method
def test_the_audit_finds_no_look_ahead(bars, name):
    assert ft.audit(bars.filter(pl.col("time") < bars["time"][200]), METHODS[name])
