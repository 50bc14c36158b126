"""The exit engine: the loop that follows each trade, bar by bar, to the first thing that ends it.

`_follow` takes one trade through steps that Numba inlines. `_market_fill` fills an order, `_losing_barrier` says
where the stop stands, `_walk` finds the first bar that touches a barrier, and `_first_touch` says what happened in it.
"""

from typing import Any, NamedTuple, cast

import numpy as np
from numba.extending import register_jitable

from firsttouch.bars.fills import AT_CLOSE, AT_OPEN, INSIDE, NO_FILL
from firsttouch.compiled import Array, Function, kernel

BARRIERS = ("profit", "stop", "trail", "time", "signal", "delisted", "open", "skipped")
PROFIT, STOP, TRAIL, TIME, SIGNAL, DELISTED, OPEN, SKIPPED = range(len(BARRIERS))

NO_TIME = np.iinfo(np.int64).min
"""A time that has not come. NumPy reads it as NaT."""
FOREVER = 2**62
"""A horizon that never ends."""

# Unsigned positions spare Numba its test for negative indices.
at = np.uint64
# As `inner_kernel`, but with no counting of references to arrays, which would make the loop ten times slower.
# So a step cannot make an array.
_compile_step = register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True, _nrt=False)


def _step(function: Function) -> Function:
    return cast(Function, _compile_step(function))


class Listings(NamedTuple):
    """The runs of rows that no trade can outlast: a symbol's rows, cut wherever it is delisted."""

    end_row: Array
    symbol_start: Array
    delisted_at: Array
    """The timestamp at which the symbol is known to be gone, or NO_TIME."""


class BarArrays(NamedTuple):
    """The bars. With closes only, `open`, `high` and `low` are the closes.

    A bar on which nothing can fill has a high of −∞ and a low of +∞, so that it touches nothing.
    """

    timestamps: Array
    open: Array
    high: Array
    low: Array
    close: Array
    blocks: Array
    """See `blocks.block_extremes`; empty if trades are too short to gain by them."""
    listings: Listings
    long_exits: Array
    """The rows with an exit signal for longs, in order, and then FOREVER."""
    short_exits: Array
    waits: Array
    """The bars from each row to the first on which an order can fill; empty if it can on all."""
    untrue_opens: Array
    """True where nothing can fill at the open; empty if there is no such row."""


class FinerBars(NamedTuple):
    """Finer bars, of which those from `first_row[row]` up to `end_row[row]` make up a row. `open` may be empty."""

    first_row: Array
    end_row: Array
    scale: Array
    """For each row, the factor that brings its finer bars to its own prices."""
    open: Array
    high: Array
    low: Array
    close: Array


class EventArrays(NamedTuple):
    """One value an event, or a single value for all. `order` and `rows` are empty where `Events` has None."""

    order: Array
    rows: Array
    side: Array
    profit: Array
    stop: Array
    trail: Array
    horizon: Array


class FillRules(NamedTuple):
    full_bars: bool
    enter_next: bool
    in_price: bool
    ties_by_path: bool
    sign_at_expiry: bool
    rounding: float


class Outcomes(NamedTuple):
    """One value an event. `exit_signal_time` is empty unless there are exit signals."""

    bar: Array
    bars_held: Array
    entry_time: Array
    entry_price: Array
    exit_time: Array
    exit_price: Array
    barrier: Array
    label: Array
    realized_return: Array
    max_favorable: Array
    max_adverse: Array
    ambiguous: Array
    exit_signal_time: Array
    entry_at: Array
    exit_at: Array


class Barrier(NamedTuple):
    kind: int
    price: float
    reach: float
    """The nearest price that counts as a touch, given the rounding of prices."""


class Position(NamedTuple):
    side: float
    profit: Barrier
    stop: Barrier
    trail: float


class Fill(NamedTuple):
    row: int
    price: float
    moment: int


class Exit(NamedTuple):
    barrier: int
    fill: Fill
    ambiguous: bool
    signal_time: int


class Extremes(NamedTuple):
    high: float
    low: float


class Leap(NamedTuple):
    """Whole blocks of rows that touched no barrier."""

    first_row: int
    end_row: int
    extremes: Extremes


class Hints(NamedTuple):
    """What the last event found, which is mostly right for the next. They change no result."""

    listing: int
    next_signal: int
    leap: Leap


@_step
def _level(price: Any, distance: Any, in_price: bool) -> Any:
    return price + distance if in_price else price * (1.0 + distance)


