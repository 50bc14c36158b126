"""Hold the paths that are drawn inside bars against the real ones, which finer bars show.

Run: python benchmarks/paths.py FINER_BARS LENGTH WIDTH, as in: hourly.parquet 1d 0.02

The finer bars are joined into bars of that length. A long and a short start on each and last up to five bars. The
truth is the same trade on the finer bars themselves.
"""

import sys

import numpy as np
import polars as pl
from timing import print_table

import firsttouch as ft

HORIZON = 5
WHOLE = [pl.first("open"), pl.max("high"), pl.min("low"), pl.last("close")]


def both_sides(bars, events, away=0, **settings):
    """With `away`, the entry is a stop order that far beyond the close, or a limit if it is negative."""
    sided = [events.with_columns(side=side) for side in (1, -1)]
    price = (pl.col("close") * (1 + away * pl.col("side"))).alias("entry_stop" if away > 0 else "entry_limit")
    tables = (one.with_columns(price) if away else one.drop("entry_bars") for one in sided)
    return pl.concat(ft.triple_barrier(bars, table, **settings) for table in tables)


def compare(fine, length, width):
    start = pl.col("time").dt.truncate(length)
    bars = fine.group_by("symbol", start, maintain_order=True).agg(
        *WHOLE, last=pl.last("time"), parts=pl.len()
    )
    held = pl.col("parts").rolling_sum(HORIZON).shift(-HORIZON).over("symbol")
    events = bars.with_columns(horizon=held, entry_bars=pl.col("parts").shift(-1).over("symbol")).drop_nulls(
        "horizon"
    )
    fine_events = events.select("symbol", "horizon", "close", "entry_bars", time="last")
    events, box = events.select("symbol", "time", "close", entry_bars=1), {"profit": width, "stop": width / 2}
    exits = {
        f"profit {width:.2%}, stop {width / 2:.2%}": box,
        f"those, on a stop order {width / 2:.2%} away": box | {"away": width / 2},
        f"those, on a limit {width / 2:.2%} away": box | {"away": -width / 2},
        f"those, with break_even {width / 2:.2%}": box | {"break_even": width / 2},
        f"those, with half off at {width / 2:.2%}": box | {"scale_out": [(width / 2, 0.5)]},
        f"profit {width:.2%}": {"profit": width},
        **{f"trail {trail:.2%}": {"trail": trail} for trail in (width / 2, width, 2 * width)},
    }
    methods = {"path": {"ties": "path"}, "odds": {}, "detail": {"detail": fine}}
    for name, barriers in exits.items():
        truth = both_sides(fine, fine_events, **barriers)
        for method, settings in methods.items():
            found = both_sides(bars, events, horizon=HORIZON, **barriers, **settings)
            errors = [1e4 * (found[column] - truth[column]) for column in ("realized_return", "max_adverse")]
            elsewhere = (found["exit_time"] != truth["exit_time"].dt.truncate(length)).mean()
            noise = errors[0].std() / np.sqrt(errors[0].count())
            yield [
                name,
                method,
                f"{errors[0].mean():+.1f} ± {noise:.1f}",
                f"{errors[1].mean():+.1f}",
                f"{elsewhere:.1%}",
            ]


if __name__ == "__main__":
    finer = pl.read_parquet(sys.argv[1]).drop("volume", strict=False).sort("symbol", "time")
    headers = ["Exits", "Method", "Error of the return, bp", "Of max_adverse, bp", "Ends in another bar"]
    print_table(headers, list(compare(finer, sys.argv[2], float(sys.argv[3]))))
