"""What the verdicts say to trade, and what these data could not have shown."""

import math
from collections.abc import Sequence

from firsttouch.verdict.judging import Verdict

_SURE = 1.645  # standard errors above 0, for the same one-sided 5% as the verdict


def what_to_trade(verdicts: Sequence[Verdict]) -> str:
    """Whether these results favour the filter, the rule unfiltered, or nothing, in plain text.

    Without evidence, it also says how large a gain the data could have shown. It is empty with no verdicts.
    """
    if not verdicts:
        return ""
    helped = [verdict for verdict in verdicts if verdict.verdict == "helps"]
    plain = max(verdicts, key=lambda verdict: verdict.primary_sharpe)
    filtered = max(helped, key=lambda verdict: verdict.sharpe, default=None)
    unfiltered = f"These results favour trading {plain.primary} without the filter"
    if filtered and filtered.sharpe > max(plain.primary_sharpe, 0):
        name = f" ({filtered.name})" if len(verdicts) > 1 else ""
        return f"These results favour trading with the filter{name}{_doubt(filtered.sharpe, filtered.years)}"
    if filtered and plain.primary_sharpe > 0:
        return (
            f"{unfiltered}, which beats every scenario that helps{_doubt(plain.primary_sharpe, plain.years)}"
        )
    if filtered:
        return (
            f"These results favour not trading: even with the filter, {filtered.primary} earns no more than cash "
            f"(Sharpe ratio {filtered.sharpe:.2f})."
        )
    if plain.primary_sharpe > 0:
        choice = unfiltered + _doubt(plain.primary_sharpe, plain.years)
    else:
        several = len({verdict.primary for verdict in verdicts}) > 1
        rule = f"even the best rule, {plain.primary}," if several else plain.primary
        choice = (
            f"These results favour not trading: {rule} earns no more than cash before any filter "
            f"(Sharpe ratio {plain.primary_sharpe:.2f})."
        )
    return " ".join([choice, *_detectable(verdicts)])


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
