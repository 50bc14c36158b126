from dataclasses import replace

import pytest

from firsttouch.verdict import Verdict, in_words, judge, what_to_trade

LUCK = Verdict(
    *("macd, monthly", "no evidence", 0.5, 0.41, 0.8, 0.5, 0.95, 0.92, (-0.2, 0.3), ""),
    random_sharpe=0.97,
    detectable_gain=0.42,
    years=10,
    primary="macd",
)
SKILL = replace(LUCK, name="macd, daily", verdict="helps", t=3.0, p_value=0.004, sharpe=1.4)
HARM = replace(LUCK, verdict="hurts", t=-4.0, p_value=1.0, p_hurts=0.0002, sharpe=0.1)


def test_a_rise_without_evidence_is_set_beside_the_random_filters():
    assert in_words([LUCK], advice=False) == (
        "There is no evidence that the filter helps. The Sharpe ratio rose from 0.92 to 0.95, where random "
        "filters get 0.97. A filter with no skill could have chosen equally well (p = 0.41)."
    )


def test_a_fall_in_every_scenario_is_called_that():
    words = in_words([replace(LUCK, sharpe=sharpe) for sharpe in (0.9, 0.8, 0.71)])
    assert "The Sharpe ratio fell in all 3 scenarios, by 0.02 to 0.21." in words
    assert words.count(LUCK.name) == 0  # no scenario is singled out


def test_evidence_names_its_clearest_case_and_its_own_p_value():
    assert in_words([LUCK, SKILL, HARM], advice=False) == (
        "The filter helps in 1 of 3 scenarios. In the clearest case (macd, daily) the Sharpe ratio went from "
        "0.92 to 1.40, where random filters get 0.97. Luck is an unlikely cause (p = 0.004, allowing for the "
        "3 tried). It hurts in 1 of 3 scenarios."
    )
    assert in_words([HARM]).startswith("The filter hurts. The Sharpe ratio went from 0.92 to 0.10")
    assert in_words([HARM]).endswith("(p < 0.001). " + what_to_trade([HARM]))


def test_good_trades_in_a_portfolio_that_gained_nothing_are_explained():
    assert "p = 0.010" in in_words([replace(LUCK, p_value=0.01, sharpe=0.9)])


def test_no_filter_has_no_verdict_and_no_advice():
    assert (in_words(judge([])), what_to_trade([])) == ("No filter was run, so there is no verdict.", "")


@pytest.mark.parametrize(
    ("verdicts", "advice"),
    [
        ([LUCK, SKILL], "favour trading with the filter"),
        ([HARM], "favour trading macd without the filter."),
        (
            [LUCK],
            "without the filter. These data would probably have shown a gain in Sharpe ratio of about 0.4.",
        ),
        ([replace(LUCK, years=2)], "luck alone could give its Sharpe ratio of 0.92"),
        ([replace(LUCK, primary_sharpe=-0.3)], "not trading: macd earns no more than cash before any filter"),
        ([replace(SKILL, sharpe=-0.1, primary_sharpe=-1)], "not trading: even with the filter"),
        ([replace(LUCK, primary_return=-0.08)], "not trading: macd loses 8.0% before any filter"),
        ([replace(SKILL, total_return=-0.1, primary_return=-0.2)], "even with the filter, macd loses 10.0%"),
        (
            [replace(LUCK, primary_return=-0.1), replace(LUCK, primary="dip", primary_sharpe=0.5)],
            "trading dip",
        ),
        ([SKILL, replace(LUCK, primary="dip", primary_sharpe=1.6)], "favour trading dip without the filter"),
    ],
)
def test_the_advice_names_what_to_trade(verdicts, advice):
    assert advice in what_to_trade(verdicts)
