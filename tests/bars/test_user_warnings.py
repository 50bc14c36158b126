import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import firsttouch as ft


@pytest.fixture
def shown():
    """The texts of the warnings that Python's default filter lets through."""
    texts = []
    with warnings.catch_warnings():
        warnings.resetwarnings()
        warnings.showwarning = lambda message, *_: texts.append(str(message))
        yield texts


def warning_rule(text):
    def rule(bars: pd.DataFrame):
        warnings.warn(text.format(bars["symbol"].iloc[0]), stacklevel=1)
        return bars["close"] > bars["close"].rolling(20).mean()

    return rule


def test_a_study_shows_a_warning_of_a_users_function_once(shown):
    primary, feature = warning_rule("from the primary"), warning_rule("from the feature")
    ft.study(ft.simulate(4, 900), primary=primary, features=feature, per_symbol=True)
    assert (shown.count("from the primary"), shown.count("from the feature")) == (1, 1)


@pytest.mark.parametrize("role", ["primary", "model"])
def test_a_study_shows_a_warning_of_a_users_classifier_once(shown, role):
    def noisy(values):
        warnings.warn(f"from the {role}'s step", stacklevel=1)
        return np.nan_to_num(values)

    classifier = make_pipeline(FunctionTransformer(noisy), LogisticRegression())
    ft.study(ft.simulate(3, 600), **{"primary": "macd", role: classifier}, refit="monthly", progress=False)
    assert shown.count(f"from the {role}'s step") == 1


def test_threads_show_each_distinct_warning_once_and_leave_the_hook_as_it_was(shown):
    bars, rule, hook = ft.simulate(3, 50), warning_rule("{} is thin"), warnings.showwarning
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: ft.primary_signals(bars, rule, per_symbol=True), range(20)))
    assert sorted(text for text in shown if "thin" in text) == ["S00 is thin", "S01 is thin", "S02 is thin"]
    assert warnings.showwarning is hook


def test_a_users_own_warning_filters_still_hold(shown):
    bars, rule = ft.simulate(3, 50), warning_rule("again")
    warnings.simplefilter("always")
    ft.primary_signals(bars, rule, per_symbol=True)
    assert shown.count("again") == 3
    warnings.filterwarnings("error", "again")
    with pytest.raises(ft.DataError, match="UserWarning: again"):
        ft.primary_signals(bars, rule)
