"""Features that are formulas over a finite window of each symbol's latest bars."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.types import BarsLike
from firsttouch.compiled import Array, frozen
from firsttouch.errors import check_choice
from firsttouch.features.block import FeatureBlock
from firsttouch.indicators.averages import rolling_mean
from firsttouch.indicators.by_symbol import in_batches
from firsttouch.indicators.oscillators import macd_lines, rsi_line

VOLATILITY_BARS = 60


@dataclass(frozen=True, eq=False)
class Windows:
    """The bars of a few whole symbols, seen from some of their rows.

    Properties have one value a bar. Methods take such values, and answer with one value for each of `rows`,
    which is NaN where the window reaches back before the symbol's first bar or holds a NaN.
    """

    bars: Bars
    part: slice
    """Where these symbols are in the bars. `starts` and `rows` count from there."""
    starts: Array
    rows: Array
    in_prices: bool
    """Whether a move is a change in price, and not in its logarithm."""

    def of(self, values: Array | None) -> Array:
        """These symbols' part of a column of all the bars."""
        assert values is not None
        return values[self.part]

    def level(self, prices: Array | None) -> Array:
        return self.of(prices) if self.in_prices else np.log(self.of(prices))

    def previous(self, values: Array) -> Array:
        earlier = np.append(np.nan, values[:-1])
        earlier[self.starts[:-1]] = np.nan
        return earlier

    @cached_property
    def close(self) -> Array:
        return self.level(self.bars.close)

    @cached_property
    def high(self) -> Array:
        return self.close if self.bars.high is None else self.level(self.bars.high)

    @cached_property
    def low(self) -> Array:
        return self.close if self.bars.low is None else self.level(self.bars.low)

    @cached_property
    def move(self) -> Array:
        """From the close before to this close."""
        return np.asarray(self.close - self.previous(self.close))

    @cached_property
    def gap(self) -> Array:
        """From the close before to this open."""
        return np.asarray(self.level(self.bars.open) - self.previous(self.close))

    @cached_property
    def traded(self) -> Array:
        """The traded value. A bar without a volume counts as one in which nothing traded."""
        bars = self.bars
        price = 1.0 if self.in_prices else self.of(bars.traded_close)
        return np.asarray(np.fmax(self.of(bars.volume) * price, 0.0))

    @cached_property
    def volatility(self) -> Array:
        """For each of `rows`, the unit of the features."""
        return self.root_mean_square(self.move, VOLATILITY_BARS)

    @cached_property
    def oscillators(self) -> dict[str, Array]:
        """The lines of MACD, and RSI, at their usual periods."""
        close = self.of(self.bars.close)
        line, signal = macd_lines(close, self.starts)
        lines = {"macd": line, "macd_signal": signal, "macd_histogram": line - signal}
        return lines | {"rsi": rsi_line(close, self.starts)}

    @cached_property
    def _ages(self) -> Array:
        """How many bars of its symbol come before each of `rows`."""
        first = self.starts[np.searchsorted(self.starts, self.rows, "right") - 1]
        return frozen(self.rows - first, np.int64)

    def now(self, values: Array) -> Array:
        return values.take(self.rows)

    def ago(self, values: Array, bars: int) -> Array:
        return np.where(self._ages >= bars, values.take(self.rows - bars, mode="clip"), np.nan)

    def sum(self, values: Array, bars: int) -> Array:
        return self.mean(values, bars) * bars

    def mean(self, values: Array, bars: int) -> Array:
        return self.now(rolling_mean(values, self.starts, bars))

    def root_mean_square(self, values: Array, bars: int) -> Array:
        return np.asarray(np.sqrt(self.mean(values * values, bars)))

    def highest(self, values: Array, bars: int) -> Array:
        highs = pl.Series(values, nan_to_null=True).rolling_max(bars).to_numpy()
        return np.where(self._ages >= bars - 1, self.now(highs), np.nan)

    def lowest(self, values: Array, bars: int) -> Array:
        return -self.highest(-values, bars)

    def scaled(self, change: Array, bars: int = 1) -> Array:
        """A change over `bars` bars, in standard deviations of such a change."""
        return np.asarray(change / (self.volatility * np.sqrt(bars)))


@dataclass(frozen=True)
class Formula:
    """One feature."""

    name: str
    meaning: str
    value: Callable[[Windows], Array]
    directional: bool = True
    """Whether it means the opposite for a short."""
    needs: str = "close"
    """The column of the bars without which it is left out."""


def bars_in(bars: BarsLike, unit: str) -> Bars:
    """Checked bars whose moves can be measured in this unit."""
    check_choice("unit", unit, ("return", "price"))
    return as_bars(bars, positive=unit == "return" and 'Returns need positive prices; pass unit="price".')


def formula_block(bars: Bars, rows: Array, formulas: Sequence[Formula], in_prices: bool) -> FeatureBlock:
    """The formulas at the rows with these numbers, in the order given. What is not finite is missing."""
    formulas = [formula for formula in formulas if getattr(bars, formula.needs) is not None]
    values = np.empty((len(rows), len(formulas)), np.float32)
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]

    def fill(part: slice, starts: Array) -> None:
        own = slice(*np.searchsorted(ordered, (part.start, part.stop)))
        if own.start == own.stop:
            return
        windows = Windows(bars, part, starts, frozen(ordered[own] - part.start, np.int64), in_prices)
        with np.errstate(all="ignore"):
            columns = np.array([formula.value(windows) for formula in formulas], np.float32)
        columns[np.isinf(columns)] = np.nan
        values[order[own]] = columns.T

    in_batches(fill, bars.starts)
    directional = np.array([formula.directional for formula in formulas])
    return FeatureBlock(tuple(formula.name for formula in formulas), values, directional)
