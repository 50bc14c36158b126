"""What the model sees of each signal."""

from dataclasses import dataclass

import numpy as np

from firsttouch.compiled import Array
from firsttouch.errors import SettingError
from firsttouch.features import FeatureBlock, fundamentals_block, own_block, standard_block
from firsttouch.features.block import picked_block
from firsttouch.features.differencing import fracdiff
from firsttouch.features.order_flow import vpin
from firsttouch.walkforward.plan import Plan


@dataclass(frozen=True, eq=False)
class Examples:
    """One row for each candidate."""

    names: tuple[str, ...]
    values: Array
    directional: Array
    side: Array

    def with_side(self, values: Array, side: Array) -> Array:
        """`values`, the side, and each directional feature times the side, so one line serves longs and shorts."""
        sides = side.astype(np.float32)[:, None]
        return np.hstack([values, sides, values[:, self.directional] * sides])


def gather_examples(plan: Plan, rows: Array, side: Array, of_primary: dict[str, Array]) -> Examples:
    """The features of some rows of the panel. `of_primary` are the primary's own, one value a row."""
    panel, settings, tables = plan.data.panel, plan.settings, plan.data.tables
    blocks = [standard_block(panel, rows)] if settings.standard_features else []
    if "features" in tables:
        blocks.append(
            own_block(panel, rows, tables["features"], kind=plan.data.kind, per_symbol=settings.per_symbol)
        )
    if "fundamentals" in tables and settings.fundamental_features:
        blocks.append(fundamentals_block(panel, rows, tables["fundamentals"]))
    if isinstance(settings.fracdiff, float):
        differenced = fracdiff(panel, settings.fracdiff, form="relative").to_numpy()
        blocks.append(picked_block({"fracdiff": differenced}, rows))
    sideless = of_primary | ({"vpin": vpin(panel).to_numpy()} if settings.vpin else {})
    if sideless:
        block = picked_block(sideless, rows)
        blocks.append(FeatureBlock(block.names, block.values, ~block.directional))
    if not blocks:
        raise SettingError(
            "standard_features is off and there are no others. Give features, or switch it on."
        )
    values = blocks[0].values if len(blocks) == 1 else np.hstack([block.values for block in blocks])
    names = tuple(name for block in blocks for name in block.names)
    return Examples(names, values, np.concatenate([block.directional for block in blocks]), side)
