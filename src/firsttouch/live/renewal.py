"""Carrying a strategy's tables on with newer rows, symbol by symbol."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.names import ACTIONS, plain_name
from firsttouch.bars.times import as_times, day_numbers, from_timestamps, timestamps_like
from firsttouch.bars.user_functions import as_long
from firsttouch.errors import DataError, SettingError, check_choice, some
from firsttouch.io.actions import with_declared
from firsttouch.io.options import checked_options
from firsttouch.io.trade_lists import spelled_as_bars
from firsttouch.live.splicing import conformed, last_timestamps, names_of, splice
from firsttouch.research.inputs import Inputs, load_bars_like, load_features, load_table
from firsttouch.research.settings import Settings
from firsttouch.research.settings.model import HOLDS

RENEWABLE = tuple(name for name in HOLDS if name != "bars")


def renewed(inputs: Inputs, given: Mapping[str, Any], settings: Settings, stored: Bars) -> Inputs:
    """The inputs with newer rows in place of their last ones. A symbol that a table leaves out keeps its rows."""
    if not given:
        return inputs
    tables, features, bars = dict(inputs.tables), list(inputs.features), inputs.bars
    for name, source in given.items():
        check_choice("A table", name, RENEWABLE)
        if name not in (*tables, "actions") and (name != "features" or all(map(callable, features))):
            raise SettingError(f"The strategy learned without a table of {name}, so it cannot use one.")
        if name == "features":
            for new in load_features(source, settings):
                if callable(new):
                    raise SettingError("Give a function of features to Strategy.load, and tables here.")
                shared = [-1 if callable(old) else len({*old.columns} & {*new.columns}) for old in features]
                features[np.argmax(shared)] = _continued(features[np.argmax(shared)], new, name, bars)
        elif HOLDS[name] == "bars":
            tables[name] = _longer_bars(tables[name], load_bars_like(source, settings)[0], name)
        elif name == "actions":
            tables[name] = _more_actions(tables.get(name), load_table(source, name, settings))
        elif name == "ledger":
            tables[name] = _longer_ledger(tables[name], load_table(source, name, settings))
        elif name == "universe":
            tables[name] = _later_universe(tables[name], load_table(source, name, settings), bars, stored)
        else:
            tables[name] = _continued(tables[name], load_table(source, name, settings), name, bars)
    return replace(inputs, tables=tables, features=tuple(features))


def declared(
    bars: Bars, inputs: Inputs, settings: Settings, newer: Any = None, notes: list[str] | None = None
) -> Bars:
    """The bars adjusted for the strategy's actions, and for `newer` ones.

    The known bars stay as the vendor gave them, so that a later row can put a wrong one right.
    """
    table, options = inputs.tables.get("actions"), checked_options(**settings.reading)
    if newer is not None:
        if not settings.adjust:
            raise SettingError(
                "actions adjusts the prices, but the strategy has adjust off. Drop the actions."
            )
        bars = with_declared(bars, newer, options, [] if notes is None else notes)
        table = _more_actions(table, load_table(newer, "actions", settings))
    if table is None:
        return bars
    if "symbol" in table.columns and (bars.symbols is not None or table["symbol"].n_unique() > 1):
        names = [inputs.lone_symbol] if bars.symbols is None else names_of(bars)
        table = table.filter(pl.col("symbol").cast(pl.String).is_in(names))
    return with_declared(bars, table, options, [])


def _more_actions(old: pl.DataFrame | None, new: pl.DataFrame) -> pl.DataFrame:
    """A new row replaces those of the same symbol and time."""
    if old is None or old.is_empty() or new.is_empty():
        return new if old is None or len(new) else old
    old, new = (table.with_columns(pl.col("^symbol$").cast(pl.String)) for table in (old, new))
    old, new = _on_one_clock(old, new, "time", "actions")
    keys = [name for name in ("symbol", "time") if name in old.columns and name in new.columns]
    return _stacked(old.join(new, on=keys, how="anti"), new).select(*keys, *ACTIONS)


def _continued(old: pl.DataFrame, new: pl.DataFrame, name: str, bars: Bars) -> pl.DataFrame:
    if name == "signals":
        old, new = (as_long(table, bars.symbols, "side") for table in (old, new))
    if new.is_empty():
        return old
    _refuse_lost_columns(old, new, name)
    _refuse_misspelt(old, new, name, bars)
    old, new = (table.with_columns(pl.col("^symbol$").cast(pl.String)) for table in (old, new))
    if "time" not in old.columns:
        return _stacked(old.join(new, on="symbol", how="anti"), new) if "symbol" in old.columns else new
    old, new = _on_one_clock(old, new, "time", name)
    if name == "signals":
        _refuse_lost_symbols(old, new, bars)
    return _from_first(old, new, "symbol" in old.columns)


def _longer_bars(old: Bars, new: Bars, name: str) -> Bars:
    joined = splice(old, conformed(new, old), int(old.timestamps.max()))
    if joined.apart:
        raise DataError(f"The newer {name} does not go on from the stored one. Give bars that overlap it.")
    return joined.bars


def _longer_ledger(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    if new.is_empty():
        return old
    old, new = (table.with_columns(pl.col("^symbol$").cast(pl.String)) for table in (old, new))
    if old["layout"][0] != new["layout"][0] or ("symbol" in old.columns) != ("symbol" in new.columns):
        raise DataError(
            f"The strategy learned from a list of another layout ({old['layout'][0]}) than this one "
            f"({new['layout'][0]}). Export the newer trades in the same way, with the same columns."
        )
    for column in {"time", "entry_time", "exit_time"} & set(old.columns):
        old, new = _on_one_clock(old, new, column, "ledger")
    if "entry_time" not in old.columns:
        return _from_first(old, new, "symbol" in old.columns).sort("time", maintain_order=True)
    same_trade = [name for name in ("symbol", "entry_time", "side") if name in old.columns]
    return _stacked(old.join(new, on=same_trade, how="anti", maintain_order="left"), new)


def _later_universe(old: pl.DataFrame, new: pl.DataFrame, bars: Bars, stored: Bars) -> pl.DataFrame:
    """A snapshot lists all members. A plain list of symbols is one that counts from the first new bar."""
    _refuse_misspelt(old, new, "universe", bars)
    old, new = (one.rename(lambda name: plain_name(name).removesuffix("_date")) for one in (old, new))
    old, new = (table.with_columns(pl.col("symbol").cast(pl.String)) for table in (old, new))
    if new.width == 1 and (old.width == 1 or "time" in old.columns):
        later = bars.time.filter(bars.time > stored.time.top_k(1))
        if later.is_empty():
            return old
        old = old.join(stored.time.bottom_k(1).to_frame(), how="cross") if old.width == 1 else old
        new = new.join(later.bottom_k(1).to_frame(), how="cross")
    _refuse_lost_columns(old, new, "universe")
    if not {"start", "end"} & set(old.columns):
        old, new = _on_one_clock(old, new, "time", "universe")
        return _from_first(old, new, by_symbol=False)
    for column in {"start", "end"} & set(old.columns):
        old, new = _on_one_clock(old, new, column, "universe")
    if "start" not in old.columns:
        return _stacked(old.join(new, on="symbol", how="anti"), new)
    # A symbol keeps the spells that had ended before its first new one.
    firsts = new.group_by("symbol").agg(first=pl.col("start").sort().first(), listed=True)
    ended = pl.col("end") < pl.col("first") if "end" in old.columns else pl.col("start") < pl.col("first")
    kept = old.join(firsts, on="symbol", how="left").filter(pl.col("listed").is_null() | ended)
    return _stacked(kept.select(old.columns), new)


def _on_one_clock(
    old: pl.DataFrame, new: pl.DataFrame, column: str, name: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both with that column as one type of time. Dates give way to times of day."""
    times = [
        as_times(cells.replace("", None) if cells.dtype == pl.String else cells, f"The {column} of {name}")
        for cells in (old[column], new[column])
    ]
    like = max(times, key=lambda one: (one.count() > 0, one.dtype == pl.Datetime))

    def alike(one: pl.Series) -> pl.Series:
        if one.dtype == like.dtype or not one.count():
            return one.cast(like.dtype)
        timestamps = pl.Series(timestamps_like(one.fill_null(one.drop_nulls()[0]), like, name, round_up=True))
        return from_timestamps(timestamps.set(one.is_null(), None), like.dtype).alias(column)

    return old.with_columns(alike(times[0])), new.with_columns(alike(times[1]))


