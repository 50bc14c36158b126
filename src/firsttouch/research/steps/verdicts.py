"""The scenarios side by side: their statistics, and whether each filter helped."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from firsttouch import stats
from firsttouch.compiled import Array
from firsttouch.research.steps.account import Scenario
from firsttouch.verdict import Filtered, Verdict, judge, skill_returns

_MEASURES = (
    *("psr", "unrealized", "fees", "total_return", "sharpe", "max_drawdown", "win_rate", "alpha", "beta"),
    *("annual_variance", "accepted", "auc", "precision", "recall", "f1", "p_value"),
)
SUMMARY_SCHEMA = pl.Schema(
    {"primary": pl.String, "refit": pl.String, "orders": pl.Int64}
    | dict.fromkeys(_MEASURES, pl.Float64)
    | {"verdict": pl.String}
)


def statistics(scenario: Scenario) -> dict[str, float]:
    """The measures of a summary that need no other scenario. What cannot be measured is NaN, or left out."""
    accepted = scenario.trades["accepted"].to_numpy()
    found = scenario.backtest.summary | {"accepted": float(accepted.mean()) if len(accepted) else np.nan}
    if scenario.filtered:
        won = scenario.trades["won"].to_numpy()
        found["auc"] = stats.auc(won, scenario.trades["score"].to_numpy())
        found |= {name: getattr(stats, name)(won, accepted) for name in ("precision", "recall", "f1")}
    return found


def skill_of(scenario: Scenario, unfiltered: Scenario) -> Array:
    """The series whose mean a sweep tests. It is zeros for a scenario with no filter."""
    if not scenario.filtered:
        return np.zeros(len(unfiltered.backtest.returns))
    return skill_returns(scenario.prepared, scenario.size)


def judge_scenarios(scenarios: Sequence[Scenario], seed: int) -> dict[Scenario, Verdict]:
    """The verdict on each filtered scenario, allowing for the others."""
    unfiltered = {one.primary: one for one in scenarios if not one.filtered}
    filtered = [one for one in scenarios if one.filtered]
    claims = [
        Filtered(
            name=f"{one.primary}, refit {one.refit}",
            trades=one.prepared,
            size=one.size,
            returns=one.backtest.returns,
            primary_returns=unfiltered[one.primary].backtest.returns,
        )
        for one in filtered
    ]
    return dict(
        zip(filtered, judge(claims, seed=seed, risk_free=scenarios[0].settings.risk_free), strict=True)
    )


def summary_table(scenarios: Sequence[Scenario], verdicts: dict[Scenario, Verdict]) -> pl.DataFrame:
    """One row a scenario."""
    rows = []
    for one in scenarios:
        found = verdicts.get(one)
        judged = {"p_value": found.p_value, "verdict": found.verdict} if found else {}
        rows.append({"primary": one.primary, "refit": one.refit, **statistics(one), **judged})
    return pl.DataFrame(rows, SUMMARY_SCHEMA).fill_nan(None)
