"""Means over the symbols that are members of the universe at one time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firsttouch.bars import Bars
from firsttouch.compiled import Array, frozen, kernel

# One bad print, or a change of unit, should not move a whole market.
_LARGEST_MOVE = 0.5


@dataclass(frozen=True, eq=False)
class Members:
    """Who is in the universe at each time. A "step" is a position in the bars' calendar."""

    bars: Bars
    given: Array | None
    """One boolean a row of the bars; None if every symbol is a member."""

    @cached_property
    def steps(self) -> Array:
        """The step of each row of the bars."""
        return np.searchsorted(self.bars.calendar, self.bars.timestamps)

    def with_peers(self, rows: Array) -> Array:
        """These rows, and those of all members at the same times, sorted."""
        wanted = np.zeros(len(self.bars.calendar), bool)
        wanted[self.steps[rows]] = True
        chosen = wanted[self.steps] if self.given is None else wanted[self.steps] & self.given
        chosen[rows] = True
        return np.flatnonzero(chosen)

    def means(self, values: Array, rows: Array, fewest: int, limit: float = np.inf) -> Array:
        """Steps × columns: the members' mean of `values`, which has one line for each of `rows`.

        Values count as at most `limit` from zero. The mean of fewer than `fewest` values is NaN.
        """
        sums, counts = np.zeros((2, len(self.bars.calendar), values.shape[1]))
        steps = self.steps[rows] if self.given is None else np.where(self.given[rows], self.steps[rows], -1)
        _add_by_step(frozen(values, np.float32), frozen(steps, np.int64), limit, sums, counts)
        return np.asarray(sums / np.where(counts >= fewest, counts, np.nan))

    def mean_move(self, fewest: int, in_prices: bool) -> Array:
        """For each step, the members' mean move from their close before; 0 where they are too few."""
        with np.errstate(all="ignore"):
            moves = np.diff(self.bars.close if in_prices else np.log(self.bars.close), prepend=np.nan)
        moves[self.bars.starts[:-1]] = np.nan
        limit = np.inf if in_prices else _LARGEST_MOVE
        return np.nan_to_num(self.means(moves[:, None], np.arange(len(moves)), fewest, limit)[:, 0])


@kernel
def _add_by_step(values: Array, steps: Array, limit: float, sums: Array, counts: Array) -> None:
    for row in range(len(steps)):
        if steps[row] >= 0:
            for column in range(values.shape[1]):
                known = abs(values[row, column]) < np.inf
                sums[steps[row], column] += min(max(values[row, column], -limit), limit) if known else 0.0
                counts[steps[row], column] += known
