"""VPIN: how one-sided the latest volume has been."""

import math
from typing import cast

import numpy as np

from firsttouch.bars import Bars
from firsttouch.bars.tape import as_tape
from firsttouch.bars.types import BarsForColumn, Series
from firsttouch.compiled import Array, frozen, kernel, share_out, share_out_symbols
from firsttouch.errors import SettingError, check_choice, check_count, check_positive
from firsttouch.indicators.dispersion import volatility_of

_ROWS_A_BUCKET = {"bulk": 5, "tick": 50}
_MOST_BUCKETS = 10_000
_ROUNDING = 1e-10


def vpin(
    bars: BarsForColumn[Series],
    bucket_size: float | None = None,
    buckets: int = 50,
    *,
    method: str | None = None,
) -> Series:
    """Σ |bought − sold| ÷ Σ volume over the latest full buckets of volume, as known at each row's close.

    A row that overflows a bucket spills into the next. See Easley, López de Prado and O'Hara, "Flow Toxicity
    and Liquidity in a High-Frequency World" (2012).

    Args:
        bars: Bars with a volume, or a tape of trades as `ft.resample` takes it.
        bucket_size: The volume of a bucket. By default each bucket takes, as it opens, the recent mean
            volume of 5 bars (`"bulk"`) or 50 trades (`"tick"`).
        buckets: How many buckets to average over, at most 10,000.
        method: `"bulk"`, the default for bars, counts the share Φ(return ÷ the bar before's volatility) of a
            row's volume as bought. `"tick"`, the default for trades, counts all of it by the `side` column,
            or else by the latest change in price. Trades are told from bars by having `price` for `close`.

    Returns:
        One value from 0 to 1 for each row, in the caller's kind and order; null until the buckets are full.

    Examples:
        >>> import firsttouch as ft
        >>> tape = {"price": [10, 10, 10, 10], "volume": [60, 40, 100, 30], "side": [1, -1, 1, -1]}
        >>> ft.vpin(tape, bucket_size=100, buckets=2).to_list()
        [None, None, 0.6, 0.6]
    """
    if check_count("buckets", buckets) > _MOST_BUCKETS:
        raise SettingError(
            f"buckets is {buckets:,}, but the most is {_MOST_BUCKETS:,}. Raise bucket_size instead."
        )
    if bucket_size is not None:
        check_positive("bucket_size", bucket_size)
    tape = as_tape(bars)
    method = ("tick" if tape.are_ticks else "bulk") if method is None else method
    check_choice("method", method, _ROWS_A_BUCKET)
    panel, volume = tape.panel, tape.volume("VPIN")
    # Each row's net share bought is replaced by its answer.
    values = _bulk_pressure(panel) if method == "bulk" else tape.signs().astype(np.float64)

    def fill(starts: Array) -> None:
        history = np.empty((buckets, 2))
        _fill_buckets(starts, volume, float(bucket_size or 0), _ROWS_A_BUCKET[method], history, values)

    share_out_symbols(fill, panel.starts)
    return cast(Series, panel.column("vpin", values))


def _bulk_pressure(panel: Bars) -> Array:
    volatility, pressure = frozen(volatility_of(panel, method="close")), np.empty(len(panel))
    share_out(lambda *span: _net_shares(panel.close, volatility, pressure, *span), len(panel))
    pressure[panel.starts[:-1]] = np.nan
    return pressure


@kernel
def _net_shares(close: Array, volatility: Array, pressure: Array, first: int, end_row: int) -> None:
    """2 Φ(z) − 1, or NaN while there is no volatility."""
    for row in range(max(first, 1), end_row):
        move, scale = close[row] / close[row - 1] - 1, volatility[row - 1] * math.sqrt(2)
        pressure[row] = 0.0 if move == 0 and scale == 0 else math.erf(move / scale)


@kernel
def _fill_buckets(
    starts: Array, volume: Array, fixed: float, rows_a_bucket: int, history: Array, values: Array
) -> None:
    """`history` is a ring of the running totals of imbalance and volume before each of the latest buckets."""
    buckets = len(history)
    memory = rows_a_bucket * buckets
    for symbol in range(len(starts) - 1):
        first, full, place, latest = starts[symbol], 0, 0, np.nan
        size = room = net = imbalance = total = mean = 0.0
        for row in range(first, starts[symbol + 1]):
            at, seen = np.uint64(row), row - first
            left, pressure = volume[at], values[at]
            wanted = fixed if fixed > 0 else mean * rows_a_bucket * (seen >= rows_a_bucket)
            if fixed == 0:
                mean += (left - mean) * (1 / min(seen + 1, memory))
            if size == 0:
                size = room = wanted
            if size > 0 and not np.isnan(pressure):
                while left >= room - _ROUNDING * size:
                    history[place, 0], history[place, 1] = imbalance, total
                    imbalance, total = imbalance + abs(net + room * pressure), total + size
                    full, place = full + 1, place + 1 if place + 1 < buckets else 0
                    if full >= buckets:
                        latest = min((imbalance - history[place, 0]) / (total - history[place, 1]), 1.0)
                    left, net = max(left - room, 0.0), 0.0
                    size = room = wanted if wanted > 0 else size
                    # Of the buckets that one huge row fills, only the latest count.
                    if left > (buckets + 1) * size:
                        left = buckets * size + left % size
                room, net = room - left, net + left * pressure
            else:
                size = 0.0
            values[at] = latest
