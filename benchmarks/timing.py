"""What every benchmark shares: how a call is timed, and how a table of results is printed."""

import os
import platform
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any


def best_time(call: Callable[[], Any], *, repeats: int = 5, budget: float = 3.0) -> float:
    """The least seconds of several warm calls. It stops repeating once `budget` seconds are spent."""
    call()
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def seconds(value: float) -> str:
    """A time with three significant digits."""
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A Markdown table, ready for the docs."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def print_machine(*packages: str) -> None:
    """What the figures were measured on."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "polars", *packages))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {versions}")
