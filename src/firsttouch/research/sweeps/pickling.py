"""Pickles with the user's own code inside, to send to a worker or to hash.

`joblib.hash` and plain cloudpickle know an importable function only by its name, so they would miss an edit.
"""

import dis
import hashlib
import io
import site
import sys
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import polars as pl

PACKAGE = Path(__file__).resolve().parents[2]

_INSTALLED = (str(PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_READERS = ("read", "load", "scan_", "fromfile", "genfromtxt", "connect", "eval", "exec", "import_module")
# Python fills these in by itself, some of them only once the class has been copied.
_BOOKKEEPING = (
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "_abc_impl",
    "__annotations__",
    "__dataclass_fields__",
)


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Has cloudpickle take the user's modules by value: their code, and all that the code refers to."""

    @classmethod
    def dumps(cls, value: Any) -> bytes:
        file, before = io.BytesIO(), cloudpickle.list_registry_pickle_by_value()
        try:
            cls(file).dump(value)
        finally:
            for name in cloudpickle.list_registry_pickle_by_value() - before:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        module = sys.modules.get(value.__module__) if isinstance(value, type | FunctionType) else value
        if isinstance(module, ModuleType) and module.__name__ in sys.modules and _is_own(module.__name__):
            cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


class _StablePickler(CodePickler):
    """Writes the same bytes in every process. They are never loaded."""

    def persistent_id(self, value: Any) -> Any:
        is_set_of_names = type(value) in (set, frozenset) and all(type(one) is str for one in value)
        return [type(value), *sorted(value)] if is_set_of_names else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame | pl.Series):
            # A category's number depends on what else the process has read.
            table = pl.DataFrame(value).with_columns(pl.col(pl.Categorical).cast(pl.String))
            return str, (str(table.schema), table.hash_rows().to_numpy().tobytes() if table.width else b"")
        if isinstance(value, CodeType):
            imports = [step.argval for step in dis.get_instructions(value) if step.opname == "IMPORT_NAME"]
            if any(name.startswith(_READERS) for name in value.co_names) or any(map(_is_own, imports)):
                raise ValueError("The code reads or imports something when it runs.")
        if isinstance(value, type) and (module := value.__module__) != "builtins":
            name = value.__qualname__
            if _is_own(module) or getattr(sys.modules.get(module), name, None) is not value:
                # cloudpickle would give the class a random identity.
                members = [item for item in vars(value).items() if item[0] not in _BOOKKEEPING]
                return str, (name,), (value.__bases__, members)
            return str, (module, name, str(getattr(sys.modules[module.split(".")[0]], "__version__", "")))
        if hasattr(value, "cache_info"):  # `functools.cache` would leave only the function's name
            return str, (), (value.__wrapped__,)
        return super().reducer_override(value)


def fingerprint(*values: Any) -> str | None:
    """A hash of the values and of any code in them; None if they hold or read what could change unseen."""
    try:
        return hashlib.sha256(_StablePickler.dumps(values)).hexdigest()[:32]
    except Exception:  # whatever an object raises when it refuses to be taken apart
        return None


def _is_own(name: str) -> bool:
    """Whether a module is the user's, and not of Python or an installed library."""
    if (module := sys.modules.get(name)) is None:
        spec = find_spec(name)
        return spec is None or spec.origin is None or (spec.has_location and not _is_installed(spec.origin))
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return name == "__main__" or (place is not None and not _is_installed(place))


@cache
def _is_installed(place: str) -> bool:
    return any(Path(place).resolve().is_relative_to(Path(folder).resolve()) for folder in _INSTALLED)
