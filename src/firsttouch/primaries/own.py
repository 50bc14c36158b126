"""A user's own primary, from a function or a table of signals."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.actions import as_adjusted
from firsttouch.bars.as_of import Placed, latest_known, matches_nothing, place
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.names import ENTRY_COLUMNS, ENTRY_PRICES
from firsttouch.bars.price_levels import refuse_price_levels
from firsttouch.bars.sides import as_sides
from firsttouch.bars.times import holds_durations, is_duration, nanoseconds
from firsttouch.bars.user_functions import as_long, call_on_bars, function_name
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.primaries.signals import Signals

_PER_TRADE = ("profit", "stop", "trail", "horizon", "rank", "weight", *ENTRY_COLUMNS)
_EXITS = ("exit", "exit_long", "exit_short")
_NUMBERS = ("confidence", *_PER_TRADE)


@dataclass(frozen=True, eq=False)
class OwnPrimary:
    """A function of bars (see `call_on_bars`), or a table with `time`, `symbol` and `side`.

    Either may also give `exit`, or `exit_long` and `exit_short`; `confidence`; and each trade's own `profit`,
    `stop`, `trail`, `horizon` and `rank`. A row counts on the first bar that knows it. A side with no exit signal
    and no barriers is a state: it is left when it stops.
    """

    source: Any
    kind: str = "polars"
    per_symbol: bool = False
    barriers: Collection[str] = ()
    """The names of the barriers that the settings give."""
    start: int | None = None
    """How a table of states is meant is judged from its rows before this timestamp."""
    trade_columns: bool = True
    """Whether each trade's own barriers and rank are used."""

    def answer(self, bars: Bars) -> pl.DataFrame:
        """What the function returns, as a table."""
        return call_on_bars(self.source, bars, self.kind, per_symbol=self.per_symbol, names=("side", "exit"))

    def signals(self, bars: Bars) -> Signals:
        what = f"The answer of {function_name(self.source)}" if callable(self.source) else "signals"
        table = self._table(bars, what)
        keys = [name for name in ("time", "symbol") if name in table.columns]
        usable = ("side", *_EXITS, *(_NUMBERS if self.trade_columns else ["confidence"]))
        names = [name for name in usable if name in table.columns]
        unread = table.drop(*keys, *names).columns
        timed_horizon = "horizon" in names and holds_durations(table["horizon"])
        if timed_horizon:
            table = table.with_columns(_in_nanoseconds(table["horizon"], what))
        table = table.select(*keys, *(_checked(table[name], what) for name in names))
        # A stop alone could end no winner, and a profit barrier alone no loser.
        barriers = {*self.barriers, *names}
        ends_at_barriers = bool(barriers & {"horizon", "trail"}) or barriers >= {"profit", "stop"}
        if keys:
            is_state = not ends_at_barriers and not set(names) & set(_EXITS)
            columns = _on_bars(bars, table, names, what, is_state, self.start)
        else:
            columns = {name: table[name].to_numpy() for name in names}
        # A table has the prices that were quoted, but a function saw the adjusted ones.
        for name in () if callable(self.source) else columns.keys() & ENTRY_PRICES:
            columns[name] = as_adjusted(bars, np.arange(len(bars)), columns[name])
        side = columns["side"]
        for name in columns.keys() & {"profit", "stop", "trail"}:
            rows = np.flatnonzero(side)
            refuse_price_levels(bars, rows, columns[name][rows], f"{what}: its {name}")

        def exit_signal(own: str, direction: int) -> Array | None:
            if given := [columns[name] for name in ("exit", own) if name in columns]:
                return np.asarray(np.any(given, axis=0))
            return None if ends_at_barriers else side != direction

        known, notes = ", ".join(usable), []
        if unread:
            notes.append(
                f"{what} has columns that are not used: {some(unread)}. The usable ones are {known}."
            )
        if unknown := self._symbols_without_bars(bars, table, what):
            notes.append(f"There are no bars for {some(unknown)}, so those signals are left out.")
        return Signals(
            side,
            exit_signal("exit_long", 1),
            exit_signal("exit_short", -1),
            features={"confidence": columns["confidence"]} if "confidence" in columns else {},
            own={name: columns[name] for name in _PER_TRADE if name in columns},
            timed_horizon=timed_horizon,
            notes=tuple(notes),
        )

    def latest_sides(self, bars: Bars, rows: Array) -> Array:
        """The side of the newest row of a table that each of some bars knows, however old it is."""
        table = self._table(bars, "signals")
        placed = place(
            bars, table.select(pl.col("^(time|symbol)$"), _checked(table["side"], "signals")), "signals"
        )
        picks = latest_known(bars, placed, rows)
        return np.where(picks < 0, np.nan, placed.table["side"].to_numpy()[picks])

    def _symbols_without_bars(self, bars: Bars, table: pl.DataFrame, what: str) -> list[Any]:
        """Those of a function or a wide table. A table with a symbol column is compared when it is loaded."""
        is_compared = not callable(self.source) and "symbol" in to_polars(self.source, what)[0].columns
        if is_compared or "symbol" not in table.columns or bars.symbols is None:
            return []
        symbols = table.select(pl.col("symbol").unique(maintain_order=True))
        return symbols["symbol"].filter(bars.codes_of(symbols, what) < 0).to_list()

    def _table(self, bars: Bars, what: str) -> pl.DataFrame:
        """The signals as they were given, less the optional columns that are empty."""
        if callable(self.source):
            table = self.answer(bars)
        else:
            table = as_long(to_polars(self.source, what)[0], bars.symbols, "side")
            require_columns(table, ("time", "side"), what)
        if "side" not in table.columns:
            raise DataError(
                f"{what} has {some(table.columns)}, but no side column. Return that one column, or name it side."
            )
        return table.drop(
            name for name in (*_EXITS, *_PER_TRADE) if name in table.columns and not table[name].count()
        )


