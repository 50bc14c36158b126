"""A study's results by year, by side and by volatility regime."""

import numpy as np
import polars as pl

from firsttouch.bars.times import wall_clock
from firsttouch.research.inputs import Inputs

REGIMES = ("calm", "usual", "volatile")

_SCENARIO = ("primary", "refit")
_OF_SIGNALS = {
    "signals": pl.len().cast(pl.Int64),
    "accepted": pl.col("accepted").mean(),
    "accepted_return": pl.when("accepted").then("realized_return").mean(),
    "rejected_return": pl.when(~pl.col("accepted")).then("realized_return").mean(),
}


def by_side(decisions: pl.DataFrame) -> pl.DataFrame:
    """The signals' outcomes for longs and for shorts."""
    table = decisions.group_by(*_SCENARIO, "side").agg(**_OF_SIGNALS)
    return _in_order_of(decisions, table.sort("side", descending=True))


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
    keys = [*_SCENARIO, part.name]
    dated = decisions.lazy().join(closes.lazy().cast({"time": decisions.schema["time"]}), on="time")
    table = portfolio.join(dated.group_by(keys).agg(**_OF_SIGNALS).collect(), keys, "left").sort(part.name)
    return _in_order_of(equity, table.with_columns(pl.col("signals").fill_null(0)))


def _in_order_of(scenarios: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    return (
        scenarios.select(_SCENARIO)
        .unique(maintain_order=True)
        .join(table, _SCENARIO, maintain_order="left_right")
    )
