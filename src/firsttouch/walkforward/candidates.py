"""A primary's signals, each with the trade that it would have made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars.times import show_time
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, some
from firsttouch.events.cusum_filter import cusum
from firsttouch.features import WARM_UP, membership, screen
from firsttouch.labels import triple_barrier
from firsttouch.labels.ledger import from_ledger
from firsttouch.portfolio import PreparedTrades, prepare_trades
from firsttouch.primaries import BUILT_IN, Signals, built_in_signals, default_barriers, own_signals
from firsttouch.walkforward.classifier_primary import classifier_horizon, classifier_signals
from firsttouch.walkforward.inputs import is_classifier
from firsttouch.walkforward.plan import Plan

WIDTHS = ("profit", "stop", "trail")

_RULE_SETTINGS = (
    *("macd_fast", "macd_slow", "awesome_fast", "awesome_slow"),
    *("rsi_period", "rsi_low", "rsi_high", "momentum_bars", "momentum_level"),
)


@dataclass(frozen=True, eq=False)
class Candidates:
    """One primary's signals, in order of time and then symbol. The "tested" ones are those from `start` on."""

    name: str
    plan: Plan
    signals: Signals
    barriers: dict[str, Any]
    """Those of `profit`, `stop`, `trail` and `horizon` that are in force, in the settings' unit."""
    rows: Array
    """Each signal's row in the panel."""
    trades: pl.DataFrame
    notes: tuple[str, ...]

    @cached_property
    def timestamps(self) -> Array:
        return np.asarray(self.plan.data.panel.timestamps[self.rows])

    @cached_property
    def first_tested(self) -> int:
        return int(np.searchsorted(self.timestamps, self.plan.data.start_timestamp))

    @cached_property
    def tested(self) -> pl.DataFrame:
        """The trades of the tested signals."""
        return self.trades[self.first_tested :]

    @property
    def tested_rows(self) -> Array:
        return self.rows[self.first_tested :]

    @cached_property
    def prepared(self) -> PreparedTrades:
        """The tested trades, ready for the portfolio."""
        return prepare_trades(self.plan.data.market, self.tested)

    def widths(self, rows: Array | slice) -> dict[str, Any]:
        """The barriers' distances for events on some rows of the panel, as returns or in price units."""
        return _widths(self.plan, self.barriers, rows)

    def follow(self, rows: Array, side: Array, widths: dict[str, Any]) -> pl.DataFrame:
        """The trades of other events, such as those behind a live account's positions, under the same exits."""
        events = self.plan.data.panel.keys(rows).with_columns(side=side, **widths)
        return _follow(self.plan, self.signals, self.barriers, events)


def find_candidates(plan: Plan, name: str) -> Candidates:
    """Run one of the plan's primaries over all the bars."""
    panel, primary = plan.data.panel, plan.primaries[name]
    allowed, notes = _allowed(plan)
    barriers = _barriers(plan, primary)
    if isinstance(primary, str) and primary == "ledger":
        signals, (rows, trades) = (
            Signals(np.zeros(len(panel), np.int8)),
            _ledger_trades(plan, barriers, allowed),
        )
    else:
        signals = _signals(plan, primary, barriers, notes)
        side = signals.side * allowed
        trades = _follow(plan, signals, barriers, side, **_widths(plan, barriers, slice(None)))
        real = trades["barrier"] != "skipped"
        rows, trades = np.flatnonzero(side)[real.to_numpy()], trades.filter(real)
    if not len(rows):
        raise DataError(
            f"The primary {name} never gives a signal{_where_allowed(plan)}, in bars from "
            f"{show_time(panel.time.min())} to {show_time(panel.time.max())}. Give more bars, loosen its levels, "
            "or choose another primary."
        )
    order = np.argsort(plan.data.market.steps[rows], kind="stable")
    trades = trades[order].with_columns(volatility=plan.data.volatility[rows[order]])
    return Candidates(name, plan, signals, barriers, rows[order], trades, tuple(notes))


def _barriers(plan: Plan, primary: Any) -> dict[str, Any]:
    settings = plan.settings
    defaults = default_barriers(primary) if isinstance(primary, str) else {}
    if is_classifier(primary):
        defaults = {"horizon": classifier_horizon(settings)}
    if settings.unit != "return":
        defaults = {name: value for name, value in defaults.items() if name not in WIDTHS}
    given = {name: value for name in (*WIDTHS, "horizon") if (value := getattr(settings, name)) is not None}
    barriers = {name: value for name, value in (defaults | given).items() if value != np.inf}
    if settings.label == "profit" and "profit" not in barriers:
        raise SettingError('label is "profit", but there is no profit barrier. Set profit, such as 2%.')
    return barriers


