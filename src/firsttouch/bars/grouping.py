"""Putting rows in order of symbol, then time, without moving rows that are in order already."""

from itertools import pairwise

import numpy as np
import polars as pl

from firsttouch.bars.columns import filled
from firsttouch.compiled import Array, frozen, kernel, share_out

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
    starts, order = _counting_sort(codes, len(symbols))
    return symbols.alias("symbol"), frozen(starts, np.int64), order


def encode(symbol: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct symbols in order of name, and each row's position among them; -1 for a null."""
    heads, lengths = _shortened(symbol)
    symbols = heads.unique(maintain_order=True).drop_nulls()
    symbols = symbols[np.argsort(_sortable(symbols).to_numpy())]
    return symbols, _codes(heads, lengths, symbols)


def symbol_codes(symbol: pl.Series, symbols: pl.Series) -> Array:
    """The position of each symbol among the distinct `symbols`, or -1. They are compared as text."""
    return _codes(*_shortened(symbol), symbols)


def order_in_time(timestamps: Array, starts: Array) -> Array | None:
    """The stable order that sorts each symbol's rows by time; None if they are sorted."""

    def steps_back(first: int, stop: int) -> int:
        return int(np.count_nonzero(timestamps[first + 1 : stop + 1] < timestamps[first:stop]))

    between_symbols = np.count_nonzero(timestamps[starts[1:-1]] < timestamps[starts[1:-1] - 1])
    if sum(share_out(steps_back, len(timestamps) - 1, 1_000_000)) == between_symbols:
        return None
    return np.concatenate(
        [first + np.argsort(timestamps[first:stop], kind="stable") for first, stop in pairwise(starts)]
    )


def _runs(symbol: pl.Series) -> tuple[pl.Series, Array]:
    """The symbol of each run of equal rows, and the offsets of the runs with the end of the last."""

    def changes(first: int, stop: int) -> Array:
        differs = symbol.slice(first + 1, stop - first).ne_missing(symbol.slice(first, stop - first))
        return differs.arg_true().to_numpy() + np.int64(first + 1) if differs.any() else np.empty(0, np.int64)

    starts = np.concatenate([[0], *share_out(changes, len(symbol) - 1, 500_000), [len(symbol)]])
    return symbol[starts[:-1]] if len(starts) > 2 else symbol.head(1), starts


def _all_differ(symbols: pl.Series) -> bool:
    return len(symbols) == 1 or len(symbols.unique(maintain_order=True)) == len(symbols)


def _shortened(symbol: pl.Series) -> tuple[pl.Series, Array | None]:
    """One symbol for each run, and the runs' lengths, if they are long: comparing is quicker than hashing."""
    if len(symbol) <= _SAMPLE or len(_runs(symbol.head(_SAMPLE))[0]) > _SAMPLE // 8:
        return symbol, None
    heads, starts = _runs(symbol)
    return heads, np.diff(starts)


def _codes(heads: pl.Series, lengths: Array | None, symbols: pl.Series) -> Array:
    codes = np.empty(len(heads), np.int32)
    if heads.dtype.is_integer() and heads.dtype == symbols.dtype and len(symbols):
        known, values = symbols.to_numpy(), heads.to_numpy()
        order = np.argsort(known)
        nearest = order.take(np.searchsorted(known[order], values), mode="clip")
        codes[:] = np.where(known[nearest] == values, nearest, -1)
    else:
        text = heads if heads.dtype in (pl.Categorical, pl.Enum) else heads.cast(pl.String)
        names = pl.Enum(symbols.cast(pl.String))

        def look_up(first: int, stop: int) -> None:
            found = text[first:stop].cast(names, strict=False).to_physical()
            codes[first:stop] = filled(found.cast(pl.Int32), -1)

        share_out(look_up, len(text), 100_000)
    return frozen(codes if lengths is None else codes.repeat(lengths), np.int32)


def _sortable(symbols: pl.Series) -> pl.Series:
    return symbols if symbols.dtype.is_numeric() else symbols.cast(pl.String)


def _counting_sort(codes: Array, count: int) -> tuple[Array, Array]:
    starts = np.append(0, np.cumsum(np.bincount(codes, minlength=count)))
    order = np.empty(len(codes), np.int64)
    _deal_rows(codes, starts[:-1].copy(), order)
    return starts, order


@kernel
def _deal_rows(codes: Array, free: Array, order: Array) -> None:
    for row in range(len(codes)):
        order[free[codes[row]]] = row
        free[codes[row]] += 1
