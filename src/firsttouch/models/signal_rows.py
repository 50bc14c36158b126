"""A table of signals as a model takes it: its features, and each row's side."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from firsttouch.bars import to_series
from firsttouch.bars.sides import as_sides
from firsttouch.compiled import Array
from firsttouch.errors import DataError
from firsttouch.features import KEYS


def split_keys(rows: Any, side: Any) -> tuple[Any, Array | None]:
    """The rows without the columns that only name a signal, and their sides: the given ones, or their own."""
    table = nw.from_native(rows, eager_only=True, pass_through=True) if hasattr(rows, "columns") else None
    if isinstance(table, nw.DataFrame) and (keys := [name for name in KEYS if name in table.columns]):
        side = table["side"].to_native() if side is None and "side" in keys else side
        rows = table.drop(keys).to_native()
    if side is None or (type(side) is np.ndarray and side.dtype == np.float32):
        return rows, side
    column = to_series([side] if np.isscalar(side) else side, "side")
    return rows, as_sides(column, "side").fill_null(0).to_numpy().astype(np.float32)


def with_side(values: Array, side: Array | None, directional: Array) -> Array:
    """The values, the side, and each directional feature times the side, so one line serves longs and shorts."""
    if side is None or len(side) not in (1, len(values)):
        raise DataError(
            "The filter learned from longs and shorts, so it needs each row's side. Give a table with a side "
            "column, or pass side=1, side=-1 or one value a row."
        )
    sides = np.broadcast_to(side[:, None], (len(values), 1))
    return np.hstack([values, sides, values[:, directional] * sides])


def names_with_side(names: Sequence[str], directional: Array) -> tuple[str, ...]:
    """The names of the columns of `with_side`."""
    return (
        *names,
        "side",
        *(f"{name}_x_side" for name, flag in zip(names, directional, strict=True) if flag),
    )
