import numpy as np
import polars as pl
import pytest
from methods import plain_methods as plain

import firsttouch as ft
from firsttouch.weights import METHODS


@pytest.fixture(scope="module")
def bars():
    return ft.simulate(symbols=2, bars=45, seed=1)


def test_trends_match_a_regression_on_every_window(bars):
    trends = ft.trend_scanning(bars, min_window=4, max_window=9, min_t=3)
    close, time = bars["close"].to_numpy(), bars["time"]
    for row, trend in enumerate(trends.iter_rows(named=True)):
        assert trend["bar"] == row % 45
        if row % 45 > 36:
            assert (trend["barrier"], trend["label"], trend["exit_time"]) == ("open", None, None)
            assert trend["bars_held"] == 44 - row % 45
            continue
        t, window = plain.clearest_trend(close[row:], 4, 9)
        assert (trend["t_value"], trend["window"]) == (pytest.approx(t), window)
        assert trend["label"] == np.sign(t) * (abs(t) >= 3)
        assert trend["realized_return"] == pytest.approx(close[row + window - 1] / close[row] - 1)
        assert trend["trend_end"] == time[row + window - 1]
        assert (trend["exit_time"], trend["bars_held"]) == (time[row + 8], 8)


def test_a_label_depends_on_nothing_after_its_exit(bars):
    cut = bars["time"][30]
    early = ft.trend_scanning(bars.filter(pl.col("time") <= cut)).drop_nulls("label")
    assert len(early) == 24
    assert early.equals(ft.trend_scanning(bars).filter(pl.col("exit_time") <= cut))


def test_a_straight_line_has_a_finite_t_value_and_a_flat_one_no_trend():
    line = ft.trend_scanning(1e6 - 0.5 * np.arange(20)).row(0, named=True)
    assert (line["label"], line["window"]) == (-1, 20)
    assert -np.inf < line["t_value"] < -1e5
    assert ft.trend_scanning(np.full(20, 0.1))["label", "t_value"].row(0) == (0, 0)


def test_chosen_events_keep_their_order_and_one_with_no_bar_is_skipped(bars):
    events = bars["time", "symbol"][[50, 3, 47]]
    late = events.head(1).with_columns(pl.col("time").dt.offset_by("1y"))
    trends = ft.trend_scanning(bars, pl.concat([events, late]))
    assert trends.head(3).equals(ft.trend_scanning(bars)[[50, 3, 47]])
    assert trends["barrier", "bar", "label"].row(3) == ("skipped", None, None)


def test_weights_and_splitters_take_the_table(bars):
    frame = bars.to_pandas().set_index("time")
    trends = ft.trend_scanning(frame, max_window=6)
    assert trends.index.equals(frame.index)
    for method in METHODS:
        assert ft.sample_weights(trends, method, bars=frame).mean() == pytest.approx(1)
    train, test = next(ft.PurgedKFold(trends, 3).split())
    assert trends["bar"].iloc[train].min() == trends["bar"].iloc[test].max() + 6


@pytest.mark.parametrize("settings", [{"min_window": 2}, {"max_window": 4}, {"min_t": -1}])
def test_a_faulty_setting_is_refused_by_name(bars, settings):
    with pytest.raises(ft.SettingError, match=next(iter(settings))):
        ft.trend_scanning(bars, **settings)
