"""A primary and its filter, ready for the newest bar."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from firsttouch.bars import Caller
from firsttouch.bars.times import as_times, day_numbers, show_time
from firsttouch.errors import DataError, SettingError, check_choice, some
from firsttouch.portfolio import Backtest, open_market
from firsttouch.settings import Settings, make_settings
from firsttouch.strategy.accounts import carried_account, own_account
from firsttouch.strategy.folder import (
    check_free,
    checksum,
    damaged,
    publishing,
    read_manifest,
    write_manifest,
)
from firsttouch.strategy.scenario import UNFILTERED, Scenario
from firsttouch.strategy.splicing import Splice, splice
from firsttouch.strategy.storing import reading, refuse_edited_code, store_plan, stored_settings
from firsttouch.strategy.tickets import Evaluation, Orders, tickets
from firsttouch.walkforward import Plan, Scores, WalkForwardRun, find_candidates, load_data, make_plan
from firsttouch.walkforward.inputs import load_bars_like, load_table

_DAILY_TABLES = ("signals", "features")
_SLOW_TABLES = ("fundamentals", "universe")


class Strategy:
    """One primary with its filter under one refit schedule. It runs the study's own code on the newest bar.

    It keeps the bars that it was fitted on, and joins later downloads to them. Any date's model is rebuilt
    from those when the schedule says so, and is the one that a study has on that date.

    Args:
        primary: A built-in name, a function of bars or a classifier. Leave it out to use `signals`.
        refit: "monthly" (the default), "weekly", "daily", or "none" for no filter.
        config: A TOML file of settings, which the keywords override.
        **settings: Any of `ft.Settings`.

    Examples:
        >>> import firsttouch as ft
        >>> bars = ft.simulate(10, 600)
        >>> strategy = ft.Strategy("macd", model="logistic").fit(bars)
        >>> strategy.evaluate(bars).signals.columns
        ['symbol', 'side', 'probability', 'size']
    """

    def __init__(
        self, primary: Any = None, refit: str | None = None, *, config: Any = None, **settings: Any
    ) -> None:
        named = {name: value for name, value in (("primary", primary), ("refit", refit)) if value is not None}
        self.settings: Settings = make_settings({"refit": "monthly"}, config, settings, named)
        if not self.settings.primary and self.settings.signals is None:
            self.settings = make_settings(self.settings, {"primary": "macd"})
        if len(self.settings.schedules) > 1 or len(self.settings.primary) > 1:
            raise SettingError(
                "A strategy has one primary and one refit. Name them; ft.study compares several."
            )
        self._plan: Plan | None = None
        self._decisions: pl.DataFrame | None = None
        self._models: dict[Any, Any] = {}
        self.feature_names: tuple[str, ...] = ()

    @property
    def refit(self) -> str:
        return next(iter(self.settings.schedules), UNFILTERED)

    def fit(self, bars: Any = None) -> Self:
        """Keep these bars as the strategy's past, and train the model for the newest."""
        settings = self.settings if bars is None else make_settings(self.settings, {"bars": bars})
        if settings.bars is None:
            raise SettingError("fit needs bars. Pass a table or a path.")
        plan = make_plan(settings, load_data(settings))
        if len(plan.primaries) > 1:
            raise SettingError(f"A strategy has one primary, but there are {some(plan.primaries)}. Give one.")
        self._scenario(plan, int(plan.data.market.calendar[-1]), fitting=True)
        self._plan, self._decisions = plan, None
        return self

    def evaluate(self, bars: Any, **tables: Any) -> Evaluation:
        """The newest bar's accepted signals and sell signals.

        `bars` must overlap those that the strategy has. `tables` are up-to-date `signals`, `features`,
        `fundamentals` or `universe`, if it uses them.
        """
        now = self._carried_to(bars, tables)
        data = now.plan.data
        scenario = self._scenario(now.plan, int(data.market.calendar[-1]))
        newest = pl.col("time") == data.market.times.tail(1)
        taken = data.with_symbol(scenario.decisions()).filter(newest & (pl.col("size") > 0))
        rows, signals = (
            np.flatnonzero(data.panel.timestamps == data.market.calendar[-1]),
            scenario.candidates.signals,
        )
        sells = [
            data.with_symbol(data.panel.keys(rows[flags[rows]])).select("symbol", side=pl.lit(side, pl.Int32))
            for side, flags in ((1, signals.exit_long), (-1, signals.exit_short))
            if flags is not None
        ]
        tables_out = (
            taken.select("symbol", "side", "probability", "size"),
            pl.concat([taken.select("symbol", "side").clear(), *sells]),
        )
        return Evaluation(data.market.times[-1], *map(now.caller.table, tables_out), now.stale, now.notes)  # type: ignore[call-arg]

    def orders(self, bars: Any, *, positions: Any = None, cash: float | None = None, **tables: Any) -> Orders:
        """The orders that follow the newest bar.

        Args:
            bars: As for `evaluate`.
            positions: A table or file of `symbol`, `quantity` and, for barriers, `entry_time` and `entry_price`.
                Without it, a strategy that was loaded from a study carries on from that study's portfolio.
            cash: The account's cash, with what shorts were sold for.
            **tables: As for `evaluate`.
        """
        now = self._carried_to(bars, tables)
        newest = int(now.plan.data.market.calendar[-1])
        earlier = self._study_before(newest) if positions is None else None
        if earlier is None:
            scenario = self._scenario(now.plan, newest)
            table = None if positions is None else load_table(positions, "positions", self.settings)
            account = own_account(scenario, table, now.splice.adjustments, cash)
        else:
            scenario = self._scenario(now.plan, int(earlier[0].plan.data.market.calendar[-1]) + 1)
            account = carried_account(scenario, *earlier, now.splice.adjustments, cash)
        orders, holdings = map(now.caller.table, tickets(scenario, account))
        time = now.plan.data.market.times[-1]
        return Orders(time, orders, holdings, account.equity, now.stale, (*now.notes, *account.notes))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the settings and the data that rebuild the strategy. There is no pickle, and no code."""
        plan, target = self._fitted(), Path(folder).expanduser()
        check_free(target, (), "strategy")
        with publishing(target) as draft:
            features = dict.fromkeys(plan.primaries, self.feature_names)
            write_manifest(draft, {"kind": "strategy", **store_plan(plan, draft), "features": features})

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        primary: Any = None,
        refit: str | None = None,
        *,
        features: Any = None,
        model: Any = None,
    ) -> "Strategy":
        """Open a saved strategy, or one scenario of a saved study.

        Your own code runs only if you pass it again, as `primary`, `features` or `model`: the object itself,
        or `"file.py:name"`.
        """
        source = Path(folder).expanduser()
        manifest = read_manifest(source)
        name, settings = stored_settings(source, manifest, primary, {"features": features, "model": model})
        if refit is None and len(settings.schedules) > 1:
            raise SettingError(
                f"The study has several refits. Name one with --refit: {', '.join(settings.schedules)}."
            )
        if refit is not None:
            check_choice("refit", refit.lower(), (UNFILTERED, *settings.schedules))
        strategy = cls(None, refit, config=settings)
        with reading(source):
            told = {"kind": manifest["table_kind"], "lone_symbol": manifest["lone_symbol"]}
            behaved = dict(manifest["behaviours"])
            strategy.feature_names = tuple(manifest["features"][name])
            if manifest["kind"] == "study":
                content = (source / "decisions.parquet").read_bytes()
                if checksum(content) != manifest["decisions_checksum"]:
                    raise damaged(source, "decisions.parquet has changed")
                decisions = pl.read_parquet(content)
                strategy._decisions = decisions.filter(primary=name, refit=strategy.refit)
        data = replace(load_data(strategy.settings), **told)
        # What behaves as it did when it was saved was audited then.
        strategy._plan = make_plan(strategy.settings, data, audited=True)
        refuse_edited_code(strategy._plan, behaved)
        return strategy

    def _fitted(self) -> Plan:
        if self._plan is None:
            raise SettingError("The strategy has no past yet. Call fit(bars) first.")
        return self._plan

    def _scenario(self, plan: Plan, since: int, *, fitting: bool = False) -> Scenario:
        """The scenario, scored from the timestamp `since` on; when `fitting`, from its last signal at the latest."""
        candidates = find_candidates(plan, next(iter(plan.primaries)))
        if fitting and len(candidates.tested):
            since = min(since, int(candidates.timestamps[-1]))
        run = WalkForwardRun(candidates, since=since, fresh_models=self._models)
        scores = run.run().get(self.refit)
        if run.examples is not None:
            if self.feature_names not in ((), run.examples.names) and not fitting:
                changed = set(self.feature_names) ^ set(run.examples.names) or ["their order"]
                raise DataError(
                    f"The features differ from those that the strategy learned from, in {some(sorted(changed))}."
                )
            self.feature_names = run.examples.names
        return Scenario(plan, candidates, self.refit, scores)

    def _carried_to(self, bars: Any, tables: dict[str, Any]) -> "_Present":
        plan = self._fitted()
        if "ledger" in plan.primaries:
            raise SettingError(
                "A ledger gives no signals for new bars. Study your rule as a function or as signals."
            )
        download, caller, notes = load_bars_like(bars, plan.settings)
        joined = splice(plan.data.panel, download)
        if plan.settings.unit == "price" and any(split != 1 for _, split in joined.adjustments.values()):
            raise DataError(
                "A symbol has split, so barriers in price units no longer fit. Run the study again."
            )
        market = open_market(joined.panel, start=plan.data.market.times[0])
        data = replace(plan.data, market=market, tables=_renewed(plan, market.times.tail(1), tables))
        return _Present(replace(plan, data=data), joined, caller, (*notes, *joined.notes))

    def _study_before(self, newest: int) -> tuple[Scenario, Backtest] | None:
        """The study's own portfolio, up to the close before its last one or before the newest bar."""
        plan = self._fitted()
        calendar = plan.data.market.calendar
        steps = min(int(np.searchsorted(calendar, newest)), len(calendar) - 1)
        if self._decisions is None or steps < 1:
            return None
        start, end = (plan.data.market.times[step] for step in (0, steps - 1))
        plan = replace(
            plan, data=replace(plan.data, market=open_market(plan.data.panel, start=start, end=end))
        )
        candidates = find_candidates(plan, next(iter(plan.primaries)))
        keys = plan.data.panel.keys(candidates.tested_rows)
        decided = self._decisions.select(
            *(pl.col(key.name).cast(key.dtype) for key in keys), "size", "probability"
        )
        decided = keys.join(decided, on=keys.columns, how="left", maintain_order="left")
        scores = replace(Scores.blank(len(keys)), probability=decided["probability"].to_numpy())
        earlier = Scenario(plan, candidates, self.refit, None if self.refit == UNFILTERED else scores)
        return earlier, earlier.rerun(decided["size"].fill_null(0.0).to_numpy())


