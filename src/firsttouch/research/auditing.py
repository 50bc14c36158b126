"""Auditing a function or a whole study for look-ahead, by running it again on data that are cut off."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import as_times, day_numbers, from_timestamps
from firsttouch.bars.user_functions import function_name
from firsttouch.errors import SettingError
from firsttouch.portfolio import open_market
from firsttouch.research.studies import compare, settings_and_out
from firsttouch.walkforward import Data, Plan, load_data, make_plan
from firsttouch.walkforward.lookahead import Finding, differ, feature_answers, first_change, user_functions

_STUDY_CUTS = (0.15, 0.4, 0.7)


@dataclass(frozen=True)
class Audit:
    """The result of `ft.audit`. It is true if nothing changed.

    Attributes:
        checked: What was run again.
        findings: For each of those that looks ahead, the first `column`, `symbol` and `time` that changed.
    """

    checked: tuple[str, ...]
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        return not self.findings

    def __repr__(self) -> str:
        passed = [name for name in self.checked if name not in {finding.source for finding in self.findings}]
        lines = [
            f"{name} gave the same earlier answers each time that the data were cut off." for name in passed
        ]
        return "\n".join([*lines, *map(str, self.findings)])


def audit(
    bars: Any = None, function: Any = None, *, config: Any = None, whole: bool | None = None, **settings: Any
) -> Audit:
    """Run something again on data that are cut off at several dates, and name the first answer that changes.

    It catches a centred window, a negative shift or a statistic of the whole sample. It cannot see into a table
    that was computed with hindsight: pass the function that made it.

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
    chosen, _ = settings_and_out(config, settings if bars is None else settings | {"bars": bars}, None)
    if function is not None and not callable(function):
        raise SettingError("audit takes the bars first, and then a function of bars.")
    data = load_data(chosen)
    plan = make_plan(chosen, data, audited=True)
    functions = dict(user_functions(data, chosen, plan.primaries))
    if function is not None:
        functions[f"The function {function_name(function)}"] = feature_answers(
            function, data.kind, chosen.per_symbol
        )
    findings = [first_change(name, answers, data.panel) for name, answers in functions.items()]
    if not functions if whole is None else whole:
        return Audit(
            (*functions, "The study"), tuple(filter(None, [*findings, _first_change_of_study(plan)]))
        )
    return Audit(tuple(functions), tuple(filter(None, findings)))


def _first_change_of_study(plan: Plan) -> Finding | None:
    times, whole = plan.data.market.times, compare(plan, probing=False).tables(judged=False)
    first_signal = whole["decisions"].group_by("primary").agg(pl.col("time").min())["time"].max()
    times = times.filter(times >= first_signal)
    for share in _STUDY_CUTS:
        cut = times[int(share * (len(times) - 1)) :].head(1)
        again = compare(replace(plan, data=_cut_off(plan.data, cut)), probing=False).tables(judged=False)
        for name, table in again.items():
            if finding := _first_difference(name, whole[name].filter(pl.col("time") <= cut), table, cut[0]):
                return finding
    return None


def _cut_off(data: Data, cut: pl.Series) -> Data:
    panel = data.panel.filter(data.panel.timestamps <= cut.to_physical()[0])
    last_day = day_numbers(cut)[0]
    tables = {
        name: table.filter(day_numbers(as_times(table["time"], name)) <= last_day + 1)
        if name in ("signals", "features", "fundamentals") and isinstance(table, pl.DataFrame)
        else table
        for name, table in data.tables.items()
    }
    start = from_timestamps(np.array([data.start_timestamp]), panel.time.dtype)[0]
    return replace(data, market=open_market(panel, start=start), tables=tables)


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
