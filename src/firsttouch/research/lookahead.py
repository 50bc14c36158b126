"""Catching a function that looks ahead, by running it again on bars that are cut off."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.times import show_time
from firsttouch.bars.trading_days import usual_pause
from firsttouch.bars.user_functions import function_name
from firsttouch.compiled import Array
from firsttouch.errors import FirstTouchError, LookAheadError, SettingError
from firsttouch.features import OwnFeatures
from firsttouch.primaries import Primary
from firsttouch.research.code import is_function
from firsttouch.research.foresight import find_foresight
from firsttouch.research.plans import Plan
from firsttouch.research.steps.signals import is_own

Answers = Callable[[Bars], Mapping[str, Array]]
"""Something that gives named columns with one value for each row of a panel."""

_CUTS_OF_ALL = (0.3, 0.9)
_SAMPLES = (2, 2_500), (2, 25_000), (None, 400)
"""So many symbols, or all, with so many of the latest bars. The first on which the function works is used."""
_MOST_ROWS, _FEWEST_CUTS = 20_000_000, 8
"""A large sample gets fewer cuts. They are counted in rows, not seconds, so that every machine answers alike."""
_IN_A_ROW, _AT_LARGE_MOVES, _AT_TURNS, _AT_RANDOM = 64, 12, 30, 16
_ABSENCE = (
    " That is its last bar before a halt, a delisting or the end of its membership. To find a month's or a week's "
    "end, use the times of all symbols together."
)
_auditing = ContextVar("auditing", default=False)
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
    is_last: bool = False
    """Whether the answer is that of its symbol's last bar before the cut."""

    def __str__(self) -> str:
        who = "" if self.symbol is None else f" for {self.symbol}"
        return (
            f"{self.source} looks ahead: its {self.column}{who} on {show_time(self.time)} is "
            f"{_shown(self.with_later_bars)}, but {_shown(self.without_them)} when the bars end on "
            f"{show_time(self.cut)}.{self.hint}"
        )


def audited(plans: Sequence[Plan]) -> list[Plan]:
    """The plans with their readings settled. Stop if one of their functions or tables looks ahead, or is unclear."""
    settled, findings = find_look_ahead(plans)
    if finding := next(filter(None, findings.values()), None) or find_foresight(settled):
        raise LookAheadError(str(finding))
    for plan in settled:
        if plan.reading and plan.reading.doubt:
            raise SettingError(f"{plan.name}: {plan.reading.doubt}")
    slots = [0 if one.slots_given or not is_own(one.source) else _slots_needed(one) for one in settled]
    if not all(slots) and max(slots) > (settled[0].settings.slots or np.inf):
        raise SettingError(
            f"{settled[np.argmax(slots)].name} needs {max(slots)} slots for its book, which would shrink the other "
            "primaries' positions. Study it apart, or set slots."
        )
    return [one.with_settings(slots=max(slots)) for one in settled] if all(slots) else settled


def _slots_needed(plan: Plan) -> int:
    """One a symbol where weights size the positions, and else one a holding of the largest book; or 0."""
    bars, signals = plan.inputs.bars, plan.exits.signals
    if "weight" in signals.own or plan.settings.signal_kind != "holdings":
        return bars.symbol_count * ("weight" in signals.own)
    return int(np.unique(bars.timestamps[signals.side != 0], return_counts=True)[1].max(initial=0))


def find_look_ahead(plans: Sequence[Plan], effort: int = 1) -> tuple[list[Plan], dict[str, Finding | None]]:
    """The plans with their readings settled, and by name, what each of their functions was found to do."""
    bars, settled, findings = plans[0].inputs.bars, [], {}
    check = partial(first_change, panel=bars, effort=effort, members=plans[0].universe.screened)
    for given in plans:
        plan = replace(given, reading=given.own_primary.settled(bars)) if is_own(given.source) else given
        if is_function(plan.source):
            name = f"The primary {plan.name}"
            findings[name] = check(name, primary_answers(plan.primary))
            # The next bar's date is no secret. A function that needs it is given it, live too.
            with suppress(FirstTouchError):
                if (found := findings[name]) and found.is_last:
                    plan = replace(plan, reading=replace(plan.own_primary.reading, sees_next_date=True))
                    findings[name] = check(name, primary_answers(plan.primary))
        settled.append(plan)
    for name, answers in feature_functions(plans[0]):
        findings[name] = findings.get(name) or check(name, answers)
    return settled, findings


