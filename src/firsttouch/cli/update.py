"""`firsttouch update`."""

from typing import Any

from firsttouch.cli.live_flags import LatestBars, StudyDir, load_strategy


def update(study_dir: StudyDir, bars: LatestBars, **live: Any) -> None:
    """Keep newer bars and tables in the folder, and refit the filter if that is due."""
    strategy, keywords = load_strategy(study_dir, live)
    strategy.update(bars, **keywords).save(study_dir)
    print(f"{study_dir} has taken in the new bars.", *strategy.notes, sep="\n")
