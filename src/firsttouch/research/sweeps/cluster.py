"""A Dask cluster as a sweep's workers. Importing this needs the dask extra."""

import logging
import sys
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, cast

from distributed import Client

from firsttouch.compiled import one_thread
from firsttouch.errors import FirstTouchError, SettingError
from firsttouch.research.sweeps.executor import pack, unpack
from firsttouch.research.sweeps.outcomes import Outcome, Runner, explain
from firsttouch.research.sweeps.trials import Trial

_SECONDS_TO_CONNECT = 4


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at an address. What goes wrong with it ends in one message of ours."""
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL + 1)
    try:
        try:
            client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise SettingError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler` and give "
                "the address that it prints, or leave scheduler out to run here."
            ) from None
        with client:
            yield client
    finally:
        log.setLevel(level)


class Cluster:
    """A seat is one thread of a worker that has this version of firsttouch and could load the sweep."""

    def __init__(self, client: Any, groups: list[list[Trial]]) -> None:
        self._client, self._content = client, pack(groups)
        self._runners: dict[str, Any] = {}
        """By address, the future of the worker's `Runner`; None for a worker that is left out."""

    def seats(self) -> list[tuple[str, int]]:
        with self._reaching_the_scheduler():
            threads = self._client.nthreads()
            refusals = [
                reason
                for address in threads.keys() - self._runners.keys()
                if (reason := self._admit(address))
            ]
        if refusals and not any(self._runners.values()):
            raise FirstTouchError(
                f"The workers cannot take this sweep: {refusals[0]}. Give them and the scheduler the same Python, "
                "firsttouch and libraries as here."
            )
        for reason in refusals:
            print(f"A worker is left out: {reason}.", file=sys.stderr)
        return [
            (address, n)
            for address, count in threads.items()
            if self._runners.get(address)
            for n in range(count)
        ]

    def submit(self, seat: Hashable, group: int) -> Future[list[Outcome | str]]:
        address, _ = cast(tuple[str, int], seat)
        with self._reaching_the_scheduler():
            executor = self._client.get_executor(workers=[address], pure=False)
            return executor.submit(_run, self._runners[address], group)  # type: ignore[no-any-return]

    def died_of(self, seat: Hashable, error: BaseException) -> bool:
        return True  # trials catch their own errors

    def close(self) -> None:
        self._runners.clear()

    def _admit(self, address: str) -> str | None:
        """Send a new worker the sweep, or say why it cannot take it."""
        client, own, self._runners[address] = self._client, version("firsttouch"), None
        theirs = client.run(version, "firsttouch", workers=[address], on_error="return")[address]
        if isinstance(theirs, OSError):
            return None  # it has gone again
        if theirs != own:
            found = f"firsttouch {theirs}" if isinstance(theirs, str) else "no firsttouch"
            return f"{address} has {found}, and this is {own}"
        content = client.scatter(self._content, workers=[address], hash=False)
        runner = client.submit(unpack, content, workers=[address], pure=False)
        if (error := runner.exception()) is not None:
            return f"{address} failed to load it ({explain(error)})"
        self._runners[address] = runner
        return None

    @contextmanager
    def _reaching_the_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask raises many kinds when a connection ends
            raise FirstTouchError(
                f"The Dask scheduler was lost ({explain(error)}). Run the sweep again to carry on."
            ) from None


def _run(runner: Runner, group: int) -> list[Outcome | str]:
    with one_thread():
        return runner.run(group)
