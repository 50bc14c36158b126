"""The exit engine: the loop that follows each trade, bar by bar, to the first thing that ends it."""

from typing import Any, NamedTuple

import numpy as np

from firsttouch.bars.fills import AT_CLOSE, AT_OPEN, INSIDE, NO_FILL
from firsttouch.compiled import Array, inner_kernel, kernel

BARRIERS = ("profit", "stop", "trail", "time", "signal", "delisted", "open", "skipped")
PROFIT, STOP, TRAIL, TIME, SIGNAL, DELISTED, OPEN, SKIPPED = range(len(BARRIERS))

NO_TIME = np.iinfo(np.int64).min
"""A time that has not come. NumPy reads it as NaT."""
FOREVER = 2**62
"""A horizon that never ends."""

# Unsigned positions spare Numba its test for negative indices.
at = np.uint64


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
    stretches: Array
    """See `delisting.find_stretches`."""
    long_exits: Array
    """The rows with an exit signal for longs, in order, and then FOREVER."""
    short_exits: Array
    waits: Array
    """The bars from each row to the first on which an order can fill; empty if it can on all."""
    untrue_opens: Array
    """True where nothing can fill at the open; empty if there is no such row."""


class FinerBars(NamedTuple):
    """Finer bars, of which those from `first[row]` up to `stop[row]` make up a row. `open` may be empty."""

    first: Array
    stop: Array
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


@inner_kernel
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


@inner_kernel
def _reach(price: float, side: float, width: float, in_price: bool, rounding: float) -> float:
    """The nearest price that counts as a touch of the barrier `width` from `price`, toward `side`."""
    return float(_level(price, side * width * (1 - rounding), in_price) - side * rounding * abs(price))


@inner_kernel
def _gain(entry: float, price: float, side: float, in_price: bool) -> float:
    return side * (price - entry if in_price else price / entry - 1.0) + 0.0  # adding zero mends -0.0


