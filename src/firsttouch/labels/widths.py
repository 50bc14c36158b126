"""Barrier settings in all their forms, as the arrays that the engine reads."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.columns import filled
from firsttouch.bars.convert import to_floats
from firsttouch.bars.price_levels import refuse_price_levels
from firsttouch.bars.times import (
    are_dates,
    holds_durations,
    in_zone,
    is_duration,
    nanoseconds,
    resolution_of,
    show_time,
    to_timestamps,
    wall_clock,
    zone_of,
)
from firsttouch.compiled import Array, frozen
from firsttouch.errors import DataError, SettingError, as_number, check_choice
from firsttouch.events.placing import Events
from firsttouch.indicators.by_symbol import check_period
from firsttouch.indicators.dispersion import volatility_of
from firsttouch.indicators.ranges import atr_of
from firsttouch.labels.engine import FOREVER

UNITS = ("return", "price", "atr", "volatility")
IN_PRICE = ("price", "atr")
"""The units whose widths are distances in price."""
_ENOUGH_TO_TELL = 20


def is_single(value: Any) -> bool:
    """Whether `value` is one setting for all bars."""
    return isinstance(value, str) or not hasattr(value, "__len__")


def is_session(horizon: Any) -> bool:
    """Whether a horizon is the session's close."""
    return isinstance(horizon, str) and horizon.strip().lower() == "session"


def unit_sizes(panel: Bars, unit: str, period: int | None, rows: Array | None) -> Array | None:
    """One average true range, or one volatility, on some rows or on all; None for the other units."""
    if unit not in ("atr", "volatility"):
        if period is not None:
            raise SettingError('unit_period belongs to unit="atr" or "volatility". Set one, or drop it.')
        return None
    measure, usual = (atr_of, 14) if unit == "atr" else (volatility_of, 20)
    sizes = measure(panel, usual if period is None else check_period("unit_period", period, 2))
    return sizes if rows is None else sizes[rows]


def in_unit(widths: Array, sizes: Array | None) -> Array:
    """Widths times the `sizes` of their unit. No barrier stays none, even while the size is not known."""
    if sizes is None or np.isinf(widths).all():
        return widths
    return widths * np.where(np.isinf(widths), 1.0, sizes)


def event_widths(name: str, width: Any, panel: Bars, events: Events) -> Array:
    """One width for each event, or one for all. Infinity switches the barrier off."""
    if name not in events.own and is_single(width):
        if width is None:
            return frozen([np.inf])
        if not as_number(width) > 0:
            raise SettingError(
                f"{name} is {width!r}, but must be a positive distance from the entry, such as 0.02 for 2%, "
                "for longs and shorts alike. None switches it off."
            )
        return frozen([float(width)])
    widths = _not_negative(name, to_floats(_per_event(name, width, panel, events), name), events)
    if len(widths) >= _ENOUGH_TO_TELL:
        refuse_price_levels(panel, events.rows, widths, name)
    return frozen(widths)


def event_horizons(horizon: Any, panel: Bars, events: Events) -> Array:
    """The bars from each event to its vertical barrier, or one count for all; 0 where it is missing."""
    if "horizon" in events.own or not is_single(horizon):
        column = _per_event("horizon", horizon, panel, events)
        if column.dtype == pl.String and holds_durations(column):
            texts = column.unique().drop_nulls()
            spans = {text: nanoseconds(text, "horizon") for text in texts}
            lengths = column.replace_strict(spans, default=0, return_dtype=pl.Int64).to_numpy()
            return _bars_until(lengths, all(map(_in_days, texts)), panel, events)
        if column.dtype == pl.Duration:
            lengths = filled(column.dt.total_nanoseconds(), 0)
            return _bars_until(_not_negative("horizon", lengths, events), False, panel, events)
        if column.dtype.is_temporal():
            raise DataError(
                "horizon holds times. Give counts of bars, or durations: subtract each event's time."
            )
        counts = np.minimum(np.nan_to_num(to_floats(column, "horizon")), FOREVER)
        if (broken := _not_negative("horizon", counts, events) != np.floor(counts)).any():
            raise DataError(f"horizon holds {counts[broken.argmax()]:g}. Round it to a whole number of bars.")
        return frozen(counts, np.int64)
    if horizon is None or (isinstance(horizon, float) and horizon == np.inf):
        return frozen([FOREVER], np.int64)
    if is_duration(horizon):
        if (length := nanoseconds(horizon, "horizon")) > 0:
            return _bars_until(np.array([min(length, FOREVER)]), _in_days(horizon), panel, events)
    elif (
        count := float(horizon) if isinstance(horizon, str) else as_number(horizon)
    ) >= 1 and count.is_integer():
        return frozen([min(int(count), FOREVER)], np.int64)
    raise SettingError(
        f'horizon is {horizon!r}, but must be a whole number of bars from 1 up, a duration such as "4h", or "session". '
        "None switches it off."
    )


