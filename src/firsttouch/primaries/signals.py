"""What a primary is, and what it says of each bar."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from firsttouch.bars import Bars
from firsttouch.compiled import Array

ROUNDING = 1e-12
"""Two means that are equal can differ by this share, which must not decide a signal."""


@dataclass(frozen=True, eq=False)
class Signals:
    """One value for each row of the bars. All are states, read at the close."""

    side: Array
    """−1, 0 or +1, as int8."""
    exit_long: Array | None = None
    """True where a long should be left; None if longs have no exit signal."""
    exit_short: Array | None = None
    features: dict[str, Array] = field(default_factory=dict)
    """What the primary tells the filter, such as its `confidence`."""
    barriers: Mapping[str, Any] = field(default_factory=dict)
    """The `profit`, `stop` and `horizon` that the rule comes with, which the settings override."""
    own: dict[str, Array] = field(default_factory=dict)
    """Each trade's own `profit`, `stop`, `trail`, `horizon`, `rank`, `weight` and entry order. NaN is none."""
    timed_horizon: bool = False
    """Whether the own `horizon` is in nanoseconds, as against bars."""
    notes: tuple[str, ...] = ()


class Primary(Protocol):
    """A trading rule with its own parameters."""

    def signals(self, bars: Bars) -> Signals:
        """What the rule says at each bar's close, from that bar and earlier ones."""
