"""Seeded markets whose truth is known."""

import numpy as np
import polars as pl

from firsttouch.compiled import Array, kernel
from firsttouch.errors import SettingError, check_count, check_number

_FIRST_DAY = np.datetime64("2015-01-01")
_MOST_BARS = 2_000_000  # the weekdays after that have five-digit years
_MOST_ROWS = 40_000_000  # these need about 4 GB
_OVERNIGHT = 0.2  # the share of a bar's variance and expected return that comes before its open
_VOLATILITY_SPREAD, _PERSISTENCE = (
    0.3,
    0.98,
)  # of log volatility: its standard deviation and daily autocorrelation
_EDGE_FROM, _EDGE_TO = 60, 20


def simulate(
    symbols: int = 30,
    bars: int = 2000,
    *,
    edge: float = 0.0,
    seed: int = 0,
    correlation: float = 0.3,
    drift: float = 0.0003,
    volatility: float = 0.018,
    tails: float | None = None,
    bounce: float = 0.0,
    closes_only: bool = False,
    truth: bool = False,
) -> pl.DataFrame:
    """Daily bars of a made-up market, with a common factor, clustered volatility and overnight gaps.

    With no `edge` and no `bounce`, every bar's expected simple return is exactly `drift`, whatever came
    before, so whatever a filter finds there is luck.

    Args:
        symbols: How many symbols, named S00, S01 and so on.
        bars: How many weekdays, from 2015-01-01.
        edge: The standard deviation of the expected return, as a share of the symbol's daily volatility.
            The expected return follows the symbol's own surprises from 60 to 20 bars ago, which the
            standard features see and MACD has mostly forgotten. 0.03 is faint and 0.1 is strong.
        seed: The same seed gives the same surprises, whatever `edge`, `drift` and `bounce` are.
        correlation: The share of variance that the symbols have in common.
        drift: The expected simple return of a bar.
        volatility: The median symbol's standard deviation of daily returns.
        tails: The degrees of freedom of Student's t, above 2, for fat tails. None is normal.
        bounce: The bid-ask spread as a share of the price. Each open and close is at the bid or the ask.
        closes_only: Leave out open, high, low and volume.
        truth: Add `expected_return`, the next bar's expected simple return as of this bar's close.

    Returns:
        A Polars table of `time, symbol, open, high, low, close, volume`, by symbol and then time.

    Examples:
        >>> import firsttouch as ft
        >>> ft.simulate(symbols=3, bars=100, edge=0.1).shape
        (300, 7)
    """
    shape = check_count("symbols", symbols), check_count("bars", bars)
    if bars > _MOST_BARS or shape[0] * shape[1] > _MOST_ROWS:
        raise SettingError(
            f"{symbols:,} symbols of {bars:,} bars are too many. "
            f"The limits are {_MOST_BARS:,} bars a symbol and {_MOST_ROWS:,} in all."
        )
    check_number("edge", edge, 0, 1)
    check_number("correlation", correlation, 0, 1)
    check_number("drift", drift, -0.02, 0.02)
    check_number("volatility", volatility, 1e-6, 0.2)
    check_number("bounce", bounce, 0, 0.2)
    if tails is not None:
        check_number("tails", tails, 2.1, 1000)
    random, range_random, bounce_random = np.random.default_rng(check_count("seed", seed, 0)).spawn(3)

    usual = volatility * np.exp(0.3 * random.standard_normal((symbols, 1)))
    common = usual * np.sqrt(correlation) * _volatility_factor(random, (1, bars), tails)
    own = usual * np.sqrt(1 - correlation) * _volatility_factor(random, shape, tails)
    variance = common**2 + own**2
    night, day = (
        np.sqrt(share) * (common * random.standard_normal(bars) + own * random.standard_normal(shape))
        for share in (_OVERNIGHT, 1 - _OVERNIGHT)
    )
    surprise = night + day
    del own, night  # here and below, since each array is as large as a column of the result
    growth = np.log1p(drift) + edge * _old_surprises(surprise)
    # exp(normal) has the mean exp(variance / 2), so taking that off leaves exactly the expected return.
    trend = growth[:, :-1] - variance / 2
    log_close = np.cumsum(surprise + trend, axis=1) + random.uniform(np.log(20), np.log(200), (symbols, 1))
    expected = {"expected_return": np.expm1(growth[:, 1:])} if truth else {}
    del growth
    day += (1 - _OVERNIGHT) * trend
    del trend
    if np.abs(log_close).max() > 600:
        raise SettingError(
            f"Over {bars:,} bars the prices leave the range of floating point. "
            "Use fewer bars, or a smaller drift and volatility."
        )
    columns = {"close": np.exp(log_close, out=log_close)}
    if not closes_only:
        columns = _whole_bars(range_random, columns["close"], day, variance)
        del day
        columns["volume"] = _volume(range_random, usual, variance, surprise)
    del variance, surprise
    if bounce:
        _add_bounce(bounce_random, columns, bounce / 2)
    return _table(columns | expected)


