"""Notes on the primaries' signals and their fills."""

from collections.abc import Sequence

from firsttouch.research.pipeline import Pipeline


def trade_notes(pipelines: Sequence[Pipeline]) -> list[str]:
    """What each primary has to say."""
    return [note for pipeline in pipelines for note in pipeline.exits.signals.notes]
