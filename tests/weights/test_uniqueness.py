import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from weights import plain_weights as plain

import firsttouch as ft

BOOK = {"bar": [0, 2, 4], "bars_held": [3, 2, 2]}


def test_the_books_three_trades():
    assert ft.uniqueness(BOOK).to_list() == pytest.approx([5 / 6, 3 / 4, 1])


def test_forty_thousand_trades_on_one_bar_overflow_no_counter():
    trades = pl.DataFrame({"bar": np.zeros(40_000, np.int8), "bars_held": np.ones(40_000, np.int8)})
    np.testing.assert_allclose(ft.uniqueness(trades), 1 / 40_000)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["2", "1", "3"]), pl.Int64])
def test_one_symbol_does_not_lower_anothers_uniqueness(kind):
    both = pl.concat([pl.DataFrame(BOOK).with_columns(symbol=pl.lit(name).cast(kind)) for name in "12"])
    assert ft.uniqueness(both).to_list() == pytest.approx([5 / 6, 3 / 4, 1] * 2)


@pytest.mark.parametrize("scale", [1, 10**9])
@pytest.mark.parametrize("seed", range(8))
def test_uniqueness_and_overlap_match_plain_loops_however_far_apart_the_bars(seed, scale):
    trades, small = plain.random_trades(seed, scale=scale), plain.random_trades(seed)
    np.testing.assert_allclose(ft.uniqueness(trades), plain.uniqueness(small))
    expected = 1 / plain.overlaps(small)
    np.testing.assert_allclose(ft.sample_weights(trades, "overlap"), expected / expected.mean())


def test_the_answer_is_the_callers_kind_of_column():
    frame = pd.DataFrame(BOOK, index=["c", "a", "b"])
    pd.testing.assert_series_equal(
        ft.uniqueness(frame), pd.Series([5 / 6, 3 / 4, 1], frame.index, name="uniqueness")
    )
    assert isinstance(ft.sample_weights(pa.table(BOOK)), pa.ChunkedArray)
    assert isinstance(ft.sample_weights(pl.DataFrame(BOOK)), pl.Series)


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame])
def test_skipped_rows_hold_nothing_and_weigh_nothing(kind):
    trades = kind(
        {
            "bar": [None, 0, 1, 2, 4],
            "bars_held": [0, 3, 5, 2, 2],
            "barrier": ["skipped", "time", "skipped", "stop", "open"],
        }
    )
    assert ft.uniqueness(trades).to_list() == pytest.approx([0, 5 / 6, 0, 3 / 4, 1])
    assert set(ft.sequential_bootstrap(trades, 200, seed=0)) == {1, 3, 4}


def test_no_trades_give_no_weights():
    empty = plain.random_trades(0).clear()
    assert len(ft.uniqueness(empty)) == len(ft.sample_weights(empty, "overlap", decay=0.5)) == 0
    assert len(ft.sequential_bootstrap(empty)) == 0


@pytest.mark.parametrize(
    ("trades", "words"),
    [
        ({"bar": [0]}, "no bars_held column"),
        ({"bar": [None, 0, 1], "bars_held": [1, 1, -2]}, "Row 2 of trades has a bars_held of -2"),
        ({"bar": [None], "bars_held": [None]}, "Row 0 of trades has no bar"),
        ({"bar": [0, 1], "bars_held": [1, None]}, "Row 1 of trades has no bars_held"),
        ({"bar": [0.5], "bars_held": [1]}, "bar of 0.5"),
        ({"bar": [0], "bars_held": [np.inf]}, "bars_held of inf"),
        ({"bar": [0, 1], "bars_held": [1, 1], "symbol": ["A", None]}, "Row 1 of trades has no symbol"),
    ],
)
def test_a_faulty_table_is_refused_by_name(trades, words):
    with pytest.raises(ft.DataError, match=words):
        ft.uniqueness(trades)


def test_weights_do_not_load_scikit_learn():
    code = "import sys, firsttouch.weights; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