def _checked(column: pl.Series, what: str) -> pl.Series:
    """Sides and exits as int8, where missing is 0, and the other columns as floats."""
    if column.name == "side":
        return as_sides(column, lambda row: f"{what}, row {row}").fill_null(0)
    numbers = to_floats(column, f"{what}: its column {column.name}")
    if column.name not in _EXITS:
        return pl.Series(column.name, numbers)
    if (wrong := ~np.isin(np.nan_to_num(numbers), (0, 1))).any():
        row = int(wrong.argmax())
        raise DataError(
            f"{what} has {column[row]!r} as its {column.name} in row {row}. It must be true or false."
        )
    return pl.Series(column.name, numbers == 1).cast(pl.Int8)


def _in_nanoseconds(horizon: pl.Series, what: str) -> pl.Series:
    """A column of durations, or of texts such as "4h", as numbers."""
    if horizon.dtype == pl.Duration:
        return horizon.dt.total_nanoseconds()
    texts = horizon.unique().drop_nulls()
    if odd := [text for text in texts if not is_duration(text) or text.strip().lower() == "session"]:
        raise DataError(
            f'{what} has {odd[0]!r} as a horizon. Give counts of bars in all rows, or durations such as "4h" in '
            'all. To leave at the close, set horizon="session" for the whole study.'
        )
    spans = {text: nanoseconds(text, f"A horizon of {what}") for text in texts}
    return horizon.replace_strict(spans, default=None, return_dtype=pl.Int64)


def _on_bars(
    panel: Bars, table: pl.DataFrame, names: list[str], what: str, is_state: bool, start: int | None
) -> dict[str, Array]:
    """One value a bar. Of the rows that reach one bar the newest gives the side, and any gives an exit."""
    columns: dict[str, Array] = {
        name: np.full(len(panel), np.nan) if name in _NUMBERS else np.zeros(len(panel), np.int8)
        for name in names
    }
    if table.is_empty():
        return columns
    placed = place(panel, table, what)
    # What was said before a symbol's first bar is stale by an unknown amount.
    fresh = placed.timestamps >= panel.timestamps[panel.starts[panel.codes[placed.rows]]]
    if not fresh.any():
        raise matches_nothing(panel, table, what)
    if is_state and _lists_changes(panel, placed, start):
        picks = latest_known(panel, placed, np.arange(len(panel)))
        rows = np.flatnonzero(picks >= 0)
        picks = picks[rows]
    else:
        picks = np.flatnonzero(fresh & np.append(np.diff(placed.rows) > 0, True))
        rows = placed.rows[picks]
    for name, column in columns.items():
        values = placed.table[name].to_numpy()
        if name in _EXITS:
            column[placed.rows[fresh & (values > 0)]] = 1
        else:
            column[rows] = values[picks]
    return columns


def _lists_changes(panel: Bars, placed: Placed, start: int | None) -> bool:
    """Whether the rows are where the side changes, as against all the bars on which it is on.

    Such a table never repeats a side on the next bar, and either writes its zeros or only ever reverses.
    """
    early = slice(None) if start is None or start <= placed.timestamps.min() else placed.timestamps < start
    side, rows = placed.table["side"].to_numpy()[early], placed.rows[early]
    same_symbol = np.diff(panel.codes[rows]) == 0
    repeats = same_symbol & (side[1:] == side[:-1])
    if (repeats & (np.diff(rows) == 1)).any():
        return False
    return bool((side == 0).any() or (same_symbol.any() and not repeats.any()))
