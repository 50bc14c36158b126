"""Estimators of other libraries as a study's model."""

import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from study.markets import BARS, DAYS, QUICK
from xgboost import XGBClassifier

import firsttouch as ft

LATE = QUICK | {"start": DAYS[605]}
SMALL = {"n_estimators": 5, "n_jobs": 1}
MEMBERS = [("line", LogisticRegression(max_iter=500)), ("tree", DecisionTreeClassifier(max_depth=2))]


def scores(**settings):
    return ft.study(BARS, **LATE | settings).decisions["score"]


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(max_depth=2, eval_metric="auc", **SMALL),
        LGBMClassifier(metric="auc", verbose=-1, **SMALL),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_a_booster_is_saved_and_needs_no_naming_again(model, tmp_path):
    study = ft.study(BARS, **LATE | {"model": model}, out=tmp_path)
    assert ft.Study.load(tmp_path).model(DAYS[-1]).cutoff == study.model(DAYS[-1]).cutoff
    assert ft.Strategy.load(tmp_path).evaluate(BARS).time == DAYS[-1]


@pytest.mark.parametrize(
    "model", [VotingClassifier(MEMBERS, voting="soft"), StackingClassifier(MEMBERS, cv=2)]
)
def test_weights_reach_the_members_of_an_ensemble(model):
    assert not scores(model=model, weights="payoff").equals(scores(model=model, weights="none"))


def test_an_ensemble_with_a_member_that_takes_no_weights_names_it():
    with pytest.raises(ft.SettingError, match="KNeighborsClassifier takes no sample weights"):
        scores(model=VotingClassifier([("near", KNeighborsClassifier())], voting="soft"), weights="payoff")


@pytest.mark.parametrize(
    "model",
    [
        CatBoostClassifier(iterations=3, verbose=False, allow_writing_files=False, thread_count=1),
        CatBoostClassifier(
            iterations=3, verbose=False, allow_writing_files=False, thread_count=1, random_seed=1
        ),
        XGBClassifier(seed=1, subsample=0.5, **SMALL),
        LGBMClassifier(seed=1, colsample_bytree=0.3, verbose=-1, **SMALL),
    ],
    ids=["catboost", "seeded catboost", "xgboost", "lightgbm"],
)
def test_several_seeds_give_several_models_however_the_seed_is_spelled(model):
    assert not scores(model=model, seeds=2).equals(scores(model=model, seeds=3))
