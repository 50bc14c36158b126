"""The ways in which people write a setting's value: 2% or 0.02, one name or several, a date as text."""

import math
import os
import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if not isinstance(value, str):
        if hasattr(value, "__len__"):
            raise ValueError('must be one number. For barriers that follow volatility, set unit="volatility"')
        return value
    text = value.strip()
    if re.fullmatch(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))\s*%?", text):
        text = text.replace(",", ".")
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        raise ValueError("could be thousands or a decimal. Leave the comma out, or write a point")
    return float(f"{text[:-1].strip()}e-2") if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)\s*%", text) else text


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _name_or_object(value: Any) -> Any:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    return _lower(value) if isinstance(value, str) and "." not in value else value


def several(value: Any) -> tuple[Any, ...]:
    """One name or object, a list of them, or names with commas between."""
    values = value if isinstance(value, list | tuple) else [value]
    split = [
        part
        for item in values
        for part in (item.split(",") if isinstance(item, str) and "." not in item else [item])
    ]
    return tuple(_name_or_object(item) for item in split)


def as_moment(value: Any) -> date:
    """A date, or a datetime if it has a time of day."""
    if isinstance(value, datetime):
        return datetime.fromisoformat(value.isoformat())
    if isinstance(value, date):
        return value
    text = str(value).strip()
    parts = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([ T].+)?", text) or re.fullmatch(
        r"(\d{4})(\d\d)(\d\d)()", text
    )
    if not parts:
        raise ValueError("must be a date, year first, such as 2018-12-29")
    day = date(*map(int, parts.groups()[:3]))
    return datetime.fromisoformat(f"{day}{parts[4]}") if parts[4] else day


def _horizon(value: Any) -> Any:
    if type(value).__name__ == "timedelta64":
        value = value.astype("m8[us]").item()
    if isinstance(value, str | Real) and _lower(value) in ("inf", math.inf):
        return math.inf
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, str) and not re.fullmatch(r"-?[\d.]+", value.strip()):
        return value.strip()
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise ValueError('must be a number of bars or a duration such as "5d"')
    if float(value) < 1 or float(value) % 1:
        raise ValueError("must be a whole number of bars, at least 1")
    return int(float(value))


def duration_text(value: Any) -> str:
    """A span of time as Polars writes it, which may count calendar months."""
    if isinstance(value, timedelta):
        return f"{value // timedelta(seconds=1)}s" if value.seconds else f"{value.days}d"
    text = re.sub(r"\s+", "", str(value))
    for word, unit in (
        ("months?|(?-i:M)", "mo"),
        ("weeks?", "w"),
        ("days?", "d"),
        ("hours?", "h"),
        ("min(utes?)?", "m"),
    ):
        text = re.sub(rf"(?i)(?<=\d)({word})(?![a-z])", unit, text)
    if not re.fullmatch(r"(\d+(s|m|h|d|w|mo|q|y))+", text.lower()):
        raise ValueError('must be a duration such as "4h", "1d", "1w" or "1mo"')
    return text.lower()


def _pairs(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        return value
    columns = {}
    for given in map(str, _listed(value)):
        parts = given.split(",")
        # A comma may also be part of a column's own name.
        for pair in parts if all("=" in part for part in parts) else [given]:
            name, _, own = (part.strip() for part in pair.partition("="))
            if not name or not own:
                raise ValueError("must give the standard name, then yours: close=Px")
            columns[name] = own
    return columns


def _flat(value: Any) -> list[Any]:
    if isinstance(value, str):
        return re.findall(r"[^\s,;:=()\[\]]+", value)
    return [one for part in value for one in _flat(part)] if isinstance(value, Iterable) else [value]


def _sales(value: Any) -> Any:
    """Pairs, or their text, such as 2%:50%,4%:25%."""
    numbers = _flat(value)
    if len(numbers) % 2:
        raise ValueError('must be pairs of a gain and a share, such as "2%:50%" or [(0.02, 0.5)]')
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _source(value: Any) -> Any:
    if isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value):
        paths = tuple(map(os.fspath, value))
        return paths[0] if len(paths) == 1 else paths or None
    if isinstance(value, bool | int | float):
        raise ValueError("must be a path or a table")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _sources(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return _source(value)
    return _source(value[0]) if len(value) == 1 else tuple(map(_source, value)) or None


Lower = BeforeValidator(_lower)
Several = BeforeValidator(several)
NumberOrInf = Annotated[float, BeforeValidator(_number)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
Width = Annotated[float, Field(gt=0), BeforeValidator(_number)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Sales = Annotated[tuple[tuple[Positive, Annotated[Share, Field(gt=0)]], ...], BeforeValidator(_sales)]
Count = Annotated[int, Field(ge=1)]
Moment = Annotated[Any, BeforeValidator(lambda value: None if value is None else as_moment(value))]
Horizon = Annotated[Any, BeforeValidator(lambda value: None if value is None else _horizon(value))]
Delay = Annotated[str | None, BeforeValidator(lambda value: None if value is None else duration_text(value))]
Pairs = Annotated[dict[str, str], BeforeValidator(_pairs)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Source = Annotated[Any, BeforeValidator(_source)]
Sources = Annotated[Any, BeforeValidator(_sources)]
NameOrObject = Annotated[Any, BeforeValidator(_name_or_object)]
