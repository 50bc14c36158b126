"""Every setting of a study, in the order of the steps that they steer."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from firsttouch.settings.spellings import (
    Cost,
    Count,
    Horizon,
    Lower,
    Moment,
    NameOrObject,
    Names,
    Number,
    Pairs,
    Positive,
    Several,
    Share,
    Source,
    Switched,
    Width,
)

REFITS = ("monthly", "weekly", "daily")
STEPS = ("Data", "Primary", "Features", "Filter", "Acceptance", "Portfolio")
"""A setting changes its own step and later ones, never an earlier one. Sweeps share work by this."""

TABLES = ("benchmark", "signals", "ledger", "features", "fundamentals", "universe")
"""The settings, besides `bars`, that take a path or a table."""


def _in(step: str, default: Any, description: str) -> Any:
    return Field(default, description=description, json_schema_extra={"step": step})


class Settings(BaseModel):
    """The settings of a study, a strategy or a sweep's trial. A share may be written 0.02 or "2%"."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    bars: Source = _in("Data", None, "Price files, folders or globs. Without any, a simulated market.")
    benchmark: Source = _in(
        "Data", None, "Prices to compare with. By default the bars' equal-weight portfolio."
    )
    signals: Source = _in("Data", None, "Your own primary: time, symbol, side and optionally exit.")
    ledger: Source = _in("Data", None, "Your own fills or closed trades, as the primary.")
    features: Source = _in("Data", None, "Your own features: a table, or a function of bars as file.py:name.")
    fundamentals: Source = _in("Data", None, "time, symbol and figures, each known from the day after.")
    universe: Source = _in("Data", None, "When each symbol may be entered: symbol, start, end.")
    start: Moment = _in("Data", None, "Bars before this only train. By default halfway.")
    end: Moment = _in("Data", None, "Bars after this are left out.")
    adjust: bool = _in("Data", True, "Scale prices to adj_close, where there is one.")
    columns: Pairs | None = _in("Data", None, "The files' own column names, as close=Px.")
    dayfirst: bool | None = _in("Data", None, "Whether 01/02/2024 is 1 February, if a file leaves it open.")
    decimal: Literal[".", ","] | None = _in("Data", None, "The decimal mark, if a file leaves it open.")
    timezone: str | None = _in("Data", None, "The zone of the files' times, such as America/New_York.")

    primary: Annotated[tuple[Any, ...], Several] = _in(
        "Primary", (), "macd, macd-rsi, momentum, or a function as file.py:name. By default the first two."
    )
    per_symbol: bool = _in("Primary", False, "Call your functions on each symbol's bars alone.")
    primary_trained_until: Moment = _in(
        "Primary",
        None,
        "Use a fitted classifier as it is, after this date. Otherwise it is refitted on the past.",
    )
    macd_fast: Count = _in("Primary", 12, "Bars in MACD's fast average.")
    macd_slow: Count = _in("Primary", 26, "Bars in MACD's slow average.")
    awesome_fast: Count = _in("Primary", 5, "Bars in the Awesome Oscillator's fast average.")
    awesome_slow: Count = _in("Primary", 34, "Bars in the Awesome Oscillator's slow average.")
    rsi_period: Count = _in("Primary", 14, "Bars in RSI and in its range.")
    rsi_low: Number = _in("Primary", 30.0, "macd-rsi enters while stochastic RSI is below this.")
    rsi_high: Number = _in("Primary", 70.0, "macd-rsi leaves when stochastic RSI is above this.")
    momentum_bars: Count = _in("Primary", 20, "Bars in momentum's return.")
    momentum_level: Cost = _in("Primary", 0.01, "The log return beyond which momentum enters.")
    cusum: Positive | Literal["auto"] | None = _in(
        "Primary", None, 'Enter only on CUSUM events with this threshold; "auto" follows past volatility.'
    )
    screen: bool = _in("Primary", False, "Enter only symbols that pass the screen on fundamentals.")
    screen_keep: Share = _in("Primary", 0.6, "The share of each sector that passes the screen.")
    sector: Names = _in("Primary", (), "Enter only symbols in these sectors of the fundamentals.")
    profit: Width | None = _in(
        "Primary", None, "Distance from the entry to the profit barrier; inf for none."
    )
    stop: Width | None = _in("Primary", None, "Distance from the entry to the stop; inf for none.")
    trail: Width | None = _in("Primary", None, "Distance from the best price so far to a trailing stop.")
    horizon: Horizon = _in(
        "Primary", None, 'The longest a trade lasts: bars, a duration such as "5d", or inf.'
    )
    unit: Annotated[Literal["return", "price", "volatility"], Lower] = _in(
        "Primary", "return", "What the three distances are in: return, price, or multiples of volatility."
    )
    entry: Annotated[Literal["next", "close"], Lower] = _in(
        "Primary", "next", "Fill at the next open (next), or at the close that gave the signal (close)."
    )

    standard_features: bool = _in("Features", True, "Give the model the 32 standard features.")
    fundamental_features: bool = _in("Features", True, "Give the model the fundamentals, if there are any.")
    fracdiff: Share | Literal["auto"] | None = _in(
        "Features", None, 'Add the close, fractionally differenced by this d; "auto" chooses d before start.'
    )
    vpin: bool = _in("Features", False, "Add VPIN, a measure of one-sided volume.")

    model: NameOrObject = _in(
        "Filter", "network", "network, logistic, forest, boosting, or a classifier as file.py:name."
    )
    refit: Annotated[tuple[Literal["none", "monthly", "weekly", "daily"], ...], Several] = _in(
        "Filter", REFITS, "How often the model learns: monthly, weekly or daily. Unfiltered always runs."
    )
    label: Annotated[Literal["return", "profit"], Lower] = _in(
        "Filter",
        "return",
        "A win is a return above min_return (return), or touching the profit barrier (profit).",
    )
    min_return: Number | None = _in("Filter", None, "The return that a win must beat. By default 0.")
    top: Annotated[Number, Field(gt=0, lt=1)] | None = _in(
        "Filter", None, "A win is one of this best share of the training trades."
    )
    weights: Annotated[Literal["payoff", "none", "uniqueness", "overlap", "return"], Lower] = _in(
        "Filter", "payoff", "How trades are weighted: payoff, none, uniqueness, overlap or return."
    )
    decay: Annotated[Number, Field(gt=-1, le=1)] | None = _in(
        "Filter", None, "The weight of the oldest trade against the newest."
    )
    calibrate: Annotated[Literal["sigmoid", "isotonic"], Switched] | None = _in(
        "Filter", None, "Calibrate the probability: sigmoid or isotonic. Payoff weights imply sigmoid."
    )
    n_splits: Annotated[int, Field(ge=2, le=20)] = _in(
        "Filter", 3, "Purged folds for calibration and the cutoff."
    )
    embargo: Annotated[int, Field(ge=0)] = _in(
        "Filter", 0, "Bars that those folds also leave out after each test."
    )
    seeds: Annotated[int, Field(ge=1, le=100)] = _in(
        "Filter", 1, "Average this many models with different seeds."
    )
    bagging: Annotated[int, Field(ge=0, le=1000)] = _in(
        "Filter", 0, "Average this many models, each on a sequential bootstrap."
    )
    seed: Annotated[int, Field(ge=0, lt=2**63)] = _in(
        "Filter", 0, "Seeds the models and the verdict's bootstrap."
    )

    keep: Share | None = _in("Acceptance", None, "Accept about this share of the signals. By default 0.5.")
    threshold: Share | None = _in("Acceptance", None, "Accept probabilities above this instead.")
    size: Annotated[Literal["full", "probability", "linear", "normal", "ecdf", "kelly"], Lower] = _in(
        "Acceptance", "full", "Size from probability: full, probability, linear, normal, ecdf or kelly."
    )
    size_steps: Count | None = _in("Acceptance", None, "Round sizes to this many steps.")
    kelly_fraction: Annotated[Number, Field(gt=0, le=1)] = _in("Acceptance", 0.5, "The share of Kelly's bet.")

    rank: str = _in(
        "Portfolio",
        "traded_value",
        "Who gets a free slot: traded_value, probability, or a fundamental such as pb.",
    )
    cash: Positive = _in("Portfolio", 100_000.0, "The cash at the start.")
    slots: Count | None = _in(
        "Portfolio", None, "Positions held at once. By default 10, or 1 for one symbol."
    )
    allocation: Annotated[Literal["slots", "hrp"], Lower] = _in(
        "Portfolio", "slots", "Size new positions by equal slots, or by hierarchical risk parity (hrp)."
    )
    fractional: bool | None = _in(
        "Portfolio", None, "Trade fractions of a unit. By default where whole shares make no sense."
    )
    fee_per_share: Cost = _in("Portfolio", 0.005, "The fee for each whole share.")
    min_fee: Cost = _in("Portfolio", 1.0, "The least fee for an order of whole shares.")
    max_fee: Share = _in("Portfolio", 0.005, "The greatest such fee, as a share of the order.")
    fee_rate: Share | None = _in(
        "Portfolio", None, "A fee as a share of the order; 0.01% for fractional units."
    )
    slippage: Annotated[Number, Field(ge=0, lt=1)] = _in(
        "Portfolio", 0.0, "The share by which every fill is worse."
    )
    borrow_rate: Cost = _in("Portfolio", 0.0, "The yearly cost of a short, as a share of its value.")
    risk_free: Number = _in("Portfolio", 0.0, "The yearly risk-free rate.")
    psr_against: Number = _in("Portfolio", 0.0, "The yearly Sharpe ratio that psr tests against.")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.keep is not None and self.threshold is not None:
            raise ValueError("Give keep or threshold, not both.")
        if (self.min_return is not None) + (self.top is not None) + (self.label == "profit") > 1:
            raise ValueError('Give one label rule: min_return, top, or label="profit".')
        if (self.screen or self.sector) and self.fundamentals is None:
            raise ValueError("screen and sector need fundamentals. Give a table of them.")
        for name, most in (("profit", 2), ("stop", 1), ("trail", 1)):
            width = getattr(self, name) or math.inf
            if self.unit == "return" and most <= width < math.inf:
                raise ValueError(
                    f'{name} is {width:g}, which would be {width:.0%}. Write "{width:g}%", or set unit to price or '
                    "volatility."
                )
            if self.unit == "volatility" and width < 0.1:
                raise ValueError(
                    f"{name} is {width:g}, but with that unit it counts volatilities, such as 2."
                )
        return self

    @property
    def schedules(self) -> tuple[str, ...]:
        """The refits that train a model, each once, from the rarest."""
        return tuple(refit for refit in REFITS if refit in self.refit)

    @classmethod
    def step_of(cls, name: str) -> str:
        """Which of `STEPS` a setting belongs to."""
        return str(cls.model_fields[name].json_schema_extra["step"])  # type: ignore[index]