def _widths(plan: Plan, barriers: dict[str, Any], rows: Array | slice) -> dict[str, Any]:
    scale = plan.data.volatility[rows] if plan.settings.unit == "volatility" else 1.0
    return {name: barriers[name] * scale for name in WIDTHS if name in barriers}


def _signals(plan: Plan, primary: Any, barriers: dict[str, Any], notes: list[str]) -> Signals:
    data, settings = plan.data, plan.settings
    if is_classifier(primary):
        return classifier_signals(plan, primary, notes)
    if primary in BUILT_IN:
        return built_in_signals(
            data.panel, primary, **{name: getattr(settings, name) for name in _RULE_SETTINGS}
        )
    # A stop alone could end no winner, and a profit barrier alone no loser.
    self_ending = "horizon" in barriers or "trail" in barriers or {"profit", "stop"} <= barriers.keys()
    source = data.tables["signals"] if primary == "signals" else primary
    return own_signals(
        data.panel,
        source,
        kind=data.kind,
        per_symbol=settings.per_symbol,
        has_barriers=self_ending,
        start=data.start_timestamp,
    )


def _allowed(plan: Plan) -> tuple[Array, list[str]]:
    """The bars on which a primary may enter."""
    panel, settings, tables, notes = plan.data.panel, plan.settings, plan.data.tables, []
    allowed = membership(panel, tables["universe"]) if "universe" in tables else np.ones(len(panel), bool)
    if settings.screen or settings.sector:
        keep = settings.screen_keep if settings.screen else 1.0
        screened = screen(
            panel, tables["fundamentals"], keep=keep, sector=settings.sector or None, among=allowed
        )
        allowed = allowed & screened.passes
        if lacking := screened.without_fundamentals:
            notes.append(
                f"{len(lacking):,} of {panel.symbol_count:,} symbols have no fundamentals, "
                f"and fail the screen: {some(lacking)}."
            )
    if settings.cusum is not None:
        allowed &= cusum(panel, settings.cusum).to_numpy()
    if settings.standard_features:
        # The unfiltered scenario skips the warm-up too, so that the filter is all that differs.
        allowed &= panel.bar_numbers() >= WARM_UP
    return allowed, notes


def _where_allowed(plan: Plan) -> str:
    settings = plan.settings
    limits = [name for name in ("universe", "screen", "sector", "cusum") if _is_set(getattr(settings, name))]
    warm_up = f" after the features' warm-up of {WARM_UP} bars" if settings.standard_features else ""
    return warm_up + (f" that the {' and '.join(limits)} allows" if limits else "")


def _is_set(value: Any) -> bool:
    return value is not None and value is not False and not (isinstance(value, tuple) and not value)


def _follow(
    plan: Plan, signals: Signals, barriers: dict[str, Any], events: Any, **widths: Any
) -> pl.DataFrame:
    settings = plan.settings
    sells = {"long": signals.exit_long, "short": signals.exit_short}
    trades: pl.DataFrame = triple_barrier(
        plan.data.panel,
        events,
        **widths,
        horizon=barriers.get("horizon"),
        exits={name: values for name, values in sells.items() if values is not None} or None,
        entry=settings.entry,
        unit=plan.width_unit,
    )
    if plan.width_unit == "price":
        return trades.with_columns(
            pl.col("realized_return", "max_favorable", "max_adverse") / pl.col("entry_price")
        )
    return trades


def _ledger_trades(plan: Plan, barriers: dict[str, Any], allowed: Array) -> tuple[Array, pl.DataFrame]:
    if barriers and set(plan.primaries) == {"ledger"}:
        raise SettingError(
            f"A ledger's trades keep their own exits, so {next(iter(barriers))} cannot apply. "
            "To try barriers on its entries, pass them as signals."
        )
    panel = plan.data.panel
    trades = from_ledger(plan.data.tables["ledger"], panel).drop_nulls("bar")
    rows = panel.starts[panel.codes_of(trades, "ledger")] + trades["bar"].to_numpy()
    order = np.argsort(rows, kind="stable")
    order = order[allowed[rows[order]]]
    return rows[order], trades[order]