@inner_kernel
def _first_above(values: Array, value: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        if values[at(middle)] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@inner_kernel
def _trail_holds(
    top: float, bottom: float, best: float, side: float, trail: float, in_price: bool, rounding: float
) -> bool:
    reach = _reach(best, -side, trail, in_price, rounding)
    return bottom > reach if side > 0 else top < reach


@kernel
def follow_trades(
    market: BarArrays,
    finer: FinerBars | None,
    orders: EventArrays,
    rules: FillRules,
    out: Outcomes,
    first: int,
    stop: int,
) -> None:
    """Fill in the fills of the events from `first` up to `stop`, and the highest and lowest price before the exit."""
    timestamps, opens, high, low, close, blocks, stretches, long_exits, short_exits, waits, untrue = market
    order, rows, sides, profits, stops, trails, horizons = orders
    full_bars, enter_next, in_price, ties_by_path, _, rounding = rules
    bar, held, entry_time, entry_price, exit_time, exit_price, barriers = out[:7]
    highs, lows, ambiguous, signal_time, entries_at, exits_at = out[9:]
    stretch_stops, symbol_starts, delisted_at = stretches[0], stretches[1], stretches[2]
    middle_blocks = len(close) >> 4
    large_blocks = middle_blocks + (len(close) >> 8)
    stretch, found_from, last_row = 0, 0, -1
    signal_at, signal_from, signal_side = 0, FOREVER, 0.0
    leap_from, leap_to, leap_top, leap_bottom = -1, -1, 0.0, 0.0

    for turn in range(first, stop):
        event = order[at(turn)] if len(order) else turn
        here = at(event)
        row = rows[here] if len(rows) else event
        side = float(sides[here])
        profit = profits[at(min(event, len(profits) - 1))]
        loss = stops[at(min(event, len(stops) - 1))]
        trail = trails[at(min(event, len(trails) - 1))]
        horizon = horizons[at(min(event, len(horizons) - 1))]
        # The entry, and the last row on which the trade can be alive.
        if not found_from <= row <= last_row:
            stretch, found_from = _first_above(stretch_stops, row), row
            last_row = stretch_stops[at(stretch)] - 1
        entry_row = row + enter_next
        if len(waits) and 0 <= entry_row <= last_row:
            entry_row += waits[at(entry_row)]
        entry = fill = highest = lowest = np.nan
        entry_timestamp = exit_timestamp = signal_timestamp = NO_TIME
        barrier, exit_row, both = OPEN, row, False
        entry_at = exit_at = NO_FILL

        if not (row >= 0 and profit > 0 and loss > 0 and trail > 0 and horizon > 0):
            barrier = SKIPPED
        elif entry_row <= last_row:
            at_open = full_bars and entry_row > row and not (len(untrue) and untrue[at(entry_row)])
            entry = opens[at(entry_row)] if at_open else close[at(entry_row)]
            entry_timestamp, entry_at = timestamps[at(entry_row)], AT_OPEN if at_open else AT_CLOSE
            signal_row = FOREVER
            if len(signal_time):
                signals = long_exits if side > 0 else short_exits
                # Events in order find their signal where the last one did, or just after.
                if side == signal_side and row >= signal_from:
                    signal_at += signals[at(signal_at)] <= row
                if side != signal_side or row < signal_from or signals[at(signal_at)] <= row:
                    signal_at = _first_above(signals, row)
                signal_row, signal_from, signal_side = max(signals[at(signal_at)], entry_row), row, side
            due = row + horizon
            if len(waits) and due <= last_row:
                due += waits[at(due)]
            end = min(due, signal_row, last_row) + 1
            upper = _reach(entry, 1.0, profit if side > 0 else loss, in_price, rounding)
            lower = _reach(entry, -1.0, loss if side > 0 else profit, in_price, rounding)
            trailing = trail < np.inf
            highest = lowest = entry

            # Walk bars to a block's edge, leap over the blocks that can touch nothing, and walk again.
            now = entry_row + 1 - at_open
            while now < end:
                edge = min(end, (now | 15) + 1) if len(blocks) else end
                while now < edge:
                    top, bottom = high[at(now)], low[at(now)]
                    if (top >= upper) | (bottom <= lower):
                        break
                    if trailing:
                        best = highest if side > 0 else lowest
                        if not _trail_holds(top, bottom, best, side, trail, in_price, rounding):
                            break
                    highest, lowest = max(highest, top), min(lowest, bottom)
                    now += 1
                if now < edge or now == end:
                    break
                # Neighbouring events leap from the same edge, so the last leap mostly serves again.
                known = (now == leap_from) & (leap_to <= end) & (leap_top < upper) & (leap_bottom > lower)
                if trailing or not known:
                    leap_from, leap_to, leap_top, leap_bottom = now, now, -np.inf, np.inf
                now, widest = leap_to, 4096
                highest, lowest = max(highest, leap_top), min(lowest, leap_bottom)
                while now + 16 <= end:
                    if now & 255 or widest == 16 or now + 256 > end:
                        size, block = 16, now >> 4
                    elif now & 4095 or widest == 256 or now + 4096 > end:
                        size, block = 256, middle_blocks + (now >> 8)
                    else:
                        size, block = 4096, large_blocks + (now >> 12)
                    top, bottom = blocks[at(2 * block)], blocks[at(2 * block + 1)]
                    quiet = (top < upper) & (bottom > lower)
                    if trailing and quiet:
                        best = max(highest, top) if side > 0 else min(lowest, bottom)
                        quiet = _trail_holds(top, bottom, best, side, trail, in_price, rounding)
                    if quiet:
                        highest, lowest = max(highest, top), min(lowest, bottom)
                        leap_top, leap_bottom = max(leap_top, top), min(leap_bottom, bottom)
                        now = leap_to = now + size
                    elif size == 16:
                        break
                    else:
                        widest = size >> 4

            # The exit: a touch, or else the horizon, or else an exit signal. Otherwise the trade is open.
            exit_row = min(now, end - 1)
            if now < end:
                # Prices are multiplied by the side, so that more is better for shorts too.
                fill, top, bottom, last = opens[at(now)], high[at(now)], low[at(now)], close[at(now)]
                win, lose = (upper, lower) if side > 0 else (-lower, -upper)
                losing, lose_level = STOP, _level(entry, -side * loss, in_price)
                if trailing:
                    best = highest if side > 0 else lowest
                    trail_level = _level(best, -side * trail, in_price)
                    if side * trail_level > lose:
                        losing, lose_level = TRAIL, trail_level
                    lose = max(lose, side * _reach(best, -side, trail, in_price, rounding))
                upper, lower = (win, lose) if side > 0 else (-lose, -win)
                true_open = not (len(untrue) and untrue[at(now)])
                if true_open:
                    highest, lowest = max(highest, fill), min(lowest, fill)
                in_finer = False
                # Numba compiles this away when there are no finer bars.
                if finer is not None and bottom <= lower < fill < upper <= top:
                    scale = finer.scale[now]
                    for part in range(finer.first[now], finer.stop[now]):
                        if scale * finer.high[part] >= upper or scale * finer.low[part] <= lower:
                            top, bottom = scale * finer.high[part], scale * finer.low[part]
                            fill = scale * finer.open[part] if len(finer.open) else fill
                            last, in_finer = scale * finer.close[part], True
                            break
                lost = side * fill <= lose
                if full_bars and lower < fill < upper:
                    both = (top >= upper) & (bottom <= lower)
                    # A bar that closed against the trade went its way first.
                    won_first = both & ties_by_path & (side * last < side * fill)
                    lost = (bottom <= lower if side > 0 else top >= upper) & (not won_first)
                    fill = lose_level if lost else _level(entry, side * profit, in_price)
                    exit_at = INSIDE
                else:
                    fill = fill if true_open else last
                    exit_at = INSIDE if in_finer else AT_OPEN if full_bars and true_open else AT_CLOSE
                barrier = losing if lost else PROFIT
            elif exit_row == due:
                barrier, fill, exit_at = TIME, close[at(exit_row)], AT_CLOSE
            elif exit_row == signal_row:
                signal_timestamp = timestamps[at(exit_row)]
                exit_row += enter_next
                if len(waits) and exit_row <= last_row:
                    exit_row += waits[at(exit_row)]
                if exit_row <= last_row:
                    at_open = exit_row > signal_row and not (len(untrue) and untrue[at(exit_row)])
                    barrier, fill = SIGNAL, opens[at(exit_row)] if at_open else close[at(exit_row)]
                    exit_at = AT_OPEN if at_open and full_bars else AT_CLOSE
                exit_row = min(exit_row, last_row)

        if barrier < DELISTED:
            exit_timestamp = timestamps[at(exit_row)]
        elif barrier == OPEN and delisted_at[at(stretch)] != NO_TIME:
            barrier, exit_timestamp = DELISTED, delisted_at[at(stretch)]
            if entry_row <= last_row:
                fill, exit_at = close[at(last_row)], AT_CLOSE
        bar[here] = row - symbol_starts[at(stretch)]
        held[here] = exit_row - row
        entry_time[here], entry_price[here] = entry_timestamp, entry
        exit_time[here], exit_price[here] = exit_timestamp, fill
        barriers[here], ambiguous[here] = barrier, both
        entries_at[here], exits_at[here] = entry_at, exit_at
        highs[here], lows[here] = highest, lowest
        if len(signal_time):
            signal_time[here] = signal_timestamp


@kernel
def measure_trades(sides: Array, rules: FillRules, out: Outcomes, first: int, stop: int) -> None:
    """Turn the prices that `follow_trades` left in `out` into returns and labels."""
    entries, fills, barriers, labels = out.entry_price, out.exit_price, out.barrier, out.label
    returns, favorable, adverse = out.realized_return, out.max_favorable, out.max_adverse
    in_price = rules.in_price
    for event in range(at(first), at(stop)):
        side, entry, fill, barrier = float(sides[event]), entries[event], fills[event], barriers[event]
        gain = _gain(entry, fill, side, in_price)
        up = _gain(entry, favorable[event], side, in_price)
        down = _gain(entry, adverse[event], side, in_price)
        last = gain if barrier < DELISTED else up
        returns[event], favorable[event], adverse[event] = gain, max(up, down, last), min(up, down, last)
        sign = (np.int32(gain > 0) - np.int32(gain < 0)) * ((barrier <= TRAIL) | rules.sign_at_expiry)
        labels[event] = 1 - 2 * barrier if barrier <= STOP else sign