def signal_rows(exits: Any, panel: Bars) -> tuple[Array, Array]:
    """The rows on which longs, and shorts, are told to leave. Each list ends in FOREVER."""
    if isinstance(exits, Mapping):
        for key in exits:
            check_choice("A key of exits", key, ("long", "short"))
        exits = exits.get("long"), exits.get("short")
    is_pair = isinstance(exits, tuple | list) and len(exits) == 2
    if is_pair and (any(not is_single(one) for one in exits) or all(one is None for one in exits)):
        return _true_rows(exits[0], panel), _true_rows(exits[1], panel)
    rows = _true_rows(exits, panel)
    return rows, rows


def _true_rows(exits: Any, panel: Bars) -> Array:
    if exits is None:
        return frozen([FOREVER], np.int64)
    if is_single(exits):
        raise SettingError(f"exits is {exits!r}, but must be one boolean a bar.")
    column = panel.per_bar(exits, "exits")
    if column.dtype == pl.Boolean:
        flags = filled(column, False)
    else:
        numbers = np.nan_to_num(to_floats(column, "exits"))
        flags = numbers == 1
        if (wrong := numbers != flags).any():
            raise DataError(f"exits holds {numbers[wrong.argmax()]:g}, but must be one boolean a bar.")
    return frozen(np.append(np.flatnonzero(flags), FOREVER), np.int64)


def _per_event(name: str, values: Any, panel: Bars, events: Events) -> pl.Series:
    if name in events.own:
        return events.own[name]
    column = panel.per_bar(values, name)
    return column if events.rows is None else column[np.maximum(events.rows, 0)]


def _not_negative(name: str, values: Array, events: Events) -> Array:
    if (negative := values < 0).any():
        event = events.keys.row(int(negative.argmax()), named=True)
        whose = f"{event['symbol']}'s" if "symbol" in event else "the"
        raise DataError(
            f"{name} is negative for {whose} event at {show_time(event['time'])}. "
            "Give positive distances, for longs and shorts alike."
        )
    return values


def _in_days(duration: Any) -> bool:
    return isinstance(duration, str) and bool(re.fullmatch(r"(\s*\d+\s*[dDwW][a-z]*)+\s*", duration))


def _bars_until(lengths: Array, in_days: bool, panel: Bars, events: Events) -> Array:
    """The bars from each event to the first bar that is `lengths` nanoseconds later, or more."""
    times = events.keys["time"]
    resolution = resolution_of(times.dtype)
    if resolution is None:
        raise SettingError("horizon is a duration, but the bars have no dates. Give a number of bars.")
    # Days follow the local calendar, or a change to summer time would push the exit a bar on.
    zone = (
        zone_of(times) if zone_of(times) not in (None, "UTC") and (in_days or are_dates(panel.time)) else None
    )
    clock = wall_clock(times) if zone else times
    timestamps, steps = to_timestamps(clock), -(-lengths // resolution)
    due = pl.Series(np.minimum(timestamps, np.iinfo(np.int64).max - steps) + steps).cast(clock.dtype)
    rows = np.arange(len(panel)) if events.rows is None else events.rows
    codes = panel.codes if events.rows is None else np.searchsorted(panel.starts, rows, "right") - 1
    ends = panel.locate(codes, in_zone(due, zone) if zone else due, "events", "after")
    counts = np.where(ends < 0, len(panel), np.maximum(ends - rows, 1))
    return frozen(counts * (lengths > 0), np.int64)
