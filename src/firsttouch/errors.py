"""The errors that a user can mend. Each message names what is at fault and the way out."""

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real


class FirstTouchError(ValueError):
    """Any fault in what was passed in. The command prints these without a traceback."""


class DataError(FirstTouchError):
    """A table or file cannot be used as it is."""


class DoubtfulJumpsError(DataError):
    """A result depends on jumps that nobody declared. The file `actions` has their likely readings."""

    def __init__(self, question: str, actions: str) -> None:
        super().__init__(question, actions)
        self.question, self.actions = question, actions

    def __str__(self) -> str:
        return f"{self.question} actions={self.actions!r}"


class SettingError(FirstTouchError):
    """A setting or an argument has a name or a value that cannot be used."""


class LookAheadError(FirstTouchError):
    """A function's answer for a bar changed when later bars were cut off."""


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A sentence to append that names the closest choice, or nothing if none is close."""
    lowered = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower(), lowered, n=1)
    return f' Did you mean "{lowered[close[0]]}"?' if close else ""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise SettingError(
            f"{name} is {value!r}, but must be one of {', '.join(choices)}.{did_you_mean(value, choices)}"
        )


def check_count(name: str, value: object, least: int = 1) -> int:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise SettingError(f"{name} is {value!r}, but must be a whole number of at least {least}.")
    return int(value)


def check_number(name: str, value: object, least: float, most: float) -> float:
    """Refuse anything but a number from `least` to `most`."""
    if not least <= (number := as_number(value)) <= most:
        raise SettingError(f"{name} is {value!r}, but must be a number from {least:g} to {most:g}.")
    return number


def check_positive(name: str, value: object) -> None:
    """Refuse anything but a finite number above 0."""
    if not is_positive(value):
        raise SettingError(f"{name} is {value!r}, but must be a number above 0.")


def is_positive(value: object) -> bool:
    """Whether a value is a finite number above 0."""
    return 0 < as_number(value) < math.inf


def as_number(value: object) -> float:
    """NaN, which lies in no range, for anything but a number."""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan


def missing_extra(extra: str, job: str) -> FirstTouchError:
    """The error for an optional package that is not installed."""
    return FirstTouchError(
        f'{job} needs the {extra} extra. In the firsttouch folder, run: pip install ".[{extra}]"'
    )


def counted(count: int, thing: str) -> str:
    """A count with its noun, such as "1 trial" or "1,200 trials"."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
