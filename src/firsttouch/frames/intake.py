"""Turning a user's bars into a Panel: ordering, checking and adjusting them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import Array, by_column, frozen, kernel, share_out
from firsttouch.errors import DataError
from firsttouch.frames.door import to_floats, to_polars
from firsttouch.frames.grouping import group_rows, order_in_time
from firsttouch.frames.names import BAR_COLUMNS, PRICES
from firsttouch.frames.panel import Panel
from firsttouch.frames.times import as_times, from_ticks, to_ticks

_FLOAT32_ROUNDING = 2 * float(np.finfo(np.float32).eps)
_POSITIVE = "Returns need positive prices; mend or drop that bar."


def as_panel(
    bars: Any,
    *,
    adjust: bool = True,
    by_name: bool = False,
    positive: bool | str = True,
    columns: tuple[str, ...] = BAR_COLUMNS,
) -> Panel:
    """Check bars of any kind and put them in order. A Panel passes through untouched.

    `by_name` sorts the symbols, for results that must not depend on the order of the rows. `positive` refuses
    prices at or below zero; as text, it is the way out that the error gives. `columns` names those that the
    caller reads, where that saves work. A table of trades may have `price` for `close`.
    """
    if isinstance(bars, Panel):
        return bars
    frame, origin = to_polars(bars, "bars", (*columns, "price"), lone_column="close")
    if "close" not in frame.columns:
        if "price" not in frame.columns and "adj_close" not in frame.columns:
            raise DataError("The bars have no close column. Name the closing prices close.")
        frame = frame.rename({"price" if "price" in frame.columns else "adj_close": "close"})
    input_length, rows = len(frame), None
    close = to_floats(frame["close"], "close")
    lowest, highest = _extent(close)
    if np.isnan(lowest):
        rows = np.flatnonzero(~np.isnan(close))
        frame = frame[rows]
    if frame.is_empty():
        raise DataError("There are no bars: no row has a close.")
    time, symbols, starts, order = _arrange(frame, by_name, rows)
    if order is not None:
        rows = order if rows is None else rows[order]

    def arranged(name: str) -> Array:
        values = to_floats(frame[name], name)
        return frozen(values if order is None else values.take(order))

    names = [name for name in BAR_COLUMNS[2:] if name in frame.columns]
    numbers = by_column(arranged, names, 0 if order is None else len(order))
    numbers = {name: values for name, values in numbers.items() if not _all_missing(values)}
    adjusted_close = numbers.pop("adj_close", None)
    stored_short = any(frame[name].dtype == pl.Float32 for name in names if name in PRICES)
    panel = Panel(
        time,
        symbols,
        starts,
        **numbers,
        timed="time" in frame.columns,
        rounding=_FLOAT32_ROUNDING if stored_short else Panel.rounding,
        origin=origin,
        input_rows=rows,
        input_length=input_length,
    )
    if panel.open is None and (panel.high is None) != (panel.low is None):
        panel = replace(panel, high=None, low=None)
    sound_closes = lowest > (0 if positive else -np.inf) and highest < np.inf
    if panel.open is not None or panel.high is not None or not sound_closes:
        panel = _checked(panel, _POSITIVE if positive is True else positive or None)
    return _adjusted(panel, adjusted_close) if adjust and adjusted_close is not None else panel


def _extent(values: Array) -> tuple[float, float]:
    """The lowest and the highest value; NaN if one is missing."""

    def of_part(first: int, stop: int) -> tuple[float, float]:
        return values[first:stop].min(initial=np.inf), values[first:stop].max(initial=-np.inf)

    parts = np.array(share_out(of_part, len(values), 1_000_000))
    return parts[:, 0].min(), parts[:, 1].max()


def _all_missing(values: Array) -> bool:
    return bool(np.isnan(values[0]) and np.isnan(values).all())


def _arrange(
    frame: pl.DataFrame, by_name: bool, input_rows: Array | None
) -> tuple[pl.Series, pl.Series | None, Array, Array | None]:
    """The times in order, the distinct symbols, their starts, and the order itself if rows had to move."""
    for name in ("time", "symbol"):
        if name in frame.columns and frame[name].has_nulls():
            row = frame[name].is_null().arg_max() or 0
            row = row if input_rows is None else int(input_rows[row])
            raise DataError(f"Row {row} of the bars has a close but no {name}. Fill it in or drop the row.")
    symbols, starts, order = None, frozen([0, len(frame)], np.int64), None
    if "symbol" in frame.columns:
        symbols, starts, order = group_rows(frame["symbol"], by_name=by_name)
    if "time" not in frame.columns:
        numbers = np.arange(len(frame)) if input_rows is None or symbols is not None else input_rows
        if symbols is not None:
            numbers -= np.repeat(starts[:-1], np.diff(starts))
        return pl.Series("time", numbers), symbols, starts, order
    time = as_times(frame["time"], "The bars' time")
    ticks = to_ticks(time) if order is None else to_ticks(time).take(order)
    within = order_in_time(ticks, starts)
    if within is not None:
        ticks, order = ticks.take(within), within if order is None else order.take(within)
    return time if order is None else from_ticks(ticks, time.dtype).alias("time"), symbols, starts, order


def _checked(panel: Panel, positive: str | None) -> Panel:
    """Refuse impossible prices, and mend the harmless flaws: a missing open, a close outside the range."""
    floor = 0.0 if positive else -np.inf
    opens, high, low, close = (
        panel.close if (own := getattr(panel, name)) is None else own for name in PRICES
    )

    def is_sound(first: int, stop: int) -> bool:
        return _sound(opens[first:stop], high[first:stop], low[first:stop], close[first:stop], floor)

    whole = panel.high is not None and panel.low is not None
    closes_only = panel.open is None and not whole
    if (whole or closes_only) and all(share_out(is_sound, len(panel), 250_000)):
        return panel
    for name in reversed(PRICES):
        values = getattr(panel, name)
        if values is not None and (bad := (values <= floor) | np.isinf(values)).any():
            who, when = panel.describe(int(bad.argmax()))
            value = values[bad.argmax()]
            way_out = "Mend or drop that bar." if np.isinf(value) else positive
            raise DataError(
                f"{who} has {'an' if name == 'open' else 'a'} {name} of {value:g} {when}. {way_out}"
            )
    if whole and (crossed := high < low).any():
        row = int(crossed.argmax())
        who, when = panel.describe(row)
        raise DataError(
            f"{who} has a high of {high[row]:g} below its low of {low[row]:g} {when}. Mend or drop that bar."
        )
    high, low = np.fmax(np.fmax(high, close), opens), np.fmin(np.fmin(low, close), opens)
    if panel.open is not None:
        last_close = np.roll(close, 1)
        last_close[panel.starts[:-1]] = close[panel.starts[:-1]]
        panel = replace(panel, open=frozen(np.where(np.isnan(opens), np.clip(last_close, low, high), opens)))
    return replace(panel, high=frozen(high), low=frozen(low))


@kernel
def _sound(opens: Array, high: Array, low: Array, close: Array, floor: float) -> bool:
    sound = True
    for row in range(len(close)):
        sound &= (floor < low[row]) & (low[row] <= opens[row]) & (opens[row] <= high[row])
        sound &= (low[row] <= close[row]) & (close[row] <= high[row]) & (high[row] < np.inf)
    return sound


def _adjusted(panel: Panel, adjusted_close: Array) -> Panel:
    """Scale every price to the adjusted close. A row that lacks one takes its neighbour's scale."""
    with np.errstate(all="ignore"):
        scale = adjusted_close / panel.close
    if (bad := (scale <= 0) | np.isinf(scale)).any():
        who, when = panel.describe(int(bad.argmax()))
        raise DataError(
            f"{who} has an adj_close of {adjusted_close[bad.argmax()]:g} {when}. "
            "Mend that bar, or leave the prices as they are with adjust=False."
        )
    if (missing := np.isnan(scale)).any():
        known = pl.DataFrame({"scale": scale, "code": panel.codes}, nan_to_null=True)
        filled = pl.col("scale").forward_fill().backward_fill().over("code").fill_null(1.0)
        scale = known.select(filled).to_series().to_numpy()
        adjusted_close = np.where(missing, panel.close * scale, adjusted_close)

    def scaled(values: Array | None) -> Array | None:
        # Dividing first keeps a price that equals the close equal to it, and the order of a bar's prices.
        return None if values is None else frozen(values / panel.close * adjusted_close)

    return replace(
        panel,
        open=scaled(panel.open),
        high=scaled(panel.high),
        low=scaled(panel.low),
        close=frozen(adjusted_close),
        raw_close=panel.close if panel.raw_close is None else panel.raw_close,
    )
