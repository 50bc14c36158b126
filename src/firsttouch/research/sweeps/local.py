"""This machine's cores as a sweep's workers."""

import os
import threading
import time
from collections.abc import Hashable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from firsttouch.compiled import one_thread, thread_count
from firsttouch.errors import SettingError
from firsttouch.research.sweeps.executor import pack, run_on, unpack
from firsttouch.research.sweeps.outcomes import Finish, Outcome, Runner
from firsttouch.research.sweeps.trials import Trial

# Starting processes takes a few seconds, which less work than this would not win back.
_SECONDS_WORTH_PROCESSES = 20.0
_NATIVE_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_runner: Runner
"""In a worker process, what it was sent."""


def run_locally(groups: list[list[Trial]], workers: int | None, finish: Finish) -> None:
    """Use `workers` cores. Without a number use all: threads at first, and processes once they would pay."""
    if workers is not None and workers > 1 and (len(groups) > 1 or workers < thread_count()):
        run_on(_Processes(groups, workers), groups, finish)
        return
    runner, may_move = Runner(groups), workers is None and thread_count() > 1
    with one_thread() if workers == 1 else nullcontext():
        for group in range(len(groups)):
            began, rest = time.monotonic(), groups[group + 1 :]
            runner.run(group, finish)
            if (
                may_move
                and len(rest) > 1
                and (time.monotonic() - began) * len(rest) > _SECONDS_WORTH_PROCESSES
            ):
                try:
                    processes = _Processes(rest, thread_count())
                except SettingError:
                    may_move = False
                else:
                    run_on(processes, rest, finish)
                    return


class _Processes:
    """Each seat is a pool of its own, because a pool that loses one process ends all of its others."""

    def __init__(self, groups: list[list[Trial]], cores: int) -> None:
        self._content, self._count = pack(groups), min(cores, len(groups))
        # The last groups are too few for all the cores, so only they use threads.
        last_round = len(groups) % cores or cores
        self._threads, self._first_threaded = cores // last_round, len(groups) - last_round
        self._pools: dict[Hashable, Any] = {}

    def seats(self) -> range:
        return range(self._count)

    def submit(self, seat: Hashable, group: int) -> Future[list[Outcome | str]]:
        content = None if seat in self._pools else self._content
        if content is not None:
            threads = dict.fromkeys(("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), str(self._threads))
            self._pools[seat] = ProcessPoolExecutor(1, env=threads | dict.fromkeys(_NATIVE_THREADS, "1"))
        try:
            return self._pools[seat].submit(_run, content, group, group >= self._first_threaded)  # type: ignore[no-any-return]
        except BrokenProcessPool as error:  # it died between two groups
            self.died_of(seat, error)
            return self.submit(seat, group)

    def died_of(self, seat: Hashable, error: BaseException) -> bool:
        self._pools.pop(seat).shutdown(kill_workers=True)
        return isinstance(error, BrokenProcessPool)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)


def _run(content: bytes | None, group: int, threaded: bool) -> list[Outcome | str]:
    global _runner
    if content is not None:
        threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
        _runner = unpack(content)
    with nullcontext() if threaded else one_thread():
        return _runner.run(group)


def _end_with(parent: int) -> None:
    """A command that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
