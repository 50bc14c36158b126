"""How a scenario's portfolio fared: over time, and under other costs and sizes of the account."""

from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.portfolio import Market
from firsttouch.research.analysis.periods import Periods, periods_in, periods_of
from firsttouch.research.findings import Findings
from firsttouch.research.steps.account import Scenario
from firsttouch.stats.jackknife import group_means

_SLIPPAGES = np.array([0, 2, 5, 10, 20, 50]) / 10_000
_SMALL_MOVE = 0.003


def curves(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """At each close, the `equity` and the `benchmark`, the drawdown of each, and the `exposure` and `net`."""
    result, cash = scenario.backtest, scenario.rules.cash
    benchmark = _market(scenario).benchmark.growth * cash
    return pl.DataFrame(
        {
            "time": result.times,
            "equity": result.values,
            "drawdown": drawdown(result.values, cash),
            "benchmark": benchmark,
            "benchmark_drawdown": drawdown(benchmark, cash),
            "exposure": result.exposures[0],
            "net": result.exposures[1],
        }
    )


def drawdown(values: Array, starting_equity: float) -> Array:
    """How far each value lies under the highest so far, as a negative share."""
    return np.asarray(values / np.maximum(np.maximum.accumulate(values), starting_equity) - 1)


def periods(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """The `total_return` and the `benchmark`'s in each year, or in each shorter `unit` of a short study."""
    return _returns(scenario, periods_of(_market(scenario).times, 1))


def months(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """The same for each calendar month."""
    return _returns(scenario, periods_in(_market(scenario).times, "month"))


def activity(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """The share of signals `accepted` and the mean `exposure`, in each month or shorter `unit`."""
    parts = periods_of(_market(scenario).times, 12)
    accepted = scenario.trades["accepted"].to_numpy()
    return _by_period(
        parts,
        accepted=group_means(parts.of_step[signal_steps(scenario)], accepted, len(parts)),
        exposure=group_means(parts.of_step, scenario.backtest.exposures[0], len(parts)),
    )


def signals(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """How many `signals` had each `outcome`, and their `share`."""
    counts = scenario.backtest.signal_counts
    table = pl.DataFrame({"outcome": list(counts), "signals": list(counts.values())})
    return table.with_columns(share=pl.col("signals") / pl.col("signals").sum())


def costs(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """One row: the yearly `turnover`, `fees`, `funding`, the `slippage` and the `break_even_slippage`."""
    result = scenario.backtest
    paid = {name: result.summary[name] for name in ("turnover", "fees", "funding")}
    limits = {"slippage": float(scenario.rules.slippage), "break_even_slippage": result.break_even_slippage}
    return pl.DataFrame(paid | limits)


def slippage(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """The `sharpe` ratio of the same decisions at each `slippage`."""
    # Trades that move a few basis points are all lost long before a stock's usual slippage.
    small = scenario.trades.select(pl.col("realized_return").abs().median() < _SMALL_MOVE).item()
    tried = sorted({float(scenario.rules.slippage), *(_SLIPPAGES / (10 if small else 1)).round(8).tolist()})
    moved = (replace(scenario, rules=replace(scenario.rules, slippage=value)) for value in tried)
    ratios = np.array([one.backtest.summary["sharpe"] for one in moved])
    return pl.DataFrame({"slippage": tried, "sharpe": ratios}, nan_to_null=True)


def capacity(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """The `sharpe` ratio, `total_return` and share of orders `capped` with other amounts of `cash`."""
    table: pl.DataFrame = scenario.backtest.capacity()
    return table


def extremes(findings: Findings, scenario: Scenario) -> pl.DataFrame:
    """The two best and two worst trades that the portfolio took and closed, and their barriers' widths."""
    trades = _closed_trades(scenario).drop_nulls("realized_return")
    trades = trades.sort("realized_return", descending=True, maintain_order=True)
    places = {"Best": 0, "Second best": 1, "Worst": -1, "Second worst": -2}
    if len(trades) < len(places):
        places = dict(list(places.items())[::2][: len(trades)])
    trades = findings.inputs.with_symbol(trades[list(places.values())])
    exits = findings.pipelines[scenario.primary].exits
    widths = exits.widths(trades["row"].to_numpy())
    return trades.select(
        pl.Series("place", list(places), pl.String),
        *("time", "symbol", "side", "bar", "bars_held", "entry_time", "entry_price", "exit_price"),
        *("barrier", "realized_return"),
        *(pl.Series(name, values) for name, values in widths.items()),
        unit=pl.lit(exits.unit),
    )


def signal_steps(scenario: Scenario) -> Array:
    """The close of each tested signal."""
    return _market(scenario).steps.take(scenario.trades["row"].to_numpy())


def _market(scenario: Scenario) -> Market:
    return scenario.prepared.market


def _by_period(parts: Periods, **columns: Array) -> pl.DataFrame:
    keys = {"unit": parts.unit, "period": parts.names, "start": parts.starts}
    return pl.DataFrame({**keys, **columns}, nan_to_null=True)


def _returns(scenario: Scenario, parts: Periods) -> pl.DataFrame:
    return _by_period(
        parts,
        total_return=parts.gains(scenario.backtest.values, scenario.rules.cash),
        benchmark=parts.gains(_market(scenario).benchmark.growth, 1.0),
    )


def _closed_trades(scenario: Scenario) -> pl.DataFrame:
    """One that ruin cut short ends there, at the close."""
    panel = _market(scenario).panel
    positions = scenario.backtest.positions.drop_nulls("exit_time").unique("trade", maintain_order=True)
    trades: pl.DataFrame = scenario.trades[positions["trade"]].with_columns(pl.col("barrier").cast(pl.String))
    if not scenario.backtest.ruined:
        return trades
    rows = trades["row"].to_numpy()
    last = panel.locate(panel.codes[rows], positions["exit_time"], "positions", "before")
    held, price = pl.Series(last - rows), pl.Series(panel.close[last])
    ending: dict[str, pl.Series | pl.Expr] = {
        "bars_held": held,
        "exit_price": price,
        "barrier": pl.lit("ruin"),
        "realized_return": trades["side"] * (price / trades["entry_price"] - 1),
    }
    at_ruin = positions["exit_time"] == positions["exit_time"].max()
    cut = at_ruin & (trades["exit_price"].is_null() | (held < trades["bars_held"]))
    return trades.with_columns(
        pl.when(cut).then(new).otherwise(name).alias(name) for name, new in ending.items()
    )
