"""Sharing groups of trials out among workers, whether they are processes here or on a cluster."""

import pickle
import sys
import time
from collections import Counter, deque
from collections.abc import Collection, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import Protocol

from firsttouch.errors import SettingError
from firsttouch.research.sweeps.outcomes import Finish, Outcome, Runner, explain
from firsttouch.research.sweeps.shipping import packed
from firsttouch.research.sweeps.trials import Trial

WORKER_DIED = "Its worker died each time it was tried. It may need more memory than there is."

_ATTEMPTS = 3
_SECONDS_BETWEEN_LOOKS = 0.5


class Workers(Protocol):
    """Somewhere to run groups. A seat takes one at a time, and is gone once its process has died."""

    def seats(self) -> Collection[Hashable]:
        """The seats that there are now."""

    def submit(self, seat: Hashable, group: int) -> Future[list[Outcome | str]]:
        """Start a group. The seat's process gets the sweep's data with its first."""

    def died_of(self, seat: Hashable, error: BaseException) -> bool:
        """Whether an error means that the seat's process died. Any other ends the sweep."""

    def close(self) -> None:
        """Stop whatever still runs."""


def run_on(workers: Workers, groups: list[list[Trial]], finish: Finish) -> None:
    """Run every group. One whose worker dies is tried again, a few times."""
    waiting, deaths, idle = deque(range(len(groups))), Counter[int](), False
    running: dict[Hashable, tuple[int, Future[list[Outcome | str]]]] = {}
    with closing(workers):
        while waiting or running:
            seats = workers.seats()
            if not seats and not idle:
                print(
                    "The scheduler has no usable worker. Waiting for one; Ctrl-C keeps what is done.",
                    file=sys.stderr,
                )
            idle = not seats
            for seat in seats:
                if waiting and seat not in running:
                    group = waiting.popleft()
                    running[seat] = group, workers.submit(seat, group)
            if not running:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
            wait([future for _, future in running.values()], _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
            for seat, (group, future) in list(running.items()):
                if not future.done() and seat in seats:
                    continue
                del running[seat]
                error = None if future.cancel() else future.exception()
                if error is not None and not workers.died_of(seat, error):
                    raise error
                died = error is not None or future.cancelled()
                deaths[group] += died
                if died and deaths[group] < _ATTEMPTS:
                    waiting.appendleft(group)
                    continue
                for place, trial in enumerate(groups[group]):
                    finish(trial, WORKER_DIED if died else future.result()[place])


def pack(groups: list[list[Trial]]) -> bytes:
    """Trials and their data for a worker."""
    try:
        return packed(groups)
    except Exception as error:  # pickling runs the objects' own methods
        raise SettingError(
            f"Your function or model cannot be sent to workers ({explain(error)}). "
            "Keep open files, locks and connections out of it, or run here with one worker."
        ) from None


def unpack(content: bytes) -> Runner:
    """A runner from what this sweep's own `pack` sent."""
    try:
        return Runner(pickle.loads(content))
    except Exception as error:  # such as a library of the user's that this worker lacks
        raise SettingError(f"A worker cannot load your function or model ({explain(error)}).") from None
