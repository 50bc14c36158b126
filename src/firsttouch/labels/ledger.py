"""What really happened, as a trades table."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import polars as pl

from firsttouch.bars import Bars, Caller, as_bars, to_polars
from firsttouch.bars.fills import AT_CLOSE, AT_OPEN, INSIDE, MOMENT_TYPE, NO_FILL
from firsttouch.bars.types import BarsLike, Frame, TableFor
from firsttouch.compiled import Array
from firsttouch.errors import DataError, counted
from firsttouch.io.options import Reading
from firsttouch.io.reading import read_bars
from firsttouch.io.sources import is_paths
from firsttouch.io.trade_lists.fill_bars import FillTimes, lacks_a_zone, on_the_bars_clock
from firsttouch.io.trade_lists.placing import trades_on_bars
from firsttouch.io.trade_lists.reading import TradeList, read_trade_list, refuse_unused_names
from firsttouch.labels.engine import Outcomes
from firsttouch.labels.table import BARRIER_TYPE, MOMENTS, moment_words

_Path = str | os.PathLike[str]
# An order for a bar's open or close may fill this many nanoseconds away from it.
_ORDER_DELAY = 30 * 10**9


def from_ledger(
    ledger: TableFor[Frame] | _Path | Sequence[_Path],
    bars: BarsLike | _Path | None = None,
    *,
    adjust: bool = True,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
) -> Frame:
    """Turn a list of your own fills or closed trades into a trades table, to train a filter on.

    Rows that are no trades, such as dividends and cancelled orders, are passed over and counted in a warning.

    Args:
        ledger: A file, several files or a table, as a broker or a backtester exports it. Any other table needs
            fills (`time`, `quantity`, `price`, optionally `symbol`, `side` and `fee`) or trades (`entry_time`,
            `entry_price`, `exit_time`, `exit_price`, and a `side` or a signed `quantity`).
        bars: With bars, each trade's event is the last bar that had closed before its entry, so that no
            feature sees past it. Each fill must lie within its bar, and takes that bar's time.
        adjust: If the bars are adjusted for dividends or splits, scale the fills the same way.
        columns: The list's own names, such as `{"side": "Call"}`.
        dayfirst: Whether 01/02/2024 is 1 February, where no date in the list shows it.
        decimal: The decimal mark, "." or ",", where no number in the list shows it.
        timezone: The zone of the list's times, if they name none.

    Returns:
        The columns of `triple_barrier`, then `quantity`, `fee` and `realized_profit`, which is after fees.
        `label` is the sign of the return. `entry_at` and `exit_at` come last, and are null without bars.

    Raises:
        DataError: If the list could mean two things, or disagrees with its own profits or with the bars.

    Examples:
        >>> import firsttouch as ft
        >>> fills = {"time": [1, 2, 3], "quantity": [10, 10, -20], "price": [100, 102, 105]}
        >>> ft.from_ledger(fills).select("entry_price", "exit_price", "realized_profit").row(0)
        (101.0, 105.0, 80.0)
    """
    if isinstance(bars, str | os.PathLike):
        bars = read_bars(bars, adjust=adjust)
    panel = None if bars is None else as_bars(bars, adjust=adjust, positive=False)
    reading = Reading(columns=columns, dayfirst=dayfirst, decimal=decimal, timezone=timezone)
    listed = read_trade_list(
        ledger, bar_numbers=None if panel is None else panel.time.dtype.is_integer(), **reading
    )
    refuse_unused_names(listed, columns)
    trades, notes = listed_trades(listed, panel, adjust=adjust)
    if notes:
        warnings.warn(" ".join(notes), stacklevel=2)
    caller = Caller() if is_paths(ledger) else to_polars(ledger, "ledger", ())[1]
    # A table of trades keeps its pandas index.
    in_order = listed.vendor.kind == "trades" and listed.rows["row"].is_sorted()
    rows = trades["row"].to_numpy() if in_order else None
    return cast(Frame, caller.table(trades.drop("row", strict=False), rows))


def listed_trades(
    listed: TradeList, bars: Bars | None, *, adjust: bool = True
) -> tuple[pl.DataFrame, list[str]]:
    """The table of `from_ledger`, and all the notes on the list. Closed trades keep the `row` they stood in."""
    placed = bars is not None and len(listed.rows) > 0
    trades, notes = trades_on_bars(listed, bars, adjust) if bars is not None and placed else listed.trades()
    side, entry, left = pl.col("side"), pl.col("entry_price"), pl.col("exit_price")
    trades = trades.with_columns(
        time=pl.col("entry_time"),
        side=side.cast(pl.Int32),
        barrier=pl.when(left.is_null()).then(pl.lit("open")).otherwise(pl.lit("signal")),
        realized_return=side * (left / entry - 1),
        realized_profit="profit",
        ambiguous=False,
        exit_signal_time=pl.lit(None, trades["entry_time"].dtype),
        **dict.fromkeys(("bar", "bars_held"), pl.lit(None, pl.Int64)),
        **dict.fromkeys(("max_favorable", "max_adverse"), pl.lit(None, pl.Float64)),
        **dict.fromkeys(MOMENTS, pl.lit(None, MOMENT_TYPE)),
    )
    if bars is not None and len(trades):
        trades = _with_events(_with_moments(trades, listed, bars), bars, notes)
    trades = trades.with_columns(
        pl.col("barrier").cast(BARRIER_TYPE), label=pl.col("realized_return").sign().cast(pl.Int32)
    )
    outcomes = (name for name in Outcomes._fields if name not in MOMENTS)
    names = ("time", "symbol", "side", *outcomes, "quantity", "fee", "realized_profit", *MOMENTS, "row")
    return trades.select(name for name in names if name in trades.columns), [*listed.notes, *notes]


def _with_moments(trades: pl.DataFrame, listed: TradeList, bars: Bars) -> pl.DataFrame:
    """Add `entry_at` and `exit_at`: by the fill's time if that is well within its bar, or else by its price."""
    moments = []
    for fill in ("entry", "exit"):
        rows, prices = trades[f"{fill}_row"].to_numpy(), trades[f"{fill}_price"].to_numpy()
        times = listed.rows["time" if listed.vendor.kind == "fills" else f"{fill}_time"].gather(trades[fill])
        tests = {
            NO_FILL: rows < 0,
            INSIDE: _are_well_within(times.fill_null(strategy="min"), rows, bars),
            AT_OPEN: bars.open is not None and np.isclose(prices, bars.open[rows], 1e-9, 0),
            AT_CLOSE: np.isclose(prices, bars.close[rows], 1e-9, 0),
        }
        moments.append(np.select(list(tests.values()), list(tests), INSIDE))
    # A price can equal the open or the close by chance, but no trade leaves before it has entered.
    backward = (trades["entry_row"] == trades["exit_row"]).to_numpy() & (moments[0] > moments[1])
    entry_at, exit_at = (moment_words(np.where(backward, INSIDE, codes)) for codes in moments)
    return trades.with_columns(entry_at=entry_at, exit_at=exit_at)


