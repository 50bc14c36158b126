"""A Dask cluster as joblib's workers. Importing this needs the dask extra."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from itertools import takewhile
from typing import Any

from distributed import Client, KilledWorker
from joblib import Parallel, delayed
from joblib._dask import DaskDistributedBackend

from firsttouch.errors import FirstTouchError, SettingError
from firsttouch.research.sweeps.runner import Finish, explain
from firsttouch.research.sweeps.trials import Trial
from firsttouch.research.sweeps.workers import FinishedGroup, forget_sweep, pack, run_group, run_on_workers

_SECONDS_TO_CONNECT = 4


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    """joblib's own would run here if the cluster had one thread, and wait for ever for a task that Dask gave up."""

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, n_jobs)

    def submit(self, func: Any, callback: Callable[[Future[Any]], None]) -> Any:
        future = super().submit(func, lambda result: None)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        if isinstance(lost := future.exception() or future.result(), KilledWorker | CancelledError):
            raise BrokenExecutor from lost
        return super().retrieve_result_callback(future.result())


class Cluster:
    """The workers of a scheduler that have this version of firsttouch."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._usable: dict[str, bool] = {}
        """By the address of each worker that was seen."""

    def run(self, groups: list[list[Trial]], finish: Finish) -> None:
        client, content, sent = self._client, pack(groups), None

        def run_some(numbers: list[int]) -> Iterator[FinishedGroup]:
            """Until a worker joins, since joblib cannot add one to a call."""
            nonlocal sent
            threads = self._wait_for_workers()
            seen = len(self._usable)
            if sent is None or sent.status != "finished":
                sent = client.scatter(content, workers=list(threads), broadcast=True, hash=False)
            backend = _Backend(client=client, workers=list(threads))
            parallel = Parallel(sum(threads.values()), backend, "generator_unordered", batch_size=1)
            until_joined = takewhile(lambda _: len(self._usable) == seen, numbers)
            for finished in parallel(delayed(run_group)(sent, number) for number in until_joined):
                yield finished
                self._threads()  # looks for new workers

        try:
            run_on_workers(groups, finish, run_some)
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.run(forget_sweep, workers=list(self._threads()), on_error="ignore")

    def _wait_for_workers(self) -> dict[str, int]:
        if not (threads := self._threads()):
            print(
                "The scheduler has no usable worker. Waiting for one; Ctrl-C keeps what is done.",
                file=sys.stderr,
            )
        while not threads:
            time.sleep(0.5)
            threads = self._threads()
        return threads

    def _threads(self) -> dict[str, int]:
        """By address, the threads of each usable worker. Any other is named, once."""
        try:
            threads, own = self._client.nthreads(), version("firsttouch")
            new = list(threads.keys() - self._usable.keys())
            versions = self._client.run(version, "firsttouch", workers=new, on_error="return") if new else {}
        except Exception as error:  # Dask raises many kinds when a connection ends
            raise FirstTouchError(
                f"The Dask scheduler was lost ({explain(error)}). Run the sweep again to carry on."
            ) from None
        for address, theirs in versions.items():
            self._usable[address] = theirs == own
            if theirs != own and not isinstance(theirs, OSError):  # that is one that has gone again
                found = f"firsttouch {theirs}" if isinstance(theirs, str) else "no firsttouch"
                print(f"A worker is left out: {address} has {found}, and this is {own}.", file=sys.stderr)
        return {address: count for address, count in threads.items() if self._usable.get(address)}


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """The cluster of the scheduler at an address. What goes wrong with it ends in one message of ours."""
    log = logging.getLogger("distributed")
    with ExitStack() as stack:
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL + 1)
        try:
            client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise SettingError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler` and give "
                "the address that it prints, or leave scheduler out to run here."
            ) from None
        yield Cluster(stack.enter_context(client))
