"""Telling a split from a dividend or an ordinary move, by the numbers that it leaves."""


def nearest_split(ratio: float) -> float:
    """The usual split, or 1, that is nearest to a ratio of prices or quantities."""
    larger = max(ratio, 1 / ratio)
    step = 0.5 if larger < 2.75 else 1 if larger < 12.5 else 5
    usual = round(larger / step) * step
    return float(usual if ratio >= 1 else 1 / usual)
