"""A user's own primary, from a function or a table of signals."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.actions import as_adjusted
from firsttouch.bars.as_of import Placed, delayed, latest_known, matches_nothing, place, times_of
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.names import ENTRY_COLUMNS, ENTRY_PRICES
from firsttouch.bars.price_levels import refuse_price_levels
from firsttouch.bars.sessions import names_exchange
from firsttouch.bars.sides import as_sides
from firsttouch.bars.times import (
    are_dates,
    day_numbers,
    holds_durations,
    is_duration,
    nanoseconds,
    timestamps_like,
)
from firsttouch.bars.trading_days import are_days, as_daily_times, with_next_date
from firsttouch.bars.user_functions import as_long, call_on_bars, function_name
from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.primaries.readings import (
    Reading,
    books_on_bars,
    reading_of_books,
    reading_of_positions,
    with_sides_of_weights,
)
from firsttouch.primaries.signals import Signals

_LEGACY_PER_TRADE = ("profit", "stop", "trail", "horizon", "rank")
_PER_TRADE = (*_LEGACY_PER_TRADE, "weight", *ENTRY_COLUMNS)
_EXITS = ("exit", "exit_long", "exit_short")
_NUMBERS = ("confidence", *_PER_TRADE)


@dataclass(frozen=True, eq=False)
class OwnPrimary:
    """A function of bars (see `call_on_bars`), or a table with `time`, `symbol` and `side`.

    Either may also give `exit`, or `exit_long` and `exit_short`; `confidence`; and each trade's own `profit`,
    `stop`, `trail`, `horizon`, `rank` and `weight`. A row counts on the first bar that knows it.
    """

    source: Any
    kind: str = "polars"
    per_symbol: bool = False
    barriers: Collection[str] = ()
    """The names of the barriers that the settings give."""
    trade_columns: bool = True
    """Whether each trade's own barriers and rank are used."""
    reading: Reading = Reading()  # noqa: RUF009  it is frozen
    members: tuple[Bars, Array] | None = None
    """Bars that hold all those that it is asked about, and whether each row is in the universe. By default all are."""
    delay: str | None = None
    session: str | None = None
    timezone: str | None = None
    entry: str = "next"
    equal_shares: bool = True
    """Whether holdings without a weight share the equity equally, as against being sized by the account."""

    def answer(self, bars: Bars) -> pl.DataFrame:
        """What the function returns, as a table."""
        shown, is_real = bars.to_frame(), None
        if not self.reading.legacy:
            shown = shown.with_columns(member=self._member(bars))
        if self.reading.sees_next_date:
            shown, is_real = with_next_date(shown, bars, self.session)
        answer = call_on_bars(
            self.source, shown, self.kind, per_symbol=self.per_symbol, names=("side", "exit")
        )
        if is_real is not None and "time" in answer.columns:
            lasts = np.append(bars.timestamps[bars.starts[1:] - 1], bars.calendar[-1])
            is_real = (
                timestamps_like(answer["time"], bars.time, self._what)
                <= lasts[bars.codes_of(answer, self._what)]
            )
        return answer if is_real is None else answer.filter(is_real)

    def settled(self, bars: Bars) -> Reading:
        """How these signals are to be read, or the `doubt` that they leave."""
        given, table = self.reading, self.table(bars)
        if given.kind == "entry" or (given.kind is None and not self.is_state(table)):
            return given
        said = self._read(bars, table)
        if given.kind == "holdings":
            has_exits = set(table.columns) & set(_EXITS)  # these say when the book is empty
            reading = reading_of_books(given, bars, said.side, np.asarray(said.exit_long))
            return replace(reading, doubt="") if has_exits else reading
        is_table = "time" in table.columns and not table.is_empty()
        return reading_of_positions(given, bars, said.side, self.placed(bars, table) if is_table else None)

    def placed(self, bars: Bars, table: pl.DataFrame) -> Placed:
        """A table's sides, each with the first bar that knows it."""
        sides = table.select(pl.col("^(time|symbol)$"), _checked(table["side"], self._what))
        return place(bars, sides, self._what)

    def is_state(self, table: pl.DataFrame) -> bool:
        """Whether nothing but a change of side could end all of a table's trades."""
        return not self._ends_at_barriers(table) and not set(table.columns) & set(_EXITS)

    def signals(self, bars: Bars) -> Signals:
        return self._read(bars, self.table(bars))

    def _read(self, bars: Bars, table: pl.DataFrame) -> Signals:
        what, kind, ends_at_barriers = self._what, self.reading.kind, self._ends_at_barriers(table)
        if kind == "holdings":
            table = table if "time" in table.columns else bars.keys().hstack(table)
            table = table.filter(pl.any_horizontal(pl.col("^(side|exit.*)$").is_not_null()))
        keys = [name for name in ("time", "symbol") if name in table.columns]
        usable = ("side", *_EXITS, "confidence", *self._per_trade)
        names = [name for name in usable if name in table.columns]
        unread = table.drop(*keys, *names).columns
        timed_horizon = "horizon" in names and holds_durations(table["horizon"])
        if timed_horizon:
            table = table.with_columns(_in_nanoseconds(table["horizon"], what))
        table = table.select(*keys, *(_checked(table[name], what) for name in names))
        if kind == "holdings":
            exits = [name for name in _EXITS if name in names]
            leaves = pl.any_horizontal(False, *(pl.col(name) > 0 for name in exits)) & (pl.col("side") == 0)
            columns, rebalances = books_on_bars(
                bars, table.remove(leaves), what, self.reading.carried, self.equal_shares
            )
            columns |= _on_bars(bars, table, exits, what, carried=False) if exits else {}
        elif keys:
            columns = _on_bars(bars, table, names, what, self.reading.carried)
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
            given = [columns[name] for name in ("exit", own) if name in columns]
            if kind == "holdings":
                given.append(rebalances)
            elif kind == "entry":
                given.append(side == -direction)
            elif kind == "position" or not (given or ends_at_barriers):
                given.append(side != direction)
            return np.asarray(np.any(given, axis=0)) if given else None

        known, notes = ", ".join(usable), []
        if unread:
            notes.append(
                f"{what} has columns that are not used: {some(unread)}. The usable ones are {known}."
            )
        if self.reading.sees_next_date and not names_exchange(self.session):
            notes.append(
                f"{what} depends on the next bar's time. Live orders know no holidays, and miss a signal that "
                'comes before one, unless session names the exchange, such as "XNYS".'
            )
        if kind == "holdings" and self.reading.carried:
            notes.append(f"{what} has only zeros between its books, so each book is held until the next.")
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

    def _symbols_without_bars(self, bars: Bars, table: pl.DataFrame, what: str) -> list[Any]:
        """Those of a function or a wide table. A table with a symbol column is compared when it is loaded."""
        is_compared = not callable(self.source) and "symbol" in to_polars(self.source, what)[0].columns
        if is_compared or "symbol" not in table.columns or bars.symbols is None:
            return []
        symbols = table.select(pl.col("symbol").unique(maintain_order=True))
        return symbols["symbol"].filter(bars.codes_of(symbols, what) < 0).to_list()

    @property
    def _what(self) -> str:
        return f"The answer of {function_name(self.source)}" if callable(self.source) else "signals"

    @property
    def _per_trade(self) -> tuple[str, ...]:
        return (_LEGACY_PER_TRADE if self.reading.legacy else _PER_TRADE) if self.trade_columns else ()

    def _ends_at_barriers(self, table: pl.DataFrame) -> bool:
        """A stop alone could end no winner, and a profit barrier alone no loser."""
        barriers = {*self.barriers, *(name for name in self._per_trade if name in table.columns)}
        return bool(barriers & {"horizon", "trail"}) or barriers >= {"profit", "stop"}

    def _member(self, bars: Bars) -> pl.Series | bool:
        if self.members is None:
            return True
        whole, members = self.members
        if bars is not whole:
            members = members[whole.locate(whole.codes_of(bars.keys(), "bars"), bars.time, "bars", "before")]
        return pl.Series(members)

    def _timed(self, bars: Bars, table: pl.DataFrame) -> pl.DataFrame:
        """With the delay. On daily bars, a session shows which bar's order a time of day came before."""
        if "time" not in table.columns or table.is_empty():
            return table
        given, is_book = times_of(table, self._what), self.reading.kind == "holdings"
        table = table.with_columns(time=given)
        if is_book and bars.is_daily:  # a book is known once its day's last row is
            table = table.with_columns(pl.col("time").max().over(pl.Series(day_numbers(given))))
        table = delayed(table, self.delay, self._what)
        if self.session is None or self.reading.legacy or are_dates(given) or not are_days(bars):
            return table
        if (
            not are_dates(bars.time)
            and np.isin(timestamps_like(given, bars.time, "signals"), bars.calendar).all()
        ):
            return table
        daily = as_daily_times(bars, table["time"], self.session, self.timezone, self.entry == "close")
        keys = [name for name in ("time", "symbol") if name in table.columns]
        table = table.with_columns(_given="time", time=daily).drop_nulls("time")
        table = table.with_columns(pl.col(name).max().over(keys) for name in _EXITS if name in table.columns)
        newest = pl.col("_given").max().over("time" if is_book else keys)
        return table.filter(pl.col("_given") == newest).drop("_given")

    def table(self, bars: Bars) -> pl.DataFrame:
        """The signals as they were given, less the optional columns that are empty."""
        what, source = self._what, self.source
        table = (
            self.answer(bars)
            if callable(source)
            else as_long(to_polars(source, what)[0], bars.symbols, "side")
        )
        table = with_sides_of_weights(table, self.reading.kind)
        require_columns(table, [] if callable(source) else ["time"], what)
        if "side" not in table.columns:
            raise DataError(
                f"{what} has {some(table.columns)}, but no side column. Name it side, or return it alone. "
                'A list of symbols or weights by date needs signal_kind="holdings".'
            )
        table = self._timed(bars, table)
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
    panel: Bars, table: pl.DataFrame, names: list[str], what: str, carried: bool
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
    if carried:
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
