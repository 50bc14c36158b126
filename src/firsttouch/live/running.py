"""A fitted strategy at work: one method for each question that new bars can be asked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firsttouch.errors import SettingError
from firsttouch.io.trade_lists import read_positions
from firsttouch.live.account import Account
from firsttouch.live.carried_account import carried_account, study_before
from firsttouch.live.deciding import Decider, Decisions
from firsttouch.live.feed import Feed
from firsttouch.live.filters import Filters
from firsttouch.live.journal import Journal
from firsttouch.live.known_bars import KnownBars
from firsttouch.live.orders import Evaluation, Orders, evaluation, orders_of, quantities_after
from firsttouch.live.own_account import own_account
from firsttouch.live.present import Present
from firsttouch.live.scoring import Scores, Scoring
from firsttouch.live.shelf import Shelf
from firsttouch.live.tested import Tested
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.settings import UNFILTERED
from firsttouch.research.steps.account import Scenario

_NO_POSITIONS = pl.DataFrame(schema={"quantity": pl.Float64})


class Running:
    def __init__(self, past: Pipeline, feature_names: tuple[str, ...], tested: Tested) -> None:
        self.refit = next(iter(past.settings.schedules), UNFILTERED)
        self.feed = Feed(past, KnownBars(past.inputs.bars), past.inputs)
        self.filters = None if self.refit == UNFILTERED else Filters(self.feed, self.refit)
        self.decider = Decider(self.filters, feature_names)
        self.scoring = Scoring(self.feed, self.decider)
        self.tested = tested
        self.journal: Journal | None = None
        self.updated = False
        """Whether `update` has been called, so that saving is to keep what it brought."""
        self._quantities: dict[str, float] | None = None

    def attach(self, folder: Path, manifest: bytes, *, writes: bool) -> None:
        """Keep the journal, the newer bars and the fitted filters in a saved folder."""
        name = self.feed.past.name
        self.feed.known.use(Shelf.of(folder.absolute(), manifest, name, self.refit, writes=writes))
        self.journal = Journal(folder.absolute(), name, self.refit)

    def update(self, bars: Any, keywords: Mapping[str, Any]) -> None:
        present = self.scoring.present(self.feed.download(bars, keywords), gaps=False)
        self.feed.accept(present, present.newest_rows, signals=True)
        if self.filters is not None:
            self.filters.at(np.array([present.newest]), present, exactly=True)
        self.feed.known.shelve()
        self.scoring.latest, self.updated = present, True

    def score(
        self, bars: Any, symbols: Sequence[Any] | None, side: Any, keywords: Mapping[str, Any]
    ) -> tuple[Scores, bool]:
        """The scores, and whether their symbols were named, or there was only one."""
        download = self.feed.download(
            bars, keywords, str(symbols[0]) if symbols and len(symbols) == 1 else None
        )
        scores, decided, present = self.scoring.score(download, symbols, side)
        is_named = symbols is not None or download.bars.symbol_count == 1
        # Scores of a whole universe are a survey, and no signals.
        notes = self._write_down(present, decided) if is_named else []
        return replace(scores, notes=(*scores.notes, *notes, *self.tested.notes)), is_named

    def evaluate(self, bars: Any, keywords: Mapping[str, Any]) -> Evaluation[Any]:
        present = self._present(bars, keywords)
        _, decided = self.decider.scenario(present, present.newest)
        return evaluation(present, decided.table, self._notes(present, decided))

    def orders(
        self, bars: Any, positions: Any, cash: float | None, keywords: Mapping[str, Any]
    ) -> Orders[Any]:
        present, past, decisions = self._present(bars, keywords), self.feed.past, self.tested.decisions
        decisions = decisions if positions is None else None
        earlier = None if decisions is None else study_before(past, decisions, self.refit, present.newest)
        since = present.newest if earlier is None else int(earlier.prepared.market.calendar[-1])
        scenario, decided = self.decider.scenario(present, since)
        if earlier is None:
            account = self._own_account(present, scenario, positions, cash)
        else:
            account = carried_account(present, scenario, earlier)
            if cash is not None:
                held = account.held.select(pl.col("^symbol$"), "quantity", "entry_time", "entry_price")
                own = own_account(present, scenario, held, cash, {})
                account = replace(own, notes=(*account.notes, *own.notes))
        result = orders_of(present, scenario, account, self._notes(present, decided))
        if present.newest >= self.feed.known.end and not account.is_doubted:
            self._quantities = quantities_after(result)
            if shelf := self.feed.known.shelf:
                shelf.keep_quantities(self._quantities)
        return result

    def _present(self, bars: Any, keywords: Mapping[str, Any]) -> Present:
        if isinstance(source := self.feed.past.source, str) and source == "ledger":
            raise SettingError(
                "A ledger gives no signals for new bars. Ask the filter about your platform's signals with score, "
                "or study your rule as a function or as signals."
            )
        present = self.feed.present(self.feed.download(bars, keywords))
        self.feed.known.shelve()
        self.decider.check_peers(present)
        self.feed.accept(present, present.newest_rows, signals=True)
        return present

    def _own_account(
        self, present: Present, scenario: Scenario, positions: Any, cash: float | None
    ) -> Account:
        table, notes = _NO_POSITIONS, list[str]()
        if positions is not None:
            table, notes = read_positions(positions, **self.feed.past.settings.reading)
        shelf = self.feed.known.shelf
        earlier = self._quantities or (shelf and shelf.quantities()) or self.tested.quantities or {}
        account = own_account(present, scenario, table, cash, earlier)
        return replace(account, notes=(*notes, *account.notes))

    def _notes(self, present: Present, decided: Decisions) -> list[str]:
        return [
            *self.tested.notes,
            *present.stale_notes(),
            *present.notes,
            *self._write_down(present, decided),
        ]

    def _write_down(self, present: Present, decided: Decisions) -> list[str]:
        """Decisions on bars that the strategy was tested on are no live ones."""
        shelf = self.feed.known.shelf
        if self.journal is None or shelf is None or not shelf.writes or present.newest < self.feed.known.end:
            return []
        try:
            self.journal.add(decided.for_journal(present))
        except OSError as error:
            return [f"The journal was not written: {error}"]
        return []
