import pickle
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score

import firsttouch as ft

SPLITTERS = [ft.PurgedKFold, ft.CombinatorialPurgedCV, ft.WalkForward]


def daily(count, held=0):
    days = [date(2024, 1, 1) + timedelta(day) for day in range(count)]
    return pl.DataFrame({"time": days, "exit_time": [day + timedelta(held) for day in days]})


def listed(cv):
    return [(train.tolist(), test.tolist()) for train, test in cv.split()]


def random_trades(seed):
    """In no order, with shared times, some very long trades and a late one that is open."""
    random = np.random.default_rng(seed)
    time = random.integers(0, 150, 90)
    end = time + np.where(random.random(90) < 0.05, 40, random.integers(0, 6, 90))
    end[np.argsort(time)[-8]] = 10**9
    return time, end, pl.DataFrame({"time": time, "exit_time": pl.Series(end).replace(10**9, None)})


def plain_train(time, end, blocks, embargo):
    kept = set(range(len(time)))
    for block in blocks:
        barred = sorted(set(time[time > end[block].max()]))[:embargo]
        for row in list(kept):
            meets = any(time[row] <= end[other] and time[other] <= end[row] for other in block)
            if meets or time[row] in barred:
                kept.remove(row)
    return sorted(kept)


@pytest.mark.filterwarnings("ignore:Split")
@pytest.mark.parametrize("embargo", [0, 3])
@pytest.mark.parametrize("seed", range(6))
def test_exactly_the_trades_that_meet_a_test_trade_or_its_embargo_are_purged(seed, embargo):
    time, end, trades = random_trades(seed)
    folds = listed(ft.PurgedKFold(trades, 6, embargo))
    groups = [test for _, test in folds]
    assert sorted(np.concatenate(groups)) == list(range(90))
    assert all(time[groups[one]].max() < time[groups[one + 1]].min() for one in range(5))
    for train, test in folds:
        assert train == plain_train(time, end, [test], embargo)
    cv = ft.CombinatorialPurgedCV(trades, 6, 2, embargo)
    for (train, test), (one, other) in zip(listed(cv), cv.test_groups, strict=True):
        assert test == sorted(groups[one] + groups[other])
        assert train == plain_train(time, end, [groups[one], groups[other]], embargo)
    for (train, test), group in zip(listed(ft.WalkForward(trades, 5, embargo)), groups[1:], strict=True):
        gap = sorted(set(time[time <= time[test].min()]))[-1 - embargo]
        assert (train, test) == (np.flatnonzero(end < gap).tolist(), group)


@pytest.mark.parametrize("embargo", [1, "1", 1.0, "1d", timedelta(hours=36), pd.Timedelta("1D"), 0.05])
def test_each_test_block_is_purged_on_its_own(embargo):
    assert ([0, 1, 5, 6, 7, 11], [2, 3, 8, 9]) in listed(ft.CombinatorialPurgedCV(daily(12), 6, 2, embargo))


def test_a_share_is_not_rounded_up_by_floating_point():
    assert listed(ft.PurgedKFold(daily(100), 2, 0.07))[0][0][0] == 57


def test_trades_that_never_overlap_give_plain_k_fold():
    plain = [(train.tolist(), test.tolist()) for train, test in KFold(4).split(range(23))]
    assert listed(ft.PurgedKFold(daily(23), 4)) == plain


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_a_date_is_never_in_both_train_and_test(splitter):
    trades = pl.concat([daily(25).with_columns(symbol=pl.lit(name)) for name in "AB"])
    for train, test in splitter(trades).split():
        assert len(train)
        assert not set(trades["time"][train]) & set(trades["time"][test])


def test_no_fold_is_empty_when_one_time_has_most_trades():
    for time in ([0] * 50 + [1, 2, 3], [0, 1, 2] + [3] * 50):
        tests = [test for _, test in listed(ft.PurgedKFold({"time": time, "exit_time": time}, 4))]
        assert [{time[row] for row in test} for test in tests] == [{0}, {1}, {2}, {3}]


def test_six_groups_with_two_tested_make_the_books_paths():
    cv = ft.CombinatorialPurgedCV(daily(12).reverse(), n_groups=6, n_test_groups=2)
    assert (cv.get_n_splits(), len(listed(cv)), cv.n_paths) == (15, 15, 5)
    assert cv.paths[:2].tolist() == [[0, 0, 1, 2, 3, 4], [1, 5, 5, 6, 7, 8]]
    joined = cv.backtest_paths(100 * split + test for split, (_, test) in enumerate(cv.split()))
    np.testing.assert_array_equal(joined, 100 * cv.paths.repeat(2, axis=1)[:, ::-1] + np.arange(12))
    assert cv.backtest_paths(np.ones((15, 4, 2))).shape == (5, 12, 2)
    with pytest.raises(ft.DataError, match="14 splits"):
        cv.backtest_paths(np.ones((14, 4)))
    with pytest.raises(ft.DataError, match="Split 0 tests 4 rows"):
        cv.backtest_paths(np.ones((15, 12)))


