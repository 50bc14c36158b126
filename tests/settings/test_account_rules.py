"""One declaration gives `Rules`, the keyword of `ft.backtest` and the study's setting."""

import inspect
import math
from dataclasses import fields, replace

import pytest

import firsttouch as ft
from firsttouch.portfolio import Rules
from firsttouch.research.settings import make_settings

BARS = {"close": [100, 100, 104, 110]}
TRADES = {"time": [0], "entry_time": [1], "entry_price": [100], "exit_time": [3], "exit_price": [110]}


@pytest.mark.parametrize("name", [field.name for field in fields(Rules)])
def test_a_rule_has_one_default_and_one_description(name):
    setting = ft.Settings.model_fields[name]
    assert (
        getattr(Rules(), name) == setting.default == inspect.signature(ft.backtest).parameters[name].default
    )
    assert f"{name}: {setting.description}" in ft.backtest.__doc__


@pytest.mark.parametrize(
    "refusing",
    [
        lambda given: Rules(**given),
        lambda given: replace(Rules(), **given),
        lambda given: ft.backtest(BARS, TRADES, **given),
        make_settings,
    ],
)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cash", 0),
        ("cash", math.inf),
        ("cash", True),
        ("slots", 2.5),
        ("allocation", "equal"),
        ("replace", "often"),
        ("fee_rate", 1),
        ("max_fee", 5),
        ("impact", math.nan),
        ("borrow_rate", -0.01),
        ("risk", 2),
        ("volatility_target", 10),
        ("max_volume", 0),
        ("max_net", -math.inf),
    ],
)
def test_a_value_out_of_range_is_refused_by_name_everywhere(refusing, name, value):
    with pytest.raises(ft.SettingError, match=f"^{name} is"):
        refusing({name: value})


def test_a_cap_may_be_infinite():
    caps = dict.fromkeys(("max_fee", "max_position", "max_net", "max_volume"), math.inf)
    assert make_settings(dict.fromkeys(caps, "inf")).max_position == math.inf
    assert ft.backtest(BARS, TRADES, fee_rate=0, **caps).summary["total_return"] == pytest.approx(0.1)


@pytest.mark.parametrize(("written", "meant"), [("slipage", "slippage"), ("bechmark", "benchmark")])
def test_a_misspelt_keyword_gets_the_nearest_one(written, meant):
    with pytest.raises(ft.SettingError, match=f'"{written}".*"{meant}"'):
        ft.backtest(BARS, TRADES, **{written: 0})
