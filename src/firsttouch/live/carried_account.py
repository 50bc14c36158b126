"""Carrying a study's own portfolio on, with every order since taken as filled."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import Array
from firsttouch.errors import DataError, some
from firsttouch.live.account import Account, codes_at, decided, multipliers
from firsttouch.live.present import Present
from firsttouch.live.splicing import last_timestamps, names_of
from firsttouch.live.tested import with_decisions
from firsttouch.portfolio import AccountState, Backtest, in_whole_units, run_portfolio
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.steps.account import Scenario, prepare
from firsttouch.research.steps.sizes import add_rank

_DURING_A_BAR = ["profit", "stop", "trail", "delisted"]


def study_before(past: Pipeline, decisions: pl.DataFrame, refit: str, newest: int) -> Scenario | None:
    """A study's own portfolio, up to the close before its last one or before the timestamp `newest`."""
    market = past.inputs.market
    steps = min(int(np.searchsorted(market.calendar, newest)), len(market) - 1)
    if steps < 1:
        return None
    inputs = past.inputs.with_bars(past.inputs.bars, end=market.times[steps - 1])
    shorter = replace(past, inputs=inputs)
    vars(shorter).update(trades=past.trades, universe=past.universe)
    trades = add_rank(with_decisions(shorter, decisions), inputs, past.settings)
    return replace(shorter.scenario(), refit=refit, trades=trades)


def carried_account(present: Present, scenario: Scenario, earlier: Scenario) -> Account:
    """Run the `earlier` portfolio on from where it stood, in the new prices."""
    if earlier.backtest.ruined:
        raise DataError("Zero equity ended the study's portfolio. Give --positions to start another.")
    pipeline = present.pipeline
    book, cash = _in_new_shares(present, earlier)
    trades = pl.concat(
        [scenario.trades, _followed_on(present, earlier.trades[book["trade"]])], how="diagonal_relaxed"
    )
    trades = _not_delisted(trades, _missing(present)[codes_at(present.bars, trades)])
    both = replace(scenario, trades=trades, prepared=prepare(trades, pipeline.inputs, pipeline.universe))
    book = book.with_columns(trade=len(scenario.trades) + pl.int_range(pl.len()))
    state = AccountState(earlier.backtest.times[-1], cash, book)
    result = run_portfolio(both.prepared, both.size, both.rank, in_whole_units(both.rules), state=state)
    ended = trades[result.positions.drop_nulls("exit_time")["trade"]].filter(barrier="delisted")
    notes = (
        [f"Closed at the last price, after ten days without a bar: {some(ended['symbol'])}."]
        if len(ended)
        else []
    )
    return Account(held=_held(present, trades, result), **decided(both, result), notes=tuple(notes))


def _in_new_shares(present: Present, earlier: Scenario) -> tuple[pl.DataFrame, float]:
    """The book and the cash after any split. Dividends and odd fractions of a share are paid in cash."""
    book, rules, bars = earlier.backtest.state.positions, earlier.rules, earlier.prepared.market.panel
    codes, adjustments = bars.codes_of(book, "holdings"), present.joined.splice.adjustments
    scale, split = (
        np.array([adjustments.get(names_of(bars)[code], (1.0, 1.0)) for code in codes]).reshape(-1, 2).T
    )
    old = book["quantity"].to_numpy()
    new = np.where(rules.fractional | (old % 1 != 0), old * split, np.trunc(old * split * (1 + 1e-9)))
    worth = (book["close"] - (book["entry_price"] if rules.margin_account else 0)).to_numpy()
    paid = ((old - new * scale) * worth * multipliers(earlier, codes))[~book["waiting"].to_numpy()].sum()
    book = book.with_columns(quantity=new, entry_price=book["entry_price"] * scale)
    return book.filter(new != 0), earlier.backtest.state.cash + float(paid)


def _followed_on(present: Present, trades: pl.DataFrame) -> pl.DataFrame:
    """Some of the study's trades on the longer bars."""
    bars, exits = present.bars, present.pipeline.exits
    rows = bars.locate(bars.codes_of(trades, "The study's trades"), trades["time"], "trades", "before")
    return exits.trades_at(rows, trades["side"].to_numpy(), exits.widths(rows)).with_columns(size=0.0)


def _missing(present: Present) -> Array:
    """For each symbol, whether the download left it out altogether, though it traded in those days."""
    given = present.download.bars
    is_left_out = ~np.isin(names_of(present.bars), names_of(given))
    return np.asarray(is_left_out & (last_timestamps(present.bars) >= given.timestamps.min()))


def _not_delisted(trades: pl.DataFrame, missing: Array) -> pl.DataFrame:
    is_open = pl.lit(pl.Series(missing)) & (pl.col("barrier") == "delisted")
    return trades.with_columns(
        pl.when(~is_open).then(pl.col("exit_time", "exit_price")),
        barrier=pl.when(is_open).then(pl.lit("open", trades["barrier"].dtype)).otherwise("barrier"),
    )


def _held(present: Present, trades: pl.DataFrame, result: Backtest[Any]) -> pl.DataFrame:
    """The positions as they stood before the newest close's decisions."""
    bars = present.bars
    parts: list[pl.DataFrame] = [result.holdings.filter(~pl.col("waiting"))]
    if present.pipeline.settings.entry == "close":
        sold = result.positions.filter(pl.col("exit_time") == present.pipeline.inputs.market.times.tail(1))
        parts.append(
            sold.filter(~(trades[sold["trade"]]["barrier"].is_in(_DURING_A_BAR) & (bars.open is not None)))
        )
    held = (
        pl.concat(part.select("trade", "quantity") for part in parts)
        .group_by("trade", maintain_order=True)
        .sum()
    )
    held = trades[held["trade"]].with_columns(held["quantity"], basis="entry_price")
    signalled = bars.timestamps[held["row"].to_numpy()]
    return held.with_columns(signalled=signalled).filter(signalled < present.newest)
