"""A study of entry orders, break-even and scaling out."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import firsttouch as ft

BARS = ft.simulate(4, 600).with_columns(adj_close=pl.col("close") * 0.9)
EXITS = {"profit": 3, "stop": 2, "horizon": 6, "unit": "atr", "break_even": 1, "scale_out": [(1.5, 0.5)]}
FILLS = ["time", "symbol", "barrier", "entry_price", "exit_price", "realized_return", "entry_limit"]


def pullback(bars):
    rose = pl.col("close") > pl.col("close").shift(5).over("symbol")
    return bars.select("time", "symbol", side=rose.cast(int), entry_limit="low", entry_bars=2)


@pytest.fixture(scope="module")
def result():
    return ft.study(BARS, primary=pullback, refit="monthly", progress=False, **EXITS)


def test_a_function_a_table_of_quoted_prices_and_labels_give_the_same_trades(result):
    listed = ft.study(BARS, signals=pullback(BARS), refit="monthly", progress=False, **EXITS)
    labels = ft.triple_barrier(BARS, pullback(BARS), **EXITS).join(result.trades, ["time", "symbol"], "semi")
    for trades in (listed.trades, labels):
        assert_frame_equal(trades.select(FILLS).sort("time", "symbol"), result.trades.select(FILLS))


def test_the_filter_decides_on_orders_that_lapse_and_has_no_outcome_for_them(result):
    lapsed = result.trades.filter(barrier="unfilled").select("time", "symbol")
    decided = result.decisions.filter(refit="monthly").join(lapsed, ["time", "symbol"])
    assert decided["probability"].count() == len(decided) > 50
    assert set(decided["accepted"]) == {True, False}
    assert result.trades.filter(barrier="unfilled")["label"].count() == 0


def test_the_orders_are_saved_with_the_study(result, tmp_path):
    result.save(tmp_path / "study")
    loaded = ft.Study.load(tmp_path / "study")
    assert loaded.trades["fills"].equals(result.trades["fills"])


@pytest.mark.parametrize(
    ("scale_out", "trials"),
    [([(0.01, 0.5), (0.02, 0.25)], 1), ([[(0.01, 0.5)], None], 2), (["1%:50%", "2%:50%"], 2)],
)
def test_a_sweep_tells_one_list_of_sales_from_several(scale_out, trials):
    swept = ft.sweep(BARS, primary="macd", refit="none", scale_out=scale_out, workers=1, progress=False)
    assert swept.trials["sharpe"].n_unique() == trials


def test_an_order_that_lapses_later_is_no_look_ahead():
    assert ft.audit(BARS, primary=pullback, refit="none", whole=True, **EXITS)
