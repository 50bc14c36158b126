"""The verdicts as an answer that a person can repeat."""

import math
from collections.abc import Sequence

from firsttouch.verdict.judging import LEVEL, Verdict


def in_words(verdicts: Sequence[Verdict]) -> str:
    """Whether the filter helped, in one or two sentences of plain text."""
    if not verdicts:
        return "No filter was run, so there is no verdict."
    helped, hurt = ([v for v in verdicts if v.verdict == word] for word in ("helps", "hurts"))
    tested = [verdict for verdict in verdicts if not math.isnan(verdict.t)]
    if not tested:
        return f"The filter cannot be judged. {_notes(verdicts)}"
    if not (helped or hurt):
        best = max(tested, key=lambda verdict: verdict.t)
        reason = f"{_example(best, verdicts)}, {_why_not(best, verdicts)}"
        return f"There is no evidence that the filter helps: {reason}. {_notes(verdicts)}".strip()
    word, found = ("helps", helped) if helped else ("hurts", hurt)
    clearest = max(found, key=lambda verdict: abs(verdict.t))
    luck = p_in_words(clearest.p_value if helped else clearest.p_hurts, len(verdicts))
    first = (
        f"The filter {word}{_where(found, verdicts)}: {_example(clearest, verdicts)}, "
        f"and luck is an unlikely cause ({luck})."
    )
    second = f"It hurts{_where(hurt, verdicts)}." if helped and hurt else _notes(verdicts)
    return f"{first} {second}".strip()


def p_in_words(value: float, tried: int) -> str:
    """A p-value for a sentence, with the number of scenarios that it allows for."""
    shown = "p < 0.001" if value < 0.001 else f"p = {value:.{3 if value < 0.1 else 2}f}"
    return shown + (f", allowing for the {tried:,} tried" if tried > 1 else "")


def _example(verdict: Verdict, verdicts: Sequence[Verdict]) -> str:
    which = f"in the clearest case ({verdict.name}) " if len(verdicts) > 1 else ""
    return f"{which}the Sharpe ratio went from {verdict.primary_sharpe:.2f} to {verdict.sharpe:.2f}"


def _why_not(best: Verdict, verdicts: Sequence[Verdict]) -> str:
    if best.p_value <= LEVEL:
        return f"although the accepted signals did better than the rest ({p_in_words(best.p_value, len(verdicts))})"
    if best.p_hurts <= LEVEL:
        return f"although the accepted signals did worse than the rest ({p_in_words(best.p_hurts, len(verdicts))})"
    return f"and its picks did no better than luck could ({p_in_words(best.p_value, len(verdicts))})"


def _where(found: Sequence[Verdict], verdicts: Sequence[Verdict]) -> str:
    if len(found) == len(verdicts):
        return "" if len(found) == 1 else " in every scenario"
    return f" in {len(found):,} of {len(verdicts):,} scenarios"


def _notes(verdicts: Sequence[Verdict]) -> str:
    notes = dict.fromkeys(verdict.note for verdict in verdicts if verdict.note)
    parts = [note + _where([v for v in verdicts if v.note == note], verdicts) for note in notes]
    return f"It {', and '.join(parts)}." if parts else ""
