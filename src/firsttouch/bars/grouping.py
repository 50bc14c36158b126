"""Putting rows in order of symbol, then time, without moving rows that are in order already."""

from itertools import pairwise

import numpy as np
import polars as pl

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
    starts, order = np.zeros(len(symbols) + 2, np.int64), np.empty(len(codes), np.int64)
    _counting_sort(codes, starts, order)
    return symbols.alias("symbol"), frozen(starts[:-1], np.int64), order


def encode(symbol: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct symbols in order of name, and each row's position among them; -1 for a null."""
    distinct = _Distinct(symbol)
    symbols = distinct.values.drop_nulls()
    symbols = symbols[_sortable(symbols).arg_sort()]
    return symbols, distinct.codes_among(symbols)


def symbol_codes(symbol: pl.Series, symbols: pl.Series) -> Array:
    """The position of each symbol among the distinct `symbols`, or -1. They are compared as text."""
    return _Distinct(symbol).codes_among(symbols)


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


class _Distinct:
    """The distinct values of a column, and which of them each row has."""

    def __init__(self, symbol: pl.Series) -> None:
        self._lengths = None
        if len(symbol) > _SAMPLE and len(_runs(symbol.head(_SAMPLE))[0]) <= _SAMPLE // 8:
            symbol, starts = _runs(symbol)
            self._lengths = np.diff(starts)
        # Two of 100,000 symbols share a 64-bit hash with a chance below one in a billion.
        hashes = frozen(symbol.hash().to_numpy(), np.uint64)
        if len(hashes) <= _SAMPLE:
            _, firsts, self._numbers = np.unique(hashes, return_index=True, return_inverse=True)
        else:
            self._numbers, firsts = np.empty(len(hashes), np.intp), np.empty(len(hashes), np.intp)
            slots = _SAMPLE
            while (count := _number_hashes(hashes, np.full(slots, -1), self._numbers, firsts)) < 0:
                slots *= 8
            firsts = firsts[:count]
        self.values = symbol[firsts]

    def codes_among(self, symbols: pl.Series) -> Array:
        code_of = {name: code for code, name in enumerate(symbols.cast(pl.String).to_list())}
        codes = np.array([code_of.get(name, -1) for name in self.values.cast(pl.String).to_list()], np.int32)
        codes = codes.take(self._numbers)
        return frozen(codes if self._lengths is None else codes.repeat(self._lengths), np.int32)


def _sortable(symbols: pl.Series) -> pl.Series:
    return symbols if symbols.dtype.is_numeric() else symbols.cast(pl.String)


@kernel
def _number_hashes(hashes: Array, table: Array, numbers: Array, firsts: Array) -> int:
    """Number the hashes as they first appear, and return their count; -1 if the table is too small."""
    count, mask = 0, len(table) - 1
    for row in range(len(hashes)):
        slot = np.int64(hashes[row] >> np.uint64(32)) & mask
        while table[slot] >= 0 and hashes[firsts[table[slot]]] != hashes[row]:
            slot = (slot + 1) & mask
        if table[slot] < 0:
            if 4 * count > mask:
                return -1
            table[slot], firsts[count] = count, row
            count += 1
        numbers[row] = table[slot]
    return count


@kernel
def _counting_sort(codes: Array, starts: Array, order: Array) -> None:
    """Each symbol's start is first counted one place further on, and moves back as its rows are dealt."""
    for code in codes:
        starts[code + 2] += 1
    for code in range(2, len(starts)):
        starts[code] += starts[code - 1]
    for row in range(len(codes)):
        order[starts[codes[row] + 1]] = row
        starts[codes[row] + 1] += 1
