from datetime import date, datetime, timedelta

import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.research.settings import make_settings, toml_text


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("profit", "2%", 0.02),
        ("profit", "1,5 %", 0.015),
        ("keep", "0,3", 0.3),
        ("horizon", "5", 5),
        ("horizon", "5d", "5d"),
        ("horizon", "inf", float("inf")),
        ("calibrate", "Sigmoid", "sigmoid"),
        ("horizon", timedelta(seconds=1), "1000000us"),
        ("refit", "Monthly, daily", ("monthly", "daily")),
        ("primary", "MACD", ("macd",)),
        ("start", "2018/1/3", date(2018, 1, 3)),
        ("start", 20180103, date(2018, 1, 3)),
        ("start", "2018-01-03 09:30", datetime(2018, 1, 3, 9, 30)),
        ("start", pd.Timestamp("2018-01-03 09:30"), datetime(2018, 1, 3, 9, 30)),
        ("calibrate", "none", None),
        ("weights", "none", "none"),
        ("columns", ["close=Px"], {"close": "Px"}),
    ],
)
def test_a_value_may_be_written_as_people_write_it(name, written, meant):
    assert getattr(make_settings({name: written}), name) == meant


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"proft": 0.02}, 'Did you mean "profit"'),
        ({"refit": "montly"}, 'Did you mean "monthly"'),
        ({"keep": 3}, "keep is 3, but must be less than or equal to 1"),
        ({"keep": 0.3, "threshold": 0.5}, "not both"),
        ({"top": 0.2, "min_return": 0.03}, "one label rule"),
        ({"start": "01/02/2020"}, "year first"),
        ({"cash": "1,000"}, "cash is '1,000'"),
        ({"profit": pd.Series([0.1, 0.2])}, 'unit="volatility"'),
        ({"stop": 5}, "would be 500%"),
        ({"stop": "5%", "unit": "volatility"}, "counts volatilities"),
        ({"horizon": 2.5}, "whole number"),
        ({"screen": True}, "need fundamentals"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(ft.SettingError, match=message):
        make_settings(given)


def test_a_later_layer_overrides_an_earlier_ones_rival():
    settings = make_settings({"threshold": 0.5, "min_return": 0.03, "seed": 4}, {"keep": 0.2, "top": 0.1})
    assert (settings.keep, settings.threshold, settings.top, settings.min_return) == (0.2, None, 0.1, None)
    assert settings.seed == 4


def test_paths_in_a_file_start_from_its_folder(tmp_path):
    (tmp_path / "a.toml").write_text(
        '\ufeffBars = "p.csv"\nprimary = ["macd", "my.py:rule"]\nmin-return = "3%"'
    )
    settings = make_settings(tmp_path / "a.toml")
    assert settings.bars == str(tmp_path / "p.csv")
    assert settings.primary == ("macd", str(tmp_path / "my.py:rule"))
    assert settings.min_return == 0.03


def test_settings_survive_being_written(tmp_path):
    settings = make_settings({"start": "2020-01-02", "stop": "inf", "columns": {"close": 'a"b'}, "top": 0.2})
    (tmp_path / "a.toml").write_text(toml_text(dict(settings)))
    assert dict(make_settings(tmp_path / "a.toml")) == dict(settings)


def test_a_broken_file_names_its_line(tmp_path):
    (tmp_path / "a.toml").write_text("seed = 1\nprofit = 2%")
    with pytest.raises(ft.SettingError, match=r"line 2.*in quotes"):
        make_settings(tmp_path / "a.toml")


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "a.toml").touch()
    with pytest.raises(ft.SettingError, match="no settings in it"):
        make_settings(tmp_path / "a.toml")
