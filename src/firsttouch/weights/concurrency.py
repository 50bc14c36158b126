"""How much of its time each trade has to itself."""

from typing import cast

import numpy as np

from firsttouch.bars.types import Series, TableForColumn
from firsttouch.compiled import Array
from firsttouch.weights.spans import Spans, Trades


def uniqueness(trades: TableForColumn[Series]) -> Series:
    """The mean, over the bars that a trade holds, of 1 ÷ the trades of its symbol that hold the bar.

    A trade holds the bars after its event, up to its exit. One that holds none shares nothing and has 1.
    A skipped row is no trade and has 0. See López de Prado, *Advances in Financial Machine Learning*
    (2018), section 4.4.

    Args:
        trades: A table with `bar`, `bars_held` and, for a panel, `symbol`, in any order of rows.

    Returns:
        One value a row, in the caller's kind of column.

    Examples:
        >>> import firsttouch as ft
        >>> ft.uniqueness({"bar": [0, 2, 4], "bars_held": [3, 2, 2]}).round(3).to_list()
        [0.833, 0.75, 1.0]
    """
    taken = Trades(trades)
    return cast(Series, taken.column("uniqueness", mean_uniqueness(taken.spans)))


def mean_uniqueness(spans: Spans) -> Array:
    """`uniqueness`, as an array."""
    return spans.mean_share(spans.running_share(spans.holders()))


def overlap_counts(spans: Spans) -> Array:
    """For each trade, the trades whose span meets its own, ends inclusive, itself too."""
    begun = np.bincount(spans.first, minlength=spans.slots + 1).cumsum()
    ended_before = np.bincount(spans.end + 1, minlength=spans.slots + 1).cumsum()
    counts: Array = begun[spans.end] - ended_before[spans.first]
    return counts
