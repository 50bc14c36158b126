"""Notes on the primaries' signals and their fills."""

from collections.abc import Sequence

from firsttouch.research.pipeline import Pipeline, unused_settings


def trade_notes(pipelines: Sequence[Pipeline]) -> list[str]:
    """Settings that no primary uses, and what each primary has to say."""
    given, unused = pipelines[0].settings.model_fields_set, unused_settings(pipelines)
    idle = [f"{name} has no effect without {needs}." for name, needs in unused.items() if name in given]
    return [*idle, *(note for pipeline in pipelines for note in pipeline.exits.signals.notes)]
