import numpy as np
import polars as pl
import pytest
from scipy.stats import t as student
from sklearn.metrics import roc_auc_score

from firsttouch.models.importance import auc_falls
from firsttouch.report.charts import thinned
from firsttouch.research.analysis.periods import Periods, periods_of
from firsttouch.research.analysis.portfolios import drawdown
from firsttouch.stats.jackknife import by_quantile


def jackknife_margin(statistic, stretches):
    values = np.array([statistic(stretches != one) for one in np.unique(stretches)])
    count = len(values)
    return student.ppf(0.975, count - 1) * np.sqrt(
        (count - 1) / count * ((values - values.mean()) ** 2).sum()
    )


def test_drawdown_counts_from_the_starting_cash():
    assert drawdown(np.array([90.0, 120, 60, 130]), 100) == pytest.approx([-0.1, 0, -0.5, 0])


def test_a_period_after_ruin_has_no_return():
    periods = Periods("day", pl.Series(range(3)), np.array([0, 0, 1, 1, 2]))
    gains = periods.gains(np.array([100.0, 110, 55, -11, -11]), 100)
    assert gains == pytest.approx([0.1, -1.1, np.nan], nan_ok=True)


@pytest.mark.parametrize("closes", [4, 10, 100])
def test_deciles_match_sorting_and_leaving_stretches_out(closes):
    random = np.random.default_rng(closes)
    key, outcome = random.normal(size=(2, 1000))
    steps = np.arange(1000) // (1000 // closes)
    tenths, stretches = key.argsort().argsort() // 100, steps * min(closes, 10) // closes
    table = by_quantile(np.append(key, 9), np.append(outcome, np.nan), np.append(steps, 0))
    assert table["count"].to_list() == [100] * 10
    for tenth, row in enumerate(table.iter_rows(named=True)):
        own = tenths == tenth
        margin = jackknife_margin(lambda kept, own=own: outcome[own & kept].mean(), stretches)
        assert (row["key"], row["outcome"]) == pytest.approx((key[own].mean(), outcome[own].mean()))
        assert row["margin"] == pytest.approx(margin, rel=1e-3)


def test_equal_scores_are_not_split_into_a_trend_over_time():
    table = by_quantile(np.full(100, 0.5), np.arange(100.0), np.arange(100))
    assert table.select("count", "outcome").rows() == [(100, 49.5)]


def test_importance_is_the_fall_in_auc_with_a_jackknife_margin():
    random = np.random.default_rng(0)
    labels, tested = (random.random(800) < 0.4).astype(float), np.arange(0, 800, 2)
    labels[tested[-40:]] = np.nan
    noise = random.normal(size=(3, 400))
    scores = (np.nan_to_num(labels[tested]) * np.array([[1], [0.9], [0]]) + noise).round(1)
    falls, margins = auc_falls(scores, labels[tested], tested)
    won, scores = labels[tested][:360], scores[:, :360]
    for fall, margin, swapped in zip(falls[1:], margins[1:], scores[1:], strict=True):

        def plain(kept, swapped=swapped):
            return roc_auc_score(won[kept], scores[0, kept]) - roc_auc_score(won[kept], swapped[kept])

        assert fall == pytest.approx(plain(slice(None)))
        assert margin == pytest.approx(jackknife_margin(plain, np.arange(360) // 36), rel=1e-3)


@pytest.mark.parametrize("label", [1.0, np.nan])
def test_there_is_no_importance_without_winners_and_losers(label):
    assert np.isnan(auc_falls(np.ones((2, 20)), np.full(20, label), np.arange(20))[0]).all()


@pytest.mark.parametrize("count", [1501, 99_991])
def test_thinning_keeps_the_ends_and_every_series_extremes(count):
    series = np.random.default_rng(count).normal(size=(3, count)).cumsum(axis=1)
    kept = thinned(list(series), 1500)
    assert len(kept) <= 1502
    assert {0, count - 1, *series.argmin(axis=1), *series.argmax(axis=1)} <= set(kept)


def test_periods_follow_the_local_clock_and_the_first_close_makes_none():
    stamps = ["2019-12-31 12:00", "2020-06-01 12:00", "2020-12-31 23:00", "2021-01-01 09:00"]
    periods = periods_of(pl.Series(stamps).str.to_datetime(time_zone="America/New_York"), 1)
    assert (periods.names, periods.of_step.tolist()) == (["2020", "2021"], [0, 0, 0, 1])


def test_a_short_study_has_shorter_periods_but_daily_bars_have_no_hours():
    days = pl.Series(["2024-01-01", "2024-01-02", "2024-03-01"]).str.to_date()
    assert (periods_of(days, 1).unit, periods_of(days[:2], 12).unit) == ("month", "day")
