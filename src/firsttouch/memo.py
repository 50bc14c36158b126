"""The one way to keep a result that depends on arguments. One that depends on none is a `cached_property`."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

Result = TypeVar("Result")


class Memo:
    """Results by name. A failure is kept too, since a sweep would otherwise repeat it for each trial."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def once(self, name: Hashable, work: Callable[[], Result]) -> Result:
        if name not in self._results:
            try:
                self._results[name] = work()
            except Exception as error:  # a user's code can raise anything
                self._results[name] = error
                raise
        if isinstance(result := self._results[name], Exception):
            raise result.with_traceback(None)
        return cast(Result, result)