def feature_functions(plan: Plan) -> Iterator[tuple[str, Answers]]:
    """The name of each function of features that a study would call, and a way to call it."""
    for function in filter(callable, plan.inputs.features):
        yield named_answers(OwnFeatures(function, plan.inputs.caller.kind, plan.settings.per_symbol))


def primary_answers(primary: Primary) -> Answers:
    """A primary's side, exit signals, confidence and own barriers."""

    def answers(panel: Bars) -> dict[str, Array]:
        signals = primary.signals(panel)
        columns = {"side": signals.side, "exit": signals.exit_long, "exit_short": signals.exit_short}
        given = {name: values for name, values in columns.items() if values is not None}
        return given | signals.features | signals.own

    return answers


def named_answers(family: OwnFeatures) -> tuple[str, Answers]:
    """What messages call a function of features, and its columns."""

    def answers(panel: Bars) -> dict[str, Array]:
        block = family.columns(panel, np.arange(len(panel)))
        return dict(zip(block.names, block.values.T, strict=True))

    return f"The function {function_name(family.source)}", answers


def first_change(
    source: str, answers: Answers, panel: Bars, effort: int = 1, members: Array | None = None
) -> Finding | None:
    """The first answer that a cut is found to change; None if none is.

    A few cuts of all the bars show a fault that is on most rows. One that is on few rows shows only at a cut right
    after such a row, so a sample of the bars, which is cheap to run on, is cut at many dates.
    """
    if _auditing.get():  # a function that builds a feature table is audited as a whole
        return None
    token = _auditing.set(True)
    try:
        whole = answers(panel)
        cuts = panel.calendar[
            (np.linspace(*_CUTS_OF_ALL, 2 * effort) * (len(panel.calendar) - 1)).astype(int)
        ]
        found = _first_of(source, answers, panel, whole, cuts.tolist())
        for seed in range(effort):
            found = found or _first_in_sample(source, answers, panel, whole, np.random.default_rng(seed))
        return found or _first_of(
            source, answers, panel, whole, _before_absences(panel, whole, members), _ABSENCE
        )
    finally:
        _auditing.reset(token)


