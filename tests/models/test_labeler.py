from datetime import date, timedelta
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy.stats import skew
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import firsttouch as ft
from firsttouch.models.preparation import Preparation, evenly


def market(count, seed):
    """Trades that win 40% of the time, with wins three times the size of losses."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(count, 5))
    won = random.random(count) < 1 / (1 + np.exp(0.45 - 0.7 * features[:, 0]))
    days = np.arange(count) // 10
    times = [date(2015, 1, 1) + timedelta(int(day)) for day in days]
    trades = pl.DataFrame(
        {
            "time": times,
            "symbol": np.arange(count) % 10,
            "bar": days,
            "bars_held": np.where(won, 6, 2),
            "exit_time": [time + timedelta(6 if win else 2) for time, win in zip(times, won, strict=True)],
            "realized_return": np.where(won, 0.03, -0.01),
            "volatility": np.full(count, 0.01),
        }
    )
    return features, won.astype(int), trades


PAST, FUTURE = market(6000, 0), market(4000, 1)


def fitted(model="logistic", **settings):
    return ft.MetaLabeler(model, random_state=0, **settings).fit(*PAST[:2], trades=PAST[2])


def test_preparation_matches_a_plain_version():
    random = np.random.default_rng(0)
    raw = np.column_stack(
        [random.normal(size=500), random.lognormal(0, 2, 500), -random.lognormal(0, 2, 500)]
    )
    raw = raw.astype(np.float32)
    raw[::17, 0], raw[::19, 1] = np.nan, np.inf
    prepared = Preparation.learn(raw).apply(raw)
    for column, result in zip(raw.T.astype(float), prepared.T, strict=True):
        known = np.isfinite(column)
        low, median, high = np.quantile(column[known], [0.05, 0.5, 0.95], method="inverted_cdf")
        values = np.where(known, column, median).clip(low, high)
        values = np.sign(values) * np.log1p(abs(values)) if abs(skew(values)) > 1 else values
        np.testing.assert_allclose(result, (values - values.mean()) / values.std(), atol=1e-5)


def test_a_rare_flag_survives_clipping_and_an_empty_feature_is_zero():
    raw = np.column_stack([np.arange(1000) % 50 == 0, np.full(1000, np.nan), np.ones(1000)]).astype(
        np.float32
    )
    prepared = Preparation.learn(raw).apply(raw)
    assert prepared[0, 0] > 5
    assert not prepared[:, 1:].any()


def test_an_even_sample_falls_in_step_with_no_symbol():
    rows = evenly(30_000, 1000)
    assert len(np.unique(rows)) == 1000
    assert np.bincount(rows % 30).min() > 20


@pytest.mark.parametrize("calibrate", [None, "sigmoid", "isotonic"])
def test_under_payoff_weights_the_probability_is_calibrated_and_the_score_is_not(calibrate):
    assessed = fitted(calibrate=calibrate).assess(FUTURE[0])
    assert assessed.score.mean() > 0.6
    for third in np.array_split(np.argsort(assessed.score), 3):
        assert assessed.probability[third].mean() == pytest.approx(FUTURE[1][third].mean(), abs=0.04)


@pytest.mark.parametrize("weights", ["none", "uniqueness", "overlap"])
def test_other_weights_keep_the_base_rate_and_need_no_calibration(weights):
    assessed = fitted(weights=weights).assess(FUTURE[0])
    assert np.array_equal(assessed.score, assessed.probability)
    assert assessed.score.mean() == pytest.approx(PAST[1].mean(), abs=0.02)


def test_a_model_that_memorises_is_not_calibrated_on_its_own_training_trades():
    probability = fitted(KNeighborsClassifier(1), weights="none", calibrate="sigmoid").predict_proba(
        FUTURE[0]
    )
    assert 0.3 < probability[:, 1].min() <= probability[:, 1].max() < 0.55


@pytest.mark.parametrize("keep", [0.2, 0.5])
@pytest.mark.parametrize(
    "model",
    [
        "ridge",
        "network",
        "logistic",
        "boosting",
        RandomForestClassifier(40),
        LGBMClassifier(verbose=-1, n_jobs=1),
        LinearSVC(),
    ],
    ids=str,
)
def test_the_share_accepted_stays_near_keep(model, keep):
    assert fitted(model, keep=keep).predict(FUTURE[0]).mean() == pytest.approx(keep, abs=0.07)


def test_a_threshold_cuts_the_probability():
    labeler = fitted(threshold=0.55)
    assert np.array_equal(labeler.predict(FUTURE[0]), labeler.predict_proba(FUTURE[0])[:, 1] > 0.55)


@pytest.mark.parametrize("settings", [{"seeds": 3}, {"bagging": 3}])
def test_an_ensemble_averages_different_models(settings):
    labeler = fitted("network", weights="none", **settings)
    each = [model.predict_proba(labeler.prepare(FUTURE[0]))[:, 1] for model in labeler.models_]
    assert len({scores[0] for scores in each}) == 3
    np.testing.assert_allclose(labeler.assess(FUTURE[0]).score, np.mean(each, axis=0))


class Spy(LogisticRegression):
    seen: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.seen.append(sample_weight)
        return super().fit(X, y, sample_weight)


@pytest.mark.filterwarnings("ignore:Since Pipeline does not appear")
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), make_pipeline(Spy())),
        CalibratedClassifierCV(Spy(), cv=2),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), Spy()), cv=2),
        make_pipeline(StandardScaler(), CalibratedClassifierCV(Spy(), cv=2)),
        GridSearchCV(Spy(), {"C": [1, 2]}, cv=2),
    ],
)
def test_weights_reach_the_classifier_inside_any_wrapper(model):
    Spy.seen.clear()
    fitted(model)
    assert Spy.seen
    assert all(
        weights is not None and weights.max() == pytest.approx(3 * weights.min()) for weights in Spy.seen
    )


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, CalibratedClassifierCV])
def test_a_classifier_that_takes_no_weights_is_an_error(wrap):
    with pytest.raises(
        ft.SettingError, match=r'KNeighborsClassifier takes no sample weights.*weights="none"'
    ):
        fitted(wrap(KNeighborsClassifier()))


def test_open_trades_are_not_trained_on():
    features, labels, trades = PAST
    labels = np.where(np.arange(len(labels)) < 5900, labels, np.nan)
    with_open = ft.MetaLabeler("logistic", random_state=0).fit(features, labels, trades=trades)
    without = ft.MetaLabeler("logistic", random_state=0).fit(
        features[:5900], labels[:5900], trades=trades[:5900]
    )
    assert np.array_equal(with_open.assess(FUTURE[0]).score, without.assess(FUTURE[0]).score)


def test_weights_without_trades_say_what_to_pass():
    with pytest.raises(ft.SettingError, match="trades=trades"):
        ft.MetaLabeler(weights="payoff").fit(*PAST[:2])


@pytest.mark.parametrize("keep", [0, 1])
def test_keeping_none_or_all_holds_for_scores_beyond_any_seen(keep):
    assert fitted(keep=keep).predict(5 * FUTURE[0]).mean() == keep


@pytest.mark.parametrize("keep", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("neighbours", [1, 5])
def test_tied_scores_are_shared_out_so_that_keep_holds(neighbours, keep):
    labeler = fitted(KNeighborsClassifier(neighbours), weights="none", keep=keep)
    assert labeler.predict(FUTURE[0]).mean() == pytest.approx(keep, abs=0.04)


def test_a_regressor_learns_what_trades_earn_and_gets_a_calibrated_probability():
    features, labels, trades = PAST
    # The second feature says nothing of who wins, but much of how large a win is.
    larger = trades.with_columns(pl.col("realized_return") * np.where(labels & (features[:, 1] > 0), 3, 1))
    labeler = ft.MetaLabeler(LinearRegression()).fit(features, labels, trades=larger)
    assert labeler.models_[0].coef_[1] > 0.5 * labeler.models_[0].coef_[0] > 0
    assert labeler.predict_proba(FUTURE[0])[:, 1].mean() == pytest.approx(FUTURE[1].mean(), abs=0.02)


def test_the_probability_follows_the_win_rate_of_later_trades():
    features, labels, trades = market(24_000, 2)
    labels[12_000:] &= np.arange(12_000) % 2
    ages = (trades["exit_time"].max() - trades["exit_time"]).dt.total_days().to_numpy()
    labeler = ft.MetaLabeler().fit(features, labels, trades=trades)
    assert labeler.recent_probabilities().mean() == pytest.approx(
        np.average(labels, weights=0.5 ** (ages / 730)), abs=0.005
    )


def test_a_search_gets_folds_in_which_no_training_trade_meets_a_test_trade():
    search = fitted(GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=3)).models_[0]
    time, exit_time = (PAST[2][name].to_numpy() for name in ("time", "exit_time"))
    assert len(search.cv) == 3
    for train, test in search.cv:
        assert ((exit_time[train] < time[test].min()) | (time[train] > exit_time[test].max())).all()


def test_a_classifier_that_gives_only_classes_is_refused():
    with pytest.raises(ft.SettingError, match="no score to rank"):
        fitted(VotingClassifier([("line", LogisticRegression())]))


def test_pandas_rows_are_paired_by_their_index():
    features, labels, trades = pd.DataFrame(PAST[0]).add_prefix("x"), pd.Series(PAST[1]), PAST[2].to_pandas()
    paired = ft.MetaLabeler().fit(features, labels.sample(frac=1, random_state=0), trades=trades[::-1])
    assert np.array_equal(paired.assess(features).score, fitted("ridge").assess(PAST[0]).score)
    with pytest.raises(ft.DataError, match="y has another index than X"):
        ft.MetaLabeler().fit(features.set_axis(features.index + 1), labels.set_axis(labels.index * 2))


@pytest.mark.parametrize("model", ["ridge", "network"])
def test_an_update_learns_from_the_new_trades(model):
    features, labels, trades = PAST
    labeler = ft.MetaLabeler(model, random_state=0).fit(features[:200], labels[:200], trades=trades[:200])
    before = np.corrcoef(labeler.assess(FUTURE[0]).score, FUTURE[0][:, 0])[0, 1]
    labeler.update(features, labels, trades=trades, new=np.arange(len(labels)) >= 200)
    assert np.corrcoef(labeler.assess(FUTURE[0]).score, FUTURE[0][:, 0])[0, 1] > before
