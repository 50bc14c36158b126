"""Running an indicator's kernel over the symbols of a panel."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from firsttouch.bars import Bars, as_bars
from firsttouch.compiled import Array, frozen, in_threads, share_out_symbols
from firsttouch.errors import check_count

_BATCH = 32_768


def closes_of(bars: Any, *others: str, positive: bool | str = False) -> Bars:
    """The bars as a Bars that has the closes and the `others` only."""
    return as_bars(bars, positive=positive, columns=("time", "symbol", "close", "adj_close", *others))


def check_period(name: str, period: object, least: int = 1) -> int:
    """A number of bars. One that no series can reach is capped, so that a kernel's sums cannot overflow."""
    return min(check_count(name, period, least), 2**40)


def run_by_symbol(loop: Callable[..., None], starts: Array, *arguments: Any, outputs: int = 1) -> list[Array]:
    """The arrays that `loop(starts, *arguments, *arrays)` fills, with the symbols shared among threads."""
    arrays = [np.empty(starts[-1]) for _ in range(outputs)]
    given = [frozen(value) if isinstance(value, np.ndarray) else value for value in arguments]
    share_out_symbols(lambda some: loop(some, *given, *arrays), frozen(starts, np.int64), grain=100_000)
    return arrays


def in_batches(work: Callable[[slice, Array], None], starts: Array) -> None:
    """`work(rows, starts within them)` in threads, on so few symbols that their indicators stay in cache."""

    def run(symbols: tuple[int, int]) -> None:
        some = starts[symbols[0] : symbols[1] + 1]
        work(slice(some[0], some[-1]), frozen(some - some[0], np.int64))

    edges = np.searchsorted(starts, [*range(0, starts[-1], _BATCH), starts[-1]])
    in_threads(run, pairwise(dict.fromkeys(edges.tolist())))
