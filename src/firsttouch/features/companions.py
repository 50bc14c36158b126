"""The companion methods, and what a primary says of its own signals, as families of features."""

from dataclasses import dataclass

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.features.block import FeatureBlock, picked_block
from firsttouch.features.differencing import fracdiff
from firsttouch.features.order_flow import vpin


@dataclass(frozen=True)
class Fracdiff:
    """The close, fractionally differenced by `d`, with no trace of the price's level."""

    d: float
    name = "differenced"
    warm_up = 0
    reach = None

    def reads_peers(self, bars: Bars) -> bool:
        return False

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block({"fracdiff": fracdiff(bars, self.d, form="relative").to_numpy()}, rows)


class Vpin:
    """How one-sided the latest volume has been."""

    name = "flow"
    warm_up = 0
    reach = None

    def reads_peers(self, bars: Bars) -> bool:
        return False

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block({"vpin": vpin(bars).to_numpy()}, rows, directional=False)


@dataclass(frozen=True, eq=False)
class OfPrimary:
    """Columns that a primary gave with its signals, such as its `confidence`."""

    given: dict[str, Array]
    name = "primary"
    warm_up = 0
    reach = None

    def reads_peers(self, bars: Bars) -> bool:
        return False

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block(self.given, rows, directional=False)
