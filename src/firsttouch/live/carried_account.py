"""Carrying a study's own portfolio on, with every order since taken as filled."""

import numpy as np
import polars as pl

from firsttouch.errors import DataError, some
from firsttouch.live.latest import LatestRun
from firsttouch.live.splicing import later_splits
from firsttouch.portfolio import AccountState
from firsttouch.research.steps.account import Scenario
from firsttouch.research.steps.holdings import Account


def carried_account(latest: LatestRun, earlier: Scenario) -> Account:
    """An earlier portfolio's account in the new prices. Dividends and odd fractions of a share are paid in cash."""
    if earlier.backtest.ruined:
        raise DataError("Zero equity ended the study's portfolio. Give --positions to start another.")
    state, rules, market = earlier.backtest.state, earlier.rules, earlier.prepared.market
    held, bars, stored = pl.DataFrame(state.positions), latest.bars, market.panel
    codes, now = stored.codes_of(held, "positions"), bars.codes_of(held, "positions")
    then = pl.repeat(state.time, len(held), dtype=bars.time.dtype, eager=True)
    ours, theirs = (
        stored.locate(codes, then, "positions", "before"),
        bars.locate(now, then, "positions", "before"),
    )
    scale = bars.close[theirs] / stored.close[ours]
    split = np.array(
        [later_splits(bars, row) / later_splits(stored, was) for row, was in zip(theirs, ours, strict=True)]
    )
    old = held["quantity"].to_numpy()
    new = np.where(rules.fractional | (old % 1 != 0), old * split, np.trunc(old * split * (1 + 1e-9)))
    worth = (held["close"] - (held["entry_price"] if rules.margin_account else 0)).to_numpy()
    paid = ((old - new * scale) * worth * market.instruments.unit[codes])[~held["waiting"].to_numpy()].sum()
    held = held.with_columns(quantity=new, entry_price=held["entry_price"] * scale).filter(new != 0)
    rows = latest.bars.locate(latest.bars.codes_of(held, "positions"), held["trade_time"], "trades", "before")
    trades = latest.plan.exits.trades_at(rows, np.sign(held["quantity"].to_numpy()))
    state = AccountState(state.time, state.cash + float(paid), held)
    return Account(state, trades.with_columns(basis="entry_price"), latest.left_out)


def carried_positions(scenario: Scenario) -> pl.DataFrame:
    """What the carried portfolio holds before the newest close's orders, as a user would write it down."""
    held = pl.DataFrame(scenario.backtest.state.positions).filter(~pl.col("waiting"))
    trades = scenario.trades[held["trade"]]
    return trades.select(pl.col("^symbol$"), held["quantity"], "entry_time", "entry_price")


def delisting_notes(scenario: Scenario) -> list[str]:
    """The positions that were closed since the study, because their bars ended."""
    closed = scenario.backtest.positions.drop_nulls("exit_time")
    if not len(ended := scenario.trades[closed["trade"]].filter(barrier="delisted")):
        return []
    return [f"Closed at the last price, after ten days without a bar: {some(ended['symbol'])}."]
