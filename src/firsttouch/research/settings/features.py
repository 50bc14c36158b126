"""What the filter sees of a signal."""

from typing import ClassVar, Literal

from firsttouch.research.settings.group import Group, setting
from firsttouch.research.settings.spellings import (
    Share,
)


class FeatureSettings(Group):
    step: ClassVar[str] = "Features"

    standard_features: bool = setting(True, "Give the model the 32 standard features.")
    fundamental_features: bool = setting(True, "Give the model the fundamentals, if there are any.")
    fracdiff: Share | Literal["auto"] | None = setting(
        None, 'Add the close, fractionally differenced by this d; "auto" chooses d before start.'
    )
    vpin: bool = setting(False, "Add VPIN, a measure of one-sided volume.")
