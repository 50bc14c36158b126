"""A study's results by year, by side and by volatility regime."""

from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from firsttouch.bars.times import to_timestamps, wall_clock
from firsttouch.compiled import Array
from firsttouch.research.inputs import Inputs
from firsttouch.stats.jackknife import group_means, ratio

REGIMES = ("calm", "usual", "volatile")

_SCENARIO = ("primary", "refit")


def by_side(decisions: pl.DataFrame) -> pl.DataFrame:
    """The signals' outcomes for longs and for shorts."""
    return _signals(
        decisions, (decisions["side"] < 0).to_numpy(), pl.Series("side", [1, -1], decisions["side"].dtype)
    )


def by_year(decisions: pl.DataFrame, equity: pl.DataFrame, inputs: Inputs, cash: float) -> pl.DataFrame:
    """The signals' outcomes and the portfolio's results in each calendar year."""
    times = inputs.market.times
    return _by_close(decisions, equity, wall_clock(times).dt.year().alias("year"), inputs, cash)


def by_regime(decisions: pl.DataFrame, equity: pl.DataFrame, inputs: Inputs, cash: float) -> pl.DataFrame:
    """The same for the thirds of the tested closes, by the symbols' mean volatility at the close before."""
    steps, known = inputs.market.steps + 1, np.isfinite(inputs.volatility)
    known &= (steps >= 0) & (steps < len(inputs.market))
    sums, counts = (
        np.bincount(steps[known], part, len(inputs.market)) for part in (inputs.volatility[known], None)
    )
    places = pl.Series(sums / np.maximum(counts, 1)).rank("ordinal").cast(pl.Int64) - 1
    regime = pl.Series("regime", REGIMES, pl.Enum(REGIMES)).gather(places * len(REGIMES) // len(places))
    return _by_close(decisions, equity, regime, inputs, cash)


def _by_close(
    decisions: pl.DataFrame, equity: pl.DataFrame, part: pl.Series, inputs: Inputs, cash: float
) -> pl.DataFrame:
    closes = pl.DataFrame([inputs.market.times.cast(equity["time"].dtype), part])
    growth = (pl.col("equity") / pl.col("equity").shift(fill_value=cash)).over(_SCENARIO).fill_nan(1.0)
    returns = pl.col("growth") - 1
    portfolio = (
        equity.with_columns(growth=growth)
        .join(closes, on="time", maintain_order="left")
        .group_by(*_SCENARIO, part.name)
        .agg(
            total_return=pl.col("growth").product() - 1,
            sharpe=(returns.mean() / returns.std() * inputs.market.periods_per_year**0.5).fill_nan(None),
        )
    )
    steps = to_timestamps(closes["time"]).searchsorted(to_timestamps(decisions["time"]))
    signals = _signals(decisions, (part.rank("dense") - 1).to_numpy()[steps], part.unique().sort())
    table = portfolio.join(signals, on=[*_SCENARIO, part.name], how="left").sort(part.name)
    in_order = equity.select(_SCENARIO).unique(maintain_order=True)
    return in_order.join(table, on=_SCENARIO, maintain_order="left_right").with_columns(
        pl.col("signals").fill_null(0)
    )


def _signals(decisions: pl.DataFrame, groups: Array, names: pl.Series) -> pl.DataFrame:
    """For each scenario and group that has signals. A scenario's rows stand together."""
    changes = (decisions[name].ne_missing(decisions[name].shift()) for name in _SCENARIO)
    starts = reduce(or_, changes).arg_true().to_list()
    accepted, outcome = decisions["accepted"].to_numpy(), decisions["realized_return"].to_numpy()
    tables = []
    for rows in map(slice, starts, [*starts[1:], None]):
        own, closed = groups[rows].astype(np.int64), np.isfinite(outcome[rows])
        cells = 2 * own + accepted[rows]
        counts = np.bincount(cells, minlength=2 * len(names)).reshape(-1, 2)
        means = group_means(cells[closed], outcome[rows][closed], 2 * len(names)).reshape(-1, 2)
        columns = {name: decisions[name][rows.start] for name in _SCENARIO} | {names.name: names}
        columns |= {"signals": counts.sum(axis=1), "accepted": ratio(counts[:, 1], counts.sum(axis=1))}
        columns |= {"accepted_return": means[:, 1], "rejected_return": means[:, 0]}
        tables.append(pl.DataFrame(columns, nan_to_null=True))
    return pl.concat(tables).filter(pl.col("signals") > 0)
