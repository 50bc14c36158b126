"""Deciding from a user's own positions and cash."""

import polars as pl

from firsttouch.errors import DataError
from firsttouch.live.latest import LatestRun
from firsttouch.portfolio import AccountState
from firsttouch.research.steps.holdings import Account


def own_account(latest: LatestRun, held: pl.DataFrame, cash: float | None) -> Account:
    """The account of some `held_trades`. Without `cash`, it is taken to be worth the study's first cash."""
    bars, settings, rules = latest.bars, latest.plan.settings, latest.plan.rules
    if rules.margin_account and not held["priced"].all():
        raise DataError(
            "In a margin account the cash is the wallet, and equity is the wallet plus each position's gain since "
            "its entry. Give every position an entry_price."
        )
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
    positions = held.select(pl.col("^symbol$"), "quantity", entry_price="basis").with_columns(selling=selling)
    return Account(AccountState(latest.time, cash, positions), held, latest.left_out)
