"""An account's decisions as orders to place, with the barriers to attach to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.labels import barrier_level
from firsttouch.live.accounts import Account, is_leaving, last_rows
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.steps.account import Scenario
from firsttouch.research.steps.trades import Exits


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What a strategy says at the newest bar.

    Attributes:
        time: The newest bar's time.
        signals: The accepted signals: `symbol`, `side`, `probability` and `size`.
        sells: The sell signals: `symbol`, and the `side` of the positions that each one ends.
        stale: The symbols that have no bar at `time`, and are left out.
        notes: What else to know, such as a split since the strategy was fitted.
    """

    time: Any
    signals: Any
    sells: Any
    stale: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Orders:
    """The orders that follow the newest bar. Nothing is placed with a broker.

    Attributes:
        time: The newest bar's time.
        orders: Sales first: `symbol`, a signed `quantity`, `reason`, `probability`, and for an entry the
            `profit`, `stop` and `trail` prices, measured from the newest close, and the `expiry`.
        holdings: What stays held, with the barriers that stand for the next bar.
        equity: The account's worth at the newest close.
        stale: The symbols that have no bar at `time`, and get no order.
        notes: What else to know.
    """

    time: Any
    orders: Any
    holdings: Any
    equity: float
    stale: tuple[str, ...]
    notes: tuple[str, ...]


def order_tables(
    pipeline: Pipeline, scenario: Scenario, account: Account
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The orders, and the holdings that stay."""
    inputs, exits, panel, held = pipeline.inputs, pipeline.exits, pipeline.inputs.bars, account.held
    is_fresh = panel.timestamps[last_rows(panel, held["row"].to_numpy())] == panel.calendar[-1]
    leaving = is_leaving(held) & pl.Series(is_fresh)
    sold, staying = held.filter(leaving), held.filter(~leaving)
    reason = pl.col("barrier").cast(pl.String).replace("open", "signal")
    sales = sold.select(pl.col("^symbol$"), -pl.col("quantity"), reason=reason)
    picked = scenario.trades[account.entries["trade"]]
    rows, side = picked["row"].to_numpy(), picked["side"].to_numpy()
    probability = picked["probability"] if scenario.filtered else pl.lit(None, pl.Float64)
    entries = panel.keys(rows).with_columns(
        account.entries["quantity"], reason=pl.lit("entry"), probability=probability
    )
    entries = entries.drop("time").hstack(_barriers(exits, rows, side, panel.close[rows], panel.close[rows]))
    side, basis = staying["side"].to_numpy(), staying["basis"].to_numpy()
    best = (staying["entry_price"] * (1 + staying["side"] * staying["max_favorable"])).to_numpy()
    standing = _barriers(
        exits, staying["row"].to_numpy(), side, basis, side * np.fmax(side * best, side * basis)
    )
    holdings = staying.select(pl.col("^symbol$"), "quantity", "entry_time", entry_price="basis").hstack(
        standing
    )
    orders = pl.concat([entries.clear(), sales, entries], how="diagonal_relaxed")
    return inputs.with_symbol(orders).fill_nan(None), inputs.with_symbol(holdings).fill_nan(None)


def _barriers(exits: Exits, rows: Array, side: Array, basis: Array, best: Array) -> pl.DataFrame:
    """Prices, and the expiry: the bars left, of which the last one's close is the exit, or else a time."""
    widths = {name: np.where(np.isinf(width), np.nan, width) for name, width in exits.widths(rows).items()}
    levels = {
        name: barrier_level(start, side, widths.get(name, np.nan), name, exits.unit)
        for name, start in (("profit", basis), ("stop", basis), ("trail", best))
    }
    return pl.DataFrame(levels).with_columns(expiry=exits.expiry(rows))
