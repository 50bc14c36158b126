"""Fixed-horizon labels, which look at where the price ended and not at its path."""

from datetime import timedelta
from typing import Any, Literal, cast

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.names import ENTRY_COLUMNS
from firsttouch.bars.types import BarsFor, ColumnLike, Frame, TableLike
from firsttouch.errors import SettingError, as_number, check_choice
from firsttouch.events.placing import Events
from firsttouch.labels.engine import FOREVER
from firsttouch.labels.labelling import prepare_labelling, price_panel
from firsttouch.labels.meta import beats
from firsttouch.labels.table import trades_table
from firsttouch.labels.widths import event_horizons, event_widths, is_single


def fixed_horizon(
    bars: BarsFor[Frame],
    events: TableLike | ColumnLike | None = None,
    *,
    horizon: int | str | timedelta | ColumnLike = 1,
    threshold: float | ColumnLike = 0.0,
    entry: Literal["close", "next"] | None = None,
    unit: Literal["return", "price"] = "return",
    adjust: bool = True,
) -> Frame:
    """Label each event by its return over a fixed horizon, whatever the path did on the way.

    The label is +1 above `threshold`, −1 below −`threshold`, and 0 between (López de Prado 2018, section
    3.2). The other arguments and the columns are those of `triple_barrier`, so the two compare row by row.

    Args:
        threshold: A number, or one value a bar. An event whose own value is missing or zero is `skipped`.

    Examples:
        >>> import firsttouch as ft
        >>> ft.fixed_horizon([100, 103, 103.5, 99], horizon=1, threshold=0.01)["label"].to_list()
        [1, 0, -1, None]
    """
    if horizon is None:
        raise SettingError("horizon is None. Give a number of bars or a duration.")
    check_choice("unit", unit, ("return", "price"))
    labelling = prepare_labelling(price_panel(bars, unit, adjust), events, entry, unit)
    if orders := sorted(labelling.events.own.keys() & ENTRY_COLUMNS):
        raise SettingError(f"fixed_horizon enters at the market. Drop {orders[0]}, or use triple_barrier.")
    thresholds = _thresholds(threshold, labelling.panel, labelling.events)
    # An infinite barrier is never touched, and a missing one skips the event.
    no_barrier = np.full(1, np.inf)
    profit = no_barrier if is_single(threshold) else np.where(thresholds > 0, np.inf, np.nan)
    horizons = event_horizons(horizon, labelling.panel, labelling.events)
    outcomes = labelling.follow(profit, no_barrier, no_barrier, horizons)
    outcomes.label[:] = beats(outcomes.realized_return, thresholds)
    outcomes.label[:] -= beats(-outcomes.realized_return, thresholds)
    limited = np.full(len(labelling.events), horizons < FOREVER)
    return cast(Frame, trades_table(labelling.panel, labelling.events, outcomes, has_horizon=limited))


def _thresholds(threshold: Any, panel: Bars, events: Events) -> Any:
    if not is_single(threshold):
        return event_widths("threshold", threshold, panel, events)
    if not as_number(threshold) >= 0:
        raise SettingError(f"threshold is {threshold!r}, but must be 0 or more, such as 0.01 for 1%.")
    return float(threshold)