def _before_absences(panel: Bars, whole: Mapping[str, Array], members: Array | None) -> set[int]:
    """Cuts at bars after which a symbol has no bar, or is no member, for long or for good, and an answer turns."""
    cuts, pause = set(), usual_pause(panel)
    for rows in (np.arange(len(panel)), *([] if members is None else [np.flatnonzero(members)])):
        times, is_last = panel.timestamps[rows], np.diff(panel.codes[rows], append=-1) != 0
        away = np.where(is_last, panel.calendar[-1], np.roll(times, -1)) - times
        # An earlier cut might leave a function too short a past to work on.
        long = (away > pause) & (times >= panel.calendar[len(panel.calendar) // 4])
        for kind in filter(np.any, (long & is_last, long & ~is_last)):
            turns = np.sum([differ(one[rows[kind]], one[rows[kind] - 1]) for one in whole.values()], axis=0)
            cuts |= set(times[kind][np.lexsort((away[kind], turns))[-2:]].tolist())
    return cuts


def _first_in_sample(
    source: str, answers: Answers, panel: Bars, whole: Mapping[str, Array], random: np.random.Generator
) -> Finding | None:
    share = np.diff(panel.starts) / len(panel)
    for symbols, length in _SAMPLES:
        chosen = random.choice(len(share), min(symbols or len(share), len(share)), replace=False, p=share)
        sample = panel.filter(np.isin(panel.codes, chosen))
        sample = sample.filter(sample.timestamps >= sample.calendar[-length:][0])
        with suppress(FirstTouchError, KeyError):  # it needs other symbols, or a longer past
            found = answers(sample)
            if all(_varies(found[name]) or not _varies(whole[name]) for name in whole):
                panel, whole = sample, found
                break
    cuts = _many_cuts(panel, whole, random)[: max(_MOST_ROWS // len(panel), _FEWEST_CUTS)]
    return _first_of(source, answers, panel, whole, cuts)


def _varies(values: Array) -> bool:
    known = np.nan_to_num(values)
    return bool((known != known[0]).any())


def _first_of(
    source: str,
    answers: Answers,
    panel: Bars,
    whole: Mapping[str, Array],
    cuts: Iterable[int],
    hint: str = "",
) -> Finding | None:
    for cut in cuts:
        kept = np.flatnonzero(panel.timestamps <= cut)
        again = answers(cut_off(panel, cut))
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
            time, is_last = panel.time[int(row)], row + 1 not in kept or row + 1 in panel.starts
            return Finding(
                source, name, symbol, time, last, before, after, hint or _hint(panel, row), is_last
            )
    return None


def cut_off(panel: Bars, timestamp: int) -> Bars:
    """The bars up to a time, which know no more of the later ones than a calendar does."""
    # The longest holidays last under twice the usual pause. Anything longer is a halt, which no calendar shows.
    waits = panel.calendar - timestamp
    following = panel.calendar[(waits > 0) & (waits <= 2 * usual_pause(panel))][:1].tolist()
    return replace(panel.filter(panel.timestamps <= timestamp), next_timestamp=next(iter(following), None))


def differ(before: Array, after: Array) -> Array:
    """Where two columns of numbers disagree by more than rounding."""
    if before.tobytes() == after.tobytes():
        return np.zeros(len(before), bool)
    before, after = before.astype(np.float64), after.astype(np.float64)
    finite = np.abs(before[np.isfinite(before)])
    floor = _TOLERANCE * 1e-3 * finite.mean() if len(finite) else 0.0
    return ~np.isclose(before, after, rtol=_TOLERANCE, atol=floor, equal_nan=True)


def _many_cuts(panel: Bars, whole: Mapping[str, Array], random: np.random.Generator) -> list[int]:
    """Cuts of each kind in turn, so that a large sample gets some of all of them."""
    calendar = panel.calendar[len(panel.calendar) // 3 : -1]
    if not len(calendar):
        return []
    usable = (panel.timestamps >= calendar[0]) & (np.diff(panel.codes, append=-1) == 0)
    with np.errstate(all="ignore"):
        coming = np.nan_to_num(np.diff(panel.close, append=0) / np.abs(panel.close)) * usable
    # A peek makes an answer leave its neighbours for one bar, toward the move that follows.
    turn = np.zeros(len(panel))
    for values in whole.values():
        known = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
        step = np.diff(known, prepend=known[0])
        blip = np.abs(step - np.diff(known, append=known[-1]))
        turn = np.maximum(turn, blip * (1 + (step * coming > 0)) / (blip.max() or 1))
    first = random.integers(max(len(calendar) // 4, 1))
    kinds = (
        panel.timestamps[np.argsort(-np.abs(coming))[:_AT_LARGE_MOVES]],
        panel.timestamps[np.lexsort((random.random(len(panel)), -turn * usable))[:_AT_TURNS]],
        calendar[first : first + _IN_A_ROW],  # these meet every fault that comes round regularly
        random.choice(calendar, _AT_RANDOM),
    )
    in_turn = chain.from_iterable(zip_longest(*(kind.tolist() for kind in kinds)))
    return [cut for cut in dict.fromkeys(in_turn) if cut is not None and cut >= calendar[0]]


def _hint(panel: Bars, row: int) -> str:
    causes = (
        "a centred window, a negative shift, a statistic of the whole sample, a resampled row that is dated at "
        "the start of its period, or random numbers with no seed."
    )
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
