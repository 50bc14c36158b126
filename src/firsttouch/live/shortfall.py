"""Whether a filter does worse live than it did in its test.

Its gain is the mean return of the signals that it accepted less that of those it rejected. A live record holds only
the trades that have closed, and losers often close first. So each tested trade is weighted by the chance that it
would have closed within as many bars as the strategy has been live.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from firsttouch.compiled import Array

ALARM = 2.8
"""In standard errors. A single look would need 1.64, but a user looks every day."""
FEWEST = 10
"""Closed trades of each kind, accepted and rejected."""

_TAIL = 0.01
_EARLY = 40  # bars


class ClosedTrades(NamedTuple):
    """Closed trades. A step is a position among the bars' distinct times."""

    signalled: Array
    closed: Array
    returns: Array
    accepted: Array

    def where(self, kept: Array) -> "ClosedTrades":
        return ClosedTrades(*(column[kept] for column in self))

    @property
    def is_enough(self) -> bool:
        return bool(min(self.accepted.sum(), (~self.accepted).sum()) >= FEWEST)


@dataclass(frozen=True)
class Look:
    """The live gain at one close, beside the tested one."""

    gain: float
    expected: float
    margin: float
    """A gain that is lower than expected by more than this raises the alarm."""

    @property
    def is_worse(self) -> bool:
        return self.gain < self.expected - self.margin


def without_extremes(tested: ClosedTrades, live: ClosedTrades) -> tuple[ClosedTrades, ClosedTrades]:
    """Both with their returns held between the test's 1st and 99th percentile, so that no single trade decides."""
    if not len(tested.returns):
        return tested, live
    low, high = np.quantile(tested.returns, (_TAIL, 1 - _TAIL))
    return tested._replace(returns=tested.returns.clip(low, high)), live._replace(
        returns=live.returns.clip(low, high)
    )


def look(tested: ClosedTrades, live: ClosedTrades, first: int, step: int) -> Look | None:
    """At a step, for a strategy that went live at the step `first`. None while there are too few trades."""
    span = step - first + 1
    live, tested = live.where(live.closed <= step), tested.where(tested.closed - tested.signalled < span)
    if not (live.is_enough and tested.is_enough):
        return None
    lengths = tested.closed - tested.signalled
    weights = 1 - lengths / span
    overlap = 2 * int(np.average(lengths, weights=weights)) + 1
    expected, tested_variance, tested_count = _gain(tested, weights, overlap)
    gain, own_variance, count = _gain(live, np.ones(len(live.returns)), overlap)
    # A few live trades tell little of their own variance, but a wilder market shows only in them.
    variance = max(own_variance, tested_variance * tested_count / count) + tested_variance
    # At first all trades share one move of the market, and the gain is far from normal.
    caution = 1 + max(_EARLY, overlap) / span
    return Look(gain, expected, ALARM * float(np.sqrt(variance * caution)))


def _gain(trades: ClosedTrades, weights: Array, overlap: int) -> tuple[float, float, float]:
    """The gain, its variance, and the number of trades that it is worth.

    Trades that close within `overlap` steps of each other are not independent (Newey and West, 1987).
    """
    kind = trades.accepted.astype(np.int64)
    totals = np.bincount(kind, weights)
    means = np.bincount(kind, weights * trades.returns) / totals
    shares = weights / totals[kind]
    errors = np.bincount(
        trades.closed - trades.closed.min(), (2 * kind - 1) * shares * (trades.returns - means[kind])
    )
    variance = np.square(np.convolve(errors, np.ones(overlap))).sum() / overlap
    return float(means[1] - means[0]), float(variance), float(1 / np.square(shares).sum())