def barrier_level(price: Any, side: Any, width: Any, barrier: str, unit: str = "return") -> Any:
    """The price of a "profit", "stop" or "trail" barrier, for numbers or arrays.

    `price` is the entry, or for a trail the best price of the earlier bars.

    Examples:
        >>> barrier_level(100.0, -1, 0.25, "stop")
        125.0
    """
    return _level(price, (side if barrier == "profit" else -side) * width, unit in ("price", "atr"))


@_step
def _barrier(kind: int, price: float, direction: float, width: float, rules: FillRules) -> Barrier:
    """The barrier that lies `width` above `price`, or below it if `direction` is −1."""
    almost = _level(price, direction * width * (1 - rules.rounding), rules.in_price)
    reach = almost - direction * rules.rounding * abs(price)
    return Barrier(kind, _level(price, direction * width, rules.in_price), reach)


@_step
def _losing_barrier(position: Position, seen: Extremes, rules: FillRules) -> Barrier:
    """The nearer of the stop and the trail, once the trade has `seen` these prices."""
    side, _, stop, width = position
    if width == np.inf:
        return stop
    trail = _barrier(TRAIL, seen.high if side > 0 else seen.low, -side, width, rules)
    kind, price, _ = trail if side * trail.price > side * stop.reach else stop
    return Barrier(kind, price, side * max(side * stop.reach, side * trail.reach))


@_step
def _touches(prices: Extremes, side: float, winning: Barrier, losing: Barrier) -> bool:
    upper, lower = (winning.reach, losing.reach) if side > 0 else (losing.reach, winning.reach)
    return (prices.high >= upper) | (prices.low <= lower)


@_step
def _joined(one: Extremes, other: Extremes) -> Extremes:
    return Extremes(max(one.high, other.high), min(one.low, other.low))


@_step
def _has_true_open(bars: BarArrays, row: int) -> bool:
    return not (len(bars.untrue_opens) and bars.untrue_opens[at(row)])


@_step
def _tradable_row(bars: BarArrays, row: int, last_row: int) -> int:
    """The first row from this one on where an order can fill. It may lie past `last_row`."""
    return row + (int(bars.waits[at(row)]) if len(bars.waits) and row <= last_row else 0)


@_step
def _market_fill(bars: BarArrays, rules: FillRules, signal_row: int, last_row: int) -> Fill:
    """The fill of an entry or an exit that is signalled at a row's close; NO_FILL if the bars end first."""
    row = _tradable_row(bars, signal_row + rules.enter_next, last_row)
    if row > last_row:
        return Fill(last_row, np.nan, NO_FILL)
    if rules.full_bars and row > signal_row and _has_true_open(bars, row):
        return Fill(row, bars.open[at(row)], AT_OPEN)
    return Fill(row, bars.close[at(row)], AT_CLOSE)


@_step
def _first_touch(
    bars: BarArrays, finer: Any, rules: FillRules, row: int, side: float, winning: Barrier, losing: Barrier
) -> Exit:
    """Which of two barriers a bar touched first, and the fill there.

    This is the only step that knows the order of prices inside a bar. The bar must touch one of the two.
    """
    upper, lower = (winning.reach, losing.reach) if side > 0 else (losing.reach, winning.reach)
    start, high, low, close = bars.open[at(row)], bars.high[at(row)], bars.low[at(row)], bars.close[at(row)]
    true_open = _has_true_open(bars, row)
    moment = AT_OPEN if rules.full_bars and true_open else AT_CLOSE
    # The first finer bar that touches stands in for the whole. Numba compiles this away if there are none.
    if finer is not None and low <= lower < start < upper <= high:
        scale = finer.scale[row]
        for part in range(finer.first_row[row], finer.end_row[row]):
            if scale * finer.high[part] >= upper or scale * finer.low[part] <= lower:
                start = scale * finer.open[part] if len(finer.open) else start
                high, low, close = (
                    scale * finer.high[part],
                    scale * finer.low[part],
                    scale * finer.close[part],
                )
                moment = INSIDE
                break
    if not lower < start < upper:
        gapped = losing if side * start <= side * losing.reach else winning
        return Exit(gapped.kind, Fill(row, start if true_open else close, moment), False, NO_TIME)
    tie = (high >= upper) & (low <= lower)
    # A bar that closed against the trade went its way first.
    won_tie = tie & rules.ties_by_path & (side * close < side * start)
    lost = (low <= lower if side > 0 else high >= upper) & (not won_tie)
    touched = losing if lost else winning
    return Exit(touched.kind, Fill(row, touched.price, INSIDE), tie, NO_TIME)


