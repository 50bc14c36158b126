"""Storing a plan, and bringing it back.

No fitted model is stored. Any date's model is rebuilt from the bars and the settings, which outlive every
upgrade. Code is stored by name only, and runs only if whoever loads the folder names it again.
"""

import inspect
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.names import PRICES
from firsttouch.bars.user_functions import function_name
from firsttouch.errors import DataError, FirstTouchError, SettingError, did_you_mean, some
from firsttouch.models.estimators import MODELS
from firsttouch.models.recipes import load_recipe, recipe_text
from firsttouch.primaries import BUILT_IN
from firsttouch.settings import Settings, make_settings
from firsttouch.settings.model import TABLES
from firsttouch.strategy.folder import add_input, checked_input, damaged
from firsttouch.walkforward import Plan
from firsttouch.walkforward.inputs import is_classifier, names_code
from firsttouch.walkforward.lookahead import behaviours
from firsttouch.walkforward.plan import TABLE_PRIMARIES

_SOURCES = ("bars", *TABLES, "primary", "model")
_SAFE_NAMES = (*BUILT_IN, *TABLE_PRIMARIES, *MODELS)


def store_plan(plan: Plan, draft: Path) -> dict[str, Any]:
    """Write a plan's inputs into a draft folder, and return the manifest's account of them."""
    data, settings = plan.data, plan.settings
    bars = data.panel.to_frame()
    if data.panel.rounding > Bars.rounding and data.panel.raw_close is None:
        bars = bars.with_columns(pl.col(name).cast(pl.Float32) for name in PRICES if name in bars.columns)
    tables = {"bars": bars, **data.tables}
    if data.benchmark is not None:
        tables["benchmark"] = data.benchmark.to_frame()
    primaries = zip(plan.primaries.items(), settings.primary, strict=True)
    as_fitted = settings.primary_trained_until is not None
    return {
        "settings": {name: _for_json(value) for name, value in settings if name not in _SOURCES},
        "tables": {
            name: _store(draft, name, table, getattr(settings, name)) for name, table in tables.items()
        },
        "primaries": {
            name: _store(draft, "primary", one, given, as_fitted) for (name, one), given in primaries
        },
        "model": _store(draft, "model", plan.model, settings.model),
        "behaviours": behaviours(data, settings, plan.primaries),
        "table_kind": data.kind,
        "lone_symbol": data.lone_symbol,
        "price_rounding": data.panel.rounding,
    }


def repeatable_settings(plan: Plan, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting, with a path in place of each object: the user's own, or else the stored copy's."""

    def path(given: Any, entry: Mapping[str, str]) -> Any:
        if "input" in entry and isinstance(given, str | tuple) and not names_code(given):
            paths = [
                str(Path(one).expanduser().resolve())
                for one in ([given] if isinstance(given, str) else given)
            ]
            # An earlier result's copy goes when this one replaces it.
            return paths if Path(paths[0]).name != Path(entry["input"]).name else entry["input"]
        return next(iter(entry.values()))

    values = dict(plan.settings)
    for name, entry in stored["tables"].items():
        values[name] = None if name == "bars" and plan.data.simulated else path(values[name], entry)
    values["primary"] = [next(iter(entry.values())) for entry in stored["primaries"].values()]
    return values | {"model": next(iter(stored["model"].values()))}


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turns a manifest that lacks what it should have, or a table that cannot be read, into a clear error."""
    try:
        yield
    except FirstTouchError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OSError, pl.exceptions.PolarsError) as error:
        raise damaged(folder, f"it cannot be read ({type(error).__name__}: {error})") from None


def stored_settings(
    folder: Path, manifest: Mapping[str, Any], primary: Any, named: Mapping[str, Any]
) -> tuple[str, Settings]:
    """One stored primary's name and settings, with inputs in memory. `named` supplies `features` and `model`."""
    with reading(folder):
        values, allowed = dict(manifest["settings"]), set(Settings.model_fields) - set(_SOURCES)
        # Anything else could name a path to read or code to run.
        if strange := (values.keys() - allowed) | (manifest["tables"].keys() - {"bars", *TABLES}):
            raise damaged(folder, f"its manifest has the unknown entry {some(sorted(strange))}")
        name, code = _choose_primary(manifest["primaries"], primary)
        values["primary"] = (_restore(folder, "primary", manifest["primaries"][name], code),)
        values["model"] = _restore(folder, "model", manifest["model"], named.get("model"))
        for table, entry in manifest["tables"].items():
            if table not in TABLE_PRIMARIES or table == name:
                values[table] = _restore(folder, table, entry, named.get(table))
        panel = as_bars(values["bars"], by_name=True).detached()
        values["bars"] = replace(panel, rounding=float(manifest["price_rounding"]))
        return name, make_settings(values | {"benchmark": None})


