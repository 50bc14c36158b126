"""Writing a strategy to a folder, with its journal and what it has seen."""

from pathlib import Path

from firsttouch.live.running import Running
from firsttouch.research.saved.folder import MANIFEST, publishing, write_manifest
from firsttouch.research.saved.storing import store_inputs


def save_strategy(running: Running, folder: Path) -> None:
    """After `update`, the bars and tables that it brought are stored as the strategy's past."""
    feed, earlier = running.feed, running.journal
    plan = feed.whole(feed.known.recent) if running.updated else feed.past
    found = {
        "features": {plan.name: running.filters.feature_names},
        "verdicts": [(plan.name, running.refit, running.tested.verdict)],
    }
    with publishing(folder, (), "strategy") as draft:
        write_manifest(draft, {"kind": "strategy", **store_inputs([plan], draft), **found})
        manifest = (draft / MANIFEST).read_bytes()
    running.attach(folder, manifest, writes=True)
    if earlier is not None and running.journal is not None:
        running.journal.take_over(earlier)
    feed.known.write()
    if running.filters.kept:
        running.filters.write(max(running.filters.kept))
