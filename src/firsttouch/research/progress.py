"""A progress bar with the time left."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from firsttouch.compiled import compilations

_SECONDS_BETWEEN_LINES = 30
_QUIET_SECONDS = 2


@contextmanager
def progress_bar(title: str, total: float, shown: bool) -> Iterator[Callable[[float], None]]:
    """Yields a function that any thread calls with the work it has done. A log gets a line now and then."""
    if not shown or not total:
        yield lambda work: None
        return
    console, lock = Console(stderr=True), threading.Lock()
    live = console.is_terminal or console.is_jupyter
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    began, done, timed = time.monotonic(), 0.0, 0.0
    next_line = began + _QUIET_SECONDS
    with Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task = bar.add_task("", total=total)

        def advance(work: float) -> None:
            nonlocal began, done, timed, next_line
            with lock:
                if compilations.ended_at > began:  # that pause will not come again
                    began, timed = compilations.ended_at, 0.0
                now, done, timed = time.monotonic(), done + work, timed + work
                # Rich's own estimate waits for several recent steps, which a slow model never gives it.
                left = f"{timedelta(seconds=round((now - began) * max(total - done, 0) / timed))} left"
                bar.update(task, completed=done, description=left)
                if not live and now >= next_line:
                    next_line = now + _SECONDS_BETWEEN_LINES
                    console.print(f"{title}: {done / total:.0%}, about {left}", highlight=False)

        yield advance
