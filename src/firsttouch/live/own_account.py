"""Deciding from a user's own positions and cash."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.live.latest import LatestRun
from firsttouch.live.positions import held_trades
from firsttouch.live.splicing import names_of
from firsttouch.live.splits import nearest_split
from firsttouch.portfolio import AccountState
from firsttouch.research.steps.holdings import Account

_OVERSIZED = 2.5  # slots


def own_account(
    latest: LatestRun, positions: pl.DataFrame, cash: float | None, earlier: Mapping[str, float]
) -> Account:
    """Without `cash`, the account is taken to be worth the study's first cash.

    `earlier` has the quantities that were last known, by symbol. A split shows against them, and the trade
    of such a position is `doubted`.
    """
    bars, settings, rules, notes = latest.bars, latest.plan.settings, latest.plan.rules, latest.notes
    held = held_trades(latest, positions)
    if rules.margin_account and not held["priced"].all():
        raise DataError(
            "In a margin account the cash is the wallet, and equity is the wallet plus each position's gain since "
            "its entry. Give every position an entry_price."
        )
    codes, quantity = latest.codes_at(held), held["quantity"].to_numpy()
    units = quantity * latest.plan.inputs.account_market.instruments.unit[codes]
    close = bars.close[bars.starts[codes + 1] - 1]
    worth = units * (close - held["basis"].to_numpy() if rules.margin_account else close)
    shares = np.ones(len(held))
    if cash is not None and not rules.margin_account:
        # Only the value is corrected, since the user may have bought more.
        shares = _unexplained_shares(latest, codes, quantity, worth, cash, earlier)
        cash += float((worth / shares - worth).sum())
    if not rules.margin_account:
        slot = (settings.cash if cash is None else cash + float(worth.sum())) / rules.slots
        _refuse_unclear_prices(latest, held, close, worth / shares, slot)
    if cash is None:
        cash = settings.cash - float(worth.sum())
        notes.append(
            f"No cash was given, so the account is taken to be worth {settings.cash:,.15g}. Set it with --cash."
        )
    # A symbol that has no bar gets no order, so it keeps its slot.
    selling = pl.when(pl.Series(~latest.fresh[codes])).then(False)
    positions = held.select(pl.col("^symbol$"), "quantity", entry_price="basis").with_columns(selling=selling)
    return Account(
        AccountState(latest.time, cash, positions), held.with_columns(doubted=shares > 1), latest.left_out
    )


def _refuse_unclear_prices(
    latest: LatestRun, held: pl.DataFrame, close: Array, worth: Array, slot: float
) -> None:
    """Without an entry time, a split looks like a large gain or loss. It also leaves the position an odd size."""
    change, slots = close / held["basis"].to_numpy(), np.abs(worth) / slot
    unclear = ((change > 1.4) & (slots > _OVERSIZED)) | ((change < 1 / 2.5) & (slots < 1 / _OVERSIZED))
    if (unclear := unclear & ~held["dated"].to_numpy()).any():
        who, _ = latest.bars.describe(held["row"][int(unclear.argmax())])
        raise DataError(
            f"The entry_price of {who} is far from its newest close, {close[unclear.argmax()]:.6g}. Give its "
            "entry_time too, which shows whether your broker has booked a split that the bars lack."
        )


def _unexplained_shares(
    latest: LatestRun, codes: Array, quantity: Array, worth: Array, cash: float, earlier: Mapping[str, float]
) -> Array:
    """For each position, the split that the broker seems to have booked before the vendor has; or else 1."""
    names, splits = [names_of(latest.bars)[code] for code in codes], np.ones(len(codes))
    slots, notes = latest.plan.rules.slots, latest.notes
    ratios = quantity / np.array([earlier.get(name) or np.nan for name in names])
    for place in np.flatnonzero(ratios > 1.4):
        split = nearest_split(ratios[place])
        slot = (cash + worth.sum() - worth[place] * (1 - 1 / split)) / slots
        is_exact = abs(quantity[place] - earlier[names[place]] * split) < min(1, 0.01 * abs(quantity[place]))
        if is_exact and abs(worth[place]) > 1.2 * slot and abs(worth[place]) / split < _OVERSIZED * slot:
            splits[place] = split
    if (splits > 1).sum() > max(1, len(splits) / 2):
        splits[:] = 1  # a larger account, and no split
    equity = cash + (worth / splits).sum()
    for name, split, value in zip(names, splits, np.abs(worth), strict=True):
        if split > 1:
            notes.append(
                f"{name} has exactly {split:.4g} times the shares that it had, as after a split that the bars do not "
                "have yet, so it is valued at the old number. Check its barriers. If you bought more, the "
                "equity is too low."
            )
        elif value > _OVERSIZED * equity / slots > 0:
            notes.append(
                f"{name} is {value / equity:.0%} of the account. If your broker has booked a split that the bars do "
                "not have yet, equity is too high: give its entry_time and its entry_price in the new shares."
            )
    return splits
