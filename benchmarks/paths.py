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


def both_sides(bars, events, **settings):
    return pl.concat(ft.triple_barrier(bars, events.with_columns(side=side), **settings) for side in (1, -1))


def compare(fine, length, width):
    start = pl.col("time").dt.truncate(length)
    bars = fine.group_by("symbol", start, maintain_order=True).agg(
        *WHOLE, last=pl.last("time"), parts=pl.len()
    )
    held = pl.col("parts").rolling_sum(HORIZON).shift(-HORIZON).over("symbol")
    events = bars.with_columns(horizon=held).drop_nulls("horizon")
    fine_events = events.select("symbol", "horizon", time="last")
    exits = {
        f"profit {width:.2%}, stop {width / 2:.2%}": {"profit": width, "stop": width / 2},
        f"profit {width:.2%}": {"profit": width},
        **{f"trail {trail:.2%}": {"trail": trail} for trail in (width / 2, width, 2 * width)},
    }
    methods = {"path": {"ties": "path"}, "odds": {}, "detail": {"detail": fine}}
    for name, barriers in exits.items():
        truth = both_sides(fine, fine_events, **barriers)
        for method, settings in methods.items():
            found = both_sides(bars, events["symbol", "time"], horizon=HORIZON, **barriers, **settings)
            errors = [1e4 * (found[column] - truth[column]) for column in ("realized_return", "max_adverse")]
            elsewhere = (found["exit_time"] != truth["exit_time"].dt.truncate(length)).mean()
            noise = errors[0].std() / np.sqrt(len(found))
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
