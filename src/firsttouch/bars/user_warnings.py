"""Showing each warning of a user's code once, however often that code is called.

Python means to do so itself, but forgets what it has shown whenever the warning filters change, which they do
in most calls of pandas and scikit-learn. `warnings.catch_warnings` is no cure, since threads cannot share it.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

_ALWAYS = ("always", None, Warning, None, 0)
_lock = threading.Lock()
_shown: set[tuple[str, type[Warning], str, int]] = set()
_open_blocks = 0


@contextmanager
def warnings_shown_once() -> Iterator[None]:
    """Within this block, on any thread, show no warning that such a block has shown before."""
    global _open_blocks
    with _lock:
        _open_blocks += 1
        warnings.showwarning = partial(_show_if_new, _original_hook())
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                warnings.showwarning = _original_hook()


def _original_hook() -> Any:
    hook: Any = warnings.showwarning
    return hook.args[0] if getattr(hook, "func", None) is _show_if_new else hook


def _show_if_new(show: Any, message: Any, category: type[Warning], file: str, line: int, *rest: Any) -> None:
    key = (str(message), category, file, line)
    with _lock:
        is_new = key not in _shown
        _shown.add(key)
    if is_new or _ALWAYS in warnings.filters:  # `python -W always` asks for the repeats
        show(message, category, file, line, *rest)
