"""A strategy's plan on the bars up to the newest."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars, Caller
from firsttouch.compiled import Array
from firsttouch.errors import some
from firsttouch.live.known_bars import Joined
from firsttouch.live.splicing import last_timestamps, names_of
from firsttouch.research.plans import Plan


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
class LatestRun:
    """A plan whose bars end with a download's."""

    plan: Plan
    download: Download
    joined: Joined
    notes: list[str]
    """What the user is to be told. The steps of a call add to it."""

    @property
    def bars(self) -> Bars:
        return self.plan.inputs.bars

    @property
    def newest(self) -> int:
        return int(self.plan.inputs.market.calendar[-1])

    @cached_property
    def time(self) -> Any:
        return self.plan.inputs.market.times[-1]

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

    @property
    def left_out(self) -> Array:
        """For each symbol, whether the download lacks it altogether, though it traded in those days."""
        given = self.download.bars
        is_lacking = ~np.isin(names_of(self.bars), names_of(given))
        return np.asarray(is_lacking & (last_timestamps(self.bars) >= given.timestamps.min()))

    def codes_at(self, trades: pl.DataFrame) -> Array:
        """The symbol code of each of some trades."""
        return np.asarray(self.bars.codes[trades["row"].to_numpy()])

    def symbols_at(self, rows: Array) -> pl.Series:
        """The symbol of each of some rows of the bars."""
        return self.plan.inputs.with_symbol(self.bars.keys(rows))["symbol"]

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
