"""Sharing trials out among the workers of a Dask cluster. Importing this needs the dask extra."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker

from firsttouch.compiled import one_thread
from firsttouch.errors import FirstTouchError, SettingError
from firsttouch.research.sweeps.fingerprints import Fingerprint
from firsttouch.research.sweeps.local import WORKER_DIED
from firsttouch.research.sweeps.trials import Trial
from firsttouch.research.sweeps.workbench import Finish, Outcome, Trained, explain, pack, unpack

_SECONDS_TO_CONNECT = 4


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at an address."""
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SettingError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler` and give "
            "the address that it prints, or leave scheduler out to run here."
        ) from None
    with client:
        yield client


def run_on_cluster(client: Any, groups: list[list[Trial]], modules: Collection[str], finish: Finish) -> None:
    """Run one walk-forward on each worker thread. Dask gives a dead worker's tasks to the others."""
    # A sweep that was killed leaves its delivery behind, and its rerun takes that one's place.
    name = f"firsttouch-{Fingerprint(groups[-1][-1].key or id(groups)).text}"
    delivery = _Delivery(pack(groups, modules))
    if not client.nthreads():
        print("The scheduler has no workers yet. Waiting for one.", file=sys.stderr)
        client.wait_for_workers(1)
    try:
        try:
            client.register_plugin(delivery, name=name)
        except Exception as error:  # whatever went wrong in a worker is raised again here
            raise FirstTouchError(
                f"The workers cannot take this sweep ({explain(error)}). Give them and the scheduler "
                "the same Python, firsttouch and libraries as here."
            ) from None
        _run_groups(client, name, groups, finish)
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError, KeyError):
                client.unregister_worker_plugin(name)


def _run_groups(client: Any, name: str, groups: list[list[Trial]], finish: Finish) -> None:
    running, left, started = as_completed(loop=client.loop), Counter[int](), 0
    trials: dict[Any, tuple[int, Trial]] = {}

    def top_up() -> None:
        nonlocal started
        room = max(1, sum(client.nthreads().values())) - len(left)
        for group in range(started, min(started + room, len(groups))):
            trained, count = client.submit(_train, name, group, pure=False), len(groups[group])
            shared = {"name": name, "group": group, "trained": trained}
            futures = client.map(_run, range(count), pure=False, priority=1, **shared)
            trials.update(
                {future.key: (group, trial) for future, trial in zip(futures, groups[group], strict=True)}
            )
            running.update(futures)
            left[group], started = count, group + 1

    top_up()
    for future in running:
        group, trial = trials.pop(future.key)
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = WORKER_DIED
        except Exception as error:  # trials catch their own errors, so this one is the cluster's
            raise FirstTouchError(
                f"The cluster failed ({explain(error)}). Run the sweep again to carry on."
            ) from None
        future.release()  # or Dask would compute it again if its worker died
        finish(trial, outcome)
        left[group] -= 1
        if not left[group]:
            del left[group]
            top_up()


class _Delivery(WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, and to any that joins later."""

    def __init__(self, packed: bytes) -> None:
        self.packed, self.version = packed, version("firsttouch")

    def setup(self, worker: Any) -> None:
        if (own := version("firsttouch")) != self.version:
            raise FirstTouchError(f"a worker has firsttouch {own}, and this is {self.version}")
        self.workbench, self.packed = unpack(self.packed), b""
        self.workbench.kept = worker.state.nthreads


def _train(name: str, group: int) -> Trained:
    with one_thread():
        trained: Trained = get_worker().plugins[name].workbench.train(group)
    return trained


def _run(position: int, name: str, group: int, trained: Trained) -> Outcome | str:
    with one_thread():
        outcome: Outcome | str = get_worker().plugins[name].workbench.run(group, position, trained)
    return outcome
