"""Telling bars that are held at a daily price limit, where only one side of the market can trade."""

import numpy as np

from firsttouch.bars.panel import Bars
from firsttouch.bars.times import are_dates
from firsttouch.compiled import Array, kernel, or_empty, share_out_symbols

CLOSED_AT_LIMIT, LOCKED = 1, 2
_RECENT_DAYS = 20
_SAME_MOVE = 0.01
"""Limits are rounded, so two limit moves differ by up to a tick, or by this share if that is more."""
_FEWEST_TICKS = 4.5
"""Any move of fewer ticks is within a tick of some limit, and so shows nothing."""
_TICK_GROWTH = 1.01
"""The tick is the smallest recent distance inside a bar. Adjusted prices change it, so old ones count for less."""
_STEP = 0.05
"""Most exchanges set their limits at a multiple of this."""


def limit_locks(bars: Bars) -> Array | None:
    """For each row, LOCKED or CLOSED_AT_LIMIT at the upper limit, minus that at the lower, or 0; None if all are 0.

    Earlier bars alone decide. A day is locked while it has had one price, further from the last close than the
    symbol usually moves, if most of its recent days had a range. So ticks, closes and thin bars are not. A locked
    day, or a round record move that closed at its extreme, shows the limit until some day goes further.
    """
    if bars.open is None:
        return None
    timed = bars.time.dtype.is_temporal() and not are_dates(bars.time)
    same_day, locks = or_empty(bars.shares_date() if timed else None, np.bool_), np.zeros(len(bars), np.int8)
    share_out_symbols(lambda some: _mark_locks(some, *bars.ohlc[1:], same_day, locks), bars.starts, 250_000)
    return locks if locks.any() else None


@kernel
def _mark_locks(starts: Array, high: Array, low: Array, close: Array, same_day: Array, locks: Array) -> None:
    for symbol in range(len(starts) - 1):
        end_row, days = starts[symbol + 1], 0
        last_close, top, bottom = close[starts[symbol]], -np.inf, np.inf
        ranged, usual_move, record, limit, limit_slack, tick = 0.0, 0.0, 0.0, 0.0, 0.0, np.inf
        for place in range(starts[symbol], end_row):
            row = np.uint64(place)
            top, bottom = max(top, high[row]), min(bottom, low[row])
            change, scale = close[row] - last_close, 1 / abs(last_close)
            move, at_extreme = abs(change) * scale, close[row] == (top if change > 0 else bottom)
            locked = (top == bottom) & (ranged > 0.5) & (move > usual_move)
            above, below = high[row] - close[row], close[row] - low[row]
            tick = min(tick * _TICK_GROWTH, above if above else np.inf, below if below else np.inf)
            rounding = tick * scale if abs(change) > _FEWEST_TICKS * tick else 0.0
            slack = max(rounding, _SAME_MOVE * move)
            off_round = abs(move - _STEP * np.rint(move / _STEP))
            shows_limit = at_extreme & (off_round < slack) & (move + slack > record) & (days >= _RECENT_DAYS)
            at_limit = at_extreme & (abs(move - limit) < max(slack, limit_slack))
            if locked | at_limit | (shows_limit & (ranged > 0.5) & (off_round < rounding)):
                locks[row] = (LOCKED if high[row] == low[row] else CLOSED_AT_LIMIT) * (
                    1 if change > 0 else -1
                )
            if len(same_day) and place + 1 < end_row and same_day[place + 1]:
                continue
            reach = max(top - last_close, last_close - bottom) * scale
            if locked | shows_limit:
                limit, limit_slack = move, slack
            elif reach > limit + max(slack, limit_slack):
                limit = limit_slack = 0.0
            if not locked and reach < np.inf:
                days += 1
                weight = 1 / min(days, _RECENT_DAYS)
                ranged += weight * ((top > bottom) - ranged)
                usual_move += weight * (move - usual_move)
                record = max(record, reach)
            last_close, top, bottom = close[row], -np.inf, np.inf
