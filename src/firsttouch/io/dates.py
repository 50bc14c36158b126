"""Dates and times as people write them. A value shows its format, and Polars reads all that share it."""

import re
from datetime import datetime
from typing import Literal

import polars as pl

# English, German, Spanish and French, in the form that chrono's %b reads.
_MONTHS = {
    "Jan": "jan|jän|ene",
    "Feb": "feb|fév|fev",
    "Mar": "mar|mär|mrz|maer",
    "Apr": "apr|abr|avr",
    "May": "may|mai",
    "Jun": "jun|juin",
    "Jul": "jul|juil",
    "Aug": "aug|ago|aoû|aou",
    "Sep": "sep",
    "Oct": "oct|okt",
    "Nov": "nov",
    "Dec": "dec|dez|dic|déc",
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|mo|di|mi|do|fr|sa|so)\.?,? +"
_ANY_MONTH = f"(?:{'|'.join(_MONTHS.values())})"
OFFSETS = {"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}

TIME_START = rf"(?i)^\s*'?(?:{_WEEKDAY})?(?:-?\d+(?:$|[^\d ]| +(?:$|[^r]))|{_ANY_MONTH}[a-zéû]*[-. /]+[0-9])"
"""How a time starts, even a broken one."""
CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?( ?(Z|[+-][\d:]+))?|\d{1,6}(\.0)?"

# Each pattern's groups are the marks between the parts. A and B are the day and the month, in either order.
_DATES = [
    (re.compile(f"{pattern}(?!\\d)"), form)
    for pattern, form in (
        (r"\d{4}([-/. ])\d\d?([-/. ])\d\d?", "%Y{}%m{}%d"),
        (r"\d\d?([-/. ] ?)\d\d?([-/. ] ?)\d{4}", "%A{}%B{}%Y"),
        (r"\d\d?([-/.])\d\d?([-/.])\d\d", "%A{}%B{}%y"),
        (r"\d\d?([-/. ]*)MMM([-/, ]*)\d{4}", "%d{}%b{}%Y"),
        (r"\d\d?([-/. ]*)MMM([-/, ]*)\d\d", "%d{}%b{}%y"),
        (r"MMM([-/ ])\d\d?([-/, ]+)\d{4}", "%b{}%d{}%Y"),
        (r"MMM([-/ ])\d\d?([-/, ]+)\d\d", "%b{}%d{}%y"),
        (r"\d{4}([-/ ])MMM([-/ ])\d\d?", "%Y{}%b{}%d"),
        (r"(?:1[89]|20)\d\d[01]\d[0-3]\d", "%Y%m%d"),
        (r"\d{4}(-)\d\d$", "%Y{}%m"),
        (r"MMM([- ])\d{4}$", "%b{}%Y"),
    )
]
_CLOCK = re.compile(
    r"(?P<gap>[T_;,: -]+)"
    r"(?:\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[AaPp][Mm])?"
    r"|(?P<packed>\d{9}|\d{6}|\d{4}))"
    r"(?P<offset> ?[A-Z]{0,4}(?:[+-]\d\d?(?::?\d\d)?)?)"
)
_PACKED = {4: "%H%M", 6: "%H%M%S", 9: "%H%M%S%3f"}
_LOOKS_TIMED = re.compile(
    rf"(?i)'?(?:{_WEEKDAY})?(?:\d{{1,4}}([-/.]) ?\d\d?\1 ?(?:\d\d?|\d{{4}})(?![\d.])"
    r"|\d{4}-\d\d$|(?:19|20)\d{6}\b|\d{9,19}(?:\.\d+)?$"
    rf"|(?:\d{{1,4}}\w{{0,2}}[-/. ]*(?:de )?)?{_ANY_MONTH}\w*[-/., ]+(?:de )?\d\d?(?:\d\d)?\b)"
)
_MOST_FORMATS = 12


def looks_like_time(cell: str) -> bool:
    """Whether a cell is a date or an epoch, and so no header."""
    return bool(_LOOKS_TIMED.match(cell))


def format_of(value: str) -> tuple[str, int] | None:
    """The format of one time, if it has a known one; and the length of the offset that follows it."""
    value = re.sub("|".join(_MONTHS), "MMM", value)
    for pattern, form in _DATES:
        if date := pattern.match(value):
            day = form.format(*date.groups())
            if date.end() == len(value):
                return day, 0
            if clock := _CLOCK.fullmatch(value, date.end()):
                return day + clock["gap"] + _clock_format(clock), len(clock["offset"])
    return None


def _clock_format(clock: re.Match[str]) -> str:
    if clock["packed"]:
        return _PACKED[len(clock["packed"])]
    seconds = (":%S" if clock["seconds"] else "") + ("%.f" if clock["fraction"] else "")
    return f"%I:%M{seconds}{clock['half'][:-2]}%p" if clock["half"] else f"%H:%M{seconds}"


def parse_times(text: pl.Series, dayfirst: bool) -> tuple[pl.DataFrame, set[str]]:
    """Each cell's `clock` and `offset` in minutes, null where unread; and the formats that were found."""
    fine = text.gather_every(len(text) // 1000 + 1).str.contains(r":\d\d\.\d{7}").any()
    unit: Literal["ns", "us"] = "ns" if fine else "us"
    parsed = pl.DataFrame(schema={"clock": pl.Datetime(unit), "offset": pl.Int32}).clear(len(text))
    formats, left = set(), text
    for _ in range(_MOST_FORMATS):
        row = left.is_not_null().arg_max() or 0
        left = left if format_of(left[row]) else _tidy(left)
        if (form := format_of(left[row])) is None:
            break
        formats.add(form[0])
        part = _parse(left, *form, dayfirst, unit)
        parsed = parsed.with_columns(pl.col(column.name).fill_null(column) for column in part)
        if part["clock"][row] is None or part["clock"].count() == left.count():
            break
        left = left.set(part["clock"].is_not_null(), None)
    return parsed, formats


def _parse(
    text: pl.Series, form: str, offset_length: int, dayfirst: bool, unit: Literal["ns", "us"]
) -> pl.DataFrame:
    cell, offset = pl.col("text"), pl.lit(None, pl.Int32)
    if offset_length:
        minutes = {
            end: _minutes(end) for end in text.str.tail(offset_length).unique().drop_nulls().head(1000)
        }
        offset = cell.str.tail(offset_length).replace_strict(minutes, default=None, return_dtype=pl.Int32)
        cell = pl.when(offset.is_not_null()).then(cell.str.head(-offset_length))
    form = form.replace("%A", "%d" if dayfirst else "%m").replace("%B", "%m" if dayfirst else "%d")
    if "%d" not in form:
        cell, form = cell + " 01", form + " %d"
    clock = cell.str.to_datetime(form, time_unit=unit, strict=False, cache="%M" not in form)
    if "%y" in form:
        clock = pl.when(clock.dt.year() >= 2050).then(clock.dt.offset_by("-100y")).otherwise(clock)
    parsed = text.to_frame("text").lazy().with_columns(clock=clock, offset=offset)
    # %Y also takes a year of two digits, as one in the first century.
    return parsed.select(
        pl.when(pl.col("clock") >= datetime(1700, 1, 1)).then(pl.col("clock", "offset"))
    ).collect()


def _minutes(offset: str) -> int | None:
    found = re.fullmatch(r" ?([A-Z]*)(?:([+-])(\d\d?):?(\d\d)?)?", offset)
    if not found or not offset.strip() or (found[1] and found[1] not in OFFSETS):
        return None
    name, sign, hours, minutes = found.groups()
    if sign is None:
        return OFFSETS[name] * 60
    return (int(hours) * 60 + int(minutes or 0)) * (-1 if sign == "-" else 1)


def _tidy(text: pl.Series) -> pl.Series:
    """The same times with English month names, single spaces, and no weekdays or ordinals."""
    distinct = text.unique().drop_nulls()
    tidy = distinct.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars(" '")
    tidy = tidy.str.replace(r"(:\d\d),(\d)", "$1.$2")
    if tidy.str.contains(r"\pL\pL").any():
        tidy = tidy.str.replace(f"(?i)^{_WEEKDAY}", "").str.replace_all(" de ", " ", literal=True)
        tidy = tidy.str.replace(r"(\d)(st|nd|rd|th|er)\b", "$1").str.strip_suffix(" Uhr")
        tidy = tidy.str.replace(".* as of ", "")  # a broker's day of booking, then the trade's own
        for month, starts in _MONTHS.items():
            tidy = tidy.str.replace(rf"(?i)(^|[^\pL])(?:{starts})\pL*\.?", f"${{1}}{month}")
    return text.replace_strict(distinct, tidy, default=None)
