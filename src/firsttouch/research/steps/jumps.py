"""Trading a doubtful jump by the reading that is worse for the position.

A jump against the position counts as quoted. One in its favour counts as a split, which earns nothing.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.actions import of_later_rows, with_splits
from firsttouch.bars.names import ENTRY_PRICES
from firsttouch.bars.times import to_timestamps
from firsttouch.compiled import Array


def span_a_jump(trades: pl.DataFrame, bars: Bars, jumps: pl.DataFrame) -> Array:
    """Whether one of the jumps lies between each trade's signal and its exit."""
    if jumps.is_empty():
        return np.zeros(len(trades), bool)
    rows, jump_rows = trades["row"].to_numpy(), jumps["row"].to_numpy()
    nearest = jump_rows.take(jump_rows.searchsorted(rows, "right"), mode="clip")
    follows = (nearest > rows) & (bars.codes[nearest] == bars.codes[rows])
    follows &= (trades["barrier"] != "skipped").to_numpy()
    return np.asarray(follows & (bars.timestamps[nearest] <= to_timestamps(trades["exit_time"])))


def by_worse_reading(
    trades: pl.DataFrame,
    bars: Bars,
    jumps: pl.DataFrame,
    follow: Callable[[Array, Bars, Array], pl.DataFrame],
) -> pl.DataFrame:
    """The trades, in which those that a jump favours are followed again without it. Their fills stay as quoted.

    `follow` gives the trades at some places of the table on other bars, whose prices are `bars` times a scale.
    """
    for side in (1, -1) if len(jumps) else ():
        favourable = jumps.filter((pl.col("ratio") - 1) * side < 0)
        places = np.flatnonzero(span_a_jump(trades, bars, favourable) & (trades["side"] == side).to_numpy())
        if len(places):
            rows, ratios = favourable["row"].to_numpy(), favourable["ratio"].to_numpy()
            scale = of_later_rows(np.multiply, bars, rows, 1 / ratios)
            again = _as_quoted(follow(places, with_splits(bars, rows, ratios), scale), bars, scale)
            order = np.arange(len(trades))
            order[places] = len(trades) + np.arange(len(places))
            trades = pl.concat([trades, again], how="diagonal_relaxed")[order]
    return trades


def _as_quoted(trades: pl.DataFrame, bars: Bars, scale: Array) -> pl.DataFrame:
    def quoted(table: pl.DataFrame, price: str, time: str) -> pl.Series:
        times = table[time].fill_null(table["time"])
        return (
            table[price] / scale[bars.locate(bars.codes[table["row"].to_numpy()], times, "trades", "before")]
        )

    if "fills" in trades.columns and trades["fills"].count():
        fills = trades.select("row", "fills").with_row_index().drop_nulls().explode("fills").unnest("fills")
        fills = fills.with_columns(quoted(fills, "price", "time"))
        lists = fills.group_by("index").agg(fills=pl.struct(pl.exclude("index", "row")))
        trades = trades.with_row_index().update(lists, "index").drop("index")
    times = {"entry_price": "entry_time", "exit_price": "exit_time"}
    times |= dict.fromkeys((*ENTRY_PRICES, "stop_distance"), "time")
    return trades.with_columns(quoted(trades, *pair) for pair in times.items() if pair[0] in trades.columns)
