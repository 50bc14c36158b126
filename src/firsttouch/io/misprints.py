"""Bars in which some prices are in another unit than the rest, such as a close in pence and an open in pounds."""

from dataclasses import replace

import numpy as np
import polars as pl

from firsttouch.bars import as_bars
from firsttouch.bars.names import PRICES
from firsttouch.io.bar_rows import BarRows
from firsttouch.io.cleaning_log import CleaningLog

_APART = 7  # the least ratio of two prices in one bar that may be 10, give or take the day's move
_FIT = 0.1  # in powers of ten: a price may lie 26% from the last close, in its own unit
_HISTORY = 20


def without_misprints(rows: BarRows, log: CleaningLog) -> BarRows:
    """The rows with such prices brought to the unit of the close before. High volume shows a real move."""
    frame = rows.frame
    names = [name for name in PRICES if name in frame.columns]
    close, apart = frame["close"].to_numpy(), np.zeros(len(frame), bool)
    for price in (frame[name].to_numpy() for name in names[:-1]):
        apart |= (price > _APART * close) | (price * _APART < close) & (price > 0)
    suspects = np.flatnonzero(apart)
    if not len(suspects):
        return rows
    layout = as_bars(frame.select(pl.col(r"^(time|symbol)$"), close=pl.repeat(1.0, pl.len())))
    order = np.arange(len(frame)) if layout.input_rows is None else layout.input_rows
    scaled = [name for name in (*names, "adj_close", "raw_close") if name in frame.columns]
    values = {name: frame[name].to_numpy(writable=True) for name in scaled}
    volume = frame["volume"].to_numpy() if "volume" in frame.columns else np.zeros(len(frame))
    for place in np.flatnonzero(np.isin(order, suspects)):
        before = order[max(layout.starts[layout.codes[place]], place - _HISTORY) : place]
        row = order[place]
        if not len(before):
            continue
        with np.errstate(all="ignore"):
            moves = {
                name: np.log10(values[name][row] / values["close" if name in PRICES else name][before[-1]])
                for name in scaled
            }
        powers = {name: round(move) for name, move in moves.items() if np.isfinite(move)}
        if "close" not in powers or any(abs(moves[name] - powers[name]) > _FIT for name in powers):
            continue
        largest, usual = max(powers.values(), key=abs), np.median(volume[before])
        # A close can really be a tenth of the last. A price that is undone within its bar, on usual volume, cannot.
        is_spike = not powers["close"] and (usual > 0 or powers.get("open"))
        if abs(largest) < (1 if is_spike else 2) or volume[row] > 5 * usual > 0:
            continue
        for name, power in powers.items():
            values[name][row] /= 10.0**power
        wrong = " and ".join(name for name in names if powers.get(name))
        who, when = layout.describe(int(place))
        off = f"{10 ** abs(largest):,} times too {'high' if largest > 0 else 'low'}"
        log.misprints.append(f"{rows.where(int(row))}: {who} had its {wrong} {off} {when}.")
        if "high" in values and "low" in values:
            bar = [values[name][row] for name in names if values[name][row] > 0]
            values["high"][row], values["low"][row] = max(bar), min(bar)
    return replace(rows, frame=frame.with_columns(pl.Series(name, column) for name, column in values.items()))
