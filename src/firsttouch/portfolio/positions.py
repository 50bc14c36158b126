"""What the records of a run's positions add up to."""

import numpy as np

from firsttouch.bars.fills import AT_CLOSE, AT_OPEN
from firsttouch.compiled import Array
from firsttouch.portfolio.records import BY_SCALING, BY_SUCCESSOR, BY_TRIM, Books


def entered_positions(books: Books) -> Array:
    """The records of all positions that were entered, in order of entry."""
    ordered = books.positions[: books.account["positions"][0]]
    rows = np.flatnonzero(ordered["entry_step"] >= 0)
    return ordered.take(rows[np.argsort(ordered["entry_step"][rows], kind="stable")])


def open_positions(books: Books) -> Array:
    return books.positions.take(books.book[: books.account["held"][0]])


def units_of(positions: Array) -> Array:
    return np.asarray(positions["quantity"] * positions["multiplier"])


def prices_paid(positions: Array) -> Array:
    return np.asarray(positions["entry_price"] + positions["entry_slip"])


def fees_of(positions: Array) -> Array:
    return np.asarray(positions["entry_fee"] + positions["exit_fee"] + positions["borrowing"])


def gains_of(positions: Array) -> Array:
    last = np.where(
        positions["exit_step"] >= 0, positions["exit_price"] + positions["exit_slip"], positions["close"]
    )
    return np.asarray(units_of(positions) * (last - prices_paid(positions)))


def profits_of(positions: Array) -> Array:
    return np.asarray(gains_of(positions) - fees_of(positions) - positions["funding"])


def win_rate(positions: Array) -> float:
    ordered, trips = _round_trips(positions)
    closed = np.bincount(trips, ordered["exit_step"] < 0) == 0
    return float((np.bincount(trips, profits_of(ordered))[closed] > 0).mean()) if closed.any() else np.nan


def median_bars_held(positions: Array, last_step: int) -> float:
    """The bars in which a position was held, if only for a moment. An open one counts up to the last step."""
    ordered, trips = _round_trips(positions)
    first, last = ordered[np.diff(trips, prepend=-1) > 0], ordered[np.diff(trips, append=len(trips)) > 0]
    left = np.where(last["exit_step"] < 0, last_step, last["exit_step"] - (last["exit_at"] == AT_OPEN))
    bars = left - first["entry_step"] + (first["entry_at"] != AT_CLOSE)
    return float(np.median(bars)) if len(bars) else np.nan


def _round_trips(positions: Array) -> tuple[Array, Array]:
    """The records in order, and a number that they share if one was restarted, trimmed or scaled out.

    Otherwise each step of a trend would be a win.
    """
    left = np.where(positions["exit_step"] < 0, np.inf, positions["exit_step"])
    is_rest = ~np.isin(positions["cause"], (BY_TRIM, BY_SCALING))
    ordered = positions.take(np.lexsort((is_rest, left, positions["entry_step"], positions["symbol"])))
    before, after = ordered[:-1], ordered[1:]
    restarted = (before["cause"] == BY_SUCCESSOR) & (before["exit_step"] == after["entry_step"])
    restarted &= (before["symbol"] == after["symbol"]) & (before["quantity"] * after["quantity"] > 0)
    trips = np.append(0, np.cumsum(~restarted & (before["trade"] != after["trade"])))[: len(ordered)]
    return ordered, trips
