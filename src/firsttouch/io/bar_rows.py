"""From sheets to one table of bars with standard names and types, not yet checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.names import BAR_COLUMNS
from firsttouch.bars.times import to_timestamps, zone_of
from firsttouch.compiled import in_threads
from firsttouch.errors import DataError
from firsttouch.io.bar_columns import BarColumns, find_bar_columns
from firsttouch.io.formats import open_sheet, typed_sheet
from firsttouch.io.numerals import read_numbers
from firsttouch.io.options import Options
from firsttouch.io.remarks import data_rows
from firsttouch.io.sheet import Sheet, first_true
from firsttouch.io.sources import find_files, unpack
from firsttouch.io.timestamps import read_times, with_clock, with_timezone
from firsttouch.io.vocabulary import candidates, spellings
from firsttouch.io.words import clean_text, read_text
from firsttouch.io.zones import in_one_kind, with_trading_dates

_TRADE_PRICES = {"price", "tradeprice"}
_TRADE_SIZES = {"size", "tradesize", "quantity", "qty", "amount"}


@dataclass(frozen=True)
class BarRows:
    """Rows that have a close, each with its `line`, the number of its `file`, and a trade's unread `side`."""

    frame: pl.DataFrame
    files: list[tuple[str, str]]
    """Each file's name, and whether it counts in "line"s or "row"s."""
    headers: dict[str, str]
    """The first file's own name for each column."""
    empty: int
    """How many rows had no close."""
    trades: bool
    """Whether the headers are those of single trades."""

    def where(self, row: int) -> str:
        """The file and line of a row, for a message."""
        name, unit = self.files[self.frame["file"][row]]
        return f"{name}, {unit} {self.frame['line'][row]}"


def rows_from_files(source: Any, options: Options) -> BarRows:
    """The bars in a file, several files, a folder or a glob."""
    paths, collection = find_files(source)

    def read(path: Path) -> list[BarRows]:
        files = unpack(path)
        named = collection or len(files) > 1
        return [_from_file(open_sheet(file), options, file.stem if named else None) for file in files]

    parts = [part for parts in in_threads(read, paths) for part in parts]
    return parts[0] if len(parts) == 1 else _joined(parts)


def rows_from_memory(table: Any, options: Options) -> BarRows:
    """The bars in a table of any kind. Times and symbols that have a type keep it."""
    wanted = (*BAR_COLUMNS, *_TRADE_PRICES, *_TRADE_SIZES, *options.columns.values())
    frame = (
        table.to_frame()
        if isinstance(table, Bars)
        else to_polars(table, "bars", wanted, lone_column="close")[0]
    )
    if "close" in frame.columns:
        frame = frame.drop(_TRADE_SIZES - set(options.columns.values()), strict=False)
    sheet = typed_sheet("The table of bars", frame, first_row=0)
    return _from_sheet(sheet, find_bar_columns(sheet, options.columns), options, in_memory=True)


def _from_file(sheet: Sheet, options: Options, symbol: str | None) -> BarRows:
    found = find_bar_columns(sheet, options.columns)
    key = next(iter(found.numbers.values()))["close"] if found.time is None else found.time
    sheet = data_rows(sheet, key, timed=found.time is not None, whole_rows=True)
    rows = _from_sheet(sheet, found, options, in_memory=False)
    frame = rows.frame
    _check_last_close(sheet, found, frame)
    if symbol is not None and "symbol" not in frame.columns:
        frame = frame.with_columns(symbol=pl.lit(clean_text(symbol) or symbol))
    if "time" in frame.columns:
        if options.timezone is None and zone_of(frame["time"]) == "UTC":
            frame = frame.with_columns(with_trading_dates(frame["time"]))
        frame = frame.reverse() if _is_newest_first(frame) else frame
    return replace(rows, frame=frame)


def _from_sheet(sheet: Sheet, found: BarColumns, options: Options, in_memory: bool) -> BarRows:
    positions = sorted({at for numbers in found.numbers.values() for at in numbers.values()})
    read = read_numbers(sheet, [sheet.cells[at] for at in positions], options.decimal)
    values = dict(zip(positions, read, strict=True))
    keys = sheet.rows.select("line", file=pl.lit(0, pl.UInt16))
    if found.time is not None:
        keys = keys.with_columns(time=_times(sheet, found.time, found.clock, options, in_memory))
    if found.symbol is not None and (in_memory or sheet.cells[found.symbol].count()):
        symbols = sheet.cells[found.symbol]
        keys = keys.with_columns(symbol=symbols if in_memory else read_text(sheet, symbols))
    if None in found.numbers:
        frame = keys.hstack([values[at].alias(name) for name, at in found.numbers[None].items()])
    else:
        frame = _stacked(keys, found, values, guarded=sheet.guarded)
    headers = _headers(sheet, found)
    spelled = {spellings(header)[-1] for header in headers.values()}
    priced_as_trades = bool(spelled & _TRADE_PRICES) and not {"open", "high"} & set(headers)
    # On bars, a side column is a signal, and says nothing of who traded.
    if priced_as_trades and None in found.numbers and (sides := candidates(sheet.headers, ["side"])):
        frame = frame.with_columns(side=sheet.cells[sides[0]])
    has_close = frame["close"].is_not_nan().fill_null(False)
    frame = frame if has_close.all() else frame.filter(has_close)
    trades = priced_as_trades and bool(spelled & _TRADE_SIZES)
    # Symbols side by side have empty cells wherever their calendars differ.
    empty = len(sheet) - len(frame) if len(found.numbers) == 1 else 0
    rows = BarRows(frame, [(sheet.name, sheet.unit)], headers, empty, trades)
    _check_keys(rows, sheet.name)
    return rows


