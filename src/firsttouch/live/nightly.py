"""One night's orders: what the account holds, what it should hold, and what makes that unsafe to act on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import show_time
from firsttouch.compiled import Array
from firsttouch.errors import counted, some
from firsttouch.io.trade_lists import read_positions
from firsttouch.live import clock
from firsttouch.live.carried_account import carried_account, carried_holdings, delisting_notes, real_shares
from firsttouch.live.last_orders import LastOrders
from firsttouch.live.latest import LatestRun
from firsttouch.live.orders import Orders, orders_of, with_optional
from firsttouch.live.own_account import own_account
from firsttouch.live.positions import held_trades
from firsttouch.live.quoted import come_after, contracts_in_a_unit, undeclared_jumps
from firsttouch.research.runs import trades_of
from firsttouch.research.steps.account import Scenario
from firsttouch.research.steps.holdings import Account

_NIGHTS_KEPT = 100
_NO_POSITIONS = pl.DataFrame(schema={"quantity": pl.Float64}), ()


def nightly_orders(
    latest: LatestRun,
    decide: Callable[[Account, int], Scenario],
    earlier: Scenario | None,
    source: Any,
    cash: float | None,
    last: LastOrders,
    force: bool,
) -> tuple[Orders[Any], LastOrders]:
    """The orders, and what to remember of them.

    `decide` runs an account from a timestamp on. That is the `earlier` portfolio's, or else the positions in `source`.
    """
    market, bars, jumps = latest.plan.inputs.market, latest.bars, undeclared_jumps(latest.bars)
    first, newest = last.first_unordered(market.calendar), len(market) - 1
    positions, notes = (
        _NO_POSITIONS if source is None else read_positions(source, **latest.plan.settings.reading)
    )
    latest.notes.extend(notes)
    if earlier is not None:
        scenario = decide(carried_account(latest, earlier), int(earlier.prepared.market.calendar[-1]))
        held, equity = carried_holdings(latest, scenario, first, jumps), scenario.backtest.values[-1]
        latest.notes.extend(delisting_notes(scenario))
        positions = scenario.trades[held["trade"]].with_columns(held["quantity"])
    if earlier is None or cash is not None:
        placed = last.placed(bars, with_optional(trades_of(latest.plan)))
        placed = placed.filter(pl.col("signalled") < market.calendar[first])
        account = own_account(latest, held_trades(latest, positions, first, last, jumps), placed, cash)
        scenario, owned = decide(account, latest.newest), latest.codes_at(account.trades)
        held = account.trades.with_row_index("trade").with_columns(code=owned).drop_nulls("entered")
        equity, by_hand = scenario.backtest.values[-1], held.join(placed, "row", "anti")
        # The positions have stood since the first bar without orders, unless the user entered one later.
        first = int(market.calendar[:-1].searchsorted(by_hand["entered"].to_numpy()).max(initial=first))
        if first < newest:
            units = np.nan_to_num(contracts_in_a_unit(bars, market.last_rows(owned, first)), nan=1)
            then = account.state.positions.with_columns(pl.col("quantity") / units)
            state = replace(account.state, time=market.times[first], positions=then)
            scenario = decide(replace(account, state=state), int(market.calendar[first]))
    if first < newest:
        latest.notes.append(
            f"No orders were given for {counted(newest - first, 'bar')} from {show_time(market.times[first])}, "
            "so these catch up. A late entry's barriers stand as if it had been on time."
        )
    codes, wanted = held["code"].to_numpy(), real_shares(latest, scenario, scenario.backtest.next_holdings)
    # A jump on the newest bar may also have caused an entry.
    watched = np.append(codes, wanted["code"])
    since = np.append(held["entered"].to_numpy(), np.full(len(wanted), latest.newest - 1))
    jumps = jumps.filter(come_after(bars, jumps["row"].to_numpy(), watched, since).sum(axis=0) > 0)
    if len(jumps) and not force:  # neither the equity nor the free slots are known
        scenario = without_entries(scenario, int(market.calendar[first]))
        wanted = real_shares(latest, scenario, scenario.backtest.next_holdings)
    latest.problems.extend([*_stale_bars(latest, codes, last), *map(_question, jumps.iter_rows(named=True))])
    if (force or not latest.problems) and latest.newest not in last.nights:
        nights = np.union1d(last.nights, [latest.newest])[-_NIGHTS_KEPT:]
        last = last._replace(nights=nights, given=clock.now().timestamp())
    last = last.ordering(bars, scenario.trades[wanted["trade"]].with_columns(wanted["quantity"]))
    if latest.newest >= last.time and jumps.is_empty():
        last = last.holding(bars, held)
    rolls = np.flatnonzero([] if bars.roll is None else ~np.isnan(bars.roll))
    since = np.maximum(held["entered"].to_numpy(), market.calendar[first] - 1)
    rolled = codes[come_after(bars, rolls, codes, since).any(axis=1)]
    return orders_of(latest, scenario, held, wanted, float(equity), latest.codes_at(jumps), rolled), last


def without_entries(scenario: Scenario, since: int) -> Scenario:
    """The scenario with no signal taken from a timestamp on."""
    sizes = pl.col("size") * (pl.col("signalled") < since)
    return replace(scenario, trades=scenario.trades.with_columns(sizes))


def _stale_bars(latest: LatestRun, held: Array, last: LastOrders) -> list[str]:
    """A symbol may lack a bar, as on a holiday of its own. If it lacks more, what is held of it cannot be valued."""
    bars, is_old = latest.bars, latest.clock.is_old
    if is_old(latest.time):
        return [f"The bars end on {show_time(latest.time)}, and later ones have closed since. Download them."]
    if latest.newest in last.nights[-1:] and latest.clock.is_next_due(last.given):
        return [
            f"The bars still end on {show_time(latest.time)}, whose orders were given on an earlier day. Download "
            "newer ones. If the market was closed, name its exchange, as in --session XNYS."
        ]
    lasts = bars.starts[held + 1] - 1
    lacking = [row for row in lasts.tolist() if latest.left_out[bars.codes[row]] or is_old(bars.time[row])]
    named = some("{} (last bar {})".format(*bars.describe(row)) for row in lacking)
    return [f"Held, but with no recent bar to value it by: {named}. Download those bars."] if lacking else []


def _question(jump: dict[str, Any]) -> str:
    keys = {name: show_time(jump[name]) for name in ("time", "symbol") if name in jump}
    line = ",".join(keys.values())
    return (
        f"{keys.get('symbol', 'The series')} needs a decision, and gets no order: its price jumped by "
        f"{1 / jump['ratio'] - 1:+,.1%} on {keys['time']}. In the file of --actions, under {','.join(keys)},split, "
        f"write {line},{jump['ratio']:.6g} if that was a split, or {line},1 if the move is real."
    )
