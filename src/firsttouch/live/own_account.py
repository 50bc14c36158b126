"""Deciding from a user's own positions and cash."""

import numpy as np
import polars as pl

from firsttouch.live.latest import LatestRun
from firsttouch.live.orders import IS_STANDING
from firsttouch.portfolio import AccountState
from firsttouch.research.steps.holdings import Account


def own_account(latest: LatestRun, held: pl.DataFrame, placed: pl.DataFrame, cash: float | None) -> Account:
    """The account of some `held_trades`, and of those `placed` entry orders that still stand.

    Without `cash`, it is taken to be worth the study's first cash.
    """
    bars, settings, rules = latest.bars, latest.plan.settings, latest.plan.rules
    codes = latest.codes_at(held)
    if cash is None:
        units = held["quantity"].to_numpy() * latest.plan.inputs.account_market.instruments.unit[codes]
        gain = bars.close[bars.starts[codes + 1] - 1] - held["basis"].to_numpy() * rules.margin_account
        cash = settings.cash - float(units @ gain)
        latest.notes.append(
            f"No cash was given, so the account is taken to be worth {settings.cash:,.15g}. Set it with --cash."
        )
    # A symbol that gets no order keeps its slot.
    selling = pl.when(pl.Series(~latest.fresh[codes]) | held["undecided"]).then(False)
    is_free = ~np.isin(latest.codes_at(placed), codes)
    waiting = placed.filter(IS_STANDING, pl.Series(is_free), barrier="open").with_columns(waiting=True)
    trades = pl.concat([held.with_columns(selling=selling), waiting], how="diagonal_relaxed")
    paid = pl.when("priced").then("basis")
    positions = trades.select(pl.col("^symbol$"), "quantity", "selling", "waiting", entry_price=paid)
    return Account(AccountState(latest.time, cash, positions), trades, latest.left_out)
