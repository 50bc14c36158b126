"""What sessions ask of trades: no entry after the last bar, an exit at its close, and only so many trades."""

import numpy as np

from firsttouch.bars.limits import LOCKED
from firsttouch.bars.sessions import Sessions
from firsttouch.compiled import Array, frozen, kernel
from firsttouch.errors import check_count
from firsttouch.labels.engine import NO_TIME, OPEN, SKIPPED, UNFILLED
from firsttouch.labels.labelling import Labelling
from firsttouch.labels.records import Outcomes


def within_sessions(labelling: Labelling, sessions: Sessions, horizons: Array, flat_at_close: bool) -> Array:
    """The events' horizons, with 0 for those that cannot enter in their own session."""
    panel, rows, waits = labelling.panel, labelling.rows, labelling.waits
    left, entry_rows = sessions.bars_left[rows], rows + labelling.rules.enter_next
    if len(waits):
        # The bars that have not come yet may all trade.
        to_come = panel.starts[1:][panel.codes[rows]]
        entry_rows = np.minimum(entry_rows + waits.take(entry_rows, mode="clip"), to_come)
    enters = sessions.inside[rows] & (entry_rows <= rows + left)
    if labelling.locks is not None:
        enters &= labelling.events.side * labelling.locks.take(entry_rows, mode="clip") < LOCKED
    return frozen((np.minimum(horizons, left) if flat_at_close else horizons) * enters, np.int64)


def first_trades(labelling: Labelling, sessions: Sessions, outcomes: Outcomes, most: int) -> Array:
    """Whether each event is among the first `most` trades, one after another, of its symbol's session.

    An order that lapses is no trade, but takes the place of one while it stands.
    """
    rows, most = labelling.rows, check_count("session_trades", most)
    exit_rows = np.where(outcomes.barrier == OPEN, len(labelling.panel), rows + outcomes.bars_held)
    order = np.argsort(rows, kind="stable")
    order = order[outcomes.barrier[order] != SKIPPED]
    spans = rows, exit_rows, rows + sessions.bars_left[rows]
    counts = outcomes.barrier != UNFILLED
    return _keep_first(order, spans, counts, outcomes.exit_signal_time, labelling.panel.timestamps, most)


@kernel
def _keep_first(
    order: Array, spans: tuple[Array, ...], counts: Array, signal_times: Array, times: Array, most: int
) -> Array:
    rows, exit_rows, session_ends = spans
    kept, last, count = np.zeros(len(rows), np.bool_), -1, 0
    for event in order:
        if is_first := last < 0 or session_ends[event] != session_ends[last]:
            count = 0
        # A trade that has had its exit signal makes room for a reversal at the same open.
        leaving = len(signal_times) > 0 and NO_TIME < signal_times[last] <= times[rows[event]]
        if is_first or (count < most and (exit_rows[last] <= rows[event] or leaving)):
            kept[event], last, count = True, event, count + counts[event]
    return kept
