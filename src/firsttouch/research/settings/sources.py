"""Settings from keywords, flags and TOML files, and back to TOML."""

import os
import reprlib
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import tomli_w
from pydantic import ValidationError

from firsttouch.errors import SettingError, did_you_mean
from firsttouch.research.settings.model import HOLDS, SOURCES, Settings

# Naming one of a group overrides another that an earlier layer named, as a flag does a config file's key.
_ALTERNATIVES = (("keep", "threshold"), ("min_return", "top", "label"))


def make_settings(*layers: Settings | Mapping[str, Any] | str | os.PathLike[str] | None) -> Settings:
    """Checked settings from layers, each overriding the ones before: settings, keywords or a TOML file."""
    given: dict[str, Any] = {}
    for layer in layers:
        if isinstance(layer, str | os.PathLike):
            layer = read_toml(layer)
        elif isinstance(layer, Settings):
            layer = given_settings(layer)
        values = {_known_name(name): value for name, value in (layer or {}).items()}
        for group in _ALTERNATIVES:
            if any(values.get(name) is not None for name in group):
                given = {name: value for name, value in given.items() if name not in group}
        given |= values
    try:
        return Settings(**{name: value for name, value in given.items() if not _means_default(name, value)})
    except ValidationError as error:
        raise SettingError(_explain(error)) from None


def given_settings(settings: Settings) -> dict[str, Any]:
    """The settings that were given, as against left at their defaults."""
    return {name: getattr(settings, name) for name in settings.model_fields_set}


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file's keys. Paths in it are taken from the file's own folder."""
    file = Path(path).expanduser()
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, IsADirectoryError):
        raise SettingError(f"There is no settings file at {path}. Name a .toml file.") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8, as TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingError(
            f"{path} is not valid TOML: {error}. Write each line as name = value, with text, percentages and "
            "paths in quotes; a Windows path needs single quotes."
        ) from None
    if not values:
        raise SettingError(f"{path} has no settings in it. Check that it was saved.")
    return with_paths(values, lambda path: os.path.normpath(file.resolve().parent / Path(path).expanduser()))


def with_paths(values: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """The same values, with `change` applied to every path."""

    def changed(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [changed(name, item) for item in value]
        if isinstance(value, dict) and name != "columns":
            return with_paths(value, change) if name == "grid" else value
        if not isinstance(value, str) or _means_default(name, value):
            return value
        return change(value) if name in ("out", *HOLDS) or (name in SOURCES and "." in value) else value

    return {plain_key(name): changed(plain_key(name), value) for name, value in values.items()}


def toml_text(values: Mapping[str, Any]) -> str:
    """Settings as TOML. It has no null, so one that is not set becomes a comment."""
    lines = []
    for name, value in values.items():
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        lines.append(f"# {name} is not set\n" if value is None else tomli_w.dumps({name: value}))
    return "".join(lines)


def plain_key(name: str) -> str:
    """A setting's name, however it was capitalised or joined."""
    setting, joint, parameter = name.strip().partition("__")  # a model's own parameter keeps its spelling
    return setting.lower().replace("-", "_") + joint + parameter


def _known_name(name: str) -> str:
    key = plain_key(name)
    if key not in Settings.model_fields:
        raise SettingError(f'There is no setting named "{name}".{did_you_mean(key, Settings.model_fields)}')
    return key


def _means_default(name: str, value: Any) -> bool:
    if isinstance(value, str) and name in Settings.model_fields:
        return value.strip().lower() in ("", "none") and Settings.model_fields[name].default is None
    return value is None


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    problem = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if not first["loc"]:
        return problem
    name = str(first["loc"][0])
    hint = did_you_mean(first["input"], _choices(Settings.model_fields[name].annotation))
    return f"{name} is {reprlib.repr(first['input'])}, but {problem.split(', unable to')[0]}.{hint}"


def _choices(annotation: Any) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [choice for part in get_args(annotation) for choice in _choices(part)]
