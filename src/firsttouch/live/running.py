"""A fitted strategy at work: one method for each question that new bars can be asked."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.errors import SettingError, some
from firsttouch.io.trade_lists import read_positions
from firsttouch.live.cache import LiveCache
from firsttouch.live.carried_account import carried_account, carried_positions, delisting_notes, study_before
from firsttouch.live.feed import Feed
from firsttouch.live.filters import LiveFilters
from firsttouch.live.journal import Journal, journal_lines
from firsttouch.live.known_bars import KnownBars
from firsttouch.live.latest import LatestRun
from firsttouch.live.orders import Evaluation, Orders, evaluation, orders_of, quantities_after
from firsttouch.live.own_account import own_account
from firsttouch.live.scores import YEAR, Scores, allowed_signals, history_needed, made_up_signals, scores_of
from firsttouch.live.splicing import names_of
from firsttouch.live.tested import Tested
from firsttouch.research.plans import Plan
from firsttouch.research.runs import Run, run
from firsttouch.research.settings import UNFILTERED
from firsttouch.research.steps.features import reads_primary
from firsttouch.research.steps.holdings import Account

_NO_POSITIONS = pl.DataFrame(schema={"quantity": pl.Float64})


class Running:
    """Each answer is `run` on the bars up to the newest, with the filters that are kept here."""

    def __init__(self, past: Plan, feature_names: tuple[str, ...], tested: Tested) -> None:
        self.refit = next(iter(past.settings.schedules), UNFILTERED)
        self.feed = Feed(past, KnownBars(past.inputs.bars), past.inputs)
        self.filters = LiveFilters(self.feed, self.refit, feature_names)
        self.tested = tested
        self.journal: Journal | None = None
        self.updated = False
        """Whether `update` has been called, so that saving is to keep what it brought."""
        self._quantities: dict[str, float] | None = None
        self._reads_primary = self.filtered and (
            past.settings.decide == "once" or reads_primary(feature_names)
        )
        self._history = history_needed(past, self._reads_primary)

    @property
    def filtered(self) -> bool:
        return self.refit != UNFILTERED

    def attach(self, folder: Path, manifest: bytes, *, writes: bool) -> None:
        """Keep the journal, the newer bars and the fitted filters in a saved folder."""
        name = self.feed.past.name
        self.feed.known.use(LiveCache.of(folder.absolute(), manifest, name, self.refit, writes=writes))
        self.journal = Journal(folder.absolute(), name, self.refit)

    def update(self, bars: Any, keywords: Mapping[str, Any]) -> None:
        latest = self.feed.latest(self.feed.download(bars, keywords), last=self._history)
        self.feed.accept(latest, latest.newest_rows, signals=True)
        if self.filtered:
            self.filters.at(np.array([latest.newest]), latest, exactly=True)
        self.feed.known.write()
        self.updated = True

    def score(
        self, bars: Any, symbols: Sequence[Any] | None, side: Any, keywords: Mapping[str, Any]
    ) -> tuple[Scores, bool]:
        """The scores, and whether their symbols were named, or there was only one."""
        feed = self.feed
        download = feed.download(bars, keywords, str(symbols[0]) if symbols and len(symbols) == 1 else None)
        latest = feed.latest(download, last=self._history, gaps=True)
        signals = made_up_signals(latest, None if symbols is None else list(map(feed.spelled, symbols)), side)
        rows = signals["row"].to_numpy()
        self._allow_for_gaps(latest, rows)
        feed.accept(latest, rows, signals=self._reads_primary)
        if missing := feed.missing_peers(latest):
            latest.notes.append(
                f"The features compare symbols, and {missing:,} have no bar at that time: {some(latest.stale)}."
            )
        allowed, result = allowed_signals(latest, rows), self._run(latest, signals=signals)
        # Scores of a whole universe are a survey, and no signals.
        if is_named := symbols is not None or download.bars.symbol_count == 1:
            self._write_down(latest, result, allowed)
        return scores_of(
            latest, result.decided[self.refit], allowed, (*latest.notes, *self.tested.notes)
        ), is_named

    def evaluate(self, bars: Any, keywords: Mapping[str, Any]) -> Evaluation[Any]:
        latest = self._latest(bars, keywords)
        result = self._run(latest, since=latest.newest)
        return evaluation(latest, result.decided[self.refit], self._notes(latest, result))

    def orders(
        self, bars: Any, positions: Any, cash: float | None, keywords: Mapping[str, Any]
    ) -> Orders[Any]:
        latest, decisions = self._latest(bars, keywords), self.tested.decisions
        earlier = None
        if positions is None and decisions is not None:
            earlier = study_before(self.feed.past, decisions, self.refit, latest.newest)
        if earlier is None:
            account, since = self._own_account(latest, positions, cash), latest.newest
        else:
            account, since = carried_account(latest, earlier), int(earlier.prepared.market.calendar[-1])
        result = self._run(latest, since=since, account=account)
        latest.notes.extend(delisting_notes(scenario := result.scenarios[self.refit]))
        if earlier is not None and cash is not None:
            account = own_account(latest, carried_positions(scenario), cash, {})
            scenario = self._run(latest, since=latest.newest, account=account).scenarios[self.refit]
        orders = orders_of(latest, scenario, self._notes(latest, result))
        known, is_doubted = self.feed.known, "doubted" in account.trades and account.trades["doubted"].any()
        if latest.newest >= known.end and not is_doubted:
            self._quantities = quantities_after(orders)
            if known.cache:
                known.cache.keep_quantities(self._quantities)
        return orders

    def _latest(self, bars: Any, keywords: Mapping[str, Any]) -> LatestRun:
        if self.feed.past.reads("ledger"):
            raise SettingError(
                "A ledger gives no signals for new bars. Ask the filter about your platform's signals with score, "
                "or study your rule as a function or as signals."
            )
        latest = self.feed.latest(self.feed.download(bars, keywords))
        self.feed.known.write()
        self.feed.missing_peers(latest)
        self.feed.accept(latest, latest.newest_rows, signals=True)
        return latest

    def _own_account(self, latest: LatestRun, positions: Any, cash: float | None) -> Account:
        table, cache = _NO_POSITIONS, self.feed.known.cache
        if positions is not None:
            table, notes = read_positions(positions, **self.feed.past.settings.reading)
            latest.notes.extend(notes)
        earlier = self._quantities or (cache and cache.quantities()) or self.tested.quantities or {}
        return own_account(latest, table, cash, earlier)

    def _run(self, latest: LatestRun, **given: Any) -> Run:
        return run(latest.plan, filters=partial(self.filters.at, latest=latest), **given)

    def _allow_for_gaps(self, latest: LatestRun, rows: Array) -> None:
        """Bars that do not reach back to the known ones will do for a score, if the features need no more."""
        if apart := latest.joined.splice.apart:
            bars, error = latest.bars, self.feed.known.gap_error(apart)
            short = rows[rows - bars.starts[bars.codes[rows]] < (self._history or YEAR) - 1]
            if {names_of(bars)[code] for code in bars.codes[short]} & set(apart):
                raise error
            latest.notes.append(
                f"{error} Until then the filter learns nothing from them, and may differ from a study's."
            )

    def _notes(self, latest: LatestRun, result: Run) -> list[str]:
        self._write_down(latest, result)
        return [*self.tested.notes, *latest.stale_notes(), *dict.fromkeys(latest.notes)]

    def _write_down(self, latest: LatestRun, result: Run, allowed: Array | bool = True) -> None:
        """Decisions on bars that the strategy was tested on are no live ones."""
        known = self.feed.known
        if (
            self.journal
            and result.features
            and known.cache
            and known.cache.writes
            and latest.newest >= known.end
        ):
            try:
                decided = result.decided[self.refit].filter(allowed)
                self.journal.add(journal_lines(latest, decided, result.features.names))
            except OSError as error:
                latest.notes.append(f"The journal was not written: {error}")
