"""`firsttouch monitor`."""

from pathlib import Path
from typing import Annotated

import typer

from firsttouch.cli.live_flags import Live, StudyDir, with_live_flags
from firsttouch.errors import SettingError


@with_live_flags
def monitor(
    study_dir: StudyDir,
    bars: Annotated[
        list[str] | None, typer.Argument(help="The latest prices. By default those seen so far.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Where to write the page. By default live/monitor.html in the folder.", metavar="FILE"
        ),
    ] = None,
    *,
    live: Live,
) -> None:
    """Show the record since going live, and whether the filter is doing worse than tested."""
    page = (out or study_dir / "live" / "monitor.html").expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"{page} cannot be the page: give a name that ends in .html.")
    if page.resolve() in (Path(path).resolve() for path in live.inputs(study_dir, bars or [])):
        raise SettingError(f"{page} is also an input, and would be lost. Write to another file.")
    record = live.load(study_dir).monitor(bars or None, **live.keywords)
    print(record)
    record.save(page)
    print(f"\nThe page is {page}.")
