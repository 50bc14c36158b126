"""The companion methods, and what a primary says of its own signals, as families of features."""

from dataclasses import dataclass

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.features.block import FeatureBlock, picked_block
from firsttouch.features.differencing import fracdiff
from firsttouch.features.order_flow import vpin


class _OfOneSymbol:
    """A family that may need all of a symbol's earlier bars, and no other symbol's."""

    warm_up = 0
    reach = None

    def reads_peers(self, bars: Bars) -> bool:
        return False


@dataclass(frozen=True)
class Fracdiff(_OfOneSymbol):
    """The close, fractionally differenced by `d`, with no trace of the price's level."""

    d: float
    name = "differenced"

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block({"fracdiff": fracdiff(bars, self.d, form="relative").to_numpy()}, rows)


class Vpin(_OfOneSymbol):
    """How one-sided the latest volume has been."""

    name = "flow"

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block({"vpin": vpin(bars).to_numpy()}, rows, directional=False)


@dataclass(frozen=True, eq=False)
class OfPrimary(_OfOneSymbol):
    """Columns that a primary gave with its signals, such as its `confidence`."""

    given: dict[str, Array]
    name = "primary"

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block(self.given, rows, directional=False)
