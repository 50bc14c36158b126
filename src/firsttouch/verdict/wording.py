"""The verdicts as an answer that a person can repeat."""

import math
from collections.abc import Sequence

from firsttouch.errors import counted
from firsttouch.verdict.bootstrap import LEVEL
from firsttouch.verdict.judging import Verdict


def in_words(verdicts: Sequence[Verdict]) -> str:
    """Whether the filter helped and what happened, in plain text."""
    if not verdicts:
        return "No filter was run, so there is no verdict."
    helped, hurt = ([v for v in verdicts if v.verdict == word] for word in ("helps", "hurts"))
    if all(math.isnan(verdict.t) for verdict in verdicts):
        sentences = ["The filter cannot be judged."]
    elif helped or hurt:
        sentences = _evidence(helped or hurt, verdicts)
        sentences += [f"It hurts{_where(hurt, verdicts)}."] if helped and hurt else []
    else:
        sentences = ["There is no evidence that the filter helps.", *_no_evidence(verdicts)]
    return " ".join([*sentences, *_notes(verdicts)])


def p_in_words(value: float, tried: int) -> str:
    """A p-value for a sentence, with the number of scenarios that it allows for."""
    shown = "p < 0.001" if value < 0.001 else f"p = {value:.{3 if value < 0.1 else 2}f}"
    return shown + (f", allowing for the {tried:,} tried" if tried > 1 else "")


def _evidence(found: Sequence[Verdict], verdicts: Sequence[Verdict]) -> list[str]:
    clearest = max(found, key=lambda verdict: abs(verdict.t))
    which = f"In the clearest case ({clearest.name}) the" if len(verdicts) > 1 else "The"
    return [
        f"The filter {clearest.verdict}{_where(found, verdicts)}.",
        f"{which} Sharpe ratio went {_from_to(clearest)}.",
        f"Luck is an unlikely cause ({p_in_words(clearest.p, len(verdicts))}).",
    ]


def _no_evidence(verdicts: Sequence[Verdict]) -> list[str]:
    tried, rose = len(verdicts), [verdict for verdict in verdicts if verdict.sharpe_change > 0]
    falls = [-verdict.sharpe_change for verdict in verdicts if verdict.sharpe_change < 0]
    if tried == 1:
        verb = "rose" if rose else "fell" if falls else "went"
        happened = f"The Sharpe ratio {verb} {_from_to(verdicts[0])}."
    elif rose:
        most = max(rose, key=lambda verdict: verdict.sharpe_change)
        happened = f"The Sharpe ratio rose{_where(rose, verdicts)}, at most {_from_to(most, named=True)}."
    elif falls:
        least, largest = f"{min(falls):.2f}", f"{max(falls):.2f}"
        amount = least if least == largest else f"{least} to {largest}"
        where = f"all {tried:,}" if len(falls) == tried else f"{len(falls):,} of {tried:,}"
        happened = f"The Sharpe ratio fell in {where} scenarios, by {amount}."
    else:
        happened = "The Sharpe ratio did not change."
    return [happened, _why_no_evidence(verdicts, rose=bool(rose))]


def _why_no_evidence(verdicts: Sequence[Verdict], *, rose: bool) -> str:
    best, worst = min(verdicts, key=lambda v: v.p_value), min(verdicts, key=lambda v: v.p_hurts)
    better, worse = (p_in_words(value, len(verdicts)) for value in (best.p_value, worst.p_hurts))

    def trades_of(verdict: Verdict) -> str:
        return f"The filter's trades{f' ({verdict.name})' if len(verdicts) > 1 else ''}"

    if best.p_value <= LEVEL:
        return f"{trades_of(best)} did better than random ones ({better}), but its Sharpe ratio did not rise."
    if worst.p_hurts <= LEVEL:
        return (
            f"{trades_of(worst)} did worse than random ones ({worse}), so a rise has another cause, such as "
            "lower costs."
        )
    if rose:
        return f"A filter with no skill could have chosen equally well ({better})."
    return f"A filter with no skill could have chosen equally badly, so there is no evidence of harm either ({worse})."


def _from_to(verdict: Verdict, *, named: bool = False) -> str:
    name = f" ({verdict.name})" if named else ""
    random = (
        "" if math.isnan(verdict.random_sharpe) else f", where random filters get {verdict.random_sharpe:.2f}"
    )
    return f"from {verdict.primary_sharpe:.2f} to {verdict.sharpe:.2f}{name}{random}"


def _where(found: Sequence[Verdict], verdicts: Sequence[Verdict]) -> str:
    if len(found) == len(verdicts):
        return "" if len(found) == 1 else " in every scenario"
    return f" in {len(found):,} of {len(verdicts):,} scenarios"


def _notes(verdicts: Sequence[Verdict]) -> list[str]:
    notes = dict.fromkeys(verdict.note for verdict in verdicts if verdict.note)
    parts = [note + _where([v for v in verdicts if v.note == note], verdicts) for note in notes]
    sentences = [f"The filter {', and '.join(parts)}."] if parts else []
    if extreme := max(verdict.extreme_bars for verdict in verdicts):
        sentences.append(
            f"An extreme gain on {counted(extreme, 'bar')} distorts the Sharpe ratios, so the verdict caps it. "
            "Check the prices for splits and new listings."
        )
    return sentences
