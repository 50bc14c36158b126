"""What the verdicts say to trade, and what these data could not have shown."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from firsttouch.verdict.judging import Verdict

_SURE = 1.645  # standard errors above 0, for the same one-sided 5% as the verdict


@dataclass(frozen=True)
class Recommendation:
    """What a study's results favour. Its advice and its live orders follow this."""

    action: Literal["trade filtered", "trade unfiltered", "do not trade"]
    primary: str
    """With `refit` and `sharpe`, the scenario to trade; under "do not trade", the one that came closest."""
    refit: str
    sharpe: float
    reason: str


class Choice(NamedTuple):
    """The columns of a summary that a recommendation reads. A scenario with no filter has no verdict."""

    primary: str
    refit: str
    sharpe: float
    total_return: float
    verdict: str | None

    @property
    def earns(self) -> bool:
        """Large swings can lose money at a Sharpe ratio above 0."""
        return self.sharpe > 0 and not self.total_return < 0


def recommend(choices: Iterable[Choice]) -> Recommendation:
    """Of the unfiltered rules and the filters that help, the highest Sharpe ratio. Any that earns comes first."""
    usable = [one for one in choices if one.verdict in (None, "helps")]
    best, favour = max(usable, key=lambda one: (one.earns, one.sharpe)), "These results favour"
    if not best.earns:
        why = _why_not(best, len({one.primary for one in usable}))
        return Recommendation("do not trade", *best[:3], f"{favour} not trading: {why}.")
    if best.verdict:
        reason = f"{favour} trading with the filter ({best.primary}, {best.refit})."
        return Recommendation("trade filtered", *best[:3], reason)
    beats = ", which beats every scenario that helps" * any(one.verdict for one in usable)
    reason = f"{favour} trading {best.primary} without the filter{beats}."
    return Recommendation("trade unfiltered", *best[:3], reason)


def what_to_trade(verdicts: Sequence[Verdict], chosen: Recommendation) -> str:
    """A recommendation's reason, and how far the data bear it."""
    sentences = [chosen.reason]
    # An annual Sharpe ratio has a standard error of about 1 ÷ √years.
    if verdicts and chosen.action != "do not trade" and chosen.sharpe * math.sqrt(verdicts[0].years) < _SURE:
        sentences.append(
            f"Over a period this short, luck alone could give its Sharpe ratio of {chosen.sharpe:.2f}."
        )
    return " ".join(
        sentences + ([] if any(one.verdict == "helps" for one in verdicts) else _detectable(verdicts))
    )


def _why_not(best: Choice, rules: int) -> str:
    rule, sharpe = best.primary, f"Sharpe ratio {best.sharpe:.2f}"
    when = "" if best.verdict else " before any filter"
    if best.verdict:
        rule = f"even with the filter, {rule}"
    elif rules > 1:
        rule = f"even the best rule, {rule},"
    if best.sharpe > 0:
        return f"{rule} loses {-best.total_return:.1%}{when}, as large swings cost more than its mean gain ({sharpe})"
    return f"{rule} earns no more than cash{when} ({sharpe})"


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
