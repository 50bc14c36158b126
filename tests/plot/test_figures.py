import pytest

import firsttouch as ft

BARS = {"symbol": ["<b>A"] * 5, "close": [100, 98, 96, 99, 101]}


def traces(figure):
    return {trace.name: trace for trace in figure.data}


def test_a_short_is_drawn_between_mirrored_barriers():
    widths = {"profit": 0.1, "stop": 0.05, "trail": 0.03}
    figure = ft.plot.trade(BARS, ft.triple_barrier(BARS, [-1] * 5, **widths), 0, **widths)
    drawn = traces(figure)
    assert (drawn["profit"].y[0], drawn["stop"].y[0]) == pytest.approx((90, 105))
    assert list(drawn["trail"].y) == pytest.approx([103, 100.94, 98.88])
    assert figure.layout.title.text.startswith("&lt;b&gt;A short: trail")


def test_labels_sit_on_their_events():
    assert list(
        traces(ft.plot.labels(BARS, ft.triple_barrier(BARS, profit=0.02, stop=0.01)))["+1 (2)"].y
    ) == [96, 99]


def test_each_fold_has_its_test_block():
    trades = ft.triple_barrier(list(range(100, 130)), horizon=2)
    drawn = traces(ft.plot.folds(ft.PurgedKFold(trades, n_splits=3), trades))
    assert drawn["test"].y[::3] == (1, 2, 3)
    assert drawn["left out"].x
