"""An account between two runs: what goes into `run_portfolio`, and comes out of a backtest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import to_polars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.times import NEVER, as_times, resolution_of, show_time, timestamps_like
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, some
from firsttouch.portfolio.account import follow_trade, has_order, leave_at, leave_next, open_position
from firsttouch.portfolio.books import Opening, Portfolio
from firsttouch.portfolio.preparing import PreparedTrades
from firsttouch.portfolio.records import BY_SUCCESSOR, BY_TRIM, POSITION
from firsttouch.portfolio.rules import ResolvedRules

PAID_SO_FAR = ("entry_fee", "borrowing", "funding")
_NUMBERS = ("quantity", "entry_price", "trade", "waiting", "selling", "trimmed", "left_over", *PAID_SO_FAR)


@dataclass(frozen=True, eq=False)
class AccountState:
    """An account at a close, before that close's orders. A run from it starts by deciding them.

    Attributes:
        time: The close. It must lie in the market's period.
        cash: It includes what shorts were sold for. In a margin account it is the wallet.
        positions: Any kind of table (from a backtest, a Polars one) with `symbol` and a signed `quantity`.
            These columns are optional:

            - `entry_price`: what was paid. A margin account needs it.
            - `trade_time`: the `time` of the trade that the position follows to its exit. That trade must be in
              the table, on the same symbol and side. If several are, it is the row `trade`, or else the last.
              If it has ended already, the position leaves at the next fill. Without one, it has no exit.
            - `selling`: true to sell it at the next fill, false to keep it although its trade has ended or has
              an exit signal, null to go by the trade. `trimmed` says that it is sold for `max_net`.
            - `left_over`: true for the rest of an exit that its bar could not take. It leaves on the next bar.
            - `waiting`: true for an entry that was ordered earlier and has had no bar to fill in.
            - `entry_fee`, `borrowing` and `funding`: what it has cost so far, for the backtest's tables.
    """

    time: Any
    cash: float
    positions: Any


def in_whole_units(rules: ResolvedRules) -> ResolvedRules:
    """The rules for a broker. No later split has changed today's prices, so even a dear share is bought whole."""
    return rules if rules.fractional else replace(rules, units_assumed=False)


def opening_of(portfolio: Portfolio, state: AccountState) -> Opening:
    """Check a state, and put it in the loop's terms."""
    market, panel = portfolio.trades.market, portfolio.trades.market.panel
    time = as_times(pl.Series([state.time]), "The state's time")
    step = int(
        np.searchsorted(market.calendar[:-1], wanted := timestamps_like(time, panel.time, "the state")[0])
    )
    # Python's times lack the nanoseconds that the bars may have.
    if not 0 <= market.calendar[step] - wanted < (1000 if resolution_of(panel.time.dtype) == 1 else 1):
        raise DataError(f"The state's time, {show_time(state.time)}, is no close of the period.")
    if not np.isfinite(state.cash):
        raise SettingError(f"cash is {state.cash!r}, but must be a number.")
    frame, _ = to_polars(state.positions, "positions", ("symbol", "trade_time", *_NUMBERS))
    require_columns(frame, ("quantity",), "positions")
    if not (known := np.isfinite(to_floats(frame["quantity"], "quantity"))).all():
        raise DataError(f"Row {known.argmin()} of the positions has no quantity. Fill it in.")
    frame = frame.filter(to_floats(frame["quantity"], "quantity") != 0)
    held = _positions(portfolio, frame, step)
    staying = held[held["signal_timestamp"] > market.calendar[step]]
    if (repeated := np.bincount(staying["symbol"])[staying["symbol"]] > 1).any():
        who, _ = panel.describe(staying["row"][repeated.argmax()])
        raise DataError(f"{who} is in the positions more than once. Add its quantities up.")
    return Opening(state.cash - margined_cost(held, portfolio.rules), step, held)


def margined_cost(positions: Array, rules: ResolvedRules) -> float:
    """What the holdings of a margin account cost. The loop takes that from the cash, but a wallet keeps it."""
    held = positions[(positions["entry_step"] >= 0) & rules.margin_account]
    return float((held["quantity"] * held["multiplier"] * (held["entry_price"] + held["entry_slip"])).sum())


