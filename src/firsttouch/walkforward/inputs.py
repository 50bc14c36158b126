"""Loading what the Data settings name: bars, and the tables and function that go with them."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.bars import Bars, Caller, to_polars
from firsttouch.bars.simulation import simulate
from firsttouch.bars.times import are_dates, from_timestamps, show_time
from firsttouch.bars.user_functions import load_function
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError
from firsttouch.indicators.dispersion import volatility_of
from firsttouch.io import load_bars, read_table
from firsttouch.portfolio import Market, open_market
from firsttouch.settings import Settings
from firsttouch.settings.model import TABLES
from firsttouch.walkforward.coverage import coverage_notes

_SIMULATED_EDGE = 0.1


@dataclass(frozen=True, eq=False)
class Data:
    """Everything that a study reads, in memory."""

    market: Market
    """The bars up to `end`, with the tested period as its calendar."""
    benchmark: Bars | None
    tables: dict[str, Any]
    """Those of `signals`, `ledger`, `features`, `fundamentals` and `universe` that were given."""
    kind: Any
    """The kind of table that the bars came in: polars, pandas or arrow."""
    time_dtype: Any
    simulated: bool
    lone_symbol: str
    """What results call the symbol of bars that have no such column."""
    notes: tuple[str, ...]

    @property
    def panel(self) -> Bars:
        return self.market.panel

    @property
    def caller(self) -> Caller:
        """How results go back to the caller."""
        return Caller(self.kind, None, self.time_dtype)

    @property
    def start_timestamp(self) -> int:
        return int(self.market.calendar[0])

    @cached_property
    def start(self) -> Any:
        """The first tested bar's time, as a setting: a date, if the bars are daily."""
        time = self.market.times[0]
        return time.date() if hasattr(time, "date") and are_dates(self.panel.time) else time

    @cached_property
    def volatility(self) -> Array:
        return volatility_of(self.panel)

    def with_symbol(self, table: pl.DataFrame) -> pl.DataFrame:
        """A result that is sure to have a `symbol` column, after its `time`."""
        if "symbol" in table.columns:
            return table
        place = int("time" in table.columns)
        return table.clone().insert_column(
            place, pl.repeat(self.lone_symbol, len(table), eager=True).alias("symbol")
        )


def names_code(value: Any) -> bool:
    """Whether a setting's value is `file.py:name`."""
    return isinstance(value, str) and re.search(r"\.py(:\w*)?$", value) is not None


def is_classifier(value: Any) -> bool:
    """Whether a setting's value is a scikit-learn classifier, as against a function or a name."""
    return hasattr(value, "fit") and not isinstance(value, type)


def load_data(settings: Settings) -> Data:
    """Read and check the inputs. With no bars, simulate a market that has an edge."""
    given = {name: getattr(settings, name) for name in TABLES if name != "benchmark"}
    tables = {
        name: load_table(source, name, settings) for name, source in given.items() if source is not None
    }
    bars, notes = settings.bars, []
    if bars is None:
        if files := [name for name, table in tables.items() if not callable(table)]:
            raise SettingError(f"{files[0]} needs the bars that go with it. Give a price file too.")
        bars = simulate(edge=_SIMULATED_EDGE)
        notes.append("No bars were given, so this market is simulated, with an edge planted in it.")
    if isinstance(bars, str) and (bars.endswith(".toml") or Path(bars, "study.toml").is_file()):
        raise SettingError(f"{bars} holds settings, not bars. Give a settings file with --config.")
    panel, caller, flaws = load_bars_like(bars, settings)
    panel = _up_to_end(panel, settings)
    benchmark = None if settings.benchmark is None else load_bars_like(settings.benchmark, settings)[0]
    start = settings.start or from_timestamps(panel.calendar, panel.time.dtype)[len(panel.calendar) // 2]
    market = open_market(panel, start=start, benchmark=benchmark)
    for name in ("signals", "features"):
        if isinstance(tables.get(name), pl.DataFrame):
            notes += coverage_notes(market, name, tables[name])
    named = isinstance(bars, str) and not re.fullmatch(
        "bars-[0-9a-f]{16}", Path(bars).stem
    )  # not a stored copy
    lone_symbol = Path(bars).name.partition(".")[0] if named else "asset"
    told = settings.bars is None, lone_symbol, (*notes, *flaws)
    return Data(market, benchmark, tables, caller.kind, caller.time_dtype, *told)


def load_bars_like(source: Any, settings: Settings) -> tuple[Bars, Caller, list[str]]:
    """Bars that are read as the settings say, the kind of table that they came in, and notes on their flaws."""
    loaded = load_bars(source, adjust=settings.adjust, **_reading(settings))
    in_memory = not isinstance(source, str | os.PathLike | list | tuple | Bars)
    caller = to_polars(source, "bars", ("time",), lone_column="close")[1] if in_memory else Caller()
    return loaded.panel, replace(caller, index=None), loaded.notes


def load_table(source: Any, name: str, settings: Settings) -> Any:
    """A table from paths or from memory. `features` may be a function instead."""
    if names_code(source):
        source = load_function(source)
    if callable(source):
        if name != "features":
            raise SettingError(f"{name} must be a table. Give a function of bars as the primary.")
        return source
    if isinstance(source, str | os.PathLike | tuple):
        paths = source if isinstance(source, tuple) else [source]
        return pl.concat([read_table(path, **_reading(settings)) for path in paths], how="diagonal_relaxed")
    return to_polars(source, name)[0]


def _reading(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in ("columns", "dayfirst", "decimal", "timezone")}


def _up_to_end(panel: Bars, settings: Settings) -> Bars:
    if not panel.time.dtype.is_temporal():
        raise DataError(
            "A study refits by the calendar, so the bars need a time column of dates or datetimes."
        )
    if settings.end is None:
        return panel
    last = open_market(panel, start=settings.start, end=settings.end).calendar[-1]
    if last == panel.calendar[0]:
        raise SettingError(f"end is {show_time(settings.end)}, which leaves one bar. Move it later.")
    return panel if last == panel.calendar[-1] else panel.filter(panel.timestamps <= last)
