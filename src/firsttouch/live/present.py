"""A strategy's pipeline at the newest bar."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from firsttouch.bars import Bars, Caller
from firsttouch.compiled import Array
from firsttouch.errors import some
from firsttouch.features import FeatureBlock
from firsttouch.live.known_bars import Joined
from firsttouch.live.splicing import last_timestamps, names_of
from firsttouch.research.pipeline import Pipeline


@dataclass(frozen=True)
class Download:
    """A user's newest bars, less one that has not closed, and the tables that came with them."""

    bars: Bars
    tables: Mapping[str, Any]
    caller: Caller
    cut_short: bool
    """Whether an unfinished bar was left out."""
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Present:
    """A pipeline whose bars end with a download's."""

    pipeline: Pipeline
    download: Download
    joined: Joined
    is_whole: bool
    """Whether it has all the known bars, as against each symbol's latest."""
    notes: list[str]
    _features: list[FeatureBlock] = field(default_factory=list)

    def newest_features(self, rows: Array, of_primary: dict[str, Array] | None) -> FeatureBlock:
        """The features of some of the `newest_rows`. Those of all symbols are worked out together, and once."""
        if not self._features:
            self._features.append(self.pipeline.features_at(self.newest_rows, of_primary))
        return replace(
            self._features[0], values=self._features[0].values[np.searchsorted(self.newest_rows, rows)]
        )

    @property
    def bars(self) -> Bars:
        return self.pipeline.inputs.bars

    @property
    def newest(self) -> int:
        return int(self.pipeline.inputs.market.calendar[-1])

    @cached_property
    def time(self) -> Any:
        return self.pipeline.inputs.market.times[-1]

    @cached_property
    def fresh(self) -> Array:
        """For each symbol, whether it has a bar at the newest time."""
        return np.asarray(last_timestamps(self.bars) == self.newest)

    @cached_property
    def newest_rows(self) -> Array:
        return np.asarray(self.bars.starts[1:][self.fresh] - 1)

    @property
    def stale(self) -> tuple[str, ...]:
        return tuple(name for name, fresh in zip(names_of(self.bars), self.fresh, strict=True) if not fresh)

    def stale_notes(self) -> list[str]:
        """The symbols that have no bar at the newest time, each with its last one's, the latest first."""
        lasts = self.bars.starts[1:][~self.fresh] - 1
        lasts = lasts[np.argsort(-self.bars.timestamps[lasts], kind="stable")]
        behind = (
            len(self.bars.calendar) - 1 - np.searchsorted(self.bars.calendar, self.bars.timestamps[lasts])
        )
        named = [
            "{} (last bar {}, {:,} behind)".format(*self.bars.describe(row), count)
            for row, count in zip(lasts, behind, strict=True)
        ]
        return [f"Left out as stale, with no bar at that time: {some(named, 10)}."] if named else []
