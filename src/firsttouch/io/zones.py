"""Time zones: keeping the trading date of daily bars, and bringing several files to one kind of time."""

import zoneinfo
from collections.abc import Sequence
from datetime import time

import polars as pl

from firsttouch.bars.times import are_dates, wall_clock, zone_of
from firsttouch.errors import DataError, SettingError

# Where exchanges are. Of zones that agree, the first is taken.
_MARKETS = (
    *("UTC", "America/New_York", "America/Chicago", "Europe/London", "Europe/Berlin", "Europe/Athens"),
    *("Asia/Tokyo", "Asia/Shanghai", "Asia/Kolkata", "Australia/Sydney", "America/Sao_Paulo"),
    *("America/Mexico_City", "America/Denver", "America/Los_Angeles", "America/Santiago", "America/Bogota"),
    *("America/Argentina/Buenos_Aires", "Europe/Istanbul", "Europe/Moscow", "Asia/Riyadh", "Asia/Jerusalem"),
    *("Asia/Dubai", "Asia/Karachi", "Asia/Dhaka", "Asia/Bangkok", "Africa/Johannesburg", "Africa/Cairo"),
    *("Africa/Lagos", "Australia/Brisbane", "Pacific/Auckland"),
)


def check_zone(name: str) -> None:
    """Refuse a name that is no time zone."""
    try:
        pl.Series([0], dtype=pl.Datetime("us")).dt.replace_time_zone(name)
    except (pl.exceptions.PolarsError, TypeError):
        raise SettingError(f'timezone is {name!r}. Name a zone like "America/New_York" or "UTC".') from None


def at_local_midnight(instants: pl.Series) -> pl.Series | None:
    """The same instants in a market's zone in which all are midnights, if there is one."""
    first = instants.drop_nulls().head(1).dt.cast_time_unit("us").to_list()
    for zone in _MARKETS:
        if all(moment.astimezone(zoneinfo.ZoneInfo(zone)).time() == time.min for moment in first):
            local = instants.dt.convert_time_zone(zone)
            if are_dates(local):
                return local
    return None


def with_trading_dates(instants: pl.Series) -> pl.Series:
    """Daily bars in UTC, moved to the zone at whose midnight they were stamped.

    21:00 UTC is midnight in Moscow and also the close in New York. So a zone that changes the dates is taken
    only if that clears the Sundays.
    """
    local = at_local_midnight(instants)
    if local is None:
        return instants
    same_dates = (local.dt.date() == instants.dt.date()).all()
    clears_sundays = (instants.dt.weekday() == 7).any() and (local.dt.weekday() < 6).all()
    return local if same_dates or clears_sundays else instants


def in_one_kind(times: Sequence[pl.Series], names: Sequence[str]) -> list[pl.Series]:
    """The times of several files in one type."""
    if len({column.dtype for column in times}) == 1:
        return list(times)
    kinds = {_kind(column): name for column, name in zip(times, names, strict=True)}
    if set(kinds) == {"dates"}:
        return [wall_clock(column).cast(pl.Date) for column in times]
    if set(kinds) == {"whole numbers"}:
        return [column.cast(pl.Int64) for column in times]
    if len(kinds) > 1:
        (kind, name), (other_kind, other) = list(kinds.items())[:2]
        way_out = (
            "Name the zone with timezone."
            if "times" in kind and "times" in other_kind
            else "Read them apart."
        )
        raise DataError(f"{name} has {kind}, but {other} has {other_kind}. {way_out}")
    zones = {zone_of(column) for column in times}
    finest = any(column.dtype == pl.Datetime("ns", zone_of(column)) for column in times)
    return [
        c.cast(pl.Datetime("ns" if finest else "us", zone_of(c) if len(zones) == 1 else "UTC")) for c in times
    ]


def _kind(times: pl.Series) -> str:
    if times.dtype.is_integer():
        return "whole numbers"
    if are_dates(times):
        return "dates"
    return "times with a zone" if zone_of(times) else "times with no zone"
