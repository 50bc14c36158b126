"""Triple-barrier labels: the trades table."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.names import PRICES
from firsttouch.bars.times import timestamps_like
from firsttouch.compiled import Array, frozen, share_out
from firsttouch.errors import SettingError, check_choice
from firsttouch.events.placing import Events, place_events
from firsttouch.labels.blocks import block_extremes
from firsttouch.labels.delisting import find_stretches
from firsttouch.labels.engine import NO_TICK, BarArrays, EventArrays, FillRules, Outcomes, follow_trades
from firsttouch.labels.table import empty_outcomes, trades_table
from firsttouch.labels.widths import event_horizons, event_widths, signal_rows

_NEEDS_POSITIVE = 'Barriers given as returns need positive prices; pass unit="price".'


def triple_barrier(
    bars: Any,
    events: Any = None,
    *,
    profit: Any = None,
    stop: Any = None,
    horizon: Any = None,
    trail: Any = None,
    exits: Any = None,
    entry: Literal["close", "next"] | None = None,
    unit: Literal["return", "price"] = "return",
    expiry: Literal["zero", "sign"] = "zero",
    adjust: bool = True,
) -> Any:
    """What each event's trade would have done: which barrier it touched first, when, and at what price.

    The method is from López de Prado, *Advances in Financial Machine Learning* (2018), chapter 3. With closes
    only, a trade leaves at the close that touched. With open, high and low, it leaves at the barrier, or at
    the open if that gapped past; if one bar holds both barriers, the stop wins.

    Args:
        bars: A pandas, Polars or Arrow table with a `close` column, or one column of closes.
        events: Nothing (every bar, long); one boolean or side (−1, 0, +1) a bar; times; or a table with
            `time`, `symbol` and optionally `side` and its own `profit`, `stop`, `trail` and `horizon`.
        profit: The distance from the entry at which to take the profit: a number, or one value a bar.
        stop: The distance at which to take the loss. Both are positive, and mirrored for shorts.
        horizon: A number of bars, a duration such as "4h", or one of those a bar.
        trail: The distance of a trailing stop from the best price of the earlier bars.
        exits: One boolean a bar, the sell signal; or a pair (long, short), or a dict with those keys.
        entry: "close" fills at the event's close, "next" at the next open, or the next close if there are
            no opens. The default is "next" for bars with opens and "close" for others.
        unit: "return", or "price" for widths and results in price units.
        expiry: The label of a trade that no price barrier ended: "zero", or the "sign" of its return.
        adjust: Scale prices to `adj_close`, if there is one.

    Returns:
        The trades, one row an event, as the kind of table that the bars came in.

    >>> import firsttouch as ft
    >>> trades = ft.triple_barrier([100, 101, 99, 103, 102], profit=0.02, stop=0.01, horizon=5)
    >>> trades["barrier"].to_list()
    ['stop', 'stop', 'profit', 'open', 'open']
    >>> trades["label"].to_list()
    [-1, -1, 1, None, None]
    """
    check_choice("expiry", expiry, ("zero", "sign"))
    labelling = prepare_labelling(bars, events, entry, unit, adjust)
    if not labelling.events.own and all(one is None for one in (profit, stop, horizon, trail, exits)):
        raise SettingError("Nothing would end a trade. Give a profit, stop, horizon, trail or exits.")
    widths = [
        event_widths(name, width, labelling.panel, labelling.events)
        for name, width in (("profit", profit), ("stop", stop), ("trail", trail))
    ]
    outcomes = labelling.follow(
        widths[0], widths[1], widths[2], horizon, exits, sign_at_expiry=expiry == "sign"
    )
    return trades_table(labelling.panel, labelling.events, outcomes, with_signals=exits is not None)


@dataclass(frozen=True)
class Labelling:
    """Checked bars, the events placed on them, and how trades fill."""

    panel: Bars
    events: Events
    stretches: Array
    rules: FillRules

    def follow(
        self,
        profit: Array,
        stop: Array,
        trail: Array,
        horizon: Any,
        exits: Any = None,
        *,
        sign_at_expiry: bool = False,
    ) -> Outcomes:
        """Run the engine. Each width has one value an event, or one for all."""
        orders = EventArrays(
            frozen([] if self.events.rows is None else self.events.rows, np.int64),
            frozen(self.events.side, np.int32),
            frozen(profit),
            frozen(stop),
            frozen(trail),
            event_horizons(horizon, self.panel, self.events),
        )
        rules = self.rules._replace(sign_at_expiry=sign_at_expiry)
        return _follow(self.panel, self.stretches, orders, rules, exits)


def prepare_labelling(bars: Any, events: Any, entry: str | None, unit: str, adjust: bool) -> Labelling:
    """Check the bars and place the events."""
    check_choice("unit", unit, ("return", "price"))
    if entry is not None:
        check_choice("entry", entry, ("close", "next"))
    panel = price_panel(bars, unit, adjust)
    full_bars = panel.open is not None
    enter_next = full_bars if entry is None else entry == "next"
    placed = place_events(panel, events, "before" if full_bars and enter_next else "after")
    stretches = find_stretches(panel)
    rules = FillRules(full_bars, enter_next, unit == "price", False, panel.rounding)
    return Labelling(panel, _without_delisted(placed, panel, stretches), stretches, rules)


def price_panel(bars: Any, unit: str, adjust: bool) -> Bars:
    """The bars as the engine reads them."""
    columns = ("time", "symbol", *PRICES, "adj_close")
    return as_bars(bars, adjust=adjust, positive=unit != "price" and _NEEDS_POSITIVE, columns=columns)


def _follow(panel: Bars, stretches: Array, orders: EventArrays, rules: FillRules, exits: Any) -> Outcomes:
    opens, high, low, close = (getattr(panel, name if rules.full_bars else "close") for name in PRICES)
    count = len(orders.side)
    longest = min(int(orders.horizon.max(initial=0)), len(panel))
    leaps = longest > 48 and count * longest > 2 * len(panel)
    blocks = block_extremes(high, low) if leaps else frozen([])
    market = BarArrays(
        panel.timestamps, opens, high, low, close, blocks, stretches, *signal_rows(exits, panel)
    )
    outcomes = empty_outcomes(count, with_signals=exits is not None)

    def follow(first: int, stop: int) -> None:
        follow_trades(market, orders, rules, outcomes, first, stop)

    share_out(follow, count, 10_000 if leaps else 30_000)
    return outcomes


def _without_delisted(events: Events, panel: Bars, stretches: Array) -> Events:
    """An event that comes once its symbol is delisted does not belong to the last bar before the gap."""
    gone = stretches[2] != NO_TICK
    if events.rows is None or not gone.any():
        return events
    last_rows, known_at = stretches[0][gone] - 1, stretches[2][gone]
    near = np.flatnonzero(np.isin(events.rows, last_rows))
    times: pl.Series = events.keys["time"].gather(near)
    late = (
        timestamps_like(times, panel.time, "events") > known_at[np.searchsorted(last_rows, events.rows[near])]
    )
    if not late.any():
        return events
    rows = events.rows.copy()
    rows[near[late]] = -1
    return replace(events, rows=frozen(rows, np.int64))
