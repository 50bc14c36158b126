"""What the verdicts say to trade, and what these data could not have shown."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from firsttouch.verdict.judging import Verdict

_SURE = 1.645  # standard errors above 0, for the same one-sided 5% as the verdict


class Choice(NamedTuple):
    """A scenario's filtered portfolio, or its unfiltered one."""

    verdict: Verdict
    filtered: bool
    sharpe: float
    total_return: float

    @property
    def earns(self) -> bool:
        """Large swings can lose money at a Sharpe ratio above 0."""
        return self.sharpe > 0 and not self.total_return < 0


def best_choice(verdicts: Sequence[Verdict]) -> Choice:
    """Of the unfiltered rules and the filters that help, the highest Sharpe ratio. Any that earns comes first."""
    choices = [Choice(one, False, one.primary_sharpe, one.primary_return) for one in verdicts]
    choices += [Choice(one, True, one.sharpe, one.total_return) for one in verdicts if one.verdict == "helps"]
    return max(choices, key=lambda choice: (choice.earns, choice.sharpe))


def what_to_trade(verdicts: Sequence[Verdict]) -> str:
    """Whether these results favour the filter, the rule unfiltered, or nothing, in plain text.

    Without evidence, it also says how large a gain the data could have shown. It is empty with no verdicts.
    """
    if not verdicts:
        return ""
    best, helped = best_choice(verdicts), any(verdict.verdict == "helps" for verdict in verdicts)
    rule, doubt = best.verdict.primary, _doubt(best.sharpe, best.verdict.years)
    if not best.earns:
        choice = f"not trading: {_why_not(best, len({verdict.primary for verdict in verdicts}))}."
    elif best.filtered:
        choice = "trading with the filter" + f" ({best.verdict.name})" * (len(verdicts) > 1) + doubt
    else:
        choice = (
            f"trading {rule} without the filter" + ", which beats every scenario that helps" * helped + doubt
        )
    return " ".join([f"These results favour {choice}", *([] if helped else _detectable(verdicts))])


def _why_not(best: Choice, rules: int) -> str:
    rule, sharpe = best.verdict.primary, f"Sharpe ratio {best.sharpe:.2f}"
    when = "" if best.filtered else " before any filter"
    if best.filtered:
        rule = f"even with the filter, {rule}"
    elif rules > 1:
        rule = f"even the best rule, {rule},"
    if best.sharpe > 0:
        return f"{rule} loses {-best.total_return:.1%}{when}, as large swings cost more than its mean gain ({sharpe})"
    return f"{rule} earns no more than cash{when} ({sharpe})"


def _doubt(sharpe: float, years: float) -> str:
    """The end of the sentence. An annual Sharpe ratio has a standard error of about 1 ÷ √years."""
    if sharpe * math.sqrt(years) < _SURE:
        return f", though luck alone could give its Sharpe ratio of {sharpe:.2f} over a period this short."
    return "."


def _detectable(verdicts: Sequence[Verdict]) -> list[str]:
    gains = [
        one.detectable_gain for one in verdicts if one.verdict == "no evidence" and one.detectable_gain > 0
    ]
    if not gains:
        return []
    least, most = (f"{max(pick(gains), 0.1):.1f}" for pick in (min, max))
    amount = least if least == most else f"{least} to {most}, depending on the scenario"
    return [
        f"These data would probably have shown a gain in Sharpe ratio of about {amount}.",
        "A smaller gain may exist, but it takes a longer history or more symbols to show it.",
    ]