def _volatility_factor(random: np.random.Generator, shape: tuple[int, int], tails: float | None) -> Array:
    """A clustered multiplier of volatility, whose mean square is 1."""
    level = random.standard_normal(shape)
    _make_persistent(level, _PERSISTENCE)
    multiplier: Array = np.exp(_VOLATILITY_SPREAD * level - _VOLATILITY_SPREAD**2)
    if tails is not None:
        # A normal of this random scale is Student's t. The cap keeps one bar from ending a company.
        multiplier *= np.minimum(np.sqrt((tails - 2) / random.chisquare(tails, shape)), 12)
    return multiplier


@kernel
def _make_persistent(noise: Array, persistence: float) -> None:
    fresh = np.sqrt(1 - persistence * persistence)
    for series in range(noise.shape[0]):
        for bar in range(1, noise.shape[1]):
            noise[series, bar] = persistence * noise[series, bar - 1] + fresh * noise[series, bar]


def _old_surprises(surprise: Array) -> Array:
    """The state behind each bar and one bar more, with the standard deviation of one surprise."""
    total = np.cumsum(np.pad(surprise, ((0, 0), (_EDGE_FROM + 1, 0))), axis=1)
    state: Array = total[:, _EDGE_FROM - _EDGE_TO : -_EDGE_TO] - total[:, :-_EDGE_FROM]
    state /= np.sqrt(_EDGE_FROM - _EDGE_TO)
    return state


def _whole_bars(random: np.random.Generator, close: Array, move: Array, variance: Array) -> dict[str, Array]:
    """Highs and lows are the extremes of a Brownian bridge from the open, so a barrier's fill is fair."""

    def overshoot() -> Array:
        reach = 2 * ((1 - _OVERNIGHT) * variance) * random.standard_exponential(move.shape) + move**2
        return np.asarray(np.exp((np.sqrt(reach) - np.abs(move)) / 2))

    opens = close * np.exp(-move)
    high = overshoot() * np.maximum(opens, close)
    low = np.minimum(opens, close) / overshoot()
    return {"open": opens, "high": high, "low": low, "close": close}


def _volume(random: np.random.Generator, usual: Array, variance: Array, surprise: Array) -> Array:
    """Busier when volatility is high against the `usual` one, and on the day of a large move."""
    volume: Array = np.sqrt(variance) / usual
    volume *= 1e6 * np.exp(random.standard_normal((len(usual), 1)))
    volume *= 0.75 + 0.3 * (np.abs(surprise) / usual)
    volume *= np.exp(0.25 * random.standard_normal(volume.shape))
    return np.ceil(volume, out=volume)


def _add_bounce(random: np.random.Generator, columns: dict[str, Array], half_spread: float) -> None:
    for name in ("close", "open"):
        if name in columns:
            columns[name] *= 1 + half_spread * random.choice((-1.0, 1.0), columns[name].shape)
    if "high" in columns:
        columns["high"] *= 1 + half_spread
        columns["low"] *= 1 - half_spread


def _table(columns: dict[str, Array]) -> pl.DataFrame:
    symbols, bars = columns["close"].shape
    digits = max(2, len(str(symbols - 1)))
    names = pl.Series([f"S{number:0{digits}}" for number in range(symbols)])
    days = np.busday_offset(_FIRST_DAY, np.arange(bars))
    return pl.DataFrame(
        {
            "time": np.tile(days, symbols),
            "symbol": names.gather(np.repeat(np.arange(symbols, dtype=np.uint32), bars)),
            **{name: values.ravel() for name, values in columns.items()},
        }
    )
