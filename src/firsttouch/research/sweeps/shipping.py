"""Objects as bytes with the user's own code inside: to send to a worker, or to hash."""

import hashlib
import io
import site
import sys
import sysconfig
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import polars as pl

_PACKAGE = Path(__file__).resolve().parents[2]
_PRESENTING = ("cli", "plot", "report")
_LIBRARIES = ("firsttouch", "numpy", "numba", "polars", "scikit-learn", "scipy")
_REACHING_OUT = (
    "read",
    "load",
    "scan_",
    "fromfile",
    "genfromtxt",
    "connect",
    "eval",
    "exec",
    "import_module",
)
# Python fills these in by itself, some of them only once the class has been copied.
_BOOKKEEPING = (
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "_abc_impl",
    "__annotations__",
    "__dataclass_fields__",
)


def packed(value: Any) -> bytes:
    """A pickle that needs none of the user's files."""
    return _Packer().pack(value)


def fingerprint(*values: Any) -> str | None:
    """A hash of the values and of any code in them; None if they hold or read what could change unseen."""
    try:
        return hashlib.sha256(_Hasher().pack(values)).hexdigest()[:32]
    except Exception:  # whatever an object raises when it refuses to be taken apart
        return None


@cache
def installation() -> str | None:
    """The libraries' versions and firsttouch's own source, which can change while its version stays."""
    files = sorted(
        file for file in _PACKAGE.rglob("*.py") if file.relative_to(_PACKAGE).parts[0] not in _PRESENTING
    )
    return fingerprint([version(name) for name in _LIBRARIES], [file.read_bytes() for file in files])


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)

    def pack(self, value: Any) -> bytes:
        before = cloudpickle.list_registry_pickle_by_value()
        try:
            self.dump(value)
        finally:
            for name in cloudpickle.list_registry_pickle_by_value() - before:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
        return self._file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if (module := _module_of(value)) is not None and not _is_installed(module):
            cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


class _Hasher(_Packer):
    """Writes the same bytes in every process, which need not load again."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame | pl.Series):
            # A category's number depends on what else the process has read.
            table = pl.DataFrame(value).with_columns(pl.col(pl.Categorical).cast(pl.String))
            return tuple, (
                [str(table.schema), table.hash_rows().to_numpy().tobytes() if table.width else b""],
            )
        if isinstance(value, CodeType):
            beside = {file.stem for file in Path(value.co_filename).parent.glob("*.py")}
            if any(
                name.startswith(_REACHING_OUT) or name in beside - sys.modules.keys()
                for name in value.co_names
            ):
                raise ValueError("The code reads or imports something when it runs.")
        module = _module_of(value)
        if isinstance(value, type) and (module is None or not _is_installed(module)):
            # cloudpickle would give the class a random identity.
            members = [item for item in vars(value).items() if item[0] not in _BOOKKEEPING]
            return str, (value.__qualname__,), (value.__bases__, members)
        if isinstance(value, type) and module is not None:
            library = sys.modules[module.__name__.partition(".")[0]]
            self._file.write(str(getattr(library, "__version__", "")).encode())
        return super().reducer_override(value)


def _module_of(value: Any) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return sys.modules.get(value.__name__)
    return sys.modules.get(value.__module__) if isinstance(value, type | FunctionType) else None


def _is_installed(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return module.__name__ != "__main__" and (file is None or _is_library(file))


@cache
def _is_library(file: str) -> bool:
    homes = (str(_PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return any(Path(file).resolve().is_relative_to(Path(home).resolve()) for home in homes)
