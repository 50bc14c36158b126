"""Refusing a table that is older than the strategy's own usually were."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.as_of import delayed, latest_known, place
from firsttouch.bars.times import NEVER, from_timestamps, show_time
from firsttouch.bars.user_functions import as_long
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.live.latest import LatestRun
from firsttouch.live.splicing import names_of
from firsttouch.research.plans import Plan

_USUAL = 0.95


@dataclass(frozen=True)
class UpdateFrequency:
    """How old, in bars, a table's newest row usually was at the stored bars."""

    of_a_symbol: float
    of_any: float
    """The same for the newest row of any symbol."""
    symbols: frozenset[str]
    """Those whose rows were up to date at the last stored bar."""

    @classmethod
    def of(cls, table: pl.DataFrame, bars: Bars, name: str) -> "UpdateFrequency":
        if not _has_symbols(table, bars):
            usual = _usual(_ages_of_any(table, bars, name))
            return cls(usual, usual, frozenset())
        ages = _ages(table, bars, name)
        usual = _usual(ages)
        current = ages[bars.starts[1:] - 1] <= 2 * usual
        symbols = frozenset(np.array(names_of(bars))[current].tolist())
        return cls(usual, _usual(_ages_of_any(table, bars, name)), symbols)

    def complaint(self, table: pl.DataFrame, bars: Bars, rows: Array, name: str) -> str | None:
        """What to say if the table is more than twice as old as usual at some rows of the bars."""
        if not _has_symbols(table, bars):
            steps = np.searchsorted(bars.calendar, bars.timestamps[rows])
            is_old = (_ages_of_any(table, bars, name)[steps] > 2 * self.of_any).any()
            return _too_old(name, table, bars) if is_old else None
        old = rows[_ages(table, bars, name)[rows] > 2 * self.of_a_symbol]
        if symbols := sorted(self.symbols.intersection(np.array(names_of(bars))[bars.codes[old]].tolist())):
            own = table.filter(pl.col("symbol").cast(pl.String).is_in(symbols))
            return _too_old(name, own, bars, f" of {some(symbols)}")
        return None


@dataclass(eq=False)
class Freshness:
    """Refuses tables that are out of date."""

    past: Plan
    _frequencies: dict[tuple[str, int], UpdateFrequency] = field(default_factory=dict)
    _signals_until: int = -NEVER
    """The newest bar for which signals were given."""

    def check(self, latest: LatestRun, rows: Array, *, signals: bool) -> list[str]:
        """Refuse what the filter reads, and give notes on the rest. A company may stop filing, for example."""
        notes = self._check_signals(latest) if signals and self.past.reads("signals") else []
        tables = zip(_timed_tables(self.past), _timed_tables(latest.plan), strict=True)
        for number, ((name, old), (_, new)) in enumerate(tables):
            if complaint := self._frequency(name, old, number).complaint(new, latest.bars, rows, name):
                if name in ("features", "benchmark"):
                    raise DataError(complaint)
                notes.append(complaint)
        return notes

    def _check_signals(self, latest: LatestRun) -> list[str]:
        """A gap in signals that had none would be read as an exit."""
        bars, since = latest.bars, int(self.past.inputs.market.calendar[-1])
        old, new = (
            as_long(one.inputs.tables["signals"], bars.symbols, "side") for one in (self.past, latest.plan)
        )
        usual, later = (
            self._frequency("signals", old),
            np.flatnonzero((bars.timestamps > since) & latest.fresh[bars.codes]),
        )
        if usual.of_a_symbol == 0 and (complaint := usual.complaint(new, bars, later, "signals")):
            raise DataError(complaint)
        if not (silent := int(_ages_of_any(new, bars, "signals")[-1])):
            return []
        is_given = "signals" in latest.download.tables or latest.newest <= self._signals_until
        if usual.of_any == 0 or not is_given:
            raise DataError(_too_old("signals", new, bars))
        rows = np.setdiff1d(later[bars.timestamps[later] > bars.calendar[-1 - silent]], bars.starts)
        said = latest.plan.exits.signals
        for side, exits in ((1, said.exit_long), (-1, said.exit_short)):
            if exits is not None and (exits[rows] & (said.side[rows - 1] == side)).any():
                raise DataError(
                    f"The signals have no row on the newest bar, {show_time(latest.time)}, which would end every "
                    "position. Give newer ones as signals. If that is meant, add a row with side 0 for that bar."
                )
        self._signals_until = latest.newest
        return [
            f"The newest of the signals is from {show_time(new['time'].max())}. Check that they are up to date."
        ]

    def _frequency(self, name: str, stored: pl.DataFrame, number: int = 0) -> UpdateFrequency:
        if (name, number) not in self._frequencies:
            self._frequencies[name, number] = UpdateFrequency.of(stored, self.past.inputs.bars, name)
        return self._frequencies[name, number]


def _timed_tables(plan: Plan) -> list[tuple[str, pl.DataFrame]]:
    """The tables, apart from signals, that get new rows as time goes on."""
    tables, settings = plan.inputs.tables, plan.settings
    found: list[tuple[str, pl.DataFrame]] = [
        one for one in tables.items() if one[0] in ("fundamentals", "funding")
    ]
    if settings.schedules:
        own = (table for table in plan.inputs.features if not callable(table))
        found += [("features", delayed(table, settings.features_delay, "features")) for table in own]
        if settings.market_features and "benchmark" in tables:
            found.append(("benchmark", tables["benchmark"].time.to_frame()))
    return [(name, table) for name, table in found if "time" in table.columns]


def _too_old(name: str, table: pl.DataFrame, bars: Bars, whose: str = "") -> str:
    fill = " Write side 0 where there is no signal." * (name == "signals")
    return (
        f"The {name}{whose} do not cover the bars up to {show_time(bars.time.max())}: their newest row is from "
        f"{show_time(table['time'].max())}. Give newer ones as {name}, with every row since the stored ones.{fill}"
    )


def _has_symbols(table: pl.DataFrame, bars: Bars) -> bool:
    return "symbol" in table.columns and bars.symbols is not None


def _ages(table: pl.DataFrame, bars: Bars, name: str) -> Array:
    """For each row of the bars, the bars since the table last had a row; inf before its first."""
    placed, rows = place(bars, table.select("time", pl.col("^symbol$")), name), np.arange(len(bars))
    latest = latest_known(bars, placed, rows)
    return np.where(latest >= 0, rows - placed.rows[latest], np.inf)


def _ages_of_any(table: pl.DataFrame, bars: Bars, name: str) -> Array:
    """The same for each of the bars' distinct times."""
    times = from_timestamps(bars.calendar, bars.time.dtype)
    calendar = Bars(times, None, np.array([0, len(times)]), np.ones(len(times)))
    return _ages(table.select(pl.col("time").unique()), calendar, name)


def _usual(ages: Array) -> float:
    return float(np.quantile(ages[np.isfinite(ages)], _USUAL, method="lower"))
