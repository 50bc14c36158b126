"""The rules that give the signals."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from firsttouch.research.settings.group import Group, setting
from firsttouch.research.settings.spellings import Count, Delay, Lower, Moment, Number, Several


class PrimarySettings(Group, frozen=True):
    step: ClassVar[str] = "Primary"

    primary: Annotated[tuple[Any, ...], Several] = setting(
        (), "macd, macd-rsi, momentum, or a function as file.py:name. By default macd and macd-rsi."
    )
    signal_kind: Annotated[Literal["position", "entry", "holdings"], Lower] | None = setting(
        None,
        "What your signals mean: hold while the side lasts (position), until a barrier, an exit or the opposite "
        "signal (entry), or each date lists the whole book (holdings).",
    )
    per_symbol: bool = setting(False, "Call your functions on each symbol's bars alone.")
    trade_columns: bool = setting(
        True, "Use the profit, stop, trail, horizon and rank columns that your primary gives for each trade."
    )
    signals_delay: Delay = setting(None, 'Use each row of signals this long after its time, such as "1w".')
    primary_trained_until: Moment = setting(
        None,
        "Use a fitted classifier as it is, after this date. Otherwise it is refitted on the past.",
    )
    macd_fast: Count = setting(12, "Bars in MACD's fast average.")
    macd_slow: Count = setting(26, "Bars in MACD's slow average.")
    awesome_fast: Count = setting(5, "Bars in the Awesome Oscillator's fast average.")
    awesome_slow: Count = setting(34, "Bars in the Awesome Oscillator's slow average.")
    rsi_period: Count = setting(14, "Bars in RSI and in its range.")
    rsi_low: Number = setting(30.0, "macd-rsi enters while stochastic RSI is below this.")
    rsi_high: Number = setting(70.0, "macd-rsi leaves when stochastic RSI is above this.")
    momentum_bars: Count = setting(20, "Bars in momentum's return.")
    momentum_level: Annotated[Number, Field(ge=0)] = setting(
        0.01, "The log return beyond which momentum enters."
    )
