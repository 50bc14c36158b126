"""A strategy's record since it went live, beside its test."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import as_times, from_timestamps, show_time, timestamps_like, to_timestamps
from firsttouch.compiled import Array
from firsttouch.errors import DataError, counted
from firsttouch.io.writing import replacing
from firsttouch.live.journal import Journal
from firsttouch.live.latest import LatestRun
from firsttouch.live.real_fills import real_fills
from firsttouch.live.shortfall import FEWEST, ClosedTrades, Look, look, without_extremes
from firsttouch.primaries import Signals
from firsttouch.report.display import notebook_frame
from firsttouch.report.monitor_page import Record, monitor_page, monitor_text
from firsttouch.research.plans import Plan
from firsttouch.research.runs import features_of, run, trades_of
from firsttouch.research.settings.exits import ExitSettings
from firsttouch.research.steps.trades import Exits

_DECIDED = ("time", "symbol", "side", "score", "probability", "accepted", "size")
_LOOKS = 120
_LATEST_BARS = 60
_RANGE = (0.005, 0.995)
_OFTEN, _FEWEST_OUTSIDE = 0.1, 3


@dataclass(frozen=True, eq=False, repr=False)
class Monitor(Record):
    """A strategy's record since it went live. Its tables are Polars tables.

    Attributes:
        answer: Whether the filter is doing worse than tested, in a sentence.
        worse: The same as a boolean; None while it is too early to tell.
        decisions: The journal's signals, each with its trade's `exit_time` and `realized_return`.
        signals: The accepted and the rejected signals, live and in the test.
        gains: At each `time`, the `gain` so far, the `expected` one, and the `low` and `high` ends of its range.
        features: Those that have left their training range, with the share of the latest signals `outside` it.
        fills: Real and assumed prices, if a trade list was given.
        notes: What else to know.
    """

    def __repr__(self) -> str:
        return monitor_text(self)

    def _repr_html_(self) -> str:
        return notebook_frame(monitor_page(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, as one HTML file."""
        with replacing(path) as draft:
            draft.write_text(monitor_page(self), encoding="utf-8")


def monitor(
    latest: LatestRun, past: Plan, stored: pl.DataFrame | None, journal: Journal, ledger: Any
) -> Monitor:
    """The record up to the latest bars. Without a study's `stored` decisions, the past is tested here."""
    test = run(past, decisions=None if stored is None else {journal.refit: stored}).scenarios[journal.refit]
    plan, bars, notes = latest.plan, latest.bars, list(latest.notes)
    live, features = _journalled(journal, latest, notes)
    exits, live_rows = plan.exits, live["row"].to_numpy()
    first = int(bars.timestamps[live_rows].min())
    tested = test.trades.drop("features", strict=False).filter(pl.col("signalled") < first)
    if past.reads("ledger"):
        horizon = max(int(np.median(trades_of(past)["bars_held"].drop_nulls().to_numpy())), 1)
        exits = _for_a_time(bars, horizon)
        tested = _followed(_for_a_time(past.inputs.bars, horizon), tested)
        notes.append(
            f"A rejected signal has no real exit, so every signal is followed for {counted(horizon, 'bar')}, "
            "the median of the trade list."
        )
    live = _followed(exits, live).hstack(live.select("score", "probability", "size"))
    before, since = without_extremes(_outcomes(tested, past.inputs.bars), _outcomes(live, bars))
    start, end = int(np.searchsorted(bars.calendar, first)), len(bars.calendar) - 1
    steps = np.unique(np.linspace(end, start, _LOOKS).round().astype(int))
    looks = {step: seen for step in steps.tolist() if (seen := look(before, since, start, step))}
    fills, fill_notes = (None, []) if ledger is None else real_fills(ledger, plan, exits, live)
    return Monitor(
        title=f"{journal.primary}, refit {journal.refit}",
        heading=f"{counted(len(live), 'signal')} from {show_time(live['time'].min())} to {show_time(latest.time)}.",
        answer=_in_words(looks.get(end), since, before),
        worse=looks[end].is_worse if end in looks else None,
        decisions=plan.inputs.with_symbol(live).select(*_DECIDED, "exit_time", "realized_return"),
        signals=pl.concat([_summary("live", live, since), _summary("tested", tested, before)]),
        gains=_gains(looks, bars),
        features=_outside(past, features, bars.timestamps[live_rows]),
        fills=fills,
        assumed_slippage=test.backtest.assumed_slippage + (past.settings.spread or 0.0) / 2,
        notes=(*notes, *fill_notes),
    )