@pytest.mark.parametrize("window", [3, "3d", 0.25])
def test_a_window_limits_how_far_back_training_goes(window):
    assert listed(ft.WalkForward(daily(12, held=1), 1, embargo=1, window=window))[0][0] == [2, 3]


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame])
def test_a_skipped_row_is_in_no_fold_and_an_open_one_lasts_for_ever(kind):
    trades = kind(
        {
            "time": [0, 1, 2, 3, 4, 5, 6],
            "exit_time": [None, 1, 2, 3, None, 5, 6],
            "barrier": ["skipped", "time", "time", "time", "open", "time", "time"],
        }
    )
    assert listed(ft.PurgedKFold(trades, 3)) == [
        ([3, 4, 5, 6], [1, 2]),
        ([1, 2], [3, 4]),
        ([1, 2, 3], [5, 6]),
    ]


def test_a_fold_with_nothing_to_train_on_says_why():
    with pytest.warns(UserWarning, match="no trade left to train on"):
        assert listed(ft.PurgedKFold({"time": [0, 1], "exit_time": [None, None]}, 2))[0] == ([], [0])


def test_times_may_be_an_index_and_exits_in_another_unit_and_zone():
    time = pd.date_range("2024-03-01", periods=20, freq="h", tz="America/New_York", unit="s")
    trades = pd.DataFrame({"exit_time": (time + pd.Timedelta("2h")).tz_convert("UTC").as_unit("ns")}, time)
    assert listed(ft.PurgedKFold(trades, 4, "1h")) == listed(ft.PurgedKFold(daily(20, held=2), 4, 1))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("splitter", SPLITTERS)
def test_scikit_learn_takes_the_splitters(splitter, routing):
    X = np.random.default_rng(0).normal(size=(120, 2))
    y, cv = X[:, 0] > 0, pickle.loads(pickle.dumps(splitter(daily(120, held=3), embargo=2)))
    with config_context(enable_metadata_routing=routing):
        scores = cross_val_score(LogisticRegression(), X, y, cv=cv)
        search = GridSearchCV(LogisticRegression(), {"C": [1e-9, 1]}, cv=cv).fit(X, y)
    assert len(scores) == cv.get_n_splits()
    assert scores.mean() > 0.8
    assert search.best_params_ == {"C": 1}
    assert "<120 trades>" in repr(search)


def test_k_fold_gives_one_prediction_a_row():
    X = np.random.default_rng(0).normal(size=(60, 1))
    predicted = cross_val_predict(LogisticRegression(), X, X[:, 0] > 0, cv=ft.PurgedKFold(daily(60, held=2)))
    assert (predicted == (X[:, 0] > 0)).mean() > 0.8


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ft.PurgedKFold(daily(9).drop("exit_time")), "no exit_time column"),
        (lambda: ft.PurgedKFold(daily(9, held=-1)), "Row 0 of trades has an exit_time of 2023-12-31"),
        (lambda: ft.PurgedKFold({"time": [1, None], "exit_time": [1, 2]}, 2), "Row 1 of trades has no time"),
        (lambda: ft.PurgedKFold(daily(9).with_columns(time=1)), "time is of type"),
        (lambda: ft.PurgedKFold(daily(3)), "3 distinct times"),
        (lambda: ft.PurgedKFold(daily(0)), "0 distinct times"),
        (lambda: ft.PurgedKFold(daily(9), 1), "n_splits is 1"),
        (lambda: ft.PurgedKFold(daily(9), embargo=1.5), "embargo is 1.5"),
        (lambda: ft.PurgedKFold(daily(9), embargo=-1), "embargo is -1"),
        (lambda: ft.PurgedKFold(daily(9), embargo=timedelta(-1)), "embargo is"),
        (lambda: ft.PurgedKFold({"time": [1, 2], "exit_time": [1, 2]}, 2, "1d"), "whole numbers"),
        (lambda: ft.WalkForward(daily(9), window=0), "holds no bar"),
        (lambda: ft.CombinatorialPurgedCV(daily(9), 3, 3), "no group to train on"),
        (lambda: ft.CombinatorialPurgedCV(daily(99), 60, 30), "100,000 splits"),
        (lambda: list(ft.PurgedKFold(daily(9)).split(np.ones((8, 2)))), "X has 8 rows"),
    ],
)
def test_faults_are_refused_by_name(make, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        make()


def test_a_skipped_row_that_has_an_exit_is_in_no_fold_either():
    trades = daily(3).with_columns(barrier=pl.Series(["skipped", "signal", "signal"]))
    assert listed(ft.PurgedKFold(trades, 2)) == [([2], [1]), ([1], [2])]
