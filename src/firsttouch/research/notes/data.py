"""Notes on the bars and the tables that go with them."""

from collections.abc import Sequence

import numpy as np

from firsttouch.errors import some
from firsttouch.io import suspected_splits
from firsttouch.research.pipeline import Pipeline


def data_notes(pipelines: Sequence[Pipeline]) -> list[str]:
    """What was mended or left out, and the doubtful prices that trades cross."""
    return [*pipelines[0].inputs.notes, *pipelines[0].universe.notes, *_crossed_splits(pipelines)]


def _crossed_splits(pipelines: Sequence[Pipeline]) -> list[str]:
    inputs, crossed = pipelines[0].inputs, []
    spans = [
        (one.trades["row"].to_numpy(), (one.trades["row"] + one.trades["bars_held"].fill_null(0)).to_numpy())
        for one in pipelines
    ]
    for row, phrase in suspected_splits(inputs.bars).select("row", "phrase").iter_rows():
        if any(np.any((first < row) & (row <= last)) for first, last in spans):
            who, when = inputs.bars.describe(row)
            crossed.append(f"{inputs.lone_symbol if inputs.bars.symbols is None else who} {when} ({phrase})")
    if not crossed:
        return []
    return [
        f"Trades cross what looks like an unadjusted split, and count it as a gain or loss: {some(crossed)}. "
        "Use prices that are adjusted for splits."
    ]
