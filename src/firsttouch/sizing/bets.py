"""The size of a bet, from the probability that it wins."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack, cast, overload

import numpy as np
import polars as pl

from firsttouch.bars.convert import is_table, to_floats, to_polars, to_series
from firsttouch.bars.types import ColumnLike, Series
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, check_choice, check_count, check_positive

SIZE_RULES = ("full", "probability", "linear", "normal", "ecdf", "kelly")


class _Shape(TypedDict, total=False):
    break_even: ColumnLike | float
    steps: int | None
    kelly_fraction: float
    past: ColumnLike | None


@overload
def bet_size(probability: float, rule: str = ..., **shape: Unpack[_Shape]) -> float: ...
@overload
def bet_size(probability: Array | Sequence[Any], rule: str = ..., **shape: Unpack[_Shape]) -> Array: ...
@overload
def bet_size(probability: Series, rule: str = ..., **shape: Unpack[_Shape]) -> Series: ...
def bet_size(
    probability: Any,
    rule: str = "full",
    *,
    break_even: ColumnLike | float = 0.5,
    steps: int | None = None,
    kelly_fraction: float = 0.5,
    past: ColumnLike | None = None,
) -> Any:
    """The share of a full position to take, from 0 to 1. It never reverses a trade.

    A probability p that is missing, or at or below the break-even b, gets 0. Above it:

    - `full`: 1
    - `probability`: p
    - `linear`: (p − b) ÷ (1 − b)
    - `normal`: 2Φ(z) − 1, where z = (p − b) ÷ √(p(1 − p)) (López de Prado, *Advances in Financial Machine
      Learning*, 2018, chapter 10)
    - `ecdf`: the share of the `past` probabilities above b that are at or below p
    - `kelly`: `kelly_fraction` × (p − (1 − p) ÷ odds), at the odds (1 − b) ÷ b that break even at b

    Args:
        probability: The chance of a win: a number, or one value a row.
        rule: One of the rules above.
        break_even: The probability at which a trade earns nothing, mean loss ÷ (mean win + mean loss): a
            number, or one value a row.
        steps: Round to the nearest multiple of 1 ÷ `steps`.
        kelly_fraction: The share of the Kelly bet to take.
        past: For `ecdf`, probabilities from before these.

    Returns:
        A number for a number, a NumPy array for an array or a list, or else the caller's kind of column.

    Example:
        >>> import firsttouch as ft
        >>> ft.bet_size([0.3, 0.6, 0.7, 0.9], "normal").round(3)
        array([0.   , 0.162, 0.337, 0.818])
    """
    check_choice("rule", rule, SIZE_RULES)
    check_positive("kelly_fraction", kelly_fraction)
    chance, even = _chances(probability, "probability"), _chances(break_even, "break_even")
    if np.ndim(cast(Any, break_even)) and len(even) != len(chance):
        raise DataError(
            f"break_even has {len(even):,} values for {len(chance):,} probabilities. Give one, or one a row."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        size = _above_break_even(chance, even, rule, kelly_fraction, past)
    size = np.where(chance > even, np.minimum(size, 1.0), 0.0)
    if steps is not None:
        size = np.floor(size * check_count("steps", steps) + 0.5) / steps
    if np.ndim(probability) == 0:
        return float(size[0])
    if isinstance(probability, np.ndarray | list | tuple):
        return size
    _, caller = to_polars(probability, "probability", ("size",), lone_column="size")
    return caller.column(pl.Series("size", size))


def _above_break_even(chance: Array, even: Array, rule: str, kelly_fraction: float, past: Any) -> Any:
    if rule == "full":
        return 1.0
    if rule == "probability":
        return chance
    if rule == "normal":
        from scipy.special import erf

        return erf((chance - even) / np.sqrt(2 * chance * (1 - chance)))
    if rule == "ecdf":
        if past is None:
            raise SettingError('The rule "ecdf" ranks a probability among earlier ones. Pass those as past.')
        known = _chances(past, "past")
        return ecdf_size(chance, even, np.sort(known[~np.isnan(known)]))
    return (chance - even) / (1 - even) * (kelly_fraction if rule == "kelly" else 1.0)


def ecdf_size(chance: Array, even: Array | float, past: Array) -> Array:
    """Each probability's rank among the sorted `past` ones that are above break-even; 0 if it is not above."""
    below = past.searchsorted(even, "right")
    rank = (past.searchsorted(chance, "right") - below) / np.maximum(len(past) - below, 1)
    return np.where(chance > even, np.where(below < len(past), rank, 1.0), 0.0)


def _chances(values: Any, what: str) -> Array:
    if is_table(values):
        raise DataError(f"{what} is a table. Pass one of its columns.")
    column = (
        np.atleast_1d(np.asarray(values)) if isinstance(values, np.ndarray) or np.isscalar(values) else values
    )
    chances = to_floats(to_series(column, what), what)
    if (outside := (chances < 0) | (chances > 1)).any():
        raise DataError(f"{what} holds {chances[outside.argmax()]:g}, but must lie between 0 and 1.")
    return chances
