"""Sharing groups of trials out among joblib's workers."""

import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from functools import partial
from uuid import uuid4

import numpy as np
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import LokyBackend

from firsttouch.compiled import Array, one_thread, thread_count
from firsttouch.errors import SettingError
from firsttouch.research.sweeps.pickling import CodePickler
from firsttouch.research.sweeps.runner import Finish, Runner, TrialResult, explain
from firsttouch.research.sweeps.trials import Trial

FinishedGroup = tuple[int, list[TrialResult | str]]

_ATTEMPTS = 3
_WORKER_DIED = "Its worker died each time it was tried. It may need more memory than there is."
# Starting processes takes a few seconds, which less work than this would not win back.
_SECONDS_WORTH_PROCESSES = 20.0

_one_pool = threading.Lock()
"""joblib has one pool of processes, which sweeps in several threads must take in turn."""
_loading = threading.Lock()
_runners: dict[bytes, Runner] = {}
"""In a worker, the latest sweep that it was sent, by its name."""


def run_locally(groups: list[list[Trial]], workers: int | None, finish: Finish) -> None:
    """Use `workers` cores. Without a number use all: threads at first, and processes once they would pay."""
    cores = workers or thread_count()
    if workers and cores > 1 and (len(groups) > 1 or cores < thread_count()):
        run_on_workers(groups, finish, partial(_in_processes, cores, pack(groups)))
        return
    runner = Runner(groups)
    with one_thread() if cores == 1 else nullcontext():
        for number in range(len(groups)):
            began, rest = time.monotonic(), groups[number + 1 :]
            runner.run(number, finish)
            seconds_left = (time.monotonic() - began) * len(rest)
            if cores > 1 and len(rest) > 1 and seconds_left > _SECONDS_WORTH_PROCESSES:
                try:
                    content = pack(rest)
                except SettingError:
                    continue
                run_on_workers(rest, finish, partial(_in_processes, cores, content))
                return


def run_on_workers(
    groups: list[list[Trial]], finish: Finish, run: Callable[[list[int]], Iterator[FinishedGroup]]
) -> None:
    """Call `run` with the numbers of the unfinished groups until there are none.

    joblib gives up when a worker dies, and cannot say of which group. So the first one is then tried alone.
    """
    waiting, deaths = dict(enumerate(groups)), 0
    while waiting:
        numbers = list(waiting)[: 1 if deaths else None]
        try:
            for number, results in run(numbers):
                for trial, result in zip(waiting.pop(number), results, strict=True):
                    finish(trial, result)
            deaths = 0
        except BrokenExecutor:
            if not (deaths := (deaths + 1) % _ATTEMPTS):
                for trial in waiting.pop(numbers[0]):
                    finish(trial, _WORKER_DIED)


def pack(groups: list[list[Trial]]) -> Array:
    """Trials and their data for `run_group`. It is an array, since joblib shares a large one in memory."""
    try:
        return np.frombuffer(uuid4().bytes + CodePickler.dumps(groups), np.uint8)
    except Exception as error:  # pickling runs the objects' own methods
        raise SettingError(
            f"Your function or model cannot be sent to workers ({explain(error)}). "
            "Keep open files, locks and connections out of it, or run here with one worker."
        ) from None


def run_group(content: Array, number: int, threaded: bool = False) -> FinishedGroup:
    """A worker's task. Only its first of a sweep unpacks the content."""
    name = content[:16].tobytes()
    with _loading:
        if name not in _runners:
            _runners.clear()
            try:
                _runners[name] = Runner(pickle.loads(content[16:].data))
            except Exception as error:  # such as a library of the user's that this worker lacks
                raise SettingError(
                    f"A worker cannot load your function or model ({explain(error)})."
                ) from None
        runner = _runners[name]
    # A model that uses joblib itself must not send work back to the cluster.
    with parallel_config("sequential"), nullcontext() if threaded else one_thread():
        return number, runner.run(number)


def forget_sweep() -> None:
    """Free a worker's memory."""
    _runners.clear()


def _in_processes(cores: int, content: Array, numbers: list[int]) -> Iterator[FinishedGroup]:
    # The last groups are too few for all the cores, so only they use threads.
    last = numbers[-(len(numbers) % cores or cores) :]
    backend = LokyBackend(
        inner_max_num_threads=cores // len(last), initializer=_end_with, initargs=(os.getpid(),)
    )
    backend.MAX_NUM_THREADS_VARS = [*backend.MAX_NUM_THREADS_VARS, "POLARS_MAX_THREADS"]
    jobs = max(2, min(cores, len(numbers)))  # joblib would run a single job in this process
    with _one_pool:
        parallel = Parallel(jobs, backend, "generator_unordered", batch_size=1)
        yield from parallel(delayed(run_group)(content, number, number in last) for number in numbers)
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)  # or they would keep the data


def _end_with(parent: int) -> None:
    """A command that is killed cannot stop its workers, so each watches for that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
