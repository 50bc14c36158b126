"""A table of splits, dividends and rolls: reading it, placing it on the bars and checking it against them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.actions import closes_around, of_later_rows, reaches_zero, with_actions, with_record
from firsttouch.bars.convert import to_polars
from firsttouch.bars.names import ACTIONS, plain_name
from firsttouch.bars.times import are_dates, as_times, day_numbers, show_time
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError, counted, did_you_mean, some
from firsttouch.io.bar_rows import BarRows
from firsttouch.io.formats import typed_sheet
from firsttouch.io.numerals import read_numbers
from firsttouch.io.options import Options
from firsttouch.io.sheet import Sheet
from firsttouch.io.sources import is_paths
from firsttouch.io.tables import table_with_lines
from firsttouch.io.timestamps import read_times, with_timezone

# As log returns. An action that widens its bar's move by more than the first, or leaves more than the
# second, is on the wrong bar, upside down, or in the prices already.
_MOST_WIDENING, _MOST_LEFT = 0.1, np.log(3)


def with_carried(panel: Bars, rows: BarRows, notes: list[str]) -> Bars:
    """The bars adjusted for the actions that their own rows carry. The rows are in the panel's order."""
    at, actions = _carried(rows, "yahoo_")
    if len(at):
        # Yahoo gives closes, volumes and dividends in today's shares.
        shares = of_later_rows(np.multiply, panel, at, np.nan_to_num(actions["split"], nan=1))
        volume = None if panel.volume is None else frozen(panel.volume / shares)
        panel = replace(panel, raw_close=frozen(panel.traded_close * shares), volume=volume)
        panel = with_record(panel, at, actions | {"dividend": actions["dividend"] * shares[at]})
    at, actions = _carried(rows, "")
    if len(at) and panel.raw_close is None:
        notes.append(f"The prices are adjusted for the actions that {counted(len(at), 'bar')} came with.")
    return _with_checked(panel, at, actions, lambda one: rows.where(int(at[one])), []) if len(at) else panel


def _carried(rows: BarRows, prefix: str) -> tuple[Array, dict[str, Array]]:
    """The rows that have an action, and those actions. Vendors fill the others with 0, or a split of 1."""
    given = {name: rows.frame[prefix + name].to_numpy() for name in ACTIONS if prefix + name in rows.frame}
    acts = {name: (np.nan_to_num(one) != 0) & ((one != 1) | (name != "split")) for name, one in given.items()}
    at = np.flatnonzero(np.any([*acts.values()], axis=0))
    found = {name: np.where(acts[name][at], given[name][at], np.nan) for name in given}
    return at, dict.fromkeys(ACTIONS, at * np.nan) | found


def with_declared(panel: Bars, source: Any, options: Options, notes: list[str]) -> Bars:
    """The bars adjusted for a table of actions or its file. `notes` gains the count of those not used."""
    table, sheet = read_actions(source, options)
    if unused := [name for name in table.columns if name not in ("time", "symbol", *ACTIONS)]:
        notes.append(f"These columns of the actions are not used: {some(unused)}.")
    if table.is_empty():
        return panel
    rows = _place(panel, table, sheet, notes)
    table = table.with_columns(row=rows, at=np.arange(len(rows))).filter(rows >= 0)
    for name in ACTIONS:
        if len(again := table.drop_nulls(name).filter(~pl.col("row").is_first_distinct())["at"]):
            raise DataError(f"{sheet.where(again[0])} gives its bar a second {name}. Make them one row.")
    table = table.group_by("row", maintain_order=True).agg(pl.col("at", *ACTIONS).max())
    actions = {name: table[name].to_numpy() for name in ACTIONS}
    return _with_checked(
        panel, table["row"].to_numpy(), actions, lambda at: sheet.where(table["at"][at]), notes
    )


def _with_checked(
    panel: Bars, rows: Array, actions: dict[str, Array], where: Callable[[int], str], notes: list[str]
) -> Bars:
    """The bars adjusted for those actions that are not in their prices yet, unless the prices contradict one."""

    def refuse(bad: Array, way_out: str) -> None:
        if bad.any():
            at = int(bad.argmax())
            who, when = panel.describe(row := rows[at])
            what = [f"a {name} of {one[at]:g}" for name, one in actions.items() if not np.isnan(one[at])]
            raise DataError(
                f"{where(at)}: {who} goes from {panel.traded_close[row - 1]:g} to {panel.traded_close[row]:g} "
                f"{when}, which does not fit {' and '.join(what)}. {way_out}"
            )

    # What the adjusted close has done at each row, and the quoted one has not.
    with np.errstate(all="ignore"):
        step = -np.diff(np.log(panel.close[[rows - 1, rows]] / panel.traded_close[[rows - 1, rows]]), axis=0)[
            0
        ]
    new = {}
    for name, values in actions.items():
        known = np.full(len(rows), np.nan) if getattr(panel, name) is None else getattr(panel, name)[rows]
        recorded = ~np.isnan(known) & ((known != 1) | (name != "split"))
        differs = np.abs(known - values) > 0.01 * np.abs(known)
        refuse(recorded & differs, f"The bars are adjusted for another {name}.")
        with np.errstate(all="ignore"):
            own = -np.log(np.divide(*closes_around(panel, rows, {name: np.where(recorded, known, values)})))
            # An adjusted close may count a dividend in later shares, so a small part of it is proof enough.
            applied = recorded | ((own != 0) & (step / own > (0.5 if name == "split" else 0.05)))
        new[name], step = np.where(applied, np.nan, values), step - np.where(applied, own, 0)
    if old := sum(np.count_nonzero(np.isnan(new[name]) > np.isnan(actions[name])) for name in new):
        notes.append(f"The prices were already adjusted for {counted(int(old), 'declared action')}.")
    refuse(
        _is_contradicted(panel, rows, new),
        "Give the first bar at the new price, a split as new shares for one old, and a roll as the new price "
        "less the old. If the prices are adjusted for it already, delete it.",
    )
    return with_record(with_actions(panel, rows, new), rows, actions)


