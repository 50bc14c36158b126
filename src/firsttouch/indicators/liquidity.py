"""How much of a symbol changes hands."""

import numpy as np

from firsttouch.bars import as_bars
from firsttouch.bars.types import BarsLike
from firsttouch.compiled import Array
from firsttouch.indicators.averages import rolling_mean

_PERIOD = 20


def traded_value(bars: BarsLike) -> Array:
    """The 20-bar mean of close × volume: the portfolio's default rank.

    The close is the one before dividend adjustment, since the adjusted one carries later dividends. In a
    symbol's first 19 bars the mean is of the bars so far. A missing volume counts as nothing traded.

    Args:
        bars: Bars of any kind.

    Returns:
        An array with one value for each row of the bars, in their order; zeros if they have no volume.

    Examples:
        >>> import firsttouch as ft
        >>> ft.indicators.traded_value({"close": [10, 20], "volume": [1, 2]}).tolist()
        [10.0, 25.0]
    """
    panel = as_bars(bars, positive=False)
    if panel.volume is None:
        return np.zeros(panel.input_length or len(panel))
    value = panel.traded_close * panel.volume
    value[~np.isfinite(value)] = 0.0
    means = rolling_mean(np.abs(value, out=value), panel.starts, _PERIOD, from_start=True)
    return means if panel.input_rows is None else np.nan_to_num(panel.in_input_order(means), copy=False)
