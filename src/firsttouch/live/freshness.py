"""Refusing a table that is older than the strategy's own usually were."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.as_of import latest_known, place
from firsttouch.bars.times import from_timestamps, show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.live.splicing import last_timestamps, names_of
from firsttouch.primaries import Signals

_USUAL = 0.95


@dataclass(frozen=True)
class Rhythm:
    """How old, in bars, a table's newest row usually was at the stored bars."""

    of_a_symbol: float
    of_any: float
    """The same for the newest row of any symbol."""
    symbols: frozenset[str]
    """Those whose rows were up to date at the last stored bar."""

    @classmethod
    def of(cls, table: pl.DataFrame, bars: Bars, name: str) -> "Rhythm":
        if not _has_symbols(table, bars):
            usual = _usual(_ages_of_any(table, bars, name))
            return cls(usual, usual, frozenset())
        ages = _ages(table, bars, name)
        usual = _usual(ages)
        current = ages[bars.starts[1:] - 1] <= 2 * usual
        symbols = frozenset(np.array(names_of(bars))[current].tolist())
        return cls(usual, _usual(_ages_of_any(table, bars, name)), symbols)

    def check_features(self, table: pl.DataFrame, bars: Bars, rows: Array, name: str = "features") -> None:
        """Refuse rows of the bars at which the table is more than twice as old as usual."""
        if not len(rows):
            return
        if not _has_symbols(table, bars):
            steps = np.searchsorted(bars.calendar, bars.timestamps[rows])
            if (_ages_of_any(table, bars, name)[steps] > 2 * self.of_any).any():
                raise _too_old(name, table, bars)
            return
        old = rows[_ages(table, bars, name)[rows] > 2 * self.of_a_symbol]
        if symbols := sorted(self.symbols.intersection(np.array(names_of(bars))[bars.codes[old]].tolist())):
            own = table.filter(pl.col("symbol").cast(pl.String).is_in(symbols))
            raise _too_old(f"{name} of {some(symbols)}", own, bars, name)

    def check_signals(self, table: pl.DataFrame, bars: Bars, since: int) -> list[str]:
        """Refuse a gap after the timestamp `since` in signals that had none. It would be read as an exit."""
        if self.of_a_symbol == 0:
            trading = (last_timestamps(bars) == bars.calendar[-1])[bars.codes]
            self.check_features(table, bars, np.flatnonzero((bars.timestamps > since) & trading), "signals")
        if _ages_of_any(table, bars, "signals")[-1] == 0:
            return []
        if self.of_any == 0:
            raise _too_old("signals", table, bars)
        return [
            f"The newest of the signals is from {show_time(table['time'].max())}, so there is none on the newest "
            "bar. Check that they are up to date."
        ]


def ends_by_silence(table: pl.DataFrame, bars: Bars, signals: Signals, since: int) -> bool:
    """Whether a signal that was on turns into an exit after the timestamp `since`, only because the table stops."""
    silent = _ages_of_any(table, bars, "signals")[-1]
    rows = np.setdiff1d(
        np.flatnonzero(bars.timestamps > max(bars.calendar[-1 - int(silent)], since)), bars.starts
    )
    return any(
        (exits[rows] & (signals.side[rows - 1] == side)).any()
        for side, exits in ((1, signals.exit_long), (-1, signals.exit_short))
        if exits is not None
    )


def _too_old(what: str, table: pl.DataFrame, bars: Bars, name: str | None = None) -> DataError:
    name, newest = name or what, show_time(bars.time.max())
    fill = " Write side 0 where there is no signal." * (name == "signals")
    return DataError(
        f"The {what} do not cover the bars up to {newest}: their newest row is from {show_time(table['time'].max())}. "
        f"Give newer ones as {name}, with every row since the stored ones.{fill}"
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