def _stacked(
    keys: pl.DataFrame, found: BarColumns, values: dict[int, pl.Series], guarded: bool
) -> pl.DataFrame:
    """Symbols that stand side by side, one below the other."""
    symbols = pl.Series("symbol", [clean_text(symbol or "", guarded) for symbol in found.numbers], pl.String)
    which, row = np.divmod(np.arange(len(symbols) * len(keys)), len(keys))
    types = {column.dtype for column in values.values()}
    absent = pl.repeat(None, len(keys), dtype=types.pop() if len(types) == 1 else pl.Float64, eager=True)
    columns = [symbols.gather(which)]
    for name in {name for numbers in found.numbers.values() for name in numbers}:
        parts = [values[numbers[name]] if name in numbers else absent for numbers in found.numbers.values()]
        columns.append(pl.concat([part.cast(absent.dtype) for part in parts], rechunk=True).alias(name))
    return keys[row].hstack(columns)


def _headers(sheet: Sheet, found: BarColumns) -> dict[str, str]:
    own = {"time": found.time, "symbol": found.symbol} | next(iter(found.numbers.values()))
    headers = {name: sheet.cells[at].name for name, at in own.items() if at is not None}
    if found.clock is not None:
        headers["time"] += f" and {sheet.cells[found.clock].name}"
    return headers if None in found.numbers else headers | {"symbol": "the header"}


def _times(sheet: Sheet, time: int, clock: int | None, options: Options, in_memory: bool) -> pl.Series:
    column = sheet.cells[time] if clock is None else with_clock(sheet.cells[time], sheet.cells[clock])
    if in_memory and column.dtype not in (pl.String, pl.Categorical):
        return with_timezone(sheet, column, options.timezone)
    return read_times(sheet, [column], options.dayfirst, options.timezone)[0]


def _check_keys(rows: BarRows, name: str) -> None:
    if rows.frame.is_empty():
        raise DataError(f"{name} has no bars: no row has a close.")
    for key in ("time", "symbol"):
        if key in rows.frame.columns and (row := first_true(rows.frame[key].is_null())) is not None:
            raise DataError(f"{rows.where(row)} has a close but no {key}. Fill it in or delete the row.")


def _check_last_close(sheet: Sheet, found: BarColumns, frame: pl.DataFrame) -> None:
    """A file that ends in the middle of its last close, 11 for 115.64, still has all its fields."""
    last = len(sheet.cells) - 1
    if len(frame) < 2 or frame["line"][-1] != sheet.unended_line:
        return
    if list(found.numbers.values())[-1]["close"] == last and sheet.cells[last][-1].isdigit():
        ends = frame.tail(2)
        one_symbol = "symbol" not in ends.columns or ends["symbol"].n_unique() == 1
        if one_symbol and 0 < ends["close"][1] < ends["close"][0] / 7 and ends["close"][0] % 1:
            raise sheet.fault(
                -1,
                sheet.cells[last],
                "so the file looks cut off. If it is right, end the line with a line break.",
            )


def _is_newest_first(frame: pl.DataFrame) -> bool:
    timestamps = to_timestamps(frame["time"])
    falls = timestamps[1:] < timestamps[:-1]
    if not falls.any():
        return False
    rises = timestamps[1:] > timestamps[:-1]
    if "symbol" in frame.columns and rises.any():
        same = (frame["symbol"][1:] == frame["symbol"][:-1]).to_numpy()
        falls, rises = falls & same, rises & same
    return bool(np.any(falls) and not np.any(rises))


def _joined(parts: Sequence[BarRows]) -> BarRows:
    names = [part.files[0][0] for part in parts]
    frames = [part.frame.with_columns(file=pl.lit(number, pl.UInt32)) for number, part in enumerate(parts)]
    timed = ["time" in frame.columns for frame in frames]
    if all(timed):
        times = in_one_kind([frame["time"] for frame in frames], names)
        frames = [frame.with_columns(time) for frame, time in zip(frames, times, strict=True)]
    elif any(timed):
        raise DataError(f"{names[timed.index(False)]} has no time column. Name it with columns (time=NAME).")
    # A side counts only if every file has one, and the files may write it in different types.
    sided = all("side" in frame.columns for frame in frames)
    frames = [
        frame.cast({"side": pl.String}) if sided else frame.drop("side", strict=False) for frame in frames
    ]
    frame = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    if "raw_close" in frame.columns:
        frame = frame.with_columns(pl.col("raw_close").fill_null(pl.col("close")))
    return BarRows(
        frame,
        [part.files[0] for part in parts],
        {"symbol": "the file names"} | parts[0].headers,
        sum(part.empty for part in parts),
        all(part.trades for part in parts),
    )