@_step
def _untouched_exit(bars: BarArrays, rules: FillRules, due_row: int, signal_row: int, last_row: int) -> Exit:
    """The end of a trade that touches no barrier: its horizon, or else its exit signal. Otherwise it is open."""
    if due_row <= min(signal_row, last_row):
        return Exit(TIME, Fill(due_row, bars.close[at(due_row)], AT_CLOSE), False, NO_TIME)
    if signal_row > last_row:
        return Exit(OPEN, Fill(last_row, np.nan, NO_FILL), False, NO_TIME)
    fill = _market_fill(bars, rules, signal_row, last_row)
    return Exit(OPEN if fill.moment == NO_FILL else SIGNAL, fill, False, bars.timestamps[at(signal_row)])


@_step
def _leap(
    bars: BarArrays, rules: FillRules, position: Position, seen: Extremes, leap: Leap, end_row: int
) -> Leap:
    """Lengthen a leap by the blocks of 16, 256 and 4,096 rows that can touch nothing."""
    first_row, row, extremes = leap
    widest, rows = 4096, len(bars.close)
    while row + 16 <= end_row:
        if row & 255 or widest == 16 or row + 256 > end_row:
            size, block = 16, row >> 4
        elif row & 4095 or widest == 256 or row + 4096 > end_row:
            size, block = 256, (rows >> 4) + (row >> 8)
        else:
            size, block = 4096, (rows >> 4) + (rows >> 8) + (row >> 12)
        prices = Extremes(bars.blocks[at(2 * block)], bars.blocks[at(2 * block + 1)])
        # At worst, the block's best price moved the trail before its worst price came.
        losing = _losing_barrier(position, _joined(seen, _joined(extremes, prices)), rules)
        if not _touches(prices, position.side, position.profit, losing):
            row, extremes = row + size, _joined(extremes, prices)
        elif size == 16:
            break
        else:
            widest = size >> 4
    return Leap(first_row, row, extremes)


@_step
def _walk(
    bars: BarArrays, rules: FillRules, position: Position, entry: Fill, end_row: int, leap: Leap
) -> tuple[int, Extremes, Leap]:
    """The first row that touches a barrier, or else `end_row`; the prices before it; and the latest leap."""
    side, profit, stop, trail = position
    row, seen = entry.row + (entry.moment != AT_OPEN), Extremes(entry.price, entry.price)
    while row < end_row:
        edge = min(end_row, (row | 15) + 1) if len(bars.blocks) else end_row
        while row < edge:
            prices = Extremes(bars.high[at(row)], bars.low[at(row)])
            if _touches(prices, side, profit, _losing_barrier(position, seen, rules)):
                return row, seen, leap
            row, seen = row + 1, _joined(seen, prices)
        if row < end_row:
            # Neighbouring events leap from the same edge, so the last leap mostly serves again.
            fits = (row == leap.first_row) & (leap.end_row <= end_row) & (trail == np.inf)
            if not fits or _touches(leap.extremes, side, profit, stop):
                leap = Leap(row, row, Extremes(-np.inf, np.inf))
            leap = _leap(bars, rules, position, seen, leap, end_row)
            row, seen = leap.end_row, _joined(seen, leap.extremes)
    return row, seen, leap


@_step
def _first_above(values: Array, value: int, guess: int) -> int:
    """Where rising values first pass `value`, as the last one does. It is quick at or just after the `guess`."""
    guess = min(guess, len(values) - 1)
    guess += int(values[at(guess)] <= value)
    if values[at(guess)] > value and (guess == 0 or values[at(guess - 1)] <= value):
        return guess
    low, high = 0, len(values) - 1  # a call to np.searchsorted would slow every trade
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[at(middle)] <= value else (low, middle)
    return low


@_step
def _own(values: Array, event: int) -> Any:
    return values[at(min(event, len(values) - 1))]


@_step
def _record(
    bars: BarArrays,
    out: Outcomes,
    event: int,
    row: int,
    listing: int,
    entry: Fill,
    leave: Exit,
    seen: Extremes,
) -> None:
    """Write a trade's row. One that is still open when its symbol is delisted leaves at the last close."""
    barrier, fill, ambiguous, signal_time = leave
    here, entered, delisted_at = at(event), entry.moment != NO_FILL, bars.listings.delisted_at[at(listing)]
    exit_time = bars.timestamps[at(fill.row)] if barrier < DELISTED else NO_TIME
    if barrier == OPEN and delisted_at != NO_TIME:
        barrier, exit_time = DELISTED, delisted_at
        fill = Fill(fill.row, bars.close[at(fill.row)], AT_CLOSE) if entered else fill
    out.bar[here], out.bars_held[here] = row - bars.listings.symbol_start[at(listing)], fill.row - row
    out.entry_time[here] = bars.timestamps[at(entry.row)] if entered else NO_TIME
    out.entry_price[here], out.entry_at[here] = entry.price, entry.moment
    out.exit_time[here], out.exit_price[here], out.exit_at[here] = exit_time, fill.price, fill.moment
    out.barrier[here], out.ambiguous[here] = barrier, ambiguous
    out.max_favorable[here], out.max_adverse[here] = seen
    if len(out.exit_signal_time):
        out.exit_signal_time[here] = signal_time


