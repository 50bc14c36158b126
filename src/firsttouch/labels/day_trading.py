"""What sessions ask of trades: no entry after the last bar, an exit at its close, and only so many trades."""

import numpy as np

from firsttouch.bars.sessions import Sessions
from firsttouch.compiled import Array, frozen, kernel
from firsttouch.errors import check_count
from firsttouch.labels.engine import NO_TIME, OPEN, SKIPPED, Outcomes
from firsttouch.labels.labelling import Labelling


def within_sessions(labelling: Labelling, sessions: Sessions, horizons: Array, flat_at_close: bool) -> Array:
    """The events' horizons, with 0 for those that cannot enter in their own session."""
    panel, rows, waits = labelling.panel, labelling.rows, labelling.waits
    left, entry_rows = sessions.bars_left[rows], rows + labelling.rules.enter_next
    if len(waits):
        # The bars that have not come yet may all trade.
        to_come = panel.starts[1:][panel.codes[rows]]
        entry_rows = np.minimum(entry_rows + waits.take(entry_rows, mode="clip"), to_come)
    enters = sessions.inside[rows] & (entry_rows <= rows + left)
    return frozen((np.minimum(horizons, left) if flat_at_close else horizons) * enters, np.int64)


def first_trades(labelling: Labelling, sessions: Sessions, outcomes: Outcomes, most: int) -> Array:
    """Whether each event is among the first `most` trades, one after another, of its symbol's session."""
    rows, timestamps, most = labelling.rows, labelling.panel.timestamps, check_count("session_trades", most)
    over_at = np.where(outcomes.barrier == OPEN, len(timestamps), rows + outcomes.bars_held)
    told_at = outcomes.exit_signal_time if len(outcomes.exit_signal_time) else np.full(len(rows), NO_TIME)
    order = np.argsort(rows, kind="stable")
    order = order[outcomes.barrier[order] != SKIPPED]
    kept = np.zeros(len(rows), bool)
    _keep_first(order, rows, rows + sessions.bars_left[rows], over_at, told_at, timestamps, most, kept)
    return kept


@kernel
def _keep_first(
    order: Array,
    rows: Array,
    session_ends: Array,
    over_at: Array,
    told_at: Array,
    timestamps: Array,
    most: int,
    kept: Array,
) -> None:
    last, count = -1, 0
    for event in order:
        row = rows[event]
        if last < 0 or session_ends[event] != session_ends[last]:
            count = 0
        # A trade that has had its exit signal makes room for a reversal at the same open.
        if count == 0 or (
            count < most and (over_at[last] <= row or NO_TIME < told_at[last] <= timestamps[row])
        ):
            kept[event], last, count = True, event, count + 1
