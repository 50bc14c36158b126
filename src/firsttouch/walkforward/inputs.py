"""Loading what the Data settings name: bars, and the tables and function that go with them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.compiled import Array
from firsttouch.data import load_bars, read_table
from firsttouch.data.simulation import simulate
from firsttouch.errors import DataError, SettingError
from firsttouch.frames import Panel, to_polars
from firsttouch.frames.times import are_dates, from_ticks, show_time
from firsttouch.frames.user_functions import load_function
from firsttouch.indicators.dispersion import volatility_of
from firsttouch.portfolio import Market, open_market
from firsttouch.settings import Settings

_SIMULATED_EDGE = 0.1


@dataclass(frozen=True, eq=False)
class Data:
    """Everything that a study reads, in memory."""

    market: Market
    """The bars up to `end`, with the tested period as its calendar."""
    benchmark: Panel | None
    tables: dict[str, Any]
    """Those of `signals`, `ledger`, `features`, `fundamentals` and `universe` that were given."""
    kind: str
    """The kind of table that the bars came in: polars, pandas or arrow."""
    time_dtype: Any
    simulated: bool
    lone_symbol: str
    """What results call the symbol of bars that have no such column."""
    notes: tuple[str, ...]

    @property
    def panel(self) -> Panel:
        return self.market.panel

    @property
    def start_tick(self) -> int:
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


def load_data(settings: Settings) -> Data:
    """Read and check the inputs. With no bars, simulate a market that has an edge."""
    reading: dict[str, Any] = {name: getattr(settings, name) for name in ("dayfirst", "decimal", "timezone")}
    given = ("signals", "ledger", "features", "fundamentals", "universe")
    tables = {
        name: _table(value, name, reading) for name in given if (value := getattr(settings, name)) is not None
    }
    bars, notes = settings.bars, []
    if bars is None:
        if files := [name for name, table in tables.items() if not callable(table)]:
            raise SettingError(f"{files[0]} needs the bars that go with it. Give a price file too.")
        bars = simulate(edge=_SIMULATED_EDGE)
        notes.append("No bars were given, so this market is simulated, with an edge planted in it.")
    loaded = load_bars(bars, adjust=settings.adjust, columns=settings.columns, **reading)
    panel = _up_to_end(loaded.panel, settings)
    benchmark = None
    if settings.benchmark is not None:
        benchmark = load_bars(settings.benchmark, adjust=settings.adjust, **reading).panel
    start = settings.start
    if start is None:
        start = from_ticks(panel.calendar, panel.time.dtype)[len(panel.calendar) // 2]
    market = open_market(panel, start=start, benchmark=benchmark)
    in_memory = not isinstance(bars, str | tuple | Panel)
    origin = to_polars(bars, "bars", ("time",), lone_column="close")[1] if in_memory else panel.origin
    lone_symbol = Path(bars).name.partition(".")[0] if isinstance(bars, str) else "asset"
    told = settings.bars is None, lone_symbol, (*notes, *loaded.notes)
    return Data(market, benchmark, tables, origin.kind, origin.time_dtype, *told)


def _table(source: Any, name: str, reading: dict[str, Any]) -> Any:
    if names_code(source):
        source = load_function(source)
    if callable(source):
        if name != "features":
            raise SettingError(f"{name} must be a table. Give a function of bars as the primary.")
        return source
    if isinstance(source, str | tuple):
        paths = [source] if isinstance(source, str) else source
        return pl.concat([read_table(path, **reading) for path in paths], how="diagonal_relaxed")
    return to_polars(source, name)[0]


def _up_to_end(panel: Panel, settings: Settings) -> Panel:
    if not panel.time.dtype.is_temporal():
        raise DataError(
            "A study refits by the calendar, so the bars need a time column of dates or datetimes."
        )
    if settings.end is None:
        return panel
    last = open_market(panel, start=settings.start, end=settings.end).calendar[-1]
    if last == panel.calendar[0]:
        raise SettingError(f"end is {show_time(settings.end)}, which leaves one bar. Move it later.")
    return panel if last == panel.calendar[-1] else panel.filter(panel.ticks <= last)
