"""How well scores and decisions match labels. All are unweighted, and leave out rows with a missing value."""

import numpy as np

from firsttouch.bars.types import ColumnLike
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.stats.samples import as_pair


def auc(labels: ColumnLike, scores: ColumnLike) -> float:
    """The chance that a winner's score is above a loser's, with a tie counted as half.

    Args:
        labels: 1 or true for a winner, 0 or false for a loser.
        scores: Higher for a likelier winner.

    Returns:
        The area under the ROC curve; NaN unless there are both winners and losers.

    Example:
        >>> import firsttouch as ft
        >>> ft.stats.auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        0.75
    """
    truth, values = as_pair(labels, scores, ("labels", "scores"))
    won = _booleans(truth, "labels")
    winners, losers = np.sort(values[won]), np.sort(values[~won])
    beaten = np.searchsorted(losers, winners, "left").sum() + np.searchsorted(losers, winners, "right").sum()
    return _share(int(beaten), 2 * len(winners) * len(losers))


def precision(labels: ColumnLike, accepted: ColumnLike) -> float:
    """The share of accepted trades that won; NaN if none was accepted.

    Example:
        >>> import firsttouch as ft
        >>> ft.stats.precision([1, 0, 1, 1], [True, True, False, False])
        0.5
    """
    hits, _, taken = _counts(labels, accepted)
    return _share(hits, taken)


def recall(labels: ColumnLike, accepted: ColumnLike) -> float:
    """The share of winners that were accepted; NaN if none won.

    Example:
        >>> import firsttouch as ft
        >>> ft.stats.recall([1, 1, 1, 1], [True, False, False, False])
        0.25
    """
    hits, winners, _ = _counts(labels, accepted)
    return _share(hits, winners)


def f1(labels: ColumnLike, accepted: ColumnLike) -> float:
    """The harmonic mean of precision and recall; NaN if no trade won and none was accepted.

    Example:
        >>> import firsttouch as ft
        >>> ft.stats.f1([1, 0, 1, 1], [True, True, False, False])
        0.4
    """
    hits, winners, taken = _counts(labels, accepted)
    return _share(2 * hits, winners + taken)


def _counts(labels: ColumnLike, accepted: ColumnLike) -> tuple[int, int, int]:
    truth, decisions = as_pair(labels, accepted, ("labels", "accepted"))
    won, taken = _booleans(truth, "labels"), _booleans(decisions, "accepted")
    return int((won & taken).sum()), int(won.sum()), int(taken.sum())


def _booleans(values: Array, what: str) -> Array:
    if (other := (values != 0) & (values != 1)).any():
        raise DataError(
            f"{what} holds {values[other.argmax()]:g}, but must hold 0 and 1 only. "
            f"Compare it with a cutoff first, as in {what} > 0."
        )
    return np.asarray(values == 1)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else np.nan