@_step
def _follow(
    bars: BarArrays,
    finer: Any,
    events: EventArrays,
    rules: FillRules,
    out: Outcomes,
    event: int,
    hints: Hints,
) -> Hints:
    """Take one event from its entry to its exit."""
    listing, next_signal, leap = hints
    row = events.rows[at(event)] if len(events.rows) else event
    side, horizon = float(events.side[at(event)]), _own(events.horizon, event)
    profit, stop, trail = _own(events.profit, event), _own(events.stop, event), _own(events.trail, event)
    listing = _first_above(bars.listings.end_row, row, listing)
    last_row = bars.listings.end_row[at(listing)] - 1

    skipped = not (row >= 0 and profit > 0 and stop > 0 and trail > 0 and horizon > 0)
    entry = Fill(row, np.nan, NO_FILL) if skipped else _market_fill(bars, rules, row, last_row)
    if entry.moment == NO_FILL:
        leave = Exit(SKIPPED if skipped else OPEN, Fill(row, np.nan, NO_FILL), False, NO_TIME)
        _record(bars, out, event, row, listing, entry, leave, Extremes(np.nan, np.nan))
        return Hints(listing, next_signal, leap)

    winning = _barrier(PROFIT, entry.price, side, profit, rules)
    position = Position(side, winning, _barrier(STOP, entry.price, -side, stop, rules), trail)
    due_row, signal_row = _tradable_row(bars, row + horizon, last_row), FOREVER
    if len(out.exit_signal_time):
        signals = bars.long_exits if side > 0 else bars.short_exits
        next_signal = _first_above(signals, row, next_signal)
        signal_row = max(signals[at(next_signal)], entry.row)
    end_row = min(due_row, signal_row, last_row) + 1

    touch_row, seen, leap = _walk(bars, rules, position, entry, end_row, leap)
    if touch_row == end_row:
        leave = _untouched_exit(bars, rules, due_row, signal_row, last_row)
    else:
        losing = _losing_barrier(position, seen, rules)
        leave = _first_touch(bars, finer, rules, touch_row, side, winning, losing)
        if _has_true_open(bars, touch_row):
            seen = _joined(seen, Extremes(bars.open[at(touch_row)], bars.open[at(touch_row)]))
    _record(bars, out, event, row, listing, entry, leave, seen)
    return Hints(listing, next_signal, leap)


@kernel
def follow_trades(
    bars: BarArrays, finer: Any, events: EventArrays, rules: FillRules, out: Outcomes, first: int, end: int
) -> None:
    """Record the fills of the events from `first` up to `end`. `finer` is a `FinerBars`, or None."""
    order, hints = events.order, Hints(0, 0, Leap(-1, -1, Extremes(0.0, 0.0)))
    for turn in range(first, end):
        hints = _follow(bars, finer, events, rules, out, order[at(turn)] if len(order) else turn, hints)


@_step
def _gain(entry: float, price: float, side: float, in_price: bool) -> float:
    return side * (price - entry if in_price else price / entry - 1.0) + 0.0  # adding zero mends -0.0


@kernel
def measure_trades(sides: Array, rules: FillRules, out: Outcomes, first: int, end: int) -> None:
    """Turn the prices that `follow_trades` left in `out` into returns and labels."""
    entries, fills, barriers, labels = out.entry_price, out.exit_price, out.barrier, out.label
    returns, favorable, adverse = out.realized_return, out.max_favorable, out.max_adverse
    in_price = rules.in_price
    for event in range(at(first), at(end)):
        side, entry, fill, barrier = float(sides[event]), entries[event], fills[event], barriers[event]
        gain = _gain(entry, fill, side, in_price)
        up = _gain(entry, favorable[event], side, in_price)
        down = _gain(entry, adverse[event], side, in_price)
        last = gain if barrier < DELISTED else up
        returns[event], favorable[event], adverse[event] = gain, max(up, down, last), min(up, down, last)
        sign = (np.int32(gain > 0) - np.int32(gain < 0)) * ((barrier <= TRAIL) | rules.sign_at_expiry)
        labels[event] = 1 - 2 * barrier if barrier <= STOP else sign
