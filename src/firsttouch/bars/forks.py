"""A clear error in a forked process, where Polars would wait for ever for threads that were left behind."""

import os
import threading
import time
from functools import cache

import polars as pl

from firsttouch.errors import FirstTouchError

_TIMEOUT = 2.0  # seconds


def refuse_broken_fork() -> None:
    """Raise if this process was forked after Polars had started its threads."""
    if not _polars_answers(os.getpid()):
        raise FirstTouchError(
            "This process was forked after Polars had started its threads, so Polars would hang in it. "
            'Start workers with multiprocessing.get_context("spawn"), or use joblib or threads.'
        )


@cache
def _polars_answers(process: int) -> bool:
    probe = threading.Thread(target=pl.Series([2, 1]).sort, daemon=True)
    probe.start()
    while True:
        used = time.process_time()
        probe.join(_TIMEOUT)
        # Threads that are only busy with other work use the processor.
        if not probe.is_alive() or time.process_time() - used < _TIMEOUT / 20:
            return not probe.is_alive()
