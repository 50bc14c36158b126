"""The arrays that the exit engine reads and writes."""

from typing import NamedTuple

from firsttouch.compiled import Array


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
    starts: Array
    delisted_at: Array
    """For each symbol, the timestamp at which it is known to be gone, or NO_TIME."""
    long_exits: Array
    """The rows with an exit signal for longs, in order, and then FOREVER."""
    short_exits: Array
    waits: Array
    """The bars from each row to the first on which an order can fill; empty if it can on all."""
    untrue_opens: Array
    """True where nothing can fill at the open; empty if there is no such row."""
    locks: Array
    """See `limits.limit_locks`; empty if no row is at a limit."""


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
    draws: Array


class EventArrays(NamedTuple):
    """One value an event, or a single value for all. `order` and `rows` are empty where `Events` has None."""

    order: Array
    rows: Array
    side: Array
    profit: Array
    stop: Array
    trail: Array
    horizon: Array


class OrderArrays(NamedTuple):
    """The orders beside the barriers. Those down to `unit_size` have one value an event, or a single one for all."""

    entry_price: Array
    """NaN for an entry at the market."""
    is_limit: Array
    entry_bars: Array
    break_even: Array
    unit_size: Array
    gains: Array
    """Those of `scale_out`, in `unit_size`. They rise, and the last is infinite."""
    through: float
    """The share of the price by which it must pass a limit, so that rounding fills none."""
    sale_time: Array
    """Like the next two, this takes the fills of `scale_out`: a row an event, and a column a gain."""
    sale_price: Array
    sale_at: Array


class FillRules(NamedTuple):
    full_bars: bool
    enter_next: bool
    in_price: bool
    ties: int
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
