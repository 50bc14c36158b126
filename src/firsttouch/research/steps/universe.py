"""The bars on which a primary may enter."""

from dataclasses import dataclass

import numpy as np

from firsttouch.compiled import Array
from firsttouch.errors import some
from firsttouch.events.cusum_filter import cusum
from firsttouch.features import membership, screen
from firsttouch.features.universe import MIN_PRICE_NOTE, liquid
from firsttouch.research.inputs import Inputs
from firsttouch.research.settings.universe import UniverseSettings

_FROM_BARS = ("min_price", "min_traded_value", "most_traded")


@dataclass(frozen=True, eq=False)
class Universe:
    """Each array has one boolean for each row of the bars."""

    members: Array | None
    """Whether the symbol belongs to the universe then; None if all always do."""
    screened: Array
    """Whether it is a member that also passes the screen."""
    allowed: Array
    """Whether it passes the CUSUM filter too."""
    limits: tuple[str, ...]
    """The settings that rule bars out, for messages."""
    notes: tuple[str, ...]


def find_universe(inputs: Inputs, settings: UniverseSettings) -> Universe:
    """Apply the universe, the limits on price and traded value, the screen and the CUSUM filter."""
    bars, tables, notes = inputs.bars, inputs.tables, []
    members = membership(bars, tables["universe"]) if "universe" in tables else None
    limits = ["universe"] * (members is not None)
    if given := {name: value for name in _FROM_BARS if (value := getattr(settings, name)) is not None}:
        members = liquid(bars, **given, among=members)
        limits += given
        notes += [MIN_PRICE_NOTE] * ("min_price" in given)
    allowed = np.ones(len(bars), bool) if members is None else members
    if settings.screen or settings.sector:
        keep = settings.screen_keep if settings.screen else 1.0
        screened = screen(
            bars, tables["fundamentals"], keep=keep, sector=settings.sector or None, among=allowed
        )
        allowed = allowed & screened.passes
        if lacking := screened.without_fundamentals:
            notes.append(
                f"{len(lacking):,} of {bars.symbol_count:,} symbols have no fundamentals, "
                f"and fail the screen: {some(lacking)}."
            )
    events = True if settings.cusum is None else cusum(bars, settings.cusum).to_numpy()
    limits += [name for name in ("screen", "sector", "cusum") if getattr(settings, name)]
    return Universe(members, allowed, allowed & events, tuple(limits), tuple(notes))