def _is_contradicted(panel: Bars, rows: Array, actions: dict[str, Array]) -> Array:
    """Whether each row's actions explain the move to neither its open nor its close."""
    before, after = closes_around(panel, rows, actions)
    judged = (after != before) & ~reaches_zero(panel)[panel.codes[rows]]
    with np.errstate(all="ignore"):
        moves = np.log([panel.ohlc[0][rows], panel.close[rows]] / panel.close[rows - 1])
        left = np.abs(moves - np.log(after / before))
    widening = np.where(judged, left - np.abs(moves), 0)
    rolls = ~np.isnan(actions["roll"])
    # Vendors measure some rolls on another day, so rolls are judged together, and the worst is blamed.
    together = widening[0, rolls].sum()
    widening[:, rolls] = np.where(widening[0, rolls] == widening[0, rolls].max(initial=0), together, 0)
    return np.asarray(judged & ~((widening <= _MOST_WIDENING) & (left <= _MOST_LEFT)).any(axis=0))


def read_actions(source: Any, options: Options) -> tuple[pl.DataFrame, Sheet]:
    """The table with all three kinds of action, null where there is none; and its lines."""
    if is_paths(source):
        table, sheet = table_with_lines(source, options)
    else:
        table = to_polars(source, "actions")[0]
        sheet = typed_sheet("The table of actions", table, first_row=0)
    table = table.rename({own: plain_name(own) for own in table.columns if plain_name(own) in ACTIONS})
    if "time" not in table.columns or not (names := [name for name in ACTIONS if name in table.columns]):
        raise DataError(f"{sheet.name} needs a time column, and one named split, dividend or roll.")
    time = table["time"]
    if time.dtype == pl.String:
        time = read_times(sheet, [time], options.dayfirst, options.timezone)[0]
    numbers = read_numbers(sheet, [table[name] for name in names], options.decimal)
    table = table.with_columns(
        with_timezone(sheet, time, options.timezone).alias("time"),
        *(pl.lit(None, pl.Float64).alias(name) for name in ACTIONS if name not in names),
        *(values.fill_nan(None).alias(name) for name, values in zip(names, numbers, strict=True)),
    )
    faults = {
        "has no split, dividend or roll": pl.all_horizontal(pl.col(ACTIONS).is_null()),
        "needs a split above 0, as new shares for one old": pl.col("split") <= 0,
        "has a negative dividend": pl.col("dividend") < 0,
        "has an infinite value": pl.any_horizontal(pl.col(ACTIONS).is_infinite()),
    }
    for fault, is_bad in faults.items():
        if len(bad := table.select(is_bad.arg_true())):
            raise DataError(f"{sheet.where(bad.item(0, 0))} {fault}. Correct or delete it.")
    return table, sheet


def _place(panel: Bars, table: pl.DataFrame, sheet: Sheet, notes: list[str]) -> Array:
    """Each action's row, or -1 if the bars lack its symbol or its period."""
    codes, times = panel.codes_of(table, "actions"), as_times(table["time"], "The actions' time")
    if (codes < 0).any():
        assert panel.symbols is not None
        known, others = panel.symbols.cast(pl.String), table["symbol"].cast(pl.String).fill_null("")
        misspelt = others.str.to_uppercase().is_in([*known.str.to_uppercase(), ""]).to_numpy() & (codes < 0)
        if misspelt.any() or (codes < 0).all():
            at = int(misspelt.argmax())
            raise DataError(
                f"{sheet.where(at)}: the bars have no symbol {others[at]!r}.{did_you_mean(others[at], known)} "
                "Write it as the bars do, or leave it out."
            )
        names = some(others.filter(codes < 0).unique(maintain_order=True))
        notes.append(
            f"Left out {counted(int((codes < 0).sum()), 'action')} of symbols with no bars: {names}."
        )
    rows, last = (panel.locate(codes, times, "actions", side) for side in ("after", "before"))
    named = (rows >= 0) & (last >= rows)
    if are_dates(times):
        named |= (rows >= 0) & (day_numbers(panel.time[rows.clip(0)]) == day_numbers(times))
    if (between := ~named & (rows >= 0) & (last >= 0)).any():
        at = int(between.argmax())
        who, when = panel.describe(rows[at])
        raise DataError(
            f"{sheet.where(at)}: {who} has no bar at {show_time(times[at])}. "
            f"Give the time of the first bar at the new price. The next one is {when}."
        )
    if outside := int((~named & (codes >= 0)).sum()):
        notes.append(f"Left out {counted(outside, 'action')} from before or after the symbol's bars.")
    return np.where(named, rows, -1)
