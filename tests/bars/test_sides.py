import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars.sides import as_sides


@pytest.mark.parametrize(
    "cells",
    [
        [1, -1, None],
        [1.0, -1.0, float("nan")],
        ["Buy to Cover", "SELL_SHORT", ""],
        [" B ", "s", "n/a"],
        ["+1.00", "−1", None],
        pl.Series(["Long", "Short", None], dtype=pl.Categorical),
    ],
)
def test_every_spelling_gives_the_same_sides(cells):
    assert as_sides(pl.Series("side", cells), "signals").to_list() == [1, -1, None]


@pytest.mark.parametrize(
    "cells", [[1, 2], [1, 257], [1, 0.5], ["buy", "short cover"], ["buy", "long-term gain"]]
)
def test_a_value_that_names_no_side_is_refused_with_its_row(cells):
    with pytest.raises(ft.DataError, match="Row 1 of signals"):
        as_sides(pl.Series("side", cells, strict=False), "signals")
