"""Meta-labels: whether each trade was worth taking."""

from typing import cast

import numpy as np
import polars as pl

from firsttouch.bars import to_polars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.types import Series, TableForColumn
from firsttouch.compiled import Array
from firsttouch.errors import SettingError, as_number, check_choice
from firsttouch.labels.engine import BARRIERS, OPEN

# 103 / 100 - 1 is a hair above 0.03 in floating point, and is no return above 3%.
_ROUNDING = 1e-12


def meta_labels(
    trades: TableForColumn[Series],
    *,
    min_return: float = 0.0,
    top: float | None = None,
    barrier: str | None = None,
) -> Series:
    """1 for each trade that was worth taking, 0 for the others, and null where there is no outcome yet.

    These are the targets of a meta-model (López de Prado 2018, section 3.6). Give one of the three rules.

    Args:
        trades: A table from `triple_barrier` or `from_ledger`.
        min_return: 1 where `realized_return` is above this.
        top: 1 for this share of the trades, the best. The cutoff comes from all the trades given, so pass
            training trades only.
        barrier: 1 where the trade ended at this barrier, such as "profit".

    Examples:
        >>> import firsttouch as ft
        >>> trades = ft.triple_barrier([100, 100.5, 101, 100], profit=0.02, horizon=2)
        >>> ft.meta_labels(trades).to_list()
        [1, 0, None, None]
    """
    if (min_return != 0) + (top is not None) + (barrier is not None) > 1:
        raise SettingError("min_return, top and barrier are three rules for one label. Give one of them.")
    needed = ("realized_return",) if barrier is None else ("realized_return", "barrier")
    table, caller = to_polars(trades, "trades", needed)
    require_columns(table, needed, "trades")
    returns = to_floats(table["realized_return"], "realized_return")
    if barrier is None:
        won = beats(returns, return_cutoff(returns, min_return=min_return, top=top))
    else:
        check_choice("barrier", barrier, BARRIERS[:OPEN])
        won = (table["barrier"].cast(pl.String) == barrier).fill_null(False).to_numpy()
    labels = pl.Series("meta_label", won.astype(np.int32))
    return cast(Series, caller.column(labels.set(pl.Series(np.isnan(returns)), None)))


def return_cutoff(returns: Array, *, min_return: float = 0.0, top: float | None = None) -> float:
    """The return that a winner must beat: `min_return`, or the one that the best `top` share is above.

    NaN returns are left out. Trades that tie at the edge of the share, as those that filled at one profit
    barrier do, go together, to whichever side leaves the share nearer `top`.
    """
    if top is None:
        if not np.isfinite(as_number(min_return)):
            raise SettingError(f"min_return is {min_return!r}, but must be a number, such as 0.03 for 3%.")
        return float(min_return)
    if not 0 < as_number(top) < 1:
        raise SettingError(f"top is {top!r}, but must be a share between 0 and 1, such as 0.3.")
    known = returns[~np.isnan(returns)]
    if not len(known):
        return np.inf
    wanted = top * len(known)
    position = len(known) - int(np.ceil(wanted))
    edge = float(np.partition(known, position)[position])
    below = known[known < edge - _ROUNDING]
    above = np.count_nonzero(beats(known, edge))
    if not len(below) or (above and wanted - above < len(known) - len(below) - wanted):
        return edge
    return float(below.max())


def beats(returns: Array, cutoff: float | Array) -> Array:
    """Whether each return is above the cutoff by more than rounding. NaN is not."""
    return returns > cutoff + _ROUNDING
