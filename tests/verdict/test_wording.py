from dataclasses import replace

import pytest

from firsttouch.verdict import Choice, Verdict, in_words, judge, recommend, what_to_trade

LUCK = Verdict(
    *("macd, monthly", "no evidence", 0.5, 0.41, 0.8, 0.5, 0.95, 0.92, (-0.2, 0.3), ""),
    random_sharpe=0.97,
    detectable_gain=0.42,
    years=10,
)
SKILL = replace(LUCK, name="macd, daily", verdict="helps", t=3.0, p_value=0.004, sharpe=1.4)
HARM = replace(LUCK, verdict="hurts", t=-4.0, p_value=1.0, p_hurts=0.0002, sharpe=0.1)


def test_a_rise_without_evidence_is_set_beside_the_random_filters():
    assert in_words([LUCK]) == (
        "There is no evidence that the filter helps. The Sharpe ratio rose from 0.92 to 0.95, where random "
        "filters get 0.97. A filter with no skill could have chosen equally well (p = 0.41)."
    )


def test_a_fall_in_every_scenario_is_called_that():
    words = in_words([replace(LUCK, sharpe=sharpe) for sharpe in (0.9, 0.8, 0.71)])
    assert "The Sharpe ratio fell in all 3 scenarios, by 0.02 to 0.21." in words
    assert words.count(LUCK.name) == 0  # no scenario is singled out


def test_evidence_names_its_clearest_case_and_its_own_p_value():
    assert in_words([LUCK, SKILL, HARM]) == (
        "The filter helps in 1 of 3 scenarios. In the clearest case (macd, daily) the Sharpe ratio went from "
        "0.92 to 1.40, where random filters get 0.97. Luck is an unlikely cause (p = 0.004, allowing for the "
        "3 tried). It hurts in 1 of 3 scenarios."
    )
    assert in_words([HARM]).startswith("The filter hurts. The Sharpe ratio went from 0.92 to 0.10")
    assert in_words([HARM]).endswith("(p < 0.001).")


def test_good_trades_in_a_portfolio_that_gained_nothing_are_explained():
    assert "p = 0.010" in in_words([replace(LUCK, p_value=0.01, sharpe=0.9)])


def test_no_filter_has_no_verdict():
    assert in_words(judge([])) == "No filter was run, so there is no verdict."


@pytest.mark.parametrize(
    ("unfiltered", "filtered", "action", "primary"),
    [
        ((0.9, 0.5), (1.4, 0.8, "helps"), "trade filtered", "macd"),
        ((0.9, 0.5), (0.1, 0.1, "hurts"), "trade unfiltered", "macd"),
        ((0.9, 0.5), (1.4, 0.8, "no evidence"), "trade unfiltered", "macd"),
        ((-0.3, -0.1), (1.4, 0.8, "no evidence"), "do not trade", "macd"),
        ((-1, -0.3), (-0.1, -0.1, "helps"), "do not trade", "macd"),
        ((0.9, -0.2), (1.4, -0.1, "helps"), "do not trade", "macd"),
    ],
)
def test_only_what_earns_is_recommended_and_a_filter_only_if_it_helps(unfiltered, filtered, action, primary):
    choices = [Choice("macd", "none", *unfiltered, None), Choice("macd", "monthly", *filtered)]
    assert (recommend(choices).action, recommend(choices).primary) == (action, primary)
    assert recommend([*choices, Choice("dip", "none", 1.6, 0.1, None)]).primary == "dip"


def test_the_advice_gives_the_detectable_gain_and_doubts_a_short_period():
    chosen = recommend([Choice("macd", "none", 0.92, 0.5, None)])
    assert what_to_trade([], chosen) == chosen.reason
    long, short = (what_to_trade([replace(LUCK, years=years)], chosen) for years in (10, 2))
    assert ("0.4" in long, "0.92" in long, "0.92" in short) == (True, False, True)
