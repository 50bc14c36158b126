"""Features from a longer timeframe or another symbol, dated so that no bar sees them early."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import polars as pl

from firsttouch.bars import Bars, as_bars
from firsttouch.bars.types import BarsFor, Frame
from firsttouch.errors import DataError, LookAheadError, SettingError, did_you_mean
from firsttouch.features import Feature, OwnFeatures, Standard
from firsttouch.research.lookahead import first_change, named_answers
from firsttouch.research.settings.spellings import duration_text

_MERGED = {
    "open": pl.col("open").first(),
    "high": pl.col("high").max(),
    "low": pl.col("low").min(),
    "close": pl.col("close").last(),
    "volume": pl.col("volume").sum(),
}


def feature_table(
    bars: BarsFor[Frame],
    function: Callable[..., Any] | None = None,
    *,
    every: str | None = None,
    symbol: str | None = None,
    per_symbol: bool = False,
) -> Frame:
    """Features of longer bars, or of one symbol such as an index, as a table for a study's `features`.

    A longer bar's row is dated at the first bar after its period, since only then is it sure to be complete.
    The features of a single symbol have no `symbol` column, so every symbol of a study shares them.

    Args:
        bars: The study's own bars, or other ones.
        function: A function of bars, which is audited for look-ahead. By default `ft.standard_features`.
        every: The length of the longer bars, such as "4h", "1d", "1w" or "1mo".
        symbol: Use this symbol's bars alone.
        per_symbol: Call the function on each symbol's bars alone.

    Returns:
        `time`, perhaps `symbol`, and the features. Their names start with the symbol and the length, such as
        `QQQ_1w_return_1`.

    Examples:
        >>> import firsttouch as ft
        >>> ft.feature_table(ft.simulate(3, 400), every="1w", symbol="S01").columns[:2]
        ['time', 'S01_1w_return_1']
    """
    given = as_bars(bars, by_name=True)
    panel = given.detached() if symbol is None else _only(given, symbol)
    keys = panel.keys()
    if every is not None:
        panel, keys = _longer(panel, every)
    family: Feature = Standard()
    if function is not None:
        family = OwnFeatures(function, given.caller.kind, per_symbol)
        if finding := first_change(*named_answers(family), panel):
            raise LookAheadError(str(finding))
    values = family.columns(panel, np.arange(len(panel))).to_frame()
    is_shared = panel.symbol_count == 1
    parts = (
        panel.symbols[0] if is_shared and panel.symbols is not None else "market" * (every is None),
        every,
    )
    named = values.select(pl.all().name.prefix("".join(f"{part}_" for part in parts if part)))
    table = keys.select("time", *["symbol"] * (not is_shared)).hstack(named).drop_nulls("time")
    return cast(Frame, given.caller.table(table))


def _only(bars: Bars, symbol: str) -> Bars:
    names = [] if bars.symbols is None else bars.symbols.cast(pl.String).to_list()
    if str(symbol) not in names:
        raise DataError(f"The bars have no symbol {symbol}.{did_you_mean(symbol, names)}")
    return bars.filter(bars.codes == names.index(str(symbol)))


def _longer(bars: Bars, every: str) -> tuple[Bars, pl.DataFrame]:
    """One bar a period, and the keys of the bar that first knows each. The last period's time is null."""
    if not bars.time.dtype.is_temporal():
        raise DataError(
            "Longer bars are cut by the calendar, so the bars need a time column of dates or datetimes."
        )
    table = bars.to_frame()
    try:
        period = table["time"].dt.truncate(duration_text(every))
    except (ValueError, pl.exceptions.PolarsError):
        raise SettingError(
            f'every is {every!r}, but must be a duration such as "4h", "1d", "1w" or "1mo".'
        ) from None
    merged = table.group_by(pl.Series("code", bars.codes), period.alias("period"), maintain_order=True).agg(
        pl.col("^(time|symbol)$").first(), *(one for name, one in _MERGED.items() if name in table.columns)
    )
    known = merged.select(pl.col("time").shift(-1).over("code"), pl.col("^symbol$"))
    return as_bars(merged.drop("code", "period")).detached(), known
