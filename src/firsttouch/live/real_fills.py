"""A user's real fills, beside those that the study assumes."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.io.trade_lists import read_trade_list
from firsttouch.labels.ledger import listed_trades
from firsttouch.research.inputs import load_table
from firsttouch.research.plans import Plan
from firsttouch.research.steps.trades import Exits


def real_fills(
    source: Any, plan: Plan, exits: Exits, decisions: pl.DataFrame
) -> tuple[pl.DataFrame, list[str]]:
    """One row a fill since the first of the `decisions`, and notes.

    The columns are `time`, `symbol`, `fill` ("entry" or "exit"), the `real` and the `assumed` price, and the
    `slippage`: the share by which the real one was worse.
    """
    bars, settings = plan.inputs.bars, plan.settings
    real, notes = listed_trades(read_trade_list(load_table(source, "ledger", settings)), bars)
    real = real.drop_nulls("bar")
    entered = bars.locate(bars.codes_of(real, "ledger"), real["entry_time"], "ledger", "before")
    rows = np.maximum(entered - (settings.entry != "close"), bars.starts[bars.codes[entered]])
    is_live = bars.timestamps[rows] >= bars.timestamps[decisions["row"].to_numpy()].min()
    real, rows = real.filter(is_live), rows[is_live]
    assumed = exits.trades_at(rows, real["side"].to_numpy())
    parts = []
    for fill, direction in (("entry", 1), ("exit", -1)):
        prices = plan.inputs.with_symbol(real).select(
            time=f"{fill}_time", symbol="symbol", fill=pl.lit(fill), real=f"{fill}_price", side="side"
        )
        prices = prices.with_columns(assumed=assumed[f"{fill}_price"])
        worse = direction * pl.col("side") * (pl.col("real") - pl.col("assumed")) / pl.col("assumed").abs()
        parts.append(
            prices.with_columns(slippage=worse)
            .drop("side")
            .filter(real[f"{fill}_time"] == assumed[f"{fill}_time"])
        )
    answers = real.select("side", row=rows).join(
        decisions.select("row", "side", "accepted"), on=["row", "side"], how="left"
    )
    unmatched = real["exit_time"].count() - len(parts[1])
    counts = {
        "were taken though the filter had rejected them": (~answers["accepted"]).sum(),
        "have no decision in the journal": answers["accepted"].null_count(),
        "ended on another bar than the study assumes, so their exits are not compared": unmatched,
        "are from before the journal, and are left out": np.count_nonzero(~is_live),
    }
    messages = [
        f"Of the {len(is_live):,} real trades, {count:,} {what}." for what, count in counts.items() if count
    ]
    return pl.concat(parts).sort("time", maintain_order=True), [*notes, *messages]
