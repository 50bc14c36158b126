"""Purged k-fold and walk-forward splits."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from sklearn.model_selection import BaseCrossValidator

from firsttouch.bars.types import TableLike
from firsttouch.compiled import Array
from firsttouch.cv.timeline import Length, Timeline
from firsttouch.errors import SettingError, check_count


class TradeSplitter(BaseCrossValidator):  # type: ignore[misc]
    """What the splitters share: they know their trades, and `X` only has to match them row for row."""

    n_splits: int
    _shown: tuple[str, ...] = ("n_splits", "embargo")

    def __init__(self, trades: TableLike, groups: int, embargo: Length) -> None:
        self.embargo = embargo
        self._timeline = Timeline(trades, groups)
        self._embargo = self._timeline.stretch(embargo, "embargo")

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)
        return f"{type(self).__name__}(<{self._timeline.length:,} trades>, {settings})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        return self.n_splits

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """The training and the test rows of each split, as ascending row numbers."""
        for what, data in (("X", X), ("y", y)):
            if data is not None:
                self._timeline.check_rows(data, what)
        for number, (train, test) in enumerate(self._masks()):
            if not train.any():
                warnings.warn(
                    f"Split {number} has no trade left to train on. An open trade purges all that follow "
                    "it: drop open trades, shorten the embargo, or change the number of splits.",
                    stacklevel=2,
                )
            yield self._timeline.row_numbers(train), self._timeline.row_numbers(test)

    @abstractmethod
    def _masks(self) -> Iterator[tuple[Array, Array]]:
        """The training and the test trades of each split."""


class PurgedKFold(TradeSplitter):
    """K folds in order of time, each trained on the trades that never meet one of its own.

    Folds cut across all symbols, have about as many trades each, and never divide one time. An open trade
    lasts for ever, and a skipped row is in no fold. See López de Prado, *Advances in Financial Machine
    Learning* (2018), section 7.4.

    Args:
        trades: A table with `time` and `exit_time`, one row for each row of `X`, in any order.
        n_splits: The number of folds.
        embargo: Also drop the trades that begin this soon after a fold's last exit: a number of bars
            (distinct values of `time`), a share of those below 1, or a duration such as `"5d"`.

    Examples:
        >>> import firsttouch as ft
        >>> trades = {"time": [0, 1, 2, 3, 4, 5], "exit_time": [1, 2, 3, 4, 5, 6]}
        >>> [(train.tolist(), test.tolist()) for train, test in ft.PurgedKFold(trades, 3).split()]
        [([3, 4, 5], [0, 1]), ([0, 5], [2, 3]), ([0, 1, 2], [4, 5])]
    """

    def __init__(self, trades: TableLike, n_splits: int = 5, embargo: Length = 0) -> None:
        self.n_splits = check_count("n_splits", n_splits, 2)
        super().__init__(trades, self.n_splits, embargo)

    def _masks(self) -> Iterator[tuple[Array, Array]]:
        for group in range(self.n_splits):
            test, train = self._timeline.masks(group, self._embargo)
            yield train, test


class WalkForward(TradeSplitter):
    """Folds in order of time, each trained only on trades that had closed before it began.

    The trades are cut into `n_splits + 1` groups as in `PurgedKFold`, and the first only trains.

    Args:
        trades: A table with `time` and `exit_time`, one row for each row of `X`, in any order.
        n_splits: The number of folds.
        embargo: A gap before each fold, in which no training trade may still be open: a number of bars
            (distinct values of `time`), a share of those below 1, or a duration such as `"5d"`.
        window: Train only on trades that began this long before the gap at most, given in the same way.
            The default is all the past. A short window is biased towards trades that close quickly.

    Examples:
        >>> import firsttouch as ft
        >>> trades = {"time": [0, 1, 2, 3, 4, 5], "exit_time": [1, 2, 3, 4, 5, 6]}
        >>> [(train.tolist(), test.tolist()) for train, test in ft.WalkForward(trades, 2).split()]
        [([0], [2, 3]), ([0, 1, 2], [4, 5])]
    """

    _shown = ("n_splits", "embargo", "window")

    def __init__(
        self, trades: TableLike, n_splits: int = 5, embargo: Length = 0, window: Length | None = None
    ) -> None:
        self.n_splits, self.window = check_count("n_splits", n_splits), window
        super().__init__(trades, self.n_splits + 1, embargo)
        self._window = self._timeline.stretch(window, "window")
        if window is not None and not (self._window.bars or self._window.timestamps):
            raise SettingError(f"window is {window!r}, which holds no bar. Lengthen it, or leave it out.")

    def _masks(self) -> Iterator[tuple[Array, Array]]:
        timeline = self._timeline
        for group in range(1, self.n_splits + 1):
            gap = timeline.before(int(timeline.firsts[group]), self._embargo)
            train = timeline.end < gap
            if self.window is not None:
                train &= timeline.begin >= timeline.before(gap, self._window)
            yield train, timeline.members(group)
