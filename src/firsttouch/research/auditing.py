"""Auditing a function or a whole study for look-ahead, by running it again on data that are cut off."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import polars as pl

from firsttouch.bars.times import as_times, day_numbers
from firsttouch.errors import SettingError
from firsttouch.features import OwnFeatures
from firsttouch.research.findings import run_scenarios
from firsttouch.research.foresight import Foresight, find_foresight
from firsttouch.research.inputs import Inputs, load_inputs
from firsttouch.research.lookahead import (
    Finding,
    cut_off,
    differ,
    find_look_ahead,
    first_change,
    named_answers,
)
from firsttouch.research.plans import Plan, checked_plans
from firsttouch.research.settings.keywords import Config, Keywords
from firsttouch.research.studies import settings_and_out

_EFFORT = 3
"""Times the cuts of the audit that every study runs."""
_STUDY_CUTS = (0.15, 0.4, 0.7)


@dataclass(frozen=True)
class Audit:
    """The result of `ft.audit`. It is true if nothing changed.

    Attributes:
        checked: What was run again.
        findings: For each of those that looks ahead, the first `column`, `symbol` and `time` that changed;
            and the `column` of a table that foretells returns.
    """

    checked: tuple[str, ...]
    findings: tuple[Finding | Foresight, ...]

    def __bool__(self) -> bool:
        return not self.findings

    def __repr__(self) -> str:
        passed = [name for name in self.checked if name not in {finding.source for finding in self.findings}]
        lines = [
            f"{name} gave the same earlier answers each time that the data were cut off." for name in passed
        ]
        return "\n".join([*lines, *map(str, self.findings)])


def audit(
    bars: Any = None,
    function: Any = None,
    *,
    config: Config | None = None,
    whole: bool | None = None,
    **settings: Unpack[Keywords],
) -> Audit:
    """Run something again on data that are cut off at several dates, and name the first answer that changes.

    It catches a centred window, a negative shift or a statistic of the whole sample. A table that was computed
    with hindsight is caught only if it predicts far too well, so pass the function that made it.

    Args:
        bars: A table, or a file, folder or glob. Without any, a simulated market.
        function: Any function of bars that gives one value a bar, or a table of them.
        config: A TOML file of a study's settings.
        whole: Also run the whole study again, and compare its decisions, orders and equity. By default only
            if there is no function to check.
        **settings: Those of `ft.study`. Functions among `primary` and `features` are checked.

    Examples:
        >>> import firsttouch as ft
        >>> result = ft.audit(ft.simulate(3, 300), lambda bars: bars["close"] / bars["close"].mean())
        >>> bool(result), result.findings[0].time.year == ft.simulate(3, 300)["time"][0].year
        (False, True)
    """
    chosen, _ = settings_and_out(config, settings, bars, None)
    if function is not None and not callable(function):
        raise SettingError("audit takes the bars first, and then a function of bars.")
    inputs = load_inputs(chosen)
    plans, findings = find_look_ahead(checked_plans(chosen, inputs), _EFFORT)
    if function is not None:
        name, answers = named_answers(OwnFeatures(function, inputs.caller.kind, chosen.per_symbol))
        findings[name] = findings.get(name) or first_change(name, answers, inputs.bars, _EFFORT)
    if not findings if whole is None else whole:
        findings["The study"] = _first_change_of_study(plans)
    return Audit(tuple(findings), tuple(filter(None, (*findings.values(), find_foresight(plans)))))


def _first_change_of_study(plans: list[Plan]) -> Finding | None:
    inputs, whole = plans[0].inputs, run_scenarios(plans, explained=False).tables()
    first_signal = whole["decisions"].group_by("primary").agg(pl.col("time").min())["time"].max()
    times = inputs.market.times.filter(inputs.market.times >= first_signal)
    for share in _STUDY_CUTS:
        cut = times[int(share * (len(times) - 1)) :].head(1)
        shorter = _cut_off(inputs, cut)
        again = run_scenarios([one.with_inputs(shorter) for one in plans], explained=False).tables()
        for name, table in again.items():
            before, after = _as_decided(whole[name]), _as_decided(table)
            if finding := _first_difference(name, before.filter(pl.col("time") <= cut), after, cut[0]):
                return finding
    return None


def _as_decided(table: pl.DataFrame) -> pl.DataFrame:
    """Without what is known only later: a trade's return, and whether an order that was placed has lapsed."""
    placed = pl.col("^outcome$").replace(["unfilled", "capped"], ["taken", "taken"])
    return table.drop("realized_return", strict=False).with_columns(placed)


def _cut_off(inputs: Inputs, cut: pl.Series) -> Inputs:
    def shortened(name: str, table: Any) -> Any:
        if name not in ("signals", "features", "fundamentals") or callable(table):
            return table
        return table.filter(day_numbers(as_times(table["time"], name)) <= day_numbers(cut)[0] + 1)

    # Only later bars can tell a halt from a delisting, so the shorter run is told which symbols resume.
    early, starts = inputs.bars.timestamps <= cut.to_physical()[0], inputs.bars.starts
    resumes = ~early[starts[1:] - 1][early[starts[:-1]]]
    return replace(
        inputs.with_bars(replace(cut_off(inputs.bars, cut.to_physical()[0]), resumes=resumes)),
        tables={name: shortened(name, table) for name, table in inputs.tables.items()},
        features=tuple(shortened("features", table) for table in inputs.features),
    )


def _first_difference(name: str, before: pl.DataFrame, after: pl.DataFrame, cut: Any) -> Finding | None:
    keys = [key for key in ("time", "primary", "refit", "symbol") if key in before.columns]
    # An entry and its exit can fill on one bar.
    nth = pl.int_range(pl.len()).over(keys)
    before, after = before.with_columns(nth=nth), after.with_columns(nth=nth)
    both = before.join(after, on=[*keys, "nth"], how="full", coalesce=True).sort(keys)
    changes = []
    for column in before.drop(*keys, "nth").columns:
        old, new = (
            both[side].to_physical().cast(pl.Float64).to_numpy() for side in (column, f"{column}_right")
        )
        if (changed := differ(old, new)).any():
            changes.append((int(changed.argmax()), column))
    if not changes:
        return None
    at, column = min(changes, key=lambda change: change[0])
    row = both.row(at, named=True)
    where = f" That is in the {name} of {row['primary']}, with the refit {row['refit']}."
    return Finding(
        "The study", column, row.get("symbol"), row["time"], cut, row[column], row[f"{column}_right"], where
    )
