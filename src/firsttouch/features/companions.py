"""The companion methods, and what a primary says of its own signals, as families of features."""

from dataclasses import dataclass

from firsttouch.bars import Bars
from firsttouch.compiled import Array
from firsttouch.features.block import Feature, FeatureBlock, picked_block
from firsttouch.features.differencing import fracdiff
from firsttouch.features.order_flow import vpin


@dataclass(frozen=True)
class Fracdiff(Feature):
    """The close, fractionally differenced by `d`, with no trace of the price's level."""

    d: float
    name = "differenced"

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block({"fracdiff": fracdiff(bars, self.d, form="relative").to_numpy()}, rows)


class Vpin(Feature):
    """How one-sided the latest volume has been."""

    name = "flow"

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block({"vpin": vpin(bars).to_numpy()}, rows, directional=False)


@dataclass(frozen=True, eq=False)
class OfPrimary(Feature):
    """Columns that a primary gave with its signals, such as its `confidence`."""

    given: dict[str, Array]
    name = "primary"

    def columns(self, bars: Bars, rows: Array) -> FeatureBlock:
        return picked_block(self.given, rows, directional=False)
