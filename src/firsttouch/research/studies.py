"""A study: every scenario, from the inputs to the verdict."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from firsttouch.bars.types import BarsFor, Frame
from firsttouch.research.doubts import run_or_ask
from firsttouch.research.inputs import load_inputs
from firsttouch.research.lookahead import audited
from firsttouch.research.plans import checked_plans
from firsttouch.research.result import Study
from firsttouch.research.saved.folder import check_free
from firsttouch.research.saved.migrations import read_config
from firsttouch.research.saved.study_folder import FILES
from firsttouch.research.settings import Settings, make_settings
from firsttouch.research.settings.keywords import Config, Keywords, Paths


def study(
    bars: BarsFor[Frame] | Paths | None = None,
    *,
    config: Config | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Unpack[Keywords],
) -> Study[Frame]:
    """Test whether a filter that learns from past trades improves a primary.

    Each primary runs unfiltered and under each refit schedule. Bars before `start` only train.

    Args:
        bars: A table, or a file, folder or glob. Without any, a simulated market.
        config: A TOML file of settings, which the keywords override.
        out: A folder to save the result in.
        progress: Show a progress bar with the time left.
        **settings: Any of `ft.Settings`, such as `primary`, `signals`, `model`, `refit`, `start` or `keep`.

    Examples:
        >>> import firsttouch as ft
        >>> result = ft.study(ft.simulate(10, 600), primary="macd", model="logistic", refit="monthly")
        >>> result.summary["refit"].to_list()
        ['none', 'monthly']
    """
    return run_study(*settings_and_out(config, settings, bars, out), progress=progress)


def settings_and_out(
    config: Any, given: Mapping[str, Any], bars: Any, out: Any
) -> tuple[Settings, Path | None]:
    """The settings of a config and what overrides it, and the folder that either names."""
    if isinstance(config, str | os.PathLike):
        config = read_config(config)
        in_file = config.pop("out", None)
        out = in_file if out is None else out
    settings = make_settings(config, given, None if bars is None else {"bars": bars})
    return settings, None if out is None else Path(out).expanduser()


def run_study(settings: Settings, out: Path | None, *, progress: bool) -> Study[Any]:
    """Run a study, and save it if there is a folder."""
    if out is not None:
        check_free(out, FILES, "study")
    plans = audited(checked_plans(settings, load_inputs(settings)))
    result = Study.of(run_or_ask(plans, settings, out, progress=progress))
    if out is not None:
        result.save(out)
    return result
