"""Triple-barrier labels: the trades table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal, cast

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.convert import to_floats
from firsttouch.bars.opens import warn_of_untrue_opens
from firsttouch.bars.price_levels import refuse_unreachable
from firsttouch.bars.sessions import find_sessions
from firsttouch.bars.types import BarsFor, BarsLike, ColumnLike, Frame, TableLike
from firsttouch.errors import SettingError, check_choice
from firsttouch.events.placing import Events
from firsttouch.io.zones import check_zone
from firsttouch.labels.day_trading import first_trades, within_sessions
from firsttouch.labels.detail import finer_bars
from firsttouch.labels.engine import FOREVER
from firsttouch.labels.labelling import Labelling, prepare_labelling, price_panel
from firsttouch.labels.orders import add_sales, entry_columns, order_arrays, sales_of, stop_distances
from firsttouch.labels.table import RETURNS, return_base, trades_table
from firsttouch.labels.widths import UNITS, event_horizons, event_widths, in_unit, is_session, unit_sizes


def triple_barrier(
    bars: BarsFor[Frame],
    events: TableLike | ColumnLike | Events | None = None,
    *,
    profit: float | ColumnLike | None = None,
    stop: float | ColumnLike | None = None,
    horizon: float | str | timedelta | ColumnLike | None = None,
    trail: float | ColumnLike | None = None,
    break_even: float | ColumnLike | None = None,
    scale_out: Sequence[tuple[float, float]] | None = None,
    exits: ColumnLike | TableLike | None = None,
    entry: Literal["close", "next"] | None = None,
    unit: Literal["return", "price", "atr", "volatility"] = "return",
    unit_period: int | None = None,
    ties: Literal["odds", "path", "stop"] = "odds",
    detail: BarsLike | None = None,
    session: str | None = None,
    timezone: str | None = None,
    session_trades: int | None = None,
    expiry: Literal["zero", "sign"] = "zero",
    adjust: bool = True,
) -> Frame:
    """What each event's trade would have done: which barrier it touched first, when, and at what price.

    The method is from López de Prado, *Advances in Financial Machine Learning* (2018), chapter 3. With closes
    only, a trade leaves at the close that touched. With open, high and low, it leaves at the barrier, or at
    the open if that gapped past. Nothing fills on a bar without volume, at an open that is missing, or
    against a price limit.

    Args:
        bars: A pandas, Polars or Arrow table with a `close` column, or one column of closes.
        events: Nothing (every bar, long); one boolean or side (−1, 0, +1) a bar; times; or a table with
            `time`, `symbol` and optionally `side` and its own `profit`, `stop`, `trail`, `horizon`, `rank` and
            `weight`. With a quoted price as its `entry_limit` or `entry_stop`, an event is an order that stands
            for `entry_bars` (1), and is `unfilled` if it lapses.
        profit: The distance from the entry at which to take the profit: a number, or one value a bar.
        stop: The distance at which to take the loss. Both are positive, and mirrored for shorts.
        horizon: A number of bars, a duration such as "4h", or one of those a bar; or "session", which leaves
            at the session's last close.
        trail: The distance of a trailing stop from the best price so far.
        break_even: The gain after which the stop moves to the entry price.
        scale_out: Pairs of a gain and the share of the position that leaves there, such as `[(0.02, 0.5)]`.
        exits: One boolean a bar, the exit signal; or a pair (long, short), or a dict with those keys.
        entry: "close" fills at the event's close, "next" at the next open, or the next close if there are
            no opens. The default is "next" for bars with opens and "close" for others.
        unit: What the distances are in: "return"; "price", which gives the results in price units too; or
            multiples of the event bar's average true range ("atr") or "volatility".
        unit_period: The bars over which "atr" (14) or "volatility" (20) is measured.
        ties: The order of prices inside a bar. "odds" draws one path a bar by its true odds, the same on every
            run. With "path", a bar that closed above its open made its low first, one that closed below made
            its high first, and in a flat one the stop wins. With "stop", the stop always wins. With those two,
            a trail moves only between bars.
        detail: Finer bars, which show what really came first inside a bar.
        session: The trading hours, such as "09:30-16:00", or an exchange, such as "XNYS". Nothing fills outside
            them. Without it, a session is a calendar day's bars.
        timezone: The zone of those hours; by default, the bars' own.
        session_trades: The most trades of one symbol in a session, one after another. Other events are skipped.
        expiry: The label of a trade that no price barrier ended: "zero", or the "sign" of its return.
        adjust: Scale prices to `adj_close`, if there is one.

    Returns:
        The trades, one row an event, as the kind of table that the bars came in.

    Examples:
        >>> import firsttouch as ft
        >>> trades = ft.triple_barrier([100, 101, 99, 103, 102], profit=0.02, stop=0.01, horizon=5)
        >>> trades["barrier"].to_list()
        ['stop', 'stop', 'profit', 'open', 'open']
        >>> trades["label"].to_list()
        [-1, -1, 1, None, None]
    """
    check_choice("unit", unit, UNITS)
    panel = price_panel(bars, unit, adjust)
    labelling = prepare_labelling(panel, events, entry, unit, ties=ties, expiry=expiry)
    placed, flat_at_close = labelling.events, is_session(horizon)
    has_stop = stop is not None or trail is not None or bool(placed.own.keys() & {"stop", "trail"})
    has_gain = "profit" in placed.own or any(one is not None for one in (profit, break_even, scale_out))
    if not (has_stop or has_gain or horizon is not None or "horizon" in placed.own or exits is not None):
        raise SettingError("Nothing would end a trade. Give a profit, stop, horizon, trail or exits.")
    if unit in ("atr", "volatility") and not (has_stop or has_gain):
        raise SettingError(f"unit is {unit!r}, but there is no profit, stop or trail to measure. Give one.")
    by_day = flat_at_close or session_trades is not None
    labelling = _with_hours_and_detail(labelling, session, timezone, by_day, detail, adjust)

    sizes = unit_sizes(panel, unit, unit_period, placed.rows)
    given = {"profit": profit, "stop": stop, "trail": trail}
    widths = {name: in_unit(event_widths(name, given[name], panel, placed), sizes) for name in given}
    # A study checks the widths of all its signals at once.
    for name in widths if unit == "price" and not isinstance(events, Events) else ():
        refuse_unreachable(panel, placed.rows, widths[name], name)
    profits, stops, trails = widths.values()
    horizons = event_horizons(None if flat_at_close else horizon, panel, placed)
    more: dict[str, Any] = {}
    if horizon is not None or "horizon" in placed.own:
        more["has_horizon"] = np.full(len(placed), flat_at_close | (horizons < FOREVER))
    entries = entry_columns(panel, placed, quoted=not isinstance(events, Events))
    gains, shares = sales_of(scale_out, profit=profit, break_even=break_even)
    if entries or break_even is not None or len(gains):
        # A study gives its widths in price or as returns, and the size of the unit that its gains are in.
        sizes = np.atleast_1d(placed.own.get("unit_size", 1.0)) if sizes is None else sizes
        break_evens = in_unit(event_widths("break_even", break_even, panel, placed), sizes)
        orders = order_arrays(labelling, entries, break_evens, gains, sizes)
        horizons = horizons * ((break_evens > 0) & (sizes > 0))
        if len(gains) and np.isclose(shares.sum(), 1):  # the last sale ends the trade, as a target does
            profits = np.minimum(profits, gains[-1] * sizes)
        labelling = replace(labelling, orders=orders)
    if labelling.sessions is not None:
        horizons = within_sessions(labelling, labelling.sessions, horizons, flat_at_close)
        if session_trades is not None:
            every = labelling.follow(profits, stops, trails, horizons, exits)
            horizons = horizons * first_trades(labelling, labelling.sessions, every, session_trades)
    outcomes = labelling.follow(profits, stops, trails, horizons, exits)

    if labelling.orders is not None:
        more |= entries | add_sales(labelling, labelling.orders, outcomes, shares, break_even is not None)
    if unit == "atr":
        for name in RETURNS:
            getattr(outcomes, name)[:] /= return_base(outcomes.entry_price)
    if has_stop:
        more["stop_distance"] = stop_distances(labelling, np.minimum(stops, trails), entries)
    more |= {
        name: np.array(to_floats(placed.own[name], name)) for name in ("rank", "weight") if name in placed.own
    }
    # A caller that has checked the bars itself has its own place for these notes.
    if not isinstance(bars, Bars) and labelling.rules.enter_next and labelling.untrue_opens is not None:
        warn_of_untrue_opens(panel)
    return cast(Frame, trades_table(panel, placed, outcomes, with_signals=exits is not None, **more))


def _with_hours_and_detail(
    labelling: Labelling, session: str | None, timezone: str | None, by_day: bool, detail: Any, adjust: bool
) -> Labelling:
    panel = labelling.panel
    if timezone is not None:
        check_zone(timezone)
        if session is None and not by_day:
            raise SettingError('timezone is the zone of the sessions. Give session or horizon="session" too.')
    if detail is not None:
        labelling = replace(labelling, finer=finer_bars(panel, detail, session, timezone, adjust))
    # With daily bars, the hours only say which finer bars belong to them.
    if by_day or (session is not None and not (detail is not None and panel.is_daily)):
        labelling = replace(labelling, sessions=find_sessions(panel, session, timezone))
    return labelling
