"""Writing what a study or strategy was made from into its folder.

Any date's trades, features and model are rebuilt from these inputs, which outlive every upgrade. A user's code
is stored by name, with what it answered on the bars, and runs only if whoever opens the folder names it again.
"""

import inspect
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.names import PRICES
from firsttouch.bars.user_functions import function_name
from firsttouch.errors import SettingError
from firsttouch.models.recipes import recipe_text
from firsttouch.research.code import is_estimator, names_code
from firsttouch.research.inputs import listed
from firsttouch.research.plans import Plan, unused_settings
from firsttouch.research.saved.folder import EDITABLE, add_input, spare
from firsttouch.research.settings import Settings
from firsttouch.research.settings.model import SOURCES


def store_inputs(plans: Sequence[Plan], draft: Path) -> dict[str, Any]:
    """Write the plans' inputs into a draft folder, and return the manifest's account of them."""
    inputs, settings, folder = plans[0].inputs, plans[0].settings, draft.parent
    spare(draft, _only_copies(settings, folder))

    def table(role: str, value: pl.DataFrame | Bars) -> str:
        content = io.BytesIO()
        (_as_stored(value) if isinstance(value, Bars) else value).write_parquet(content, compression_level=1)
        return add_input(draft, f"{role}.parquet", content.getvalue())

    def entry(role: str, value: Any, given: Any = None, plan: Plan = plans[0]) -> dict[str, str]:
        if isinstance(value, str):
            return {"name": value}
        if isinstance(value, pl.DataFrame | Bars):
            return {"input": table(role, value)}
        code = {"code": _reference(value, given, folder)}
        if not is_estimator(value):
            return code | {"answers": table("answers", plan.answer(role, value))}
        if role == "primary" and settings.primary_trained_until is not None:
            return code
        try:
            return {"input": add_input(draft, f"{role}.json", recipe_text(value).encode())}
        except SettingError:
            return code  # a class of the user's own is code, like a function

    functions = iter(one for one in listed(settings.features) if callable(one) or names_code(one))
    return {
        "settings": {
            name: "inf" if value == float("inf") else value for name, value in _plain(plans).items()
        },
        "tables": {
            name: entry(name, value) for name, value in {"bars": inputs.bars, **inputs.tables}.items()
        },
        "own_features": [
            entry("features", one, next(functions) if callable(one) else None) for one in inputs.features
        ],
        "primaries": {
            one.name: entry("primary", one.source, given, one)
            | {"reading": one.reading and asdict(one.reading)}
            for one, given in zip(plans, settings.primary, strict=True)
        },
        "model": entry("model", plans[0].model, settings.model),
        "table_kind": inputs.caller.kind,
        "lone_symbol": inputs.lone_symbol,
        "doubts_jumps": inputs.doubts_jumps,
        "price_rounding": inputs.bars.rounding,
    }


def repeatable_settings(plans: Sequence[Plan], stored: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Every setting, with a path in place of each object: the user's own, or else the stored copy's."""
    settings = plans[0].settings

    def first(entry: Mapping[str, str]) -> str:
        return next(iter(entry.values()))

    def paths(given: Any, entries: list[Mapping[str, str]]) -> Any:
        files, copies = listed(given), [first(entry) for entry in entries]
        # A folder or a glob among the stored inputs would match the new copies too.
        is_own = all(
            isinstance(file, str) and (Path(file).is_file() or not _is_among_inputs(file, folder))
            for file in files
        )
        found = [path_from(folder, file) for file in files] if is_own else copies
        return found[0] if len(found) == 1 else found or None

    values = dict.fromkeys(dict(settings)) | _plain(plans)
    values |= {name: paths(getattr(settings, name), [entry]) for name, entry in stored["tables"].items()}
    return values | {
        "features": paths(settings.features, stored["own_features"]),
        "primary": [first(entry) for entry in stored["primaries"].values()],
        "model": first(stored["model"]),
    }


def path_from(folder: Path, file: str) -> str:
    """A relative path if the two seem to belong to one project, which can then be moved; else an absolute one."""
    target, start = Path(file).expanduser().resolve(), folder.resolve()
    shared = set(target.parents) & {start, *start.parents} - {
        Path.home(),
        *Path.home().parents,
        Path(start.anchor),
    }
    return Path(os.path.relpath(target, start)).as_posix() if shared else str(target)


def _only_copies(settings: Settings, folder: Path) -> list[str]:
    """The inputs that must outlast a result that was made from the one that it replaces.

    The new copies may be shorter, as with `end`, and the earlier ones may exist nowhere else.
    """
    given = [one for name in SOURCES for one in listed(getattr(settings, name))]
    paths = [
        Path(one).expanduser().resolve()
        for one in given
        if isinstance(one, str) and _is_among_inputs(one, folder)
    ]

    stored = {
        f"inputs/{file.name}": any(path.is_dir() or file.match(path.name) for path in paths)
        for file in folder.glob("inputs/*")
    }
    if not any(stored.values()):
        return []
    config = (folder / EDITABLE).read_bytes() if (folder / EDITABLE).is_file() else b""
    return [name for name, is_read in stored.items() if is_read or os.fsencode(name) in config]


def _is_among_inputs(source: str, folder: Path) -> bool:
    path = Path(source).expanduser().resolve()
    return (folder / "inputs").resolve() in (path, path.parent)


def _plain(plans: Sequence[Plan]) -> dict[str, Any]:
    """The settings that have an effect and name no file."""
    left_out = {*SOURCES, *unused_settings(plans)}
    return {name: value for name, value in plans[0].settings if name not in left_out}


def _as_stored(bars: Bars) -> pl.DataFrame:
    table = bars.to_frame()
    if bars.rounding > Bars.rounding and bars.raw_close is None:
        return table.with_columns(pl.col(name).cast(pl.Float32) for name in PRICES if name in table.columns)
    return table


def _reference(code: Any, given: Any, folder: Path) -> str:
    if names_code(given):
        file, _, name = given.rpartition(":")
        return f"{path_from(folder, file)}:{name}"
    name = function_name(code)
    file = inspect.getfile(code) if inspect.isfunction(code) and code.__qualname__ == name else ""
    importable = code.__module__ != "__main__" and Path(file).is_file()
    return f"{path_from(folder, file) if importable else 'your-file.py'}:{name}"
