"""Catching a function that looks ahead, by running it again on bars that are cut off."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.times import show_time
from firsttouch.bars.user_functions import function_name
from firsttouch.compiled import Array
from firsttouch.errors import LookAheadError
from firsttouch.features import Feature, OwnFeatures
from firsttouch.primaries import OwnPrimary, Primary
from firsttouch.research.code import is_function
from firsttouch.research.pipeline import Pipeline

Answers = Callable[[Bars], Mapping[str, Array]]
"""Something that gives named columns with one value for each row of a panel."""

_EVEN_CUTS = (0.4, 0.6, 0.8, 0.95)
_CUTS_AT_CHANGES = 8
# Features are float32, and a sum may round differently when its array is shorter.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Finding:
    """The earliest answer that changed when later bars were cut off."""

    source: str
    column: str
    symbol: Any
    time: Any
    cut: Any
    """The time of the last bar that was left."""
    with_later_bars: Any
    without_them: Any
    hint: str = ""

    def __str__(self) -> str:
        who = "" if self.symbol is None else f" for {self.symbol}"
        return (
            f"{self.source} looks ahead: its {self.column}{who} on {show_time(self.time)} is "
            f"{_shown(self.with_later_bars)}, but {_shown(self.without_them)} when the bars end on "
            f"{show_time(self.cut)}.{self.hint}"
        )


def refuse_look_ahead(pipelines: Sequence[Pipeline]) -> None:
    """Stop if one of a study's functions looks ahead."""
    for source, answers in user_functions(pipelines):
        if finding := first_change(source, answers, pipelines[0].inputs.bars):
            raise LookAheadError(str(finding))


def user_functions(pipelines: Sequence[Pipeline]) -> Iterator[tuple[str, Answers]]:
    """The name of each function that a study would call, and a way to call it."""
    inputs, per_symbol = pipelines[0].inputs, pipelines[0].settings.per_symbol
    for pipeline in pipelines:
        if is_function(pipeline.source):
            rule = OwnPrimary(pipeline.source, inputs.caller.kind, per_symbol, start=inputs.start_timestamp)
            yield f"The primary {pipeline.name}", primary_answers(rule)
    for function in filter(callable, inputs.features):
        family = OwnFeatures(function, inputs.caller.kind, per_symbol)
        yield f"The function {function_name(function)}", feature_answers(family)


def primary_answers(primary: Primary) -> Answers:
    """A primary's side, exit signals, confidence and own barriers."""

    def answers(panel: Bars) -> dict[str, Array]:
        signals = primary.signals(panel)
        columns = {"side": signals.side, "exit": signals.exit_long, "exit_short": signals.exit_short}
        given = {name: values for name, values in columns.items() if values is not None}
        return given | signals.features | signals.own

    return answers


def feature_answers(family: Feature) -> Answers:
    """A family's columns."""

    def answers(panel: Bars) -> dict[str, Array]:
        block = family.columns(panel, np.arange(len(panel)))
        return dict(zip(block.names, block.values.T, strict=True))

    return answers


def first_change(source: str, answers: Answers, panel: Bars) -> Finding | None:
    """The first cut that changes an earlier answer; None if none does."""
    whole = answers(panel)
    for cut in _cuts(panel, whole):
        kept = np.flatnonzero(panel.timestamps <= cut)
        again = answers(panel.filter(panel.timestamps <= cut))
        changes = []
        for name, values in whole.items():
            before, after = values[kept], again.get(name, np.full(len(kept), np.nan))
            if len(changed := np.flatnonzero(differ(before, after))):
                at = changed[panel.timestamps[kept[changed]].argmin()]
                changes.append((panel.timestamps[kept[at]], kept[at], name, before[at], after[at]))
        if changes:
            _, row, name, before, after = min(changes, key=lambda change: change[:2])
            symbol = None if panel.symbols is None else panel.symbols[int(panel.codes[row])]
            last = panel.time[int(kept[panel.timestamps[kept].argmax()])]
            return Finding(source, name, symbol, panel.time[int(row)], last, before, after, _hint(panel, row))
    return None


def differ(before: Array, after: Array) -> Array:
    """Where two columns of numbers disagree by more than rounding."""
    before, after = before.astype(np.float64), after.astype(np.float64)
    finite = np.abs(before[np.isfinite(before)])
    floor = _TOLERANCE * 1e-3 * finite.mean() if len(finite) else 0.0
    return ~np.isclose(before, after, rtol=_TOLERANCE, atol=floor, equal_nan=True)


def _cuts(panel: Bars, whole: Mapping[str, Array]) -> list[int]:
    """Even cuts, and cuts where a flag changes: a rare signal that peeks one bar ahead shows only there."""
    calendar = panel.calendar
    cuts = {calendar[int(share * (len(calendar) - 1))] for share in _EVEN_CUTS}
    late = (panel.timestamps >= min(cuts)) & (panel.timestamps < calendar[-1])
    flags = [values for values in whole.values() if len(np.unique(values[:: len(values) // 5000 + 1])) <= 4]
    for values in flags:
        known = np.nan_to_num(values)
        turns = np.unique(panel.timestamps[1:][(known[1:] != known[:-1]) & (known[1:] != 0) & late[1:]])
        count = min(len(turns), max(2, _CUTS_AT_CHANGES // len(flags)))
        cuts.update(turns[np.linspace(0, len(turns) - 1, count).astype(int)])
    return sorted(map(int, cuts))


def _hint(panel: Bars, row: int) -> str:
    causes = "a centred window, a negative shift, a statistic of the whole sample, or unseeded randomness."
    code = panel.codes[row]
    if code > 0 and row - panel.starts[code] < 0.2 * (panel.starts[code + 1] - panel.starts[code]):
        return (
            " If it is written for one symbol, its windows run on from the symbol before: set per_symbol "
            f"(--per-symbol). Otherwise look for {causes}"
        )
    return f" Look for {causes}"


def _shown(value: Any) -> str:
    if value is None or value != value:
        return "missing"
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
