import numpy as np
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.research.advice import recommendation_of

NOISE = ft.simulate(12, 1500, edge=0)


OPENINGS = {
    "losing rule": "The rule is the problem",
    "costs": "Costs matter most",
    "thin margin": "The profit of",
    "few trades": "There are too few",
    "no signal": "No feature shows a signal",
    "picks": "The trades of",
    "benchmark": "Holding the benchmark",
}


def advice(bars=NOISE, **given):
    return ft.study(bars, **{"refit": "monthly", "progress": False} | given).advice


def points(paragraphs):
    """Each paragraph's topic, apart from the choice and the last. One that is reworded shows up whole."""
    return [
        next((name for name, start in OPENINGS.items() if one.startswith(start)), one)
        for one in paragraphs[:-1]
        if not one.startswith("These results favour")
    ]


def drifting(yearly):
    growth = (pl.int_range(pl.len()).over("symbol") * yearly / 252).exp()
    return NOISE.with_columns(pl.col("open", "high", "low", "close") * growth)


def always_long(bars):
    return np.ones(len(bars))


def test_a_rule_that_loses_before_costs_is_named_as_the_problem():
    choice, *rest = advice(drifting(-0.5), primary=always_long, horizon=5)
    assert "favour not trading" in choice
    assert "always_long loses" in rest[0]
    assert points(rest) == ["losing rule", "no signal"]


def test_costs_are_named_with_their_amount_when_they_eat_the_profit():
    given = {"primary": "macd", "refit": "none", "fee_rate": 0.02, "spread": 0, "progress": False}
    result = ft.study(drifting(0.4), **given)
    assert f"before costs and pays {result.summary['fees'][0]:,.0f}" in " ".join(result.advice)
    assert points(advice(drifting(0.4), **given | {"fee_rate": 0.0})) == ["few trades", "benchmark"]


def test_slippage_counts_as_a_cost_and_not_against_the_rule():
    assert points(advice(drifting(0.4), primary="macd", refit="none", slippage=0.05)) == [
        "costs",
        "few trades",
    ]


def test_a_rule_that_loses_money_at_a_sharpe_ratio_above_zero_is_not_favoured():
    bar = pl.int_range(pl.len())
    swings = NOISE.filter(symbol="S00").select("time", close=100 * (0.15 * (bar % 2) - 0.001 * bar).exp())
    given = {"primary": always_long, "horizon": 20, "fee_rate": 0.0, "refit": "monthly", "progress": False}
    result = ft.study(swings, keep=1.0, spread=0, **given)
    assert result.summary["total_return"][0] < 0 < result.summary["sharpe"][0]
    assert "favour not trading" in result.advice[0]


@pytest.mark.parametrize(
    ("unfiltered", "filtered", "verdict", "action", "refit"),
    [
        (0.5, 1.0, "helps", "trade filtered", "monthly"),
        (0.5, 1.0, "no evidence", "trade unfiltered", "none"),
        (-0.5, 1.0, "no evidence", "do not trade", "none"),
        (-9.0, -7.6, "helps", "do not trade", "monthly"),
        (None, None, "no evidence", "do not trade", "none"),
    ],
)
def test_a_filter_is_recommended_only_if_it_helps_and_earns(unfiltered, filtered, verdict, action, refit):
    results = pl.Series([unfiltered, filtered], dtype=pl.Float64)
    columns = {"primary": "macd", "refit": ["none", "monthly"], "verdict": [None, verdict]}
    chosen = recommendation_of(pl.DataFrame(columns | {"sharpe": results, "total_return": results}))
    assert (chosen.action, chosen.primary, chosen.refit) == (action, "macd", refit)


def test_overlapping_trades_count_as_few():
    paragraphs = advice(drifting(0.4).filter(symbol="S00"), primary=always_long, horizon=25, refit="none")
    assert points(paragraphs)[0] == "few trades"
    assert "worth about 30 separate ones" in paragraphs[1]


def test_noise_has_no_feature_with_a_signal_and_no_advice_to_try_again():
    _, *rest = advice(primary="momentum", horizon=2, fee_rate=0.0)
    assert points(rest) == ["losing rule", "no signal"]
    assert "holdout" in rest[-1]


def test_a_saved_study_keeps_its_advice_and_rebuilds_its_analyses(tmp_path):
    result = ft.study(ft.simulate(12, 900, edge=0.3), primary="momentum", refit="monthly", out=tmp_path / "s")
    saved = ft.Study.load(tmp_path / "s")
    assert (saved.advice, saved.recommendation) == (result.advice, result.recommendation)
    assert (saved.recommendation.action, saved.recommendation.refit) == ("trade filtered", "monthly")
    assert saved.advice[0].startswith(saved.recommendation.reason)
    assert "favour trading with the filter" in saved.text()
    assert saved.analysis("cutoffs").equals(result.analysis("cutoffs"))
    with pytest.raises(ft.SettingError, match='Did you mean "months"'):
        saved.analysis("month")
