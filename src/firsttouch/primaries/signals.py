"""What a primary says of each bar."""

from dataclasses import dataclass, field

from firsttouch.compiled import Array


@dataclass(frozen=True, eq=False)
class Signals:
    """One value for each row of a panel. All are states, read at the close."""

    side: Array
    """−1, 0 or +1, as int8."""
    exit_long: Array | None = None
    """True where a long should be left; None if longs have no sell signal."""
    exit_short: Array | None = None
    features: dict[str, Array] = field(default_factory=dict)
    """What the primary tells the filter, such as its `confidence`."""
