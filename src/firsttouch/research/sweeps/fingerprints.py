"""A hash of everything that a result depends on: tables by their content, and code by what it would run."""

import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import polars as pl

_PACKAGE = Path(__file__).resolve().parents[2]
_PRESENTING = ("cli", "plot", "report")
_LIBRARIES = ("firsttouch", "numpy", "numba", "polars", "scikit-learn", "scipy")
_CODE_PARTS = ("co_code", "co_consts", "co_names", "co_varnames", "co_argcount", "co_exceptiontable")
# Python fills these in by itself, some of them only once the class has been copied.
_BOOKKEEPING = (
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "_abc_impl",
    "__annotations__",
    "__dataclass_fields__",
)
_READING = ("read", "load", "scan_", "fromfile", "genfromtxt", "connect")


@cache
def installation() -> str:
    """The libraries' versions and firsttouch's own source, which can change while its version stays."""
    files = sorted(
        file for file in _PACKAGE.rglob("*.py") if file.relative_to(_PACKAGE).parts[0] not in _PRESENTING
    )
    return Fingerprint([version(name) for name in _LIBRARIES], [file.read_bytes() for file in files]).text


class Fingerprint:
    """Follows objects into their parameters, and a user's code into its closures, globals and source files.

    Attributes:
        text: The hash.
        sure: False if something was met whose content cannot be seen, such as an open file.
        reads: Whether a user's code seems to read files, whose content is not in the hash.
        modules: The names of the user's own modules that were met.
    """

    def __init__(self, *values: Any) -> None:
        self.sure, self.reads = True, False
        self.modules: set[str] = set()
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        try:
            self._add(values)
        except RecursionError:
            self.sure = False
        self.text = self._hash.hexdigest()[:32]
        self._seen.clear()

    def _add(self, value: Any) -> None:
        kind = type(value)
        if value is None or kind in (bool, int, float, complex, str, bytes):
            content = value if kind is bytes else repr(value).encode()
            self._hash.update(f"{kind.__name__} {len(content)} ".encode())
            self._hash.update(content)
        elif kind is tuple:
            self._hash.update(f"tuple {len(value)} ".encode())
            for item in value:
                self._add(item)
        elif id(value) in self._seen:
            self._add(("again", self._seen[id(value)][0]))
        else:
            self._seen[id(value)] = len(self._seen), value  # held, so that no other object takes its id
            try:
                parts = self._parts(value)
            except Exception:  # whatever an object raises when it refuses to be taken apart
                self.sure, parts = False, ()
            self._add((kind.__name__, *parts))

    def _parts(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if kind is list:
            return tuple(value)
        if kind in (dict, MappingProxyType):
            return tuple(value.items())
        if kind in (set, frozenset):
            return tuple(sorted(value, key=repr))
        if kind is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, value.tobytes()
        if isinstance(value, pl.DataFrame | pl.Series):
            table = pl.DataFrame(value)
            # A category's number depends on what else the process has read.
            plain = table.with_columns(pl.col(pl.Categorical).cast(pl.String))
            return str(table.schema), plain.hash_rows().to_numpy() if table.width else None
        if isinstance(value, pl.LazyFrame):
            return (value.collect(),)
        if isinstance(value, ModuleType | type | FunctionType | CodeType):
            return self._code_parts(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, staticmethod | classmethod):
            return (value.__func__,)
        if isinstance(value, cached_property):
            return (value.func,)
        if hasattr(value, "py_func"):  # compiled by Numba
            return (value.py_func,)
        reduced = value.__reduce__() if isinstance(value, np.ufunc) else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # pickled by name, as a cached function is
            return reduced, _library(getattr(value, "__module__", None)), getattr(value, "__wrapped__", None)
        return tuple(tuple(part) if isinstance(part, Iterator) else part for part in reduced)

    def _code_parts(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, CodeType):
            return tuple(getattr(value, name) for name in _CODE_PARTS)
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if library := _library(module):
            return library, getattr(value, "__qualname__", "")
        self.modules.add(module)
        if isinstance(value, type):
            members = (item for item in vars(value).items() if item[0] not in _BOOKKEEPING)
            return value.__qualname__, value.__bases__, *members
        return _source(vars(value)), *(item for item in vars(value).items() if not item[0].startswith("__"))

    def _function_parts(self, function: FunctionType) -> tuple[Any, ...]:
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        given = function.__qualname__, cells, function.__defaults__, function.__kwdefaults__
        # A library's decorator takes the name of the function that it wraps, but keeps its own globals.
        space = function.__globals__
        self.modules.update(
            name for name in (function.__module__, space.get("__name__")) if name and not _library(name)
        )
        if library := _library(space.get("__name__")):
            made_at_run_time = "<" in function.__code__.co_qualname
            return library, *(given if made_at_run_time else given[:1])
        steps = [step for code in _with_inner(function.__code__) for step in dis.get_instructions(code)]
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        self.reads |= any(name.startswith(_READING) for name in names)
        imported = [step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME"]
        if {"eval", "exec", "globals", "import_module", "__import__"} & set(names) & (
            {step.argval for step in steps if step.opname == "LOAD_GLOBAL"} | {"import_module"}
        ) or not all(name and (spec := find_spec(name)) and _is_installed(spec.origin) for name in imported):
            self.sure = False
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = tuple((name, space[name]) for name in names if name in loaded and name in space)
        return *given, function.__code__, vars(function), used, _source(space)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _source(space: dict[str, Any]) -> bytes | None:
    file = Path(space.get("__file__") or "")
    return file.read_bytes() if file.is_file() else None


def _library(module: str | None) -> str | None:
    """An installed module's name and version; None for a user's own."""
    loaded = sys.modules.get(module or "builtins")
    if loaded is None or module == "__main__":
        return None
    top = sys.modules.get(loaded.__name__.partition(".")[0], loaded)
    origin = getattr(top, "__file__", None) or getattr(top.__spec__, "origin", None)
    origin = origin or getattr(loaded, "__file__", None)
    return f"{module} {getattr(top, '__version__', '')}" if _is_installed(origin) else None


@cache
def _is_installed(origin: str | None) -> bool:
    if origin is None or origin in ("built-in", "frozen"):
        return origin is not None
    homes = (str(_PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return any(Path(origin).resolve().is_relative_to(Path(home).resolve()) for home in homes)
