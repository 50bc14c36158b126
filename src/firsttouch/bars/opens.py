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

# A copy adds 1 to a symbol's tally and any other open takes off 4, so the tally climbs only where over four
# opens in five are copies. On crypto exchanges, up to about half of the true opens equal the last close.
_PENALTY, _COPYING_TALLY, _HIGHEST_TALLY = 4, 30, 60
_SAME_PRICE = 3e-7
# How negative the correlation of successive moves must be to count as a bounce. Markets that never close
# can honestly open at the last close, and coins reach −0.1 by the day and −0.2 by the hour with no real spread.
_BOUNCE_ON_WEEKDAYS, _BOUNCE_EVERY_DAY, _BOUNCE_INTRADAY = 0.03, 0.13, 0.25
_LEAST_T = 3.5
_SHARE_WORTH_A_NOTE = 0.02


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
    if (count := int((copied & given).sum())) > _SHARE_WORTH_A_NOTE * len(bars):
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
    """The opens that equal the last close, in a symbol whose recent opens nearly all did."""
    if bars.open is None:
        return None
    copied, prices = np.empty(len(bars), bool), (*bars.ohlc, or_empty(bars.raw_close))
    share_out_symbols(lambda some: _mark_copies(some, *prices, copied), bars.starts, 250_000)
    return copied if copied.any() else None


@kernel
def _mark_copies(
    starts: Array, opens: Array, high: Array, low: Array, close: Array, raw_close: Array, copied: Array
) -> None:
    for symbol in range(len(starts) - 1):
        tally = 0
        copied[starts[symbol]] = False
        for place in range(starts[symbol] + 1, starts[symbol + 1]):
            row, before = np.uint64(place), np.uint64(place - 1)
            last = raw_close[before] * close[row] / raw_close[row] if len(raw_close) else close[before]
            # Some vendors move the copy into the bar's range. A bar of one price says nothing either way.
            same = abs(opens[row] - min(max(last, low[row]), high[row])) <= _SAME_PRICE * abs(last)
            copied[row] = same & (tally >= _COPYING_TALLY) & (high[row] > low[row])
            step = (same * (1 + _PENALTY) - _PENALTY) * (high[row] > low[row])
            tally = min(max(tally + step, 0), _HIGHEST_TALLY)


def _has_bounced(bars: Bars, copied: Array) -> Array:
    """For each row, whether on earlier days the bars with copied opens reversed their last move too often.

    This is the sign of a spread in Roll (1984). All symbols are pooled, and each day is one observation,
    because symbols move together.
    """
    timestamps, resolution = bars.timestamps, resolution_of(bars.time.dtype)
    earliest, latest = timestamps[bars.starts[:-1]].min(), timestamps[bars.starts[1:] - 1].max()
    day = int(DAY // resolution if resolution else (latest - earliest) // (10 * len(bars)) + 1)
    days = timestamps // day
    days -= earliest // day
    totals = np.zeros((latest // day - earliest // day + 2, 2))
    _add_reversals(bars.starts, frozen(days, np.int64), bars.close, frozen(copied, np.bool_), totals)
    correlation, allowed = totals.cumsum(axis=0).T
    bounced = (correlation < -allowed) & (correlation < -_LEAST_T * np.sqrt(np.cumsum(totals[:, 0] ** 2)))
    return np.asarray(bounced[days]) if bounced.any() else np.zeros(len(bars), bool)


@kernel
def _add_reversals(starts: Array, days: Array, close: Array, copied: Array, totals: Array) -> None:
    """Add each bar's share of the correlation, and of what is allowed, to the day after its own."""
    for symbol in range(len(starts) - 1):
        first, weekends = starts[symbol], 0
        for row in range(first + 2, starts[symbol + 1]):
            here, before = np.uint64(row), np.uint64(row - 1)
            weekends += days[here] - days[before] > 1
            move, last_move = close[here] - close[before], close[before] - close[np.uint64(row - 2)]
            if copied[here] and (move != 0 or last_move != 0):
                # Its mean is near the correlation, and no single move can outweigh the others.
                totals[days[here] + 1, 0] += 4 * move * last_move / (move * move + last_move * last_move)
                daily = _BOUNCE_ON_WEEKDAYS if 10 * weekends > row - first else _BOUNCE_EVERY_DAY
                intraday = row - first > 2 * (days[here] - days[first])
                totals[days[here] + 1, 1] += _BOUNCE_INTRADAY if intraday else daily
