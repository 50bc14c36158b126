"""A primary's signals as a table."""

from typing import Any

from firsttouch.bars import as_bars
from firsttouch.primaries.rules import built_in_signals


def primary_signals(bars: Any, primary: str = "macd", **settings: Any) -> Any:
    """What a built-in primary says at each bar's close.

    | `primary` | Enter while | Leave when |
    |---|---|---|
    | `macd` | the MACD line and the Awesome Oscillator are both above 0 | both are below 0 |
    | `macd-rsi` | the same, and the stochastic RSI is below 30 | both are below 0, or it is above 70 |
    | `momentum` | long while the 20-bar log return is above 1%, short while below −1% | a barrier is hit |

    Args:
        bars: Bars of any kind, or closes.
        primary: The rule's name.
        **settings: `macd_fast` (12), `macd_slow` (26), `awesome_fast` (5), `awesome_slow` (34), `rsi_period`
            (14), `rsi_low` (30), `rsi_high` (70), `momentum_bars` (20), `momentum_level` (0.01).

    Returns:
        A table with one row for each row of the bars, in their kind and order: `side` (−1, 0 or +1) and the
        sell signal `exit`; for `momentum`, `side` and `confidence`, which is min(1, 20 × |log return|).

    >>> import firsttouch as ft
    >>> ft.primary_signals([100, 103, 103.5, 99], "momentum", momentum_bars=1)["side"].to_list()
    [0, 1, 0, -1]
    """
    panel = as_bars(bars)
    signals = built_in_signals(panel, primary, **settings)
    exits = {} if signals.exit_long is None else {"exit": signals.exit_long}
    return panel.table({"side": signals.side, **exits, **signals.features})