def _are_well_within(times: pl.Series, rows: Array, bars: Bars) -> Array:
    """Whether each fill came clearly after its bar's start and before its end. Daily bars do not tell."""
    if bars.is_daily or times.dtype != pl.Datetime or times.has_nulls():
        return np.zeros(len(rows), bool)
    times = on_the_bars_clock(times, bars) if lacks_a_zone(times, bars) else times
    clock = FillTimes.of(bars, bars.codes[rows], times, "the ledger")
    delay = _ORDER_DELAY // (clock.unit or 1)
    (earlier, had_begun), (later, goes_on) = clock.rows(-delay), clock.rows(delay)
    return np.asarray((earlier == rows) & (later == rows) & had_begun & goes_on)


def _with_events(trades: pl.DataFrame, bars: Bars, notes: list[str]) -> pl.DataFrame:
    """Each trade is decided at the close of the bar before its entry's."""
    codes, entered, left = (trades[name].to_numpy() for name in ("code", "entry_row", "exit_row"))
    firsts, lasts = bars.starts[codes], bars.starts[codes + 1] - 1
    found = (codes >= 0) & (entered > firsts)
    if not found.any():
        raise DataError(
            "No trade of the ledger has a bar at its entry and one before it. Give bars that cover its dates."
        )
    if uncovered := int((~found & (codes >= 0)).sum()):
        notes.append(
            f"Skipped {counted(uncovered, 'trade')} of the list, since the bars start too late or end too early."
        )
    events, has_bar = np.maximum(entered - 1, 0), pl.lit(pl.Series(found))
    # Only an exit at a bar's open was known a bar ahead, so that a portfolio may count on it.
    announced = (trades["exit_at"] == "open") & pl.Series(found & (left > entered))
    return trades.with_columns(
        time=pl.when(has_bar).then(bars.time.gather(events)).otherwise("entry_time"),
        bar=pl.when(has_bar).then(pl.Series(events - firsts)),
        bars_held=pl.Series((np.where(left < 0, lasts, left) - events) * found),
        barrier=pl.when(has_bar).then("barrier").otherwise(pl.lit("skipped")),
        realized_return=pl.when(has_bar).then("realized_return"),
        exit_signal_time=pl.when(announced).then(bars.time.gather(np.maximum(left - 1, 0))),
    )
