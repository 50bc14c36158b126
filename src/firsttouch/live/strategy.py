"""A primary and its filter, ready for the newest bar."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from firsttouch.bars import Caller
from firsttouch.bars.times import as_times, day_numbers, show_time
from firsttouch.errors import DataError, SettingError, check_choice, some
from firsttouch.live.accounts import carried_account, own_account
from firsttouch.live.orders import Evaluation, Orders, order_tables
from firsttouch.live.splicing import Splice, splice
from firsttouch.research.inputs import Inputs, load_bars_like, load_features, load_inputs, load_table
from firsttouch.research.lookahead import refuse_look_ahead
from firsttouch.research.pipeline import Pipeline, checked_pipelines
from firsttouch.research.saved.folder import publishing, reading, write_manifest
from firsttouch.research.saved.migrations import open_folder
from firsttouch.research.saved.restoring import restore_pipeline
from firsttouch.research.saved.storing import store_inputs
from firsttouch.research.settings import UNFILTERED, Settings, make_settings
from firsttouch.research.settings.keywords import Config, StrategyKeywords
from firsttouch.research.steps.account import Scenario
from firsttouch.research.steps.sizes import add_rank
from firsttouch.research.studies import settings_and_out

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
        self,
        primary: Any = None,
        refit: str | None = None,
        *,
        config: Config | None = None,
        **settings: Unpack[StrategyKeywords],
    ) -> None:
        named = {name: value for name, value in (("primary", primary), ("refit", refit)) if value is not None}
        self.settings: Settings = make_settings(
            {"refit": "monthly"}, settings_and_out(config, {**settings, **named}, None, None)[0]
        )
        if not self.settings.primary and self.settings.signals is None:
            self.settings = make_settings(self.settings, {"primary": "macd"})
        if len(self.settings.schedules) > 1 or len(self.settings.primary) > 1:
            raise SettingError(
                "A strategy has one primary and one refit. Name them; ft.study compares several."
            )
        self._pipeline: Pipeline | None = None
        self._decisions: pl.DataFrame | None = None
        self.feature_names: tuple[str, ...] = ()

    @property
    def refit(self) -> str:
        return next(iter(self.settings.schedules), UNFILTERED)

    def fit(self, bars: Any = None) -> Self:
        """Keep these bars as the strategy's past, and train the model for the newest."""
        settings = self.settings if bars is None else make_settings(self.settings, {"bars": bars})
        if settings.bars is None:
            raise SettingError("fit needs bars. Pass a table or a path.")
        pipelines = checked_pipelines(settings, load_inputs(settings))
        if len(pipelines) > 1:
            raise SettingError(
                f"A strategy has one primary, but there are {some(one.name for one in pipelines)}. Give one."
            )
        refuse_look_ahead(pipelines)
        pipeline = replace(pipelines[0], fitted={})
        if pipeline.settings.schedules:
            pipeline.filter.refits.filter_at(int(pipeline.inputs.market.calendar[-1]), self.refit)
            self.feature_names = pipeline.features.names
        self._pipeline, self._decisions = pipeline, None
        return self

    def evaluate(self, bars: Any, **tables: Any) -> Evaluation:
        """The newest bar's accepted signals and sell signals.

        `bars` must overlap those that the strategy has. `tables` are up-to-date `signals`, `features`,
        `fundamentals` or `universe`, if it uses them.
        """
        now = self._carried_to(bars, tables)
        pipeline, inputs = now.pipeline, now.pipeline.inputs
        trades = inputs.with_symbol(self._scenario(pipeline).trades).filter(pl.col("size") > 0)
        taken = trades.select(
            "symbol",
            "side",
            probability="probability" if self.settings.schedules else pl.lit(None, pl.Float64),
            size="size",
        )
        rows, signals = (
            np.flatnonzero(inputs.bars.timestamps == inputs.market.calendar[-1]),
            pipeline.exits.signals,
        )
        exits = [
            inputs.with_symbol(inputs.bars.keys(rows[flags[rows]])).select(
                "symbol", side=pl.lit(side, pl.Int32)
            )
            for side, flags in ((1, signals.exit_long), (-1, signals.exit_short))
            if flags is not None
        ]
        return Evaluation(
            time=inputs.market.times[-1],
            signals=now.caller.table(taken),
            sells=now.caller.table(pl.concat([taken.select("symbol", "side").clear(), *exits])),
            stale=now.stale,
            notes=now.notes,
        )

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
        pipeline, market = now.pipeline, now.pipeline.inputs.market
        earlier = self._study_before(int(market.calendar[-1])) if positions is None else None
        if earlier is None:
            scenario = self._scenario(pipeline)
            table = None if positions is None else load_table(positions, "positions", self.settings)
            account = own_account(pipeline, scenario, table, now.splice.adjustments, cash)
        else:
            pipeline = replace(pipeline, since=int(earlier.prepared.market.calendar[-1]) + 1)
            scenario = self._scenario(pipeline)
            account = carried_account(pipeline, scenario, earlier, now.splice.adjustments, cash)
        orders, holdings = map(now.caller.table, order_tables(pipeline, scenario, account))
        return Orders(
            market.times[-1], orders, holdings, account.equity, now.stale, (*now.notes, *account.notes)
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the settings and the data that rebuild the strategy. There is no pickle, and no code."""
        pipeline = self._fitted()
        with publishing(Path(folder).expanduser(), (), "strategy") as draft:
            features = {pipeline.name: self.feature_names}
            write_manifest(
                draft, {"kind": "strategy", **store_inputs([pipeline], draft), "features": features}
            )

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
        saved = open_folder(folder)
        pipeline = restore_pipeline(saved, primary, features, model, live=True)
        schedules = pipeline.settings.schedules
        if refit is None and len(schedules) > 1:
            raise SettingError(
                f"The study has several refits. Name one with --refit: {', '.join(schedules)}."
            )
        if refit is not None:
            check_choice("refit", refit.lower(), (UNFILTERED, *schedules))
        strategy = cls(None, refit, config=pipeline.settings)
        strategy._pipeline = replace(pipeline, settings=strategy.settings, fitted={})
        with reading(saved.path):
            strategy.feature_names = tuple(saved.manifest["features"][pipeline.name])
            if saved.manifest["kind"] == "study":
                strategy._decisions = saved.table("decisions.parquet").filter(
                    primary=pipeline.name, refit=strategy.refit
                )
        return strategy

    def _fitted(self) -> Pipeline:
        if self._pipeline is None:
            raise SettingError("The strategy has no past yet. Call fit(bars) first.")
        return self._pipeline

    def _scenario(self, pipeline: Pipeline) -> Scenario:
        if self.settings.schedules:
            known, names = self.feature_names, pipeline.features.names
            # Format 1 did not add a prefix where two names clashed.
            if len(known) != len(names) or not all(map(str.endswith, names, known)):
                changed = sorted(set(known) ^ set(names)) or ["their order"]
                raise DataError(
                    f"The features differ from those that the strategy learned from, in {some(changed)}."
                )
        return pipeline.scenario(self.refit)

    def _carried_to(self, bars: Any, tables: dict[str, Any]) -> "_Present":
        past = self._fitted()
        if past.name == "ledger":
            raise SettingError(
                "A ledger gives no signals for new bars. Study your rule as a function or as signals."
            )
        download, caller, notes = load_bars_like(bars, past.settings)
        joined = splice(past.inputs.bars, download)
        if past.settings.unit == "price" and any(split != 1 for _, split in joined.adjustments.values()):
            raise DataError(
                "A symbol has split, so barriers in price units no longer fit. Run the study again."
            )
        inputs = _renewed(past, past.inputs.with_bars(joined.panel), tables)
        pipeline = replace(past, inputs=inputs, since=int(inputs.market.calendar[-1]))
        return _Present(pipeline, joined, caller, (*notes, *joined.notes))

    def _study_before(self, newest: int) -> Scenario | None:
        """The study's own portfolio, up to the close before its last one or before the newest bar."""
        past = self._fitted()
        market = past.inputs.market
        steps = min(int(np.searchsorted(market.calendar, newest)), len(market) - 1)
        if self._decisions is None or steps < 1:
            return None
        inputs = past.inputs.with_bars(past.inputs.bars, end=market.times[steps - 1])
        shorter = replace(past, inputs=inputs)
        vars(shorter).update(trades=past.trades)
        keys = inputs.bars.keys(shorter.tested["row"].to_numpy())
        names = ["size", *(["score", "probability"] if self.settings.schedules else [])]
        decided = self._decisions.select(*(pl.col(key.name).cast(key.dtype) for key in keys), *names)
        decided = keys.join(decided, on=keys.columns, how="left", maintain_order="left").select(names)
        trades = shorter.tested.hstack(decided).with_columns(pl.col("size").fill_null(0.0))
        return replace(shorter.scenario(), refit=self.refit, trades=add_rank(trades, inputs, past.settings))


@dataclass(frozen=True)
class _Present:
    """A strategy's pipeline, carried on to the newest bar."""

    pipeline: Pipeline
    splice: Splice
    caller: Caller
    notes: tuple[str, ...]

    @property
    def stale(self) -> tuple[str, ...]:
        panel = self.pipeline.inputs.bars
        behind = panel.timestamps[panel.starts[1:] - 1] < panel.calendar[-1]
        return () if panel.symbols is None else tuple(panel.symbols.filter(behind).cast(pl.String))


def _renewed(past: Pipeline, inputs: Inputs, given: dict[str, Any]) -> Inputs:
    """The inputs with newer tables in place of their last rows."""
    tables, features, newest = dict(inputs.tables), list(inputs.features), inputs.market.times.tail(1)
    for name, source in given.items():
        check_choice("A table", name, (*_DAILY_TABLES, *_SLOW_TABLES))
        if name not in tables and (name != "features" or all(map(callable, features))):
            raise SettingError(f"The strategy learned without a table of {name}, so it cannot use one.")
        if name != "features":
            tables[name] = _continued(tables[name], load_table(source, name, past.settings), name)
            continue
        for new in load_features(source, past.settings):
            shared = [0 if callable(old) else len({*old.columns} & {*new.columns}) for old in features]
            features[np.argmax(shared)] = _continued(features[np.argmax(shared)], new, name)
    for name, table in (("signals", tables.get("signals")), *(("features", table) for table in features)):
        if isinstance(table, pl.DataFrame) and name not in given:
            known = max(
                day_numbers(as_times(table["time"], name)).max(), day_numbers(past.inputs.market.times)[-1]
            )
            if day_numbers(newest)[0] > known:
                raise DataError(
                    f"The strategy's {name} end before {show_time(newest[0])}. Give newer ones as {name}."
                )
    return replace(inputs, tables=tables, features=tuple(features))


def _continued(old: pl.DataFrame, new: pl.DataFrame, name: str) -> pl.DataFrame:
    if not ("time" in old.columns and "time" in new.columns and len(new)):
        return new
    times = as_times(new["time"], name)
    old = old.with_columns(time=as_times(old["time"], name).cast(times.dtype)).filter(
        pl.col("time") < times.min()
    )
    return pl.concat([old, new.with_columns(time=times)], how="diagonal_relaxed")