def _positions(portfolio: Portfolio, frame: pl.DataFrame, step: int) -> Array:
    market, arrays, prices = portfolio.trades.market, portfolio.arrays, portfolio.prices
    panel, codes = market.panel, market.panel.codes_of(frame, "positions")
    if ((rows := market.last_rows(codes, step)) < 0).any():
        raise DataError(f"{some(frame['symbol'].filter(rows < 0))} is held, but has no bar to value it by.")
    given = {
        name: to_floats(frame[name], name) if name in frame else np.full(len(frame), np.nan)
        for name in _NUMBERS
    }
    waiting, trades = given["waiting"] > 0, _trades_of(portfolio.trades, frame, codes, given)
    if portfolio.rules.margin_account and (unknown := np.isnan(given["entry_price"]) & ~waiting).any():
        raise DataError(
            f"{panel.describe(rows[unknown.argmax()])[0]} is held without an entry_price. In a margin account the "
            "cash is the wallet, and equity is the wallet plus each position's gain since its entry. Give that price."
        )
    held = np.zeros(len(frame), POSITION).view(np.recarray)
    held.trade = held.previous = -1
    held.entry_timestamp = held.exit_timestamp = held.signal_timestamp = NEVER
    for position, code, row, trade in zip(held, codes, rows, trades, strict=True):
        open_position(position, prices, prices.contracts.view(np.recarray)[code], code, row)
        if trade >= 0:
            follow_trade(position, arrays, trade)
    signal_rows = rows.copy()
    signal_rows[trades >= 0] = arrays.row[trades[trades >= 0]]
    held.floor = market.floor[signal_rows] if len(market.floor) else 0.0
    held.quantity, held.left_over = given["quantity"], given["left_over"] > 0
    real = held.quantity * (market.real_units[rows] if len(market.real_units) else 1)
    held.lot *= (prices.contracts["fewest_shares"][codes] == 0) | (real.round(8) % 1 == 0)
    paid = np.where(np.isnan(given["entry_price"]), held.close, given["entry_price"])
    held.entry_price = np.where(waiting, held.entry_price, paid)
    held.entry_step = np.where(waiting, -1, np.searchsorted(market.calendar[:step], held.entry_timestamp))
    delayed = held.entry_timestamp > panel.timestamps[signal_rows]
    held.decision_step = np.where(waiting, step - 1, held.entry_step - delayed)
    for name in PAID_SO_FAR:
        held[name] = np.nan_to_num(given[name])
    done = np.append(0, np.cumsum(arrays.scalings["timestamp"] <= market.calendar[step]))
    held.next_scaling += done[held.end_scaling] - done[held.next_scaling]
    _plan_exits(portfolio, held, step, given["selling"], given["trimmed"] > 0)
    # The loop moves each position on to this step's bar, and prices a fill's impact by the bars before.
    held.row -= (market.steps[rows] == step) & (rows > panel.starts[codes])
    return np.asarray(held).view(POSITION)


def _trades_of(trades: PreparedTrades, frame: pl.DataFrame, codes: Array, given: dict[str, Array]) -> Array:
    """The row of each position's trade; -1 where it names none."""
    found, arrays, panel = np.full(len(frame), -1), trades.arrays, trades.market.panel
    named = np.flatnonzero(frame["trade_time"].is_not_null()) if "trade_time" in frame else found[:0]
    rows = (
        panel.locate(codes[named], frame["trade_time"][named], "positions", "before") if len(named) else named
    )
    near = np.flatnonzero(np.isin(arrays.row, rows))
    for place, row in zip(named, rows, strict=True):
        same = near[(arrays.row[near] == row) & (arrays.side[near] * given["quantity"][place] > 0)]
        if not len(same):
            who, _ = panel.describe(panel.starts[codes[place]])
            when = show_time(frame["trade_time"][int(place)])
            raise DataError(
                f"The position in {who} follows a trade of {when}, which the trades lack. Add it."
            )
        found[place] = given["trade"][place] if given["trade"][place] in same else same[-1]
    return found


def _plan_exits(portfolio: Portfolio, held: Any, step: int, selling: Array, trimmed: Array) -> None:
    """Give a fill to each holding that is to be sold, and has none to come from its own trade."""
    now, filled = portfolio.trades.market.calendar[step], held.entry_step >= 0
    on_time = (held.signal_timestamp == now) & (held.exit_timestamp == now) & np.isnan(selling)
    overdue = filled & (((held.exit_timestamp <= now) & ~(on_time & has_order(held))) | (held.left_over > 0))
    held.exit_timestamp[overdue] = NEVER
    held.signal_timestamp[(selling == 0) & (held.signal_timestamp <= now)] = NEVER
    for place in np.flatnonzero(filled):
        position, successors = held[place], np.flatnonzero(~filled & (held.symbol == held.symbol[place]))
        if selling[place] > 0:
            position.cause = BY_TRIM if trimmed[place] else BY_SUCCESSOR
        renewed = len(successors) and not trimmed[place] and not has_order(held[successors[0]])
        if (position.left_over or not renewed) and (
            selling[place] > 0 or (overdue[place] and selling[place] != 0)
        ):
            leave_next(portfolio.prices, position, step)
        if len(successors) and not trimmed[place]:
            held[successors[0]].previous = place
        if renewed:
            new = held[successors[0]]
            leave_at(position, now, new.entry_timestamp, new.entry_price, new.entry_at)