@dataclass(frozen=True)
class _Present:
    """A strategy's plan, carried on to the newest bar."""

    plan: Plan
    splice: Splice
    caller: Caller
    notes: tuple[str, ...]

    @property
    def stale(self) -> tuple[str, ...]:
        panel = self.plan.data.panel
        behind = panel.timestamps[panel.starts[1:] - 1] < panel.calendar[-1]
        return () if panel.symbols is None else tuple(panel.symbols.filter(behind).cast(pl.String))


def _renewed(plan: Plan, newest: pl.Series, given: dict[str, Any]) -> dict[str, Any]:
    """The strategy's tables, with newer ones in place of their last rows."""
    tables = dict(plan.data.tables)
    for name, source in given.items():
        check_choice("A table", name, (*_DAILY_TABLES, *_SLOW_TABLES))
        if not isinstance(tables.get(name), pl.DataFrame):
            raise SettingError(f"The strategy learned without a table of {name}, so it cannot use one.")
        old, new = tables[name], load_table(source, name, plan.settings)
        if "time" in old.columns and "time" in new.columns and len(new):
            times = as_times(new["time"], name)
            old = old.with_columns(time=as_times(old["time"], name).cast(times.dtype)).filter(
                pl.col("time") < times.min()
            )
            new = pl.concat([old, new.with_columns(time=times)], how="diagonal_relaxed")
        tables[name] = new
    for name in _DAILY_TABLES:
        table = tables.get(name)
        if isinstance(table, pl.DataFrame) and name not in given:
            known = max(
                day_numbers(as_times(table["time"], name)).max(), day_numbers(plan.data.market.times)[-1]
            )
            if day_numbers(newest)[0] > known:
                raise DataError(
                    f"The strategy's {name} end before {show_time(newest[0])}. Give newer ones as {name}."
                )
    return tables
