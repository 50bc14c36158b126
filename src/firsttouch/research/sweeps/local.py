"""Sharing trials out among this machine's cores."""

import os
import threading
import time
from collections import deque
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from firsttouch.compiled import in_threads, one_thread, thread_count
from firsttouch.errors import SettingError
from firsttouch.research.sweeps.trials import Trial
from firsttouch.research.sweeps.workbench import Finish, Outcome, Trained, Workbench, pack, unpack

WORKER_DIED = "Its worker died each time it was tried. It may need more memory than there is."

_ATTEMPTS = 3
# Starting processes takes a few seconds, which less work than this would not win back.
_SECONDS_WORTH_PROCESSES = 20.0
_NATIVE_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_workbench: Workbench
"""In a worker process, what it was sent."""


def run_locally(
    groups: list[list[Trial]], modules: Collection[str], workers: int | None, finish: Finish
) -> None:
    """Use `workers` cores. Without a number use all: threads at first, and processes once they would pay."""
    if workers is not None and workers > 1 and (len(groups) > 1 or workers < thread_count()):
        _Processes(groups, pack(groups, modules), workers, finish).run()
        return
    workbench, may_move = Workbench(groups), workers is None and thread_count() > 1
    with one_thread() if workers == 1 else nullcontext():
        for group in range(len(groups)):
            began, rest = time.monotonic(), groups[group + 1 :]
            _run_here(workbench, group, finish)
            if (
                may_move
                and len(rest) > 1
                and (time.monotonic() - began) * len(rest) > _SECONDS_WORTH_PROCESSES
            ):
                try:
                    packed = pack(rest, modules)
                except SettingError:
                    may_move = False
                else:
                    _Processes(rest, packed, thread_count(), finish).run()
                    return


def _run_here(workbench: Workbench, group: int, finish: Finish) -> None:
    trials, trained = workbench.groups[group], workbench.train(group)
    in_threads(lambda at: finish(trials[at], workbench.run(group, at, trained)), range(len(trials)))


class _Processes:
    """Each worker is a pool of its own, because a pool that loses one process ends all of its others."""

    def __init__(self, groups: list[list[Trial]], packed: bytes, cores: int, finish: Finish) -> None:
        self.groups, self.packed, self.finish = groups, packed, finish
        self.count = min(cores, len(groups))
        # The last groups are too few for all the cores, so only they use threads.
        last_round = len(groups) % cores or cores
        self.threads, self.first_threaded = cores // last_round, len(groups) - last_round
        self.waiting = deque(range(len(groups)))
        self.pools: dict[int, Any] = {}
        self.stopped, self.lock = False, threading.Lock()

    def run(self) -> None:
        with ThreadPoolExecutor(self.count) as feeders:
            finished = False
            try:
                for fed in as_completed([feeders.submit(self._feed, worker) for worker in range(self.count)]):
                    fed.result()
                finished = True
            finally:
                with self.lock:
                    self.stopped = True
                for pool in self.pools.values():
                    pool.shutdown(wait=not finished, kill_workers=not finished)

    def _feed(self, worker: int) -> None:
        while (group := self._next_group()) is not None:
            left, deaths = deque(enumerate(self.groups[group])), 0
            while left and deaths < _ATTEMPTS:
                try:
                    *_, outcome = (future.result() for future in self._submit(worker, group, left[0][0]))
                except BrokenProcessPool:
                    deaths += 1
                    with self.lock:
                        if self.stopped:
                            return
                        self.pools.pop(worker).shutdown()
                else:
                    self.finish(left.popleft()[1], outcome)
            for _, trial in left:
                self.finish(trial, WORKER_DIED)

    def _next_group(self) -> int | None:
        with self.lock:
            return self.waiting.popleft() if self.waiting else None

    def _submit(self, worker: int, group: int, position: int) -> list[Any]:
        """The future of a trial, after that of sending the data if the worker is new."""
        sent = []
        with self.lock:
            if self.stopped:
                raise BrokenProcessPool
            if worker not in self.pools:
                threads = dict.fromkeys(("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), str(self.threads))
                self.pools[worker] = ProcessPoolExecutor(1, env=threads | dict.fromkeys(_NATIVE_THREADS, "1"))
                sent.append(self.pools[worker].submit(_receive, self.packed))
            return [
                *sent,
                self.pools[worker].submit(_run_in_worker, group, position, group >= self.first_threaded),
            ]


def _receive(packed: bytes) -> None:
    global _workbench
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    _workbench = unpack(packed)


def _end_with(parent: int) -> None:
    """A command that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


@lru_cache(maxsize=1)
def _trained(group: int) -> Trained:
    return _workbench.train(group)


def _run_in_worker(group: int, position: int, threaded: bool) -> Outcome | str:
    with nullcontext() if threaded else one_thread():
        return _workbench.run(group, position, _trained(group))
