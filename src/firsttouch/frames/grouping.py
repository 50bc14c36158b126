"""Putting rows in order of symbol, then time, without moving rows that are in order already."""

from itertools import pairwise

import numpy as np
import polars as pl

from firsttouch.compiled import Array, frozen, kernel


def group_rows(symbol: pl.Series, *, by_name: bool = False) -> tuple[pl.Series, Array, Array | None]:
    """The distinct symbols, the offset at which each one's rows start, and the order that groups the rows.

    The order is stable, and None if the rows are grouped as they stand. With `by_name`, symbols are sorted.
    """
    head = symbol.head(4096)
    if head.rle_id().n_unique() == head.n_unique():
        runs = symbol.rle().struct.unnest()
        symbols = runs["value"].alias("symbol")
        if symbols.n_unique() == len(symbols) and (not by_name or _sortable(symbols).is_sorted()):
            return symbols, frozen(np.append(0, np.cumsum(runs["len"].to_numpy())), np.int64), None
    symbols = symbol.unique()
    symbols = symbols.gather(_sortable(symbols).arg_sort()).alias("symbol")
    starts, order = _counting_sort(symbol_codes(symbol, symbols), len(symbols))
    return symbols, frozen(starts, np.int64), order


def symbol_codes(symbol: pl.Series, symbols: pl.Series) -> Array:
    """The position of each symbol among the distinct `symbols`, or -1. They are compared as text."""
    if symbol.dtype.is_numeric() and symbol.dtype == symbols.dtype:
        codes = symbol.replace_strict(symbols, pl.int_range(len(symbols), eager=True), default=None)
    else:
        text = symbol if symbol.dtype in (pl.Categorical, pl.Enum) else symbol.cast(pl.String)
        codes = text.cast(pl.Enum(symbols.cast(pl.String)), strict=False).to_physical()
    return frozen(codes.cast(pl.Int32).fill_null(-1).to_numpy(), np.int32)


def order_in_time(ticks: Array, starts: Array) -> Array | None:
    """The stable order that sorts each symbol's rows by time; None if they are sorted."""
    backward = ticks[1:] < ticks[:-1]
    backward[starts[1:-1] - 1] = False
    if not backward.any():
        return None
    return np.concatenate(
        [first + np.argsort(ticks[first:stop], kind="stable") for first, stop in pairwise(starts)]
    )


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
