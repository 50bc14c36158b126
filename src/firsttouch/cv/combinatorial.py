"""Combinatorial purged cross-validation, and the backtest paths through its splits."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from firsttouch.bars.types import TableLike
from firsttouch.compiled import Array
from firsttouch.cv.splitters import TradeSplitter
from firsttouch.cv.timeline import Length
from firsttouch.errors import DataError, SettingError, check_count

_MOST_SPLITS = 100_000


class CombinatorialPurgedCV(TradeSplitter):
    """Every choice of `n_test_groups` among `n_groups` runs of time as a test set, each group purged alone.

    That makes C(N, k) splits, at most 100,000, whose tests join into C(N − 1, k − 1) paths that each cover
    every trade once. See López de Prado, *Advances in Financial Machine Learning* (2018), section 12.4.

    Args:
        trades: A table with `time` and `exit_time`, one row for each row of `X`, in any order.
        n_groups: The number of groups, N, cut as in `PurgedKFold`.
        n_test_groups: The groups tested in each split, k.
        embargo: Also drop the trades that begin this soon after a test group's last exit: a number of bars
            (distinct values of `time`), a share of those below 1, or a duration such as `"5d"`.

    Examples:
        >>> import firsttouch as ft
        >>> cv = ft.CombinatorialPurgedCV({"time": range(12), "exit_time": range(12)}, 6, 2, embargo=1)
        >>> cv.n_splits, cv.n_paths
        (15, 5)
        >>> [rows.tolist() for rows in list(cv.split())[7]]
        [[0, 1, 5, 6, 7, 11], [2, 3, 8, 9]]
    """

    _shown = ("n_groups", "n_test_groups", "embargo")

    def __init__(
        self, trades: TableLike, n_groups: int = 6, n_test_groups: int = 2, embargo: Length = 0
    ) -> None:
        self.n_groups = check_count("n_groups", n_groups, 2)
        self.n_test_groups = check_count("n_test_groups", n_test_groups)
        if self.n_test_groups >= self.n_groups:
            raise SettingError(
                f"n_test_groups is {n_test_groups}, which leaves no group to train on. Lower it."
            )
        super().__init__(trades, self.n_groups, embargo)
        self.n_splits = math.comb(self.n_groups, self.n_test_groups)
        if self.n_splits > _MOST_SPLITS:
            raise SettingError(
                f"Testing {n_test_groups} of {n_groups} groups makes more than {_MOST_SPLITS:,} splits. "
                "Use fewer groups."
            )
        self.n_paths = math.comb(self.n_groups - 1, self.n_test_groups - 1)

    @property
    def test_groups(self) -> Array:
        """The groups that each split tests: one row a split."""
        return np.array(list(combinations(range(self.n_groups), self.n_test_groups)))

    @property
    def paths(self) -> Array:
        """The split that each path takes each group from: one row a path, one column a group."""
        by_group = np.argsort(self.test_groups, axis=None, kind="stable") // self.n_test_groups
        return by_group.reshape(self.n_groups, self.n_paths).T

    def backtest_paths(self, predictions: Iterable[ArrayLike]) -> Array:
        """Join the splits' predictions into whole out-of-sample histories.

        Args:
            predictions: For each split in order, one number (or one row of numbers) for each test row.

        Returns:
            An array with one row a path and one column a row of the trades; NaN for skipped rows.
        """
        answers = [np.asarray(values, dtype=np.float64) for values in predictions]
        if len(answers) != self.n_splits:
            raise DataError(f"There are predictions for {len(answers):,} splits, not all {self.n_splits:,}.")
        timeline = self._timeline
        members = [timeline.row_numbers(timeline.members(group)) for group in range(self.n_groups)]
        joined = np.full((self.n_paths, timeline.length, *answers[0].shape[1:]), np.nan)
        used = [0] * self.n_groups
        for split, (groups, values) in enumerate(zip(self.test_groups, answers, strict=True)):
            test = np.sort(np.concatenate([members[group] for group in groups]), kind="stable")
            if values.shape != (len(test), *joined.shape[2:]):
                raise DataError(
                    f"Split {split} tests {len(test):,} rows, but its predictions have the shape "
                    f"{values.shape}. Give one for each test row."
                )
            for group in groups:
                joined[used[group], members[group]] = values[np.searchsorted(test, members[group])]
                used[group] += 1
        return joined

    def _masks(self) -> Iterator[tuple[Array, Array]]:
        masks = [self._timeline.masks(group, self._embargo) for group in range(self.n_groups)]
        for chosen in combinations(masks, self.n_test_groups):
            tests, trains = zip(*chosen, strict=True)
            yield reduce(np.logical_and, trains), reduce(np.logical_or, tests)
