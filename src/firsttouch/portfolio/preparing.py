"""A table of trades as the arrays that a portfolio runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from firsttouch.bars import Bars, Caller, to_polars, to_series
from firsttouch.bars.columns import filled, holds
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.fills import AT_CLOSE, AT_OPEN, FILL_MOMENTS, INSIDE, NO_FILL
from firsttouch.bars.names import ENTRY_COLUMNS
from firsttouch.bars.times import (
    NEVER,
    are_dates,
    as_times,
    from_timestamps,
    timestamps_like,
    to_timestamps,
    wall_clock,
)
from firsttouch.bars.types import ColumnLike, TableLike
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError, some
from firsttouch.labels.orders import order_prices
from firsttouch.memo import Memo
from firsttouch.portfolio.allocation import FEWEST_RETURNS
from firsttouch.portfolio.checks import refuse_impossible, refuse_other_prices
from firsttouch.portfolio.market import Market
from firsttouch.portfolio.records import TradeArrays
from firsttouch.portfolio.scalings import read_scalings

PerTrade: TypeAlias = ColumnLike | float | None
"""One value a trade, one for all, or the default."""

_REQUIRED = ("time", "entry_time", "entry_price", "exit_time", "exit_price")
BARRIER_COLUMNS = {"profit": "profit_price", "stop": "stop_price", "trail": "trail_price", "expiry": "expiry"}
"""The barriers of an order, and the optional columns of the trades that they are copied from."""
_BARRIERS = (*BARRIER_COLUMNS.values(), *ENTRY_COLUMNS, "stop_distance")
_OPTIONAL = (
    *("symbol", "side", "bar", "barrier", "exit_signal_time", "entry_at", "exit_at", "fills", "weight"),
    *("fee_rate", "has_horizon", "max_favorable", "max_adverse", "realized_return", "realized_profit"),
)


@dataclass(frozen=True, eq=False)
class PreparedTrades:
    """Trades on a market's calendar, ready to be run with any sizes, ranks and rules."""

    market: Market
    arrays: TradeArrays
    caller: Caller
    barriers: dict[str, pl.Series]
    """The trades' columns that describe their orders, as far as they have them."""
    real_fills: bool
    """Whether the trades are a trade list's, at the prices that were paid."""
    weights: Array | None
    """Each trade's own share of equity, or NaN; None if no trade has one."""
    fee_rates: Array | None
    """A trade list's own fees, as a share of each trade's orders; None unless all trades have them."""
    worst_prices: Callable[[], Array]
    """Gives `TradeArrays.worst_price`, which only an account that can be liquidated reads."""
    groups: Array | None = None
    """A number for each trade, if a filter keeps a share of each group. Random filters then do so too."""

    def __len__(self) -> int:
        return len(self.arrays.row)

    @cached_property
    def memo(self) -> Memo:
        """For what all the filters of these trades share, such as the runs of random ones."""
        return Memo()

    @cached_property
    def entry_worth(self) -> Array:
        """The price that each trade is sized at."""
        worth, ordered = self.market.worth[self.arrays.row], self.arrays.order_price
        floor = self.market.floor[self.arrays.row] if len(self.market.floor) else 0.0
        return np.where(np.isnan(ordered), worth, np.maximum(abs(ordered), floor)) if len(ordered) else worth

    @cached_property
    def has_stops(self) -> bool:
        """Whether any fill can overshoot."""
        return bool(self.arrays.stopped.any() or self.arrays.stop_entry.any())

    @cached_property
    def most_scalings(self) -> int:
        """The most that fall on one close."""
        steps = np.searchsorted(self.market.calendar, self.arrays.scalings["timestamp"])
        return int(np.bincount(steps)[: len(self.market)].max(initial=0))

    @cached_property
    def default_rank(self) -> Array:
        return frozen(self.market.traded_value[self.arrays.row])

    @cached_property
    def yearly_move(self) -> Array:
        """Each trade's yearly volatility in price units, by the closes that a year has had so far; NaN if unknown."""
        market, panel, rows = self.market, self.market.panel, self.arrays.row
        per_year: Array | float = market.year
        if not panel.time.dtype.is_integer():
            elapsed = panel.timestamps[rows] - to_timestamps(market.all_times[:1])
            per_year = (market.steps[rows] + len(market.earlier)) * market.year / np.maximum(elapsed, 1)
        known = rows - panel.starts[panel.codes[rows]] >= FEWEST_RETURNS
        volatility = np.where(known, market.volatility[rows] * np.sqrt(per_year), np.nan)
        return frozen(volatility * market.worth[rows])

    @cached_property
    def by_symbol(self) -> Array:
        """The period's trades by their symbol's name and then time, whatever order their table has."""
        return self.arrays.queue[np.argsort(self.market.name_order[self.arrays.queued_symbol], kind="stable")]

    @cached_property
    def first_decision(self) -> int:
        """The first step that has a trade to take; 0 if none has."""
        return int(np.argmax(self.arrays.offsets[1:] > 0))

    def sizes(self, size: PerTrade) -> Array:
        """A user's sizes, checked, as one value a trade."""
        values = self._per_trade(1.0 if size is None else size, "size")
        if (outside := (values < 0) | (values > 1)).any():
            raise DataError(
                f"size is {values[outside.argmax()]:g} in row {outside.argmax()}, but must lie between 0 and 1. "
                "It is a share of a full position, and the trade's side gives the direction."
            )
        return values

    def ranks(self, rank: PerTrade) -> Array:
        """A user's ranks as one value a trade."""
        return self.default_rank if rank is None else self._per_trade(rank, "rank")

    def _per_trade(self, values: Any, what: str) -> Array:
        if np.isscalar(values) and not isinstance(values, str):
            return frozen(np.full(len(self), values))
        values = self.caller.aligned(values, what, "trades")
        if not (isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf"):
            values = to_floats(to_series(values, what), what)
        if len(values) != len(self):
            raise DataError(
                f"{what} has {len(values):,} values for {len(self):,} trades. Give one value a trade."
            )
        return frozen(values)


def prepare_trades(market: Market, trades: TableLike) -> PreparedTrades:
    """Check a table of trades and line it up with a market. Events outside the period are never taken."""
    frame, caller = to_polars(trades, "trades", (*_REQUIRED, *_OPTIONAL, *_BARRIERS))
    require_columns(frame, _REQUIRED, "trades")
    panel = market.panel

    codes = panel.codes_of(frame, "trades")
    stamp = partial(_timestamps, panel)
    entry_timestamp, exit_timestamp = stamp(frame["entry_time"]), stamp(frame["exit_time"])
    entry_price, exit_price = (frozen(to_floats(frame[name], name)) for name in ("entry_price", "exit_price"))
    if (codes < 0).any():
        unknown = frame["symbol"].filter(codes < 0).unique(maintain_order=True)
        raise DataError(
            f"The trades name {some(unknown)}, which the bars lack. Pass the bars they came from."
        )
    rows = _event_rows(panel, frame, codes, entry_timestamp)
    side = frozen(to_floats(frame["side"], "side") if "side" in frame.columns else np.ones(len(frame)))
    barrier = frame["barrier"] if "barrier" in frame.columns else None
    live = frozen((rows >= 0) & (side != 0) & ~holds(barrier, "skipped"), np.bool_)
    if "exit_signal_time" in frame.columns:
        signal_timestamp = stamp(frame["exit_signal_time"])
    else:
        # A trade that enters at its event's close also sells at the close of its signal, with no notice.
        announced = holds(barrier, "signal")
        if announced.any():
            announced = announced & (entry_timestamp > panel.timestamps[rows]) & (exit_timestamp < NEVER)
        signal_timestamp = _closes_before_exits(panel, codes, exit_timestamp, announced)
    has_horizon, mean_exit = _has_horizon(frame, barrier), exit_price
    fills = frame.get_column("fills", default=None)
    exit_price, *scalings = read_scalings(fills, entry_timestamp, exit_timestamp, exit_price, stamp)
    real_fills = "realized_profit" in frame.columns
    is_list = barrier is None or real_fills
    if is_list:
        signal_timestamp = _making_way(panel, rows, live, entry_timestamp, exit_timestamp, signal_timestamp)
    replaces = not is_list and (has_horizon.any() or side.min(initial=0) < 0)
    per_trade = (codes, rows, side, entry_timestamp, entry_price, exit_timestamp, exit_price)
    refuse_impossible(market, per_trade[1:], live)
    by_step = _by_step(market, live, rows, codes, _are_fresh(panel, rows, side, live) if replaces else None)
    entry_at = _moments(panel, frame, "entry_at", codes, entry_timestamp, entry_price, panel.timestamps[rows])
    exit_at = _moments(panel, frame, "exit_at", codes, exit_timestamp, exit_price, signal_timestamp)
    by_stop = holds(barrier, "stop")
    stopped = frozen((by_stop | holds(barrier, "trail")) & (exit_at == INSIDE), np.bool_)
    orders = _entry_orders(frame, panel, rows, side, entry_at)
    endings = entry_at, exit_at, stopped, frozen([]), signal_timestamp, has_horizon
    arrays = TradeArrays(*per_trade, *endings, *orders, *scalings, *by_step)
    refuse_other_prices(panel, arrays, frame)
    barriers = {name: frame[name] for name in _BARRIERS if name in frame}
    fee_rates = None if np.isnan(rates := _numbers(frame, "fee_rate")).any() else frozen(rates)
    worst = partial(_worst_prices, frame, entry_price, mean_exit, np.where(by_stop, exit_price, np.nan))
    weights = _weights(frame, side)
    return PreparedTrades(market, arrays, caller, barriers, real_fills, weights, fee_rates, worst)


def _numbers(frame: pl.DataFrame, name: str) -> Array:
    """An optional column. Without it, the array has a single NaN."""
    return to_floats(frame[name], name) if name in frame.columns else np.full(1, np.nan)


def _weights(frame: pl.DataFrame, side: Array) -> Array | None:
    if np.isnan(weights := _numbers(frame, "weight")).all():
        return None
    if (wrong := np.isinf(weights) | ((weights < 0) & (side > 0))).any():
        raise DataError(
            f"Row {wrong.argmax()} of the trades has a weight of {weights[wrong.argmax()]:g}. "
            "Give a share of equity, such as 0.1, which may be negative only for a short."
        )
    return frozen(np.abs(weights))


def _entry_orders(
    frame: pl.DataFrame, panel: Bars, rows: Array, side: Array, entry_at: Array
) -> tuple[Array, Array]:
    """The `order_price` and `stop_entry` of `TradeArrays`."""
    limit, stop = _numbers(frame, "entry_limit"), _numbers(frame, "entry_stop")
    if np.isnan(limit).all() and np.isnan(stop).all():
        return frozen([]), frozen([], np.bool_)
    price = order_prices(side, panel.close[rows], limit, stop)
    return frozen(price), frozen(~np.isnan(stop) & (entry_at == INSIDE), np.bool_)


def _worst_prices(frame: pl.DataFrame, entry_price: Array, exit_price: Array, stops: Array) -> Array:
    """`max_adverse` as a price. It has the unit of `realized_return`, which may be a return or a price."""
    adverse, realized = _numbers(frame, "max_adverse"), _numbers(frame, "realized_return")
    with np.errstate(divide="ignore", invalid="ignore"):
        worst = entry_price + (exit_price - entry_price) * adverse / realized
    if "realized_profit" in frame.columns:  # a trade list's are returns, and may cover added units
        worst = entry_price * (1 + _numbers(frame, "side") * adverse)
    return frozen(np.where(np.isnan(stops), worst, stops))


def _moments(
    panel: Bars,
    frame: pl.DataFrame,
    name: str,
    codes: Array,
    timestamps: Array,
    prices: Array,
    ordered: Array,
) -> Array:
    """The codes of `entry_at` or `exit_at`. Where a table does not say, a fill's price shows its moment.

    If the open equals the close, a fill is at the open only if it was `ordered` at an earlier timestamp.
    """
    moments = np.full(len(frame), NO_FILL, np.int8)
    if name in frame.columns:
        for code, word in enumerate(FILL_MOMENTS):
            moments += holds(frame[name], word) * np.int8(code - NO_FILL)
        if np.count_nonzero(moments == NO_FILL) > frame[name].null_count():
            raise DataError(f"The trades' {name} may hold only {', '.join(FILL_MOMENTS)} or null.")
    if len(unknown := np.flatnonzero((moments == NO_FILL) & (timestamps < NEVER))):
        times, price = timestamps[unknown], prices[unknown]
        rows = panel.locate(codes[unknown], from_timestamps(times, panel.time.dtype), "trades", "before")
        at_close = price == panel.close[rows]
        at_open = panel.open is not None and price == panel.open[rows]
        at_open &= ~at_close | (ordered[unknown] < times)
        moments[unknown] = np.where(at_open, AT_OPEN, np.where(at_close, AT_CLOSE, INSIDE))
    return frozen(moments, np.int8)


def _has_horizon(frame: pl.DataFrame, barrier: pl.Series | None) -> Array:
    if "has_horizon" in frame.columns:
        return frozen(filled(frame["has_horizon"].cast(pl.Boolean), False), np.bool_)
    return frozen((np.ones if holds(barrier, "time").any() else np.zeros)(len(frame), bool), np.bool_)


def _are_fresh(panel: Bars, rows: Array, side: Array, live: Array) -> Array:
    """Whether each signal is new, as against one that its symbol's bar before gave too."""
    signs = (side > 0).view(np.int8) - (side < 0).view(np.int8)
    before = np.zeros(len(panel) + 1, np.int8)
    before[1:][rows if live.all() else np.where(live, rows, -1)] = signs
    before[panel.starts] = 0
    return np.asarray(live & (before.take(rows) != signs))


def _making_way(
    panel: Bars, rows: Array, live: Array, entry_timestamp: Array, exit_timestamp: Array, announced: Array
) -> Array:
    """In a trade list, whoever decides a trade knows that the symbol's trade before it is out by then."""
    order = np.flatnonzero(live)
    order = order[np.lexsort((entry_timestamp[order], rows[order]))]
    first, second = order[:-1], order[1:]
    follows = panel.codes[rows[first]] == panel.codes[rows[second]]
    follows &= (exit_timestamp[first] <= entry_timestamp[second]) & (exit_timestamp[first] < NEVER)
    known = announced.copy()
    known[first[follows]] = np.minimum(known[first], panel.timestamps[rows[second]])[follows]
    return frozen(known, np.int64)


def _by_step(
    market: Market, live: Array, rows: Array, codes: Array, fresh: Array | None
) -> tuple[Array, ...]:
    """The fields of `TradeArrays` from `queue` on."""
    steps = market.steps[rows]
    # NumPy sorts narrow whole numbers in linear time. Trades that are never taken go last.
    steps = np.where(live & (steps >= 0), np.minimum(steps, len(market)), len(market))
    offsets = np.append(0, np.bincount(steps, minlength=len(market))[: len(market)].cumsum())
    queue = np.argsort(steps.astype(np.min_scalar_type(len(market))), kind="stable")[: offsets[-1]]
    is_fresh = frozen([] if fresh is None else fresh[queue], np.bool_)
    return frozen(queue, np.int32), frozen(codes[queue], np.int32), frozen(offsets, np.int64), is_fresh


def _event_rows(panel: Bars, frame: pl.DataFrame, codes: Array, entry_timestamp: Array) -> Array:
    """The bar at whose close each trade is decided; -1 for an event outside its symbol's bars."""
    times = _like_bars(panel, frame["time"])
    if times.has_nulls():
        raise DataError(f"Row {times.is_null().arg_max()} of the trades has no time. Fill it in or drop it.")
    numbered = "bar" in frame.columns and frame["bar"].dtype.is_integer()
    numbers = filled(frame["bar"].cast(pl.Int64), 0) if numbered else np.zeros(len(frame), np.int64)
    # `bar` is a shortcut. It misses for events between bars, and on other bars than the trades came from.
    rows = np.minimum(panel.starts[codes] + np.maximum(numbers, 0), panel.starts[1:][codes] - 1)
    if len(astray := np.flatnonzero(panel.timestamps[rows] != _timestamps(panel, times, round_up=False))):
        before = panel.locate(codes[astray], times[astray], "trades", "before")
        after = panel.locate(codes[astray], times[astray], "trades", "after")
        entries = entry_timestamp[astray]
        waited = numbered & (rows[astray] == after) & (entries >= panel.timestamps[after])
        too_late = (after < 0) & (entries < NEVER) & (entries > panel.timestamps[before])
        rows[astray] = np.where(waited, after, np.where(too_late, -1, before))
    return frozen(rows, np.int64)


def _like_bars(panel: Bars, times: pl.Series) -> pl.Series:
    """Against daily bars, a time of day belongs to its date's bar."""
    times = as_times(times, f"The trades' {times.name}")
    if isinstance(times.dtype, pl.Datetime) and not are_dates(times) and are_dates(panel.time):
        return wall_clock(times).dt.date()
    return times


def _timestamps(panel: Bars, times: pl.Series, *, round_up: bool = True) -> Array:
    if times.null_count() == len(times):
        return frozen(np.full(len(times), NEVER), np.int64)
    times = _like_bars(panel, times)
    if times.dtype == panel.time.dtype:
        return frozen(to_timestamps(times), np.int64)
    known = times.is_not_null().to_numpy()
    whole = times.fill_null(times[int(known.argmax()) :].head(1)) if times.has_nulls() else times
    timestamps = timestamps_like(whole, panel.time, "trades", round_up=round_up)
    return frozen(np.where(known, timestamps, NEVER) if times.has_nulls() else timestamps, np.int64)


def _closes_before_exits(panel: Bars, codes: Array, exit_timestamp: Array, announced: Array) -> Array:
    timestamps = np.full(len(codes), NEVER)
    if announced.any():
        just_before = pl.Series(exit_timestamp[announced] - 1).cast(panel.time.dtype)
        rows = panel.locate(codes[announced], just_before, "trades", "before")
        timestamps[announced] = panel.timestamps[rows]
    return frozen(timestamps, np.int64)
