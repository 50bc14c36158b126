"""Company figures as features, as a screen and as a rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, to_polars
from firsttouch.bars.as_of import matches_nothing, refuse_conflicts, times_of
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.names import plain_name
from firsttouch.bars.times import are_dates, day_numbers, from_timestamps, to_timestamps, zone_of
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, check_choice, is_positive
from firsttouch.features.block import FeatureBlock, picked_block

_WHAT = "fundamentals"
_VALID_FOR = "15mo"
_SCREENED = ("pe", "eps", "roe", "net_income")


@dataclass(frozen=True, eq=False)
class Screen:
    """What the screen lets through."""

    passes: Array
    """One boolean for each row of the panel."""
    without_fundamentals: tuple[str, ...]
    """The symbols that have no current fundamentals on any of their bars, and so never pass."""


@dataclass(frozen=True, eq=False)
class Fundamentals:
    """Every column of numbers, from the day after its date until 15 months after it."""

    table: Any
    name = "fundamentals"
    warm_up = 0
    reach = 0

    def reads_peers(self, bars: Bars) -> bool:
        return False

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        filings = _Filings.read(bars, self.table)
        return picked_block(filings.numbers, filings.of_rows[rows])


def fundamental_rank(panel: Bars, table: Any, column: str) -> Array:
    """One column's value for each row of the panel, as a rank: higher is better, and missing is −inf."""
    filings = _Filings.read(panel, table)
    check_choice("rank", _figure_name(column), filings.numbers)
    return _worst_if_missing(np.append(filings.numbers[_figure_name(column)], np.nan))[filings.of_rows]


def fundamental_sectors(panel: Bars, table: Any) -> Array | None:
    """A number for the sector that each row of the panel knows, or else -1; None if the table has no sectors."""
    filings = _Filings.read(panel, table)
    return None if filings.sectors is None else np.append(_sector_numbers(filings, None), -1)[filings.of_rows]


def screen(
    panel: Bars,
    table: Any,
    *,
    keep: float = 0.6,
    sector: str | Sequence[str] | None = None,
    among: Array | None = None,
) -> Screen:
    """Each day and within each sector, the best `keep` by mean rank of `pe`, `eps`, `roe` and `net_income`.

    A low `pe` is good; a missing value, and a `pe` that is not positive, rank last. The count is rounded up,
    and symbols that tie pass together. The field is the symbols that have current fundamentals, a bar that
    day and, if it is given, a true `among`. With intraday bars it is the field at the end of the day before,
    since nobody knows in the morning what will trade later.
    """
    if not is_positive(keep) or keep > 1:
        raise SettingError(f"The screen keeps {keep!r}, but that must be a share above 0 and at most 1.")
    filings = _Filings.read(panel, table)
    if keep == 1:  # only the sector counts
        filings = replace(filings, numbers={name: np.ones(len(filings.dated)) for name in _SCREENED})
    if missing := [name for name in _SCREENED if name not in filings.numbers]:
        raise DataError(
            f"{_WHAT} has no {' or '.join(missing)} column. The screen needs {', '.join(_SCREENED)}."
        )
    days = day_numbers(panel.time)
    keys = _keys(panel.codes, days)
    field = np.append(keys[1:] != keys[:-1], True)
    field = np.flatnonzero(field if among is None else field & among)
    field_keys, calendar = (
        keys[field],
        np.unique(day_numbers(from_timestamps(panel.calendar, panel.time.dtype))),
    )
    if len(calendar) < len(panel.calendar):
        following = np.append(calendar[1:], calendar[-1] + 1)[np.searchsorted(calendar, days[field])]
        field_keys = _keys(panel.codes[field], following)
    passes = pl.Series(keys).is_in(pl.Series(_best(filings, field_keys, keep, sector)).implode()).to_numpy()
    covered = np.logical_or.reduceat(filings.of_rows >= 0, panel.starts[:-1])
    without = () if panel.symbols is None else tuple(panel.symbols.filter(~covered).cast(pl.String))
    return Screen(passes if among is None else passes & among, without)