def _journalled(
    journal: Journal, latest: LatestRun, notes: list[str]
) -> tuple[pl.DataFrame, list[dict[str, Any]]]:
    """The decisions that have a bar, in order of time and with their `row`; and each one's features."""
    lines, broken, others = journal.read()
    left_out = [f"Left out {counted(others, 'decision')} of another study in that folder."] * bool(others)
    notes += left_out
    if not lines:
        raise DataError(
            f"There are no live decisions of {journal.primary}, refit {journal.refit}, in {journal.folder} yet. "
            f"orders and score write them down. {''.join(left_out)}".strip()
        )
    lines.sort(key=lambda line: str(line["time"]))
    bars = latest.bars
    table = pl.DataFrame({name: [line.get(name) for line in lines] for name in _DECIDED}, strict=False)
    times = as_times(table["time"], "The journal's time")
    rows = bars.locate(bars.codes_of(table, "the journal"), times, "the journal", "before")
    found = (rows >= 0) & (bars.timestamps[rows] == timestamps_like(times, bars.time, "the journal"))
    if not found.any():
        raise DataError(
            f"The journal starts on {show_time(times.min())}, after these bars. Give the latest ones."
        )
    if broken:
        notes.append(f"Passed over {counted(broken, 'line')} of the journal that cannot be read.")
    if not found.all():
        notes.append(
            f"Left out {counted(int((~found).sum()), 'decision')} with no bar. Give the latest bars."
        )
    table = table.with_columns(pl.col("side").cast(pl.Int32), row=rows).filter(found)
    return table, [line["features"] for line, kept in zip(lines, found, strict=True) if kept]


def _for_a_time(bars: Bars, horizon: int) -> Exits:
    return Exits(bars, Signals(np.zeros(len(bars), np.int8)), ExitSettings(horizon=horizon))


def _followed(exits: Exits, signals: pl.DataFrame) -> pl.DataFrame:
    trades = exits.trades_at(signals["row"].to_numpy(), signals["side"].to_numpy())
    return trades.with_columns(signals["accepted"])


def _outcomes(trades: pl.DataFrame, bars: Bars) -> ClosedTrades:
    closed = trades.drop_nulls(["exit_time", "realized_return"])
    moments = bars.timestamps[closed["row"].to_numpy()], to_timestamps(closed["exit_time"])
    signalled, exited = (np.searchsorted(bars.calendar, one) for one in moments)
    return ClosedTrades(
        signalled, exited, closed["realized_return"].to_numpy(), closed["accepted"].to_numpy()
    )


def _summary(period: str, trades: pl.DataFrame, outcomes: ClosedTrades) -> pl.DataFrame:
    rows = []
    for name, accepted in (("accepted", True), ("rejected", False)):
        returns = outcomes.returns[outcomes.accepted == accepted]
        measures = (float(returns.mean()), float((returns > 0).mean())) if len(returns) else (None, None)
        rows.append((period, name, (trades["accepted"] == accepted).sum(), len(returns), *measures))
    schema = {"period": str, "decision": str, "signals": int, "closed": int}
    return pl.DataFrame(rows, schema | {"mean_return": float, "win_rate": float}, orient="row")


def _gains(looks: dict[int, Look], bars: Bars) -> pl.DataFrame:
    rows = [
        (one.gain, one.expected, one.expected - one.margin, one.expected + one.margin)
        for one in looks.values()
    ]
    table = pl.DataFrame(rows, dict.fromkeys(("gain", "expected", "low", "high"), float), orient="row")
    return table.insert_column(0, from_timestamps(bars.calendar[list(looks)], bars.time.dtype).alias("time"))


def _outside(past: Plan, features: list[dict[str, Any]], timestamps: Array) -> pl.DataFrame:
    """A value that is missing counts as outside, if it hardly ever was in training."""
    latest, rows = features[int(np.searchsorted(timestamps, np.unique(timestamps)[-_LATEST_BARS:][0])) :], []
    trades, trained_on = features_of(past)
    for name, learned in zip(trained_on.names, trades["features"].to_numpy().T, strict=True):
        known = learned[np.isfinite(learned)]
        values = np.array([one[name] for one in latest if name in one], float)
        if len(known) and len(values):
            low, high = (float(f"{edge:.6g}") for edge in np.quantile(known, _RANGE))
            outside = (
                (values < low) | (values > high) | (np.isnan(values) & (len(known) > 0.99 * len(learned)))
            )
            if outside.mean() > _OFTEN and outside.sum() >= _FEWEST_OUTSIDE:
                rows.append((name, float(outside.mean()), low, high, float(values[outside][-1])))
    schema = {"feature": str, **dict.fromkeys(("outside", "low", "high", "latest"), float)}
    table = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    return table.sort("outside", descending=True, maintain_order=True)


def _in_words(seen: Look | None, live: ClosedTrades, tested: ClosedTrades) -> str:
    if seen is None:
        whose, trades = ("In its test", tested) if live.is_enough else ("So far", live)
        return (
            f"It is too early to tell whether the filter is doing worse than tested. {whose}, "
            f"{trades.accepted.sum():,} accepted and {(~trades.accepted).sum():,} rejected signals have closed, "
            f"and it takes {FEWEST} of each."
        )
    found = (
        f"Accepted signals have returned {abs(seen.gain):.2%} {'more' if seen.gain >= 0 else 'less'} than rejected "
        f"ones. Over such a span, the test leads one to expect from {seen.expected - seen.margin:+.2%} to "
        f"{seen.expected + seen.margin:+.2%}."
    )
    if seen.is_worse:
        return f"The filter is doing worse than tested. {found} Study it again on the latest bars."
    blind = " That range still includes 0, so a lost edge would not show yet." * (
        seen.expected > 0 > seen.expected - seen.margin
    )
    return f"There is no sign that the filter is doing worse than tested. {found}{blind}"
