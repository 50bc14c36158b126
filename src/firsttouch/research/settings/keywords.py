"""The settings as keywords for editors. tests/manual/reference.py writes this file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from firsttouch.research.settings.model import Settings

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Config: TypeAlias = Settings | Mapping[str, Any] | str | os.PathLike[str]


# fmt: off
class StrategyKeywords(TypedDict, total=False):
    benchmark: Any
    """Prices to compare with. By default the bars' equal-weight portfolio."""
    signals: Any
    """Your own primary: time, symbol, side and optionally exit."""
    ledger: Any
    """Your own fills or closed trades, as the primary."""
    features: Any
    """Your own features: tables, or functions of bars as file.py:name."""
    fundamentals: Any
    """time, symbol and figures, each known from the day after."""
    universe: Any
    """When each symbol may be entered: symbol, start, end."""
    start: Any
    """Bars before this only train. By default halfway."""
    end: Any
    """Bars after this are left out."""
    adjust: bool | None
    """Scale prices to adj_close, where there is one."""
    columns: Any
    """The files' own column names, as close=Px."""
    dayfirst: bool | None
    """Whether 01/02/2024 is 1 February, if a file leaves it open."""
    decimal: Literal[".", ","] | None
    """The decimal mark, if a file leaves it open."""
    timezone: str | None
    """The zone of the files' times, such as America/New_York."""
    per_symbol: bool | None
    """Call your functions on each symbol's bars alone."""
    primary_trained_until: Any
    """Use a fitted classifier as it is, after this date. Otherwise it is refitted on the past."""
    macd_fast: int | None
    """Bars in MACD's fast average."""
    macd_slow: int | None
    """Bars in MACD's slow average."""
    awesome_fast: int | None
    """Bars in the Awesome Oscillator's fast average."""
    awesome_slow: int | None
    """Bars in the Awesome Oscillator's slow average."""
    rsi_period: int | None
    """Bars in RSI and in its range."""
    rsi_low: float | str | None
    """macd-rsi enters while stochastic RSI is below this."""
    rsi_high: float | str | None
    """macd-rsi leaves when stochastic RSI is above this."""
    momentum_bars: int | None
    """Bars in momentum's return."""
    momentum_level: float | str | None
    """The log return beyond which momentum enters."""
    cusum: float | str | Literal["auto"] | None
    """Enter only on CUSUM events with this threshold; "auto" follows past volatility."""
    screen: bool | None
    """Enter only symbols that pass the screen on fundamentals."""
    screen_keep: float | str | None
    """The share of each sector that passes the screen."""
    sector: str | Sequence[str] | None
    """Enter only symbols in these sectors of the fundamentals."""
    profit: float | str | None
    """Distance from the entry to the profit barrier; inf for none."""
    stop: float | str | None
    """Distance from the entry to the stop; inf for none."""
    trail: float | str | None
    """Distance from the best price so far to a trailing stop."""
    horizon: Any
    """The longest a trade lasts: bars, a duration such as "5d", or inf."""
    unit: Literal["return", "price", "volatility"] | None
    """What the three distances are in: return, price, or multiples of volatility."""
    entry: Literal["next", "close"] | None
    """Fill at the next open (next), or at the close that gave the signal (close)."""
    standard_features: bool | None
    """Give the model the 32 standard features."""
    fundamental_features: bool | None
    """Give the model the fundamentals, if there are any."""
    fracdiff: float | str | Literal["auto"] | None
    """Add the close, fractionally differenced by this d; "auto" chooses d before start."""
    vpin: bool | None
    """Add VPIN, a measure of one-sided volume."""
    model: Any
    """network, logistic, forest, boosting, or a classifier as file.py:name."""
    decide: Literal["each", "once"] | None
    """Ask the filter on every bar of a signal (each), or on its first bar alone (once)."""
    label: Literal["return", "profit"] | None
    """A win is a return above min_return (return), or touching the profit barrier (profit)."""
    min_return: float | str | None
    """The return that a win must beat. By default 0."""
    top: float | str | None
    """A win is one of this best share of the training trades."""
    weights: Literal["payoff", "none", "uniqueness", "overlap", "return"] | None
    """How trades are weighted: payoff, none, uniqueness, overlap or return."""
    decay: float | str | None
    """The weight of the oldest trade against the newest."""
    calibrate: Literal["sigmoid", "isotonic"] | None
    """Calibrate the probability: sigmoid or isotonic. Payoff weights imply sigmoid."""
    n_splits: int | None
    """Purged folds for calibration and the cutoff."""
    embargo: int | None
    """Bars that those folds also leave out after each test."""
    seeds: int | None
    """Average this many models with different seeds."""
    bagging: int | None
    """Average this many models, each on a sequential bootstrap."""
    seed: int | None
    """Seeds the models and the verdict's bootstrap."""
    keep: float | str | None
    """Accept about this share of the signals. By default 0.5."""
    threshold: float | str | None
    """Accept probabilities above this instead."""
    size: Literal["full", "probability", "linear", "normal", "ecdf", "kelly"] | None
    """Size from probability: full, probability, linear, normal, ecdf or kelly."""
    size_steps: int | None
    """Round sizes to this many steps."""
    kelly_fraction: float | str | None
    """The share of Kelly's bet."""
    rank: str | None
    """Who gets a free slot: traded_value, probability, or a fundamental such as pb."""
    cash: float | str | None
    """The cash at the start."""
    slots: int | None
    """Positions held at once. By default 10, or 1 for one symbol."""
    allocation: Literal["slots", "hrp"] | None
    """Size new positions by equal slots, or by hierarchical risk parity (hrp)."""
    fractional: bool | None
    """Trade fractions of a unit. By default where whole shares make no sense."""
    fee_per_share: float | str | None
    """The fee for each whole share."""
    min_fee: float | str | None
    """The least fee for an order of whole shares."""
    max_fee: float | str | None
    """The greatest such fee, as a share of the order."""
    fee_rate: float | str | None
    """A fee as a share of the order; 0.01% for fractional units."""
    slippage: float | str | None
    """The share by which every fill is worse."""
    borrow_rate: float | str | None
    """The yearly cost of a short, as a share of its value."""
    risk_free: float | str | None
    """The yearly risk-free rate."""
    psr_against: float | str | None
    """The yearly Sharpe ratio that psr tests against."""


class Keywords(StrategyKeywords, total=False):
    primary: Any
    """macd, macd-rsi, momentum, or a function as file.py:name. By default the first two."""
    refit: Literal["none", "monthly", "weekly", "daily"] | Sequence[Literal["none", "monthly", "weekly", "daily"]] | None
    """How often the model learns: monthly, weekly or daily. Unfiltered always runs."""
