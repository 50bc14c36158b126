"""Putting rows in order of symbol, then time, without moving rows that are in order already."""

from itertools import pairwise

import numpy as np
import polars as pl

from firsttouch.bars.columns import filled
from firsttouch.compiled import Array, frozen

_SAMPLE = 16_384


def group_rows(symbol: pl.Series, *, by_name: bool = False) -> tuple[pl.Series, Array, Array | None]:
    """The distinct symbols, the offset at which each one's rows start, and the order that groups the rows.

    The order is stable, and None if the rows are grouped as they stand. With `by_name`, symbols are sorted.
    """
    if len(symbol) <= _SAMPLE or _all_differ(_runs(symbol.head(_SAMPLE))[0]):
        symbols, starts = _runs(symbol)
        if _all_differ(symbols) and (not by_name or _sortable(symbols).is_sorted()):
            return symbols.alias("symbol"), frozen(starts, np.int64), None
    symbols, codes = encode(symbol)
    # NumPy sorts the smallest whole numbers by counting.
    order = np.argsort(codes.astype(np.min_scalar_type(len(symbols))), kind="stable")
    return symbols.alias("symbol"), frozen(np.append(0, np.bincount(codes).cumsum()), np.int64), order


def encode(symbol: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct symbols in order of name, and each row's position among them; -1 for a null."""
    symbols = (_runs(symbol)[0] if _has_long_runs(symbol) else symbol).unique().drop_nulls()
    symbols = symbols[_sortable(symbols).arg_sort()]
    return symbols, symbol_codes(symbol, symbols)


def symbol_codes(symbol: pl.Series, symbols: pl.Series) -> Array:
    """The position of each symbol among the distinct `symbols`, or -1. They are compared as text."""
    values, starts = _runs(symbol) if _has_long_runs(symbol) else (symbol, None)
    if values.dtype.is_integer() and values.dtype == symbols.dtype:
        codes = values.replace_strict(symbols, np.arange(len(symbols)), default=None)
    else:
        text = values if values.dtype == pl.Categorical else values.cast(pl.String)
        codes = text.cast(pl.Enum(symbols.cast(pl.String)), strict=False).to_physical()
    positions = filled(codes.cast(pl.Int32), -1)
    return frozen(positions if starts is None else positions.repeat(np.diff(starts)), np.int32)


def order_in_time(timestamps: Array, starts: Array) -> Array | None:
    """The stable order that sorts each symbol's rows by time; None if they are sorted."""
    steps_back = timestamps[1:] < timestamps[:-1]
    steps_back[starts[1:-1] - 1] = False
    if not steps_back.any():
        return None
    return np.concatenate(
        [first + np.argsort(timestamps[first:end_row], kind="stable") for first, end_row in pairwise(starts)]
    )


def _runs(symbol: pl.Series) -> tuple[pl.Series, Array]:
    """The symbol of each run of equal rows, and the offsets of the runs with the end of the last."""
    changes = symbol.slice(1).ne_missing(symbol.head(-1))
    if not changes.any():
        return symbol.head(1), np.array([0, len(symbol)])
    starts = np.concatenate([[0], changes.arg_true().to_numpy() + 1, [len(symbol)]])
    return symbol[starts[:-1]], starts


def _has_long_runs(symbol: pl.Series) -> bool:
    return len(symbol) > _SAMPLE and len(symbol.head(_SAMPLE).rle()) <= _SAMPLE // 8


def _all_differ(symbols: pl.Series) -> bool:
    return symbols.n_unique() == len(symbols)


def _sortable(symbols: pl.Series) -> pl.Series:
    return symbols if symbols.dtype.is_numeric() else symbols.cast(pl.String)