def _from_first(old: pl.DataFrame, new: pl.DataFrame, by_symbol: bool) -> pl.DataFrame:
    """The old rows up to the first new one, and then the new ones."""
    if not by_symbol:
        return _stacked(old.filter(pl.col("time") < new["time"].drop_nulls().sort().head(1)), new)
    firsts = new.group_by("symbol").agg(_first=pl.col("time").min())
    joined = old.join(firsts, on="symbol", how="left", maintain_order="left")
    return _stacked(joined.filter(pl.col("time").lt(pl.col("_first")).fill_null(True)).drop("_first"), new)


def _stacked(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([old, new], how="diagonal_relaxed")


def _refuse_lost_columns(old: pl.DataFrame, new: pl.DataFrame, name: str) -> None:
    if lost := [column.name for column in old if column.name not in new.columns and column.count()]:
        raise DataError(
            f"The newer {name} have no {some(lost)} column, which the strategy learned from. Add it."
        )


def _refuse_misspelt(old: pl.DataFrame, new: pl.DataFrame, name: str, bars: Bars) -> None:
    """Other tables may cover more symbols than the bars. In signals, a missing row can end a position."""
    if "symbol" not in new.columns or "symbol" not in old.columns or bars.symbols is None:
        return
    given = new["symbol"].cast(pl.String).drop_nulls().unique(maintain_order=True)
    unknown = given.filter(~given.is_in([*names_of(bars), *old["symbol"].cast(pl.String).unique()]))
    meant = spelled_as_bars(unknown, bars)
    wrong = unknown if name == "signals" or len(unknown) == len(given) else unknown.filter(meant != unknown)
    if len(wrong):
        known = meant.filter(meant != unknown).to_list() or names_of(bars)
        raise DataError(
            f"The newer {name} have {some(wrong)}, which the bars lack. The bars write {some(known)}. "
            "Spell them alike, or drop those rows."
        )


def _refuse_lost_symbols(old: pl.DataFrame, new: pl.DataFrame, bars: Bars) -> None:
    """A table that goes over stored days again, and has nothing of a symbol that had signals on them."""
    if "symbol" not in old.columns or bars.symbols is None:
        return
    days = day_numbers(old["time"])
    again = old.filter(days >= day_numbers(new["time"]).min())["symbol"].unique()
    trading = bars.symbols.cast(pl.String).filter(last_timestamps(bars) == bars.timestamps.max())
    if lost := sorted(set(again) & set(trading) - set(new["symbol"].unique())):
        raise DataError(
            f"The newer signals have no row for {some(lost)}, though the stored ones do on the same days. That "
            "would be read as an exit. Add the rows, with side 0 where there is no signal."
        )