def refuse_edited_code(plan: Plan, stored: Mapping[str, list[float]]) -> None:
    """A function that was edited since is not the one that was tested."""
    for source, sums in behaviours(plan.data, plan.settings, plan.primaries).items():
        # The names may differ, since two functions of one name are numbered.
        if not any(
            len(known) == len(sums) and np.allclose(known, sums, 1e-6, 0) for known in stored.values()
        ):
            raise SettingError(
                f"{source} no longer gives the answers that it gave when this was saved, so it is not what was "
                "tested. Use the old code, or run the study again."
            )


def _for_json(value: Any) -> Any:
    return "inf" if value == float("inf") else value


def _store(draft: Path, role: str, value: Any, given: Any, as_fitted: bool = False) -> dict[str, str]:
    if isinstance(value, str):
        return {"name": value}
    if isinstance(value, pl.DataFrame):
        content = io.BytesIO()
        value.write_parquet(content, compression_level=1)
        return {"input": add_input(draft, f"{role}.parquet", content.getvalue())}
    if is_classifier(value) and not as_fitted:
        try:
            return {"input": add_input(draft, f"{role}.json", recipe_text(value).encode())}
        except SettingError:
            pass  # a class of the user's own is code, like a function
    if names_code(given):
        file, _, name = given.rpartition(":")
        return {"code": f"{Path(file).expanduser().resolve()}:{name}"}
    name = function_name(value)
    in_a_file = inspect.isfunction(value) and value.__qualname__ == name and value.__module__ != "__main__"
    return {"code": f"{Path(inspect.getfile(value)).resolve() if in_a_file else 'your-file.py'}:{name}"}


def _restore(folder: Path, role: str, entry: Mapping[str, str], named: Any) -> Any:
    if "code" in entry:
        if named is None or (isinstance(named, str) and not names_code(named)):
            raise SettingError(
                f"The {role} of {folder} is code, which runs only if you name it. It was {entry['code']}. "
                f"If you trust that, give --{role} FILE.py:NAME, or {role}= in Python."
            )
        return named
    if "input" in entry:
        path = checked_input(folder, entry["input"])
        if path.suffix != ".json":
            return pl.read_parquet(path.read_bytes())
        try:
            return load_recipe(path)
        except DataError as error:
            # An upgrade may have renamed one of its arguments.
            if named is None:
                raise DataError(
                    f"{error} Give its equal as --{role} FILE.py:NAME, or {role}= in Python."
                ) from None
            return named
    if role not in ("primary", "model") or entry["name"] not in _SAFE_NAMES:
        raise damaged(folder, f"its {role} has the unknown name {entry['name']!r}")
    return entry["name"]


def _choose_primary(stored: Mapping[str, Any], primary: Any) -> tuple[str, Any]:
    """The stored primary's name, and the code that the user named for it."""
    if primary is None and len(stored) == 1:
        return next(iter(stored)), None
    if primary is None:
        raise SettingError(f"The study has several primaries. Name one with --primary: {', '.join(stored)}.")
    is_name = isinstance(primary, str) and not names_code(primary)
    name = primary.rpartition(":")[2] if isinstance(primary, str) else function_name(primary)
    matches = [known for known in stored if known.lower() == name.lower()]
    own_code = [known for known, entry in stored.items() if "name" not in entry]
    if not is_name and not set(matches) & set(own_code):
        matches = [known for known in own_code if stored[known].get("code", "").endswith(f":{name}")]
    if not matches:
        raise SettingError(
            f"The study has no primary {name}, only {', '.join(stored)}.{did_you_mean(name, stored)}"
        )
    return matches[0], None if is_name else primary
