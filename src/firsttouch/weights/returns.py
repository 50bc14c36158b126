"""Weights from what trades earned: return attribution and payoff."""

from typing import Any

import numpy as np

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.convert import require_columns, to_floats
from firsttouch.bars.times import timestamps_like
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError
from firsttouch.indicators.dispersion import volatility_of
from firsttouch.weights.spans import Spans, Trades

_SAME_BARS = "Pass the bars that the trades were made from, whole."


def attributed_returns(trades: Trades, bars: Any) -> Array:
    """The size of the sum, over each trade's bars, of the bar's log return ÷ the trades that hold it."""
    if bars is None:
        raise SettingError('The method "return" shares out the return of each bar. Pass bars= as well.')
    panel = as_bars(bars, columns=("time", "symbol", "close", "adj_close"))
    bars_held = trades.counts("bars_held")
    first = _event_rows(trades, panel, bars_held)
    spans = Spans.between(first, first + bars_held)
    running = spans.running_share(spans.holders(), np.log(panel.close))
    sizes: Array = np.abs(running[spans.end] - running[spans.first])
    return sizes


def payoffs(trades: Trades, bars: Any) -> Array:
    """The size of each return over its event's volatility, capped at the 99th percentile; 0 if open."""
    require_columns(trades.table, ("realized_return",), "trades")
    if "volatility" in trades.table.columns:
        volatility = to_floats(trades.table["volatility"], "volatility")
    elif bars is None:
        raise SettingError(
            'The method "payoff" divides by volatility. Pass bars=, or give trades a volatility column.'
        )
    else:
        panel = as_bars(bars)
        volatility = volatility_of(panel)[_event_rows(trades, panel, 0)]
    known = (volatility > 0) & (volatility < np.inf)
    if not known.all():
        volatility = np.where(known, volatility, np.median(volatility[known]) if known.any() else 1.0)
    sizes: Array = np.abs(to_floats(trades.table["realized_return"], "realized_return")) / volatility
    if np.isinf(sizes).any():
        row = trades.row_number(np.isinf(sizes).argmax())
        raise DataError(f"Row {row} of trades has an infinite realized_return. Mend or drop the row.")
    closed = ~np.isnan(sizes)
    cap = np.percentile(sizes[closed], 99, overwrite_input=True) if closed.any() else 0.0
    return np.where(closed, np.minimum(sizes, cap), 0.0)


def _event_rows(trades: Trades, panel: Bars, bars_held: Array | int) -> Array:
    """The panel's row for each trade's event, once it is plain that these are the trades' bars."""
    table = trades.table
    codes = panel.codes_of(table, "trades")
    if (unknown := codes < 0).any():
        raise DataError(f"The bars have no symbol {table['symbol'][int(unknown.argmax())]}. {_SAME_BARS}")
    rows: Array = panel.starts[codes] + trades.counts("bar")
    last = panel.starts[1:][codes] - 1
    if (beyond := rows + bars_held > last).any():
        row = trades.row_number(beyond.argmax())
        raise DataError(f"Row {row} of trades reaches past the last bar of its symbol. {_SAME_BARS}")
    if panel.timed and "time" in table.columns and table["time"].dtype.is_temporal():
        timestamps = timestamps_like(table["time"], panel.time, "trades")
        # An event's time may lie between its bar and a neighbour, but not at or beyond the neighbour.
        off = np.flatnonzero(timestamps != panel.timestamps[rows])
        at, first = rows[off], panel.starts[codes[off]]
        rounded_up = timestamps_like(table["time"].gather(off), panel.time, "trades", round_up=True)
        early = (at > first) & (rounded_up <= panel.timestamps[at - 1])
        late = (at < last[off]) & (timestamps[off] >= panel.timestamps[np.minimum(at + 1, last[off])])
        if (wrong := off[early | late]).size:
            who, when = panel.describe(rows[wrong[0]])
            raise DataError(
                f"Row {trades.row_number(wrong[0])} of trades is dated {table['time'][int(wrong[0])]}, "
                f"but its bar is the one that {who.replace('The s', 'the s')} has {when}. {_SAME_BARS}"
            )
    return rows
