"""A study: every scenario, from the inputs to the verdict."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from firsttouch.research.progress import progress_bar
from firsttouch.research.result import FILES, Study
from firsttouch.settings import Settings, make_settings, read_toml
from firsttouch.strategy.comparison import Comparison
from firsttouch.strategy.folder import check_free
from firsttouch.strategy.scenario import Scenario
from firsttouch.walkforward import Plan, WalkForwardRun, find_candidates, load_data, make_plan


def study(
    bars: Any = None,
    *,
    config: Settings | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Study:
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
    given = settings if bars is None else settings | {"bars": bars}
    return run_study(*settings_and_out(config, given, out), progress=progress)


def settings_and_out(config: Any, given: Mapping[str, Any], out: Any) -> tuple[Settings, Path | None]:
    """The settings of a config and what overrides it, and the folder that either names."""
    if isinstance(config, str | os.PathLike):
        config = read_toml(config)
        in_file = config.pop("out", None)
        out = in_file if out is None else out
    return make_settings(config, given), None if out is None else Path(out).expanduser()


def run_study(settings: Settings, out: Path | None, *, progress: bool) -> Study:
    """Run a study, and save it if there is a folder."""
    if out is not None:
        check_free(out, FILES, "study")
    result = Study.of(compare(make_plan(settings, load_data(settings)), progress=progress))
    if out is not None:
        result.save(out)
    return result


def compare(plan: Plan, *, progress: bool = False, probing: bool = True) -> Comparison:
    """Run every scenario of a plan. Whatever can be refused is refused before the first model trains."""
    runs = [WalkForwardRun(find_candidates(plan, name), probing=probing) for name in plan.primaries]
    unfiltered = [Scenario(plan, run.candidates) for run in runs]
    for scenario in unfiltered:
        scenario.check()
    scenarios, feature_names = [], {}
    with progress_bar("Training", sum(run.cost for run in runs), progress) as advance:
        for run, primary in zip(runs, unfiltered, strict=True):
            scores = run.run(advance)
            scenarios += [primary, *(Scenario(plan, run.candidates, *pair) for pair in scores.items())]
            feature_names[primary.primary], run.examples = run.examples.names if run.examples else (), None
    return Comparison(plan, tuple(scenarios), {run.candidates.name: run.probe for run in runs}, feature_names)
