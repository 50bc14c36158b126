"""Writing a strategy to a folder, with its journal and what it has seen."""

from pathlib import Path

from firsttouch.live.running import Running
from firsttouch.research.saved.folder import MANIFEST, publishing, write_manifest
from firsttouch.research.saved.storing import store_inputs


def save_strategy(running: Running, folder: Path) -> None:
    """After `update`, the bars and tables that it brought are stored as the strategy's past."""
    feed, earlier = running.feed, running.journal
    pipeline = feed.whole(feed.known.recent) if running.updated else feed.past
    told = {"features": {pipeline.name: running.decider.feature_names}, "verdict": running.tested.verdict}
    with publishing(folder, (), "strategy") as draft:
        write_manifest(draft, {"kind": "strategy", **store_inputs([pipeline], draft), **told})
        manifest = (draft / MANIFEST).read_bytes()
    running.attach(folder, manifest, writes=True)
    if earlier is not None and running.journal is not None:
        running.journal.take_over(earlier)
    feed.known.shelve()
    if running.filters is not None and running.filters.kept:
        running.filters.shelve(max(running.filters.kept))