@dataclass(frozen=True, eq=False)
class _Filings:
    """The table's rows for the panel's symbols, by symbol and date."""

    numbers: dict[str, Array]
    sectors: pl.Series | None
    dated: Array
    """Each row's symbol and date, as a key."""
    expires: Array
    """Each row's symbol and last current day, as a key."""
    of_rows: Array
    """The filing that each row of the panel knows, or -1."""

    @classmethod
    def read(cls, panel: Bars, data: Any) -> "_Filings":
        table = to_polars(data, _WHAT)[0]
        if panel.symbol_count > 1:
            require_columns(table, ("time", "symbol"), _WHAT)
        times, codes = times_of(table, _WHAT), panel.codes_of(table, _WHAT)
        if not (times.dtype.is_temporal() and panel.time.dtype.is_temporal()):
            raise DataError("Fundamentals expire after 15 months, so they and the bars need dates as times.")
        if (zone := zone_of(panel.time)) and zone_of(times) and not are_dates(times):
            times = times.dt.convert_time_zone(zone)
        order = np.lexsort((to_timestamps(times), codes))[np.count_nonzero(codes < 0) :]
        if not len(order):
            raise matches_nothing(panel, table, _WHAT)
        filed, times, codes = table[order], times[order], codes[order]
        refuse_conflicts(filed, (np.diff(codes) == 0) & (np.diff(to_timestamps(times)) == 0), _WHAT)
        dates = times.dt.date()
        dated, expires = (
            _keys(codes, to_timestamps(days)) for days in (dates, dates.dt.offset_by(_VALID_FOR))
        )
        of_rows = _current(dated, expires, _keys(panel.codes, day_numbers(panel.time)))
        if (of_rows < 0).all():
            raise matches_nothing(panel, table, _WHAT)
        return cls(_figures(filed), filed.get_column("sector", default=None), dated, expires, of_rows)


def _keys(codes: Array, days: Array) -> Array:
    """Whole numbers that sort by symbol, then day."""
    keys: Array = (codes.astype(np.int64) << 32) + (days + 2**31)
    return keys


def _current(dated: Array, expires: Array, keys: Array) -> Array:
    latest = np.searchsorted(dated, keys, "left") - 1
    # An earlier symbol's filing has a smaller key for its last day too, so it counts as expired.
    latest[keys > expires[latest]] = -1
    return latest


def _figure_name(name: str) -> str:
    return plain_name(name).replace("/", "")


def _figures(table: pl.DataFrame) -> dict[str, Array]:
    """The columns of numbers. Names and dates are passed over; text among numbers is refused."""
    figures = {}
    for column in table.drop("time", "symbol", "sector", strict=False):
        is_text = column.dtype == pl.String and column.cast(pl.Float64, strict=False).is_null().all()
        if not (is_text or column.dtype.is_temporal() or column.dtype in (pl.Categorical, pl.Enum)):
            if (name := _figure_name(column.name)) in figures:
                raise DataError(f"{_WHAT} has two {name} columns. Drop one.")
            figures[name] = to_floats(column, f"The column {column.name} of {_WHAT}")
    if not figures:
        raise DataError(f"{_WHAT} has no column of numbers beside time and symbol.")
    return figures


def _worst_if_missing(values: Array) -> Array:
    return np.where(np.isfinite(values), values, -np.inf)


def _sector_numbers(filings: _Filings, chosen: str | Sequence[str] | None) -> Array:
    """A number for each filing's sector; -1 for a sector that was not chosen."""
    if filings.sectors is None:
        if chosen:
            raise DataError(f"{_WHAT} has no sector column to choose from. Add one, or leave sector out.")
        return np.zeros(len(filings.dated), np.int64)
    names = filings.sectors.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    numbers = names.rank("dense").cast(pl.Int64).to_numpy()
    if not chosen:
        return numbers
    wanted = [name.strip().lower() for name in ([chosen] if isinstance(chosen, str) else chosen)]
    for name in wanted:
        check_choice("sector", name, sorted(set(names) - {""}))
    return np.where(names.is_in(wanted), numbers, -1)


def _best(filings: _Filings, keys: Array, keep: float, sector: str | Sequence[str] | None) -> Array:
    """The keys, of a symbol and a day, that pass."""
    picks = _current(filings.dated, filings.expires, keys)
    sectors = np.append(_sector_numbers(filings, sector), -1)[picks]
    keys, picks, sectors = (values[sectors >= 0] for values in (keys, picks, sectors))
    merits = {name: filings.numbers[name] for name in _SCREENED}
    merits["pe"] = np.where(merits["pe"] > 0, -merits["pe"], np.nan)
    field = pl.DataFrame({name: _worst_if_missing(values)[picks] for name, values in merits.items()})
    field = field.with_columns(group=_keys(sectors, keys.astype(np.uint32).astype(np.int64) - 2**31))
    ranks = field.select("group", pl.col(_SCREENED).rank(descending=True).over("group"))
    ahead = pl.sum_horizontal(_SCREENED).rank("min").over("group") - 1
    passing: Array = keys[ranks.select(ahead < pl.len().over("group") * keep - 1e-9).to_series().to_numpy()]
    return passing
