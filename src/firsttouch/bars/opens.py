"""Telling true opens from those at which nobody could have traded.

An order that filled at the last close would get the very price that its signal saw. Where closes bounce
between bid and ask, that alone looks like an edge.
"""

import warnings

import numpy as np

from firsttouch.bars.panel import Bars
from firsttouch.bars.times import DAY, resolution_of
from firsttouch.compiled import Array, frozen, kernel, or_empty, share_out_symbols
from firsttouch.errors import counted

_SAME_PRICE = 3e-7
# Coins and currencies that really open at the last close come near this, since their moves revert a little.
_HONEST_CORRELATION = 0.1
_LEAST_T = 3.0


def untrue_opens(bars: Bars) -> Array | None:
    """For each row, whether its open is blank, or a copy of a close that bounces; None if no open is.

    Each answer uses the bar's own open and earlier bars alone.
    """
    copied = _copied_opens(bars)
    if copied is None or not (untrue := copied & _has_bounced(bars, copied)).any():
        return bars.missing_open
    return untrue if bars.missing_open is None else untrue | bars.missing_open


def notes_on_opens(bars: Bars) -> list[str]:
    """A sentence for a user, if opens equal the previous close: whether they were left aside or used on trust."""
    if (copied := _copied_opens(bars)) is None:
        return []
    untrue = copied & _has_bounced(bars, copied)
    given = np.True_ if bars.missing_open is None else ~bars.missing_open
    if count := int((untrue & given).sum()):
        return [
            f"On {counted(count, 'bar')} the open is a copy of the previous close, and the closes bounce as "
            "between a bid and an ask. Orders for those bars fill at their close. If you can really trade at "
            'the previous close, set entry to "close".'
        ]
    copies = np.add.reduceat(copied & given, bars.starts[:-1], dtype=np.int64)
    if count := int(copies[2 * copies > np.diff(bars.starts)].sum()):
        return [
            f"On {counted(count, 'bar')} the open is the previous close, as in a market that never closes, and "
            "orders fill there. If your vendor made these opens up, drop the open column."
        ]
    return []


def warn_of_untrue_opens(bars: Bars) -> None:
    """Tell the caller of a public function about bars that have `untrue_opens`."""
    notes = notes_on_opens(bars)
    if bars.missing_open is not None and (blank := int(bars.missing_open.sum())):
        notes.insert(
            0, f"There is no open on {counted(blank, 'bar')}. Orders for those bars fill at their close."
        )
    warnings.warn(" ".join(notes), stacklevel=3)


def _copied_opens(bars: Bars) -> Array | None:
    """The opens that equal the last close; None if there are none."""
    if bars.open is None:
        return None
    copied, prices = np.empty(len(bars), bool), (*bars.ohlc, or_empty(bars.raw_close))
    share_out_symbols(lambda some: _mark_copies(some, *prices, copied), bars.starts, 250_000)
    return frozen(copied, np.bool_) if copied.any() else None


@kernel
def _mark_copies(
    starts: Array, opens: Array, high: Array, low: Array, close: Array, raw_close: Array, copied: Array
) -> None:
    for symbol in range(len(starts) - 1):
        copied[starts[symbol]] = False
        for place in range(starts[symbol] + 1, starts[symbol + 1]):
            row, before = np.uint64(place), np.uint64(place - 1)
            last = raw_close[before] * close[row] / raw_close[row] if len(raw_close) else close[before]
            # Some vendors move the copy into the bar's range. A bar of one price says nothing either way.
            copy = min(max(last, low[row]), high[row]) if copied[before] else last
            copied[row] = (abs(opens[row] - copy) <= _SAME_PRICE * abs(last)) & (high[row] > low[row])


def _has_bounced(bars: Bars, copied: Array) -> Array:
    """For each row, whether on earlier days the opens carried the bounce of the closes before them.

    A close at the bid lies low in its bar. If the next open is a copy, it lies low in its own bar too, and buying
    there earns the bounce. True opens are at the bid or the ask afresh, however many equal the last close by
    chance. All symbols are pooled, and each day is one observation, because symbols move together.
    """
    timestamps, resolution = bars.timestamps, resolution_of(bars.time.dtype)
    earliest, latest = timestamps[bars.starts[:-1]].min(), timestamps[bars.starts[1:] - 1].max()
    day = int(DAY // resolution if resolution else (latest - earliest) // (10 * len(bars)) + 1)
    days = timestamps // day
    days -= earliest // day
    excess = np.zeros(latest // day - earliest // day + 2)
    _add_correlations(bars.starts, frozen(days, np.int64), *bars.ohlc, copied, excess)
    bounced = excess.cumsum() > _LEAST_T * np.sqrt(np.cumsum(excess**2))
    return np.asarray(bounced[days]) if bounced.any() else np.zeros(len(bars), bool)


@kernel
def _add_correlations(
    starts: Array,
    days: Array,
    opens: Array,
    high: Array,
    low: Array,
    close: Array,
    copied: Array,
    excess: Array,
) -> None:
    """Add each bar's share of the correlation, less the honest one, to the day after its own."""
    for symbol in range(len(starts) - 1):
        for place in range(starts[symbol] + 1, starts[symbol + 1]):
            row, before = np.uint64(place), np.uint64(place - 1)
            # Going by the bar before leaves out the symbols that are not copied, and picks no open for its price.
            if copied[before]:
                closed = close[before] - (high[before] + low[before]) / 2
                opened = opens[row] - (high[row] + low[row]) / 2
                if closed or opened:
                    # Its mean is near the correlation, and no single bar can outweigh the others.
                    excess[days[row] + 1] += (
                        4 * closed * opened / (closed**2 + opened**2) - _HONEST_CORRELATION
                    )
