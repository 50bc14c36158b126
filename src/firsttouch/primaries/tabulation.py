"""A primary's signals as a table."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from firsttouch.bars import as_bars
from firsttouch.bars.types import BarsFor, Frame
from firsttouch.errors import SettingError, check_choice
from firsttouch.primaries.built_in import built_in_primary, parameters_of, rules_by_parameter
from firsttouch.primaries.own import OwnPrimary
from firsttouch.primaries.readings import Reading
from firsttouch.primaries.signals import Primary


def primary_signals(
    bars: BarsFor[Frame],
    primary: str | Callable[..., Any] = "macd",
    *,
    per_symbol: bool = False,
    signal_kind: str | None = None,
    **settings: Any,
) -> Frame:
    """What a primary says at each bar's close.

    | `primary` | Enter while | Leave when |
    |---|---|---|
    | `macd` | the MACD line and the Awesome Oscillator are both above 0 | both are below 0 |
    | `macd-rsi` | the same, and the stochastic RSI is below 30 | both are below 0, or it is above 70 |
    | `momentum` | long while the 20-bar log return is above 1%, short while below −1% | a barrier is hit |

    Args:
        bars: Bars of any kind, or closes.
        primary: A rule's name, or your own function of bars, as a study takes it.
        per_symbol: Call your function on each symbol's bars alone.
        signal_kind: What your function's sides mean: "position", "entry" or "holdings".
        **settings: `macd_fast` (12), `macd_slow` (26), `awesome_fast` (5), `awesome_slow` (34), `rsi_period`
            (14), `rsi_low` (30), `rsi_high` (70), `momentum_bars` (20), `momentum_level` (0.01).

    Returns:
        A table with one row for each row of the bars, in their kind and order: `side` (−1, 0 or +1) and the
        exit signal `exit`; for `momentum`, `side` and `confidence`, which is min(1, 20 × |log return|). A function
        that goes short has `exit_long` and `exit_short` in place of `exit`. Its own barriers and `rank` are handed on.

    Examples:
        >>> import firsttouch as ft
        >>> ft.primary_signals([100, 103, 103.5, 99], "momentum", momentum_bars=1)["side"].to_list()
        [0, 1, 0, -1]
    """
    panel = as_bars(bars)
    rule: Primary
    if callable(primary):
        if settings:
            raise SettingError(f"{next(iter(settings))} is a setting of a built-in primary. Leave it out.")
        rule = OwnPrimary(primary, panel.caller.kind, per_symbol, reading=Reading(signal_kind))
        if signal_kind is not None:
            check_choice("signal_kind", signal_kind, ("position", "entry", "holdings"))
            rule = replace(rule, reading=rule.settled(panel))
            if rule.reading.doubt:
                raise SettingError(f"The primary: {rule.reading.doubt}")
    else:
        for name in (*settings, *["signal_kind"] * (signal_kind is not None)):
            check_choice("A setting of the primary", name, rules_by_parameter())
            if name not in parameters_of(primary):
                warnings.warn(f"{name} has no effect on {primary}.", stacklevel=2)
        rule = built_in_primary(primary, settings)
    signals = rule.signals(panel)
    exits = {"exit": signals.exit_long}
    if (signals.side < 0).any():
        exits = {"exit_long": signals.exit_long, "exit_short": signals.exit_short}
    given = {name: flags for name, flags in exits.items() if flags is not None}
    own = dict(signals.own)
    if signals.timed_horizon:
        own["horizon"] = own["horizon"].astype("m8[ns]")
    return cast(Frame, panel.table({"side": signals.side, **given, **signals.features, **own}))
