"""What a sweep gives."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Caller
from firsttouch.errors import SettingError, check_count, counted, some
from firsttouch.io.writing import write_table
from firsttouch.report.display import aligned, notebook_frame, result_text, terminal_width
from firsttouch.report.sweep_page import luck_in_words, sweep_page
from firsttouch.report.trial_table import trial_cells
from firsttouch.research.code import load_model
from firsttouch.research.plans import unused_settings
from firsttouch.research.saved.folder import publishing, write_manifest
from firsttouch.research.settings import Settings, make_settings
from firsttouch.research.settings.describing import described_settings, without_folders
from firsttouch.research.settings.model import HOLDS
from firsttouch.research.settings.sources import given_settings
from firsttouch.research.sweeps.grid import Grid
from firsttouch.research.sweeps.holdout import record_use
from firsttouch.research.sweeps.ranking import Ranking
from firsttouch.research.sweeps.runner import TrialResult
from firsttouch.research.sweeps.standing import grid_means, with_standing
from firsttouch.research.sweeps.store import FILES
from firsttouch.research.sweeps.trials import Trial
from firsttouch.research.sweeps.tuning import with_parameters

_ROWS_IN_TEXT = 10
_CAUSES_TOLD = 5


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The result of `ft.sweep`. Its tables are of the same kind as the bars, and a notebook shows its report.

    Attributes:
        answer: Which trial won, or why none did.
        winner: The winner's row of `trials`, as a dict; None if no trial has the evidence.
        deflated_sharpe: The confidence that the highest Sharpe ratio is above the best that luck gives.
        probability_of_overfitting: How often the best trial of half the period is below median in the rest.
        reused: How many trials came from the folder and were not run again.
        holdout: The winner's row of a study's summary on the holdout; None if it was not run there.
        heading: What was tested, and the costs that were assumed.
        notes: What else a reader should know, such as why trials failed.
    """

    answer: str
    winner: dict[str, Any] | None
    deflated_sharpe: float
    probability_of_overfitting: float
    reused: int
    heading: str
    notes: tuple[str, ...]
    _table: pl.DataFrame
    _grid: Grid
    _returns: pl.DataFrame
    _caller: Caller
    _shown: Settings
    """The resolved settings of the winner, or else of the top trial."""
    _unused: dict[int, tuple[str, ...]]
    """By trial, the settings that matter only to other trials."""
    holdout: dict[str, Any] | None = None

    @classmethod
    def of(
        cls,
        grid: Grid,
        ranking: Ranking,
        trials: list[Trial],
        results: Mapping[int, TrialResult],
        errors: Mapping[int, str],
        reused: int,
        *,
        stored: bool,
    ) -> "Sweep":
        table, data, finished = ranking.table, trials[0].plan.inputs, dict(sorted(results.items()))
        notes = [
            *data.notes,
            *(note for one in finished.values() for note in one.notes),
            *failure_notes(errors),
        ]
        if stored and (unsure := sum(trial.key is None for trial in trials)):
            notes.append(
                f"{counted(unsure, 'trial')} cannot be reused by a later run: your model depends on "
                "code or data in which a change would not be noticed."
            )
        shown = next(trial for trial in trials if trial.number == (ranking.winner or table["trial"][0]))
        given = _settings_of(grid, shown.number)
        sources = {name: getattr(given, name) for name in HOLDS}
        return cls(
            answer=ranking.answer,
            winner=next(table.filter(pl.col("trial").eq_missing(ranking.winner)).iter_rows(named=True), None),
            deflated_sharpe=table["deflated_sharpe"].fill_null(np.nan)[0],
            probability_of_overfitting=ranking.overfitting,
            reused=reused,
            heading=_heading(trials, len(table), reused if stored else None),
            notes=tuple(dict.fromkeys(notes)),
            _table=table,
            _grid=grid,
            _returns=pl.DataFrame(
                {"time": data.market.times[1:]} | {str(n): one.returns for n, one in finished.items()}
            ),
            _caller=data.caller,
            _shown=shown.plan.settings.model_copy(update=sources),
            _unused={trial.number: tuple(unused_settings([trial.plan])) for trial in trials},
        )

    @cached_property
    def trials(self) -> Any:
        """One row a trial, from the highest Sharpe ratio down. A trial that failed has an `error`."""
        return self._caller.table(self._table)

    @cached_property
    def returns(self) -> Any:
        """`time`, and each finished trial's return into that close, in a column named by its number."""
        return self._caller.table(self._returns)

    def settings(self, trial: int) -> Settings:
        """The settings of the trial with a number, for `ft.study(config=...)`."""
        if check_count("trial", trial) > len(self._table):
            raise SettingError(
                f"There is no trial {trial}. They are numbered from 1 to {len(self._table):,}."
            )
        given = given_settings(_settings_of(self._grid, trial))
        return make_settings(
            {name: value for name, value in given.items() if name not in self._unused.get(trial, ())}
        )

    def report(self) -> str:
        """The report, as one HTML page that needs no network."""
        shown = (self.winner or self._table.row(0, named=True))["trial"]
        return sweep_page(
            self._standing,
            self._varied,
            grid_means(self._standing, self._varied),
            described_settings(self._shown, self._unused[shown]),
            answer=self.answer,
            heading=self.heading,
            luck=self._luck,
            notes=[without_folders(note, self._shown) for note in self.notes],
            holdout=self.holdout,
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `trials.csv`, `report.html` and `manifest.json`, in place of an earlier sweep's."""
        target = Path(folder).expanduser()
        luck = {name: getattr(self, name) for name in ("deflated_sharpe", "probability_of_overfitting")}
        facts = {name: getattr(self, name) for name in ("answer", "heading", "notes", "reused")}
        facts |= {name: value if value == value else None for name, value in luck.items()}
        facts["holdout"] = self.holdout
        with publishing(target, FILES, "sweep") as draft:
            write_table(self._table, draft / "trials.csv")
            (draft / "report.html").write_text(self.report(), encoding="utf-8")
            write_manifest(draft, {"kind": "sweep", "winner": self.winner and self.winner["trial"], **facts})
        if self.holdout is not None:
            record_use(target, self.holdout)

    def text(self, *more: str) -> str:
        """The best trials, the notes and any `more`, and last the answer."""
        finished = self._standing.with_columns(pl.col("passes").str.split(":").list.first())
        table = aligned(*trial_cells(finished.head(_ROWS_IN_TEXT), self._varied), terminal_width())
        if len(finished) > _ROWS_IN_TEXT:
            table += f"\nand {len(finished) - _ROWS_IN_TEXT:,} more"
        return result_text(self.heading, table, (self._luck, *self.notes, *more), self.answer)

    @cached_property
    def _standing(self) -> pl.DataFrame:
        return with_standing(self._table, self.winner["trial"] if self.winner else None)

    @property
    def _varied(self) -> list[str]:
        return [name for name, values in self._grid.axes.items() if len(values) > 1]

    @property
    def _luck(self) -> str:
        return luck_in_words(self.deflated_sharpe, self.probability_of_overfitting)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return notebook_frame(self.report())


def failure_notes(errors: Mapping[int, str]) -> list[str]:
    """A sentence for each of the first few causes, with the trials that it ended."""
    causes: dict[str, list[int]] = {}
    for number in sorted(errors):
        causes.setdefault(errors[number], []).append(number)
    notes = [
        f"Trial{'s' if len(numbers) > 1 else ''} {some(numbers)} failed: {cause}"
        for cause, numbers in causes.items()
    ]
    rest = sum(len(numbers) for numbers in list(causes.values())[_CAUSES_TOLD:])
    return notes[:_CAUSES_TOLD] + ([f"{counted(rest, 'other trial')} failed too."] if rest else [])


def _settings_of(grid: Grid, trial: int) -> Settings:
    choice = next(islice(grid.choices(), trial - 1, None))
    settings, parameters = grid.settings(choice), grid.parameters(choice)
    return make_settings(
        settings, {"model": with_parameters(load_model(settings.model), parameters)} if parameters else None
    )


def _heading(trials: list[Trial], count: int, reused: int | None) -> str:
    first, costs = trials[0], {trial.plan.rules.costs for trial in trials}
    earlier = "" if reused is None else f"; {reused:,} reused from earlier runs"
    whose = f"Costs vary, and these are trial {first.number}'s. " if len(costs) > 1 else ""
    return f"{counted(count, 'trial')} on {first.plan.inputs}{earlier}. {whose}{first.plan.rules.costs}"
