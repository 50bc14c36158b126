"""Default studies on markets whose true price is a martingale, so that nothing can be earned in them.

    python benchmarks/no_edge.py [SEEDS [MARKET]...]

Each market has 30 symbols and 1,300 days, and its bars are made from 78 trades a day.
"""

import sys
import warnings
from datetime import date

import numpy as np
import polars as pl
from timing import print_table

import firsttouch as ft

SYMBOLS, DAYS, TICKS = 30, 1300, 78


def true_prices(random, *, most_volatile=0.03, first=50.0, jumps=False, ticks=TICKS):
    """Symbols × days × ticks. Volatility differs by symbol, and a third of the variance is the market's."""
    size = SYMBOLS, DAYS, ticks
    scale = np.linspace(most_volatile / 3, most_volatile, SYMBOLS)[:, None, None] / np.sqrt(ticks)
    moves = np.sqrt(2 / 3) * random.normal(size=size) + np.sqrt(1 / 3) * random.normal(size=size[1:])
    growth = np.exp(scale * moves - scale**2 / 2)
    if jumps:
        growth *= 1 + (random.random(size) < 0.01 / ticks) * random.uniform(-0.4, 0.4, size)
    return first * growth.reshape(SYMBOLS, -1).cumprod(axis=1).reshape(size)


def as_bars(trades, random):
    days = pl.date_range(date(2015, 1, 1), date(2021, 1, 1), eager=True)
    days = days.filter(days.dt.weekday() < 6).head(DAYS)
    prices = {"open": trades[..., 0], "high": trades.max(2), "low": trades.min(2), "close": trades[..., -1]}
    volume = np.round(random.lognormal(0, 0.3, (SYMBOLS, DAYS)) * 5e7 / trades[:, :1, 0])
    return pl.DataFrame(
        {
            "time": pl.concat([days] * SYMBOLS),
            "symbol": np.repeat([f"S{number:02}" for number in range(SYMBOLS)], DAYS),
            **{name: values.ravel() for name, values in prices.items()},
            "volume": volume.ravel(),
        }
    )


def clean(random, **kind):
    return as_bars(true_prices(random, **kind), random)


def limited(random):
    """Prices are held within 10% of the last close, so the rest of a jump comes on later days."""
    trades, last = true_prices(random, jumps=True), np.full(SYMBOLS, 50.0)
    for day in range(DAYS):
        trades[:, day] = trades[:, day].clip(0.9 * last[:, None], 1.1 * last[:, None])
        last = trades[:, day, -1]
    return as_bars(trades, random)


def bouncing(random, spread=0.02):
    """Each trade is at the bid or the ask."""
    prices = true_prices(random)
    return as_bars(prices * (1 + random.choice([-0.5, 0.5], prices.shape) * spread), random)


def with_copied_opens(random):
    bars = bouncing(random)
    last = pl.col("close").shift().over("symbol")
    copied = pl.Series(random.random(len(bars)) < 0.6) & last.is_not_null()
    bars = bars.with_columns(open=pl.when(copied).then(last).otherwise("open"))
    return bars.with_columns(high=pl.max_horizontal("high", "open"), low=pl.min_horizontal("low", "open"))


def on_a_tick(random, at_the_quotes=True):
    """A trade is at the cent above or below the true price; or else at the nearest one."""
    cents = 100 * true_prices(random, most_volatile=0.02, first=0.15)
    shown = np.floor(cents) + (random.random(cents.shape) < 0.5) if at_the_quotes else cents.round()
    return as_bars(np.maximum(shown, 1) / 100, random)


def with_halts(random):
    """Now and then a symbol is out for 15 days, in which it gains a fifth, or else loses four fifths."""
    prices, shown = true_prices(random), np.ones((SYMBOLS, DAYS), bool)
    for symbol, day in np.argwhere(random.random(shown.shape) < 0.001):
        prices[symbol, day:] *= 0.2 if random.random() < 0.2 else 1.2
        shown[symbol, day : day + 15] = False
    return as_bars(prices, random).filter(shown.ravel())


def breakout(bars):
    return bars.select(side=pl.lit(1), entry_stop=pl.col("close") * 1.01)


def pullback(bars):
    return bars.select(side=pl.lit(1), entry_limit=pl.col("close") * 0.99)


BOX = {"profit": 0.016, "stop": 0.008, "horizon": 3}
MOMENTUM, SHORT_MACD = {"primary": "momentum"}, {"primary": "macd", "horizon": 2}
AT_THE_CLOSE = SHORT_MACD | {"entry": "close"}
TARGET = {"primary": "macd", "profit": 0.05, "horizon": 5}
MARKETS = {
    "volatile": ("Daily volatility of up to 6%", lambda random: clean(random, most_volatile=0.06), MOMENTUM),
    "limits": ("Prices held within ±10% a day, with rare jumps", limited, MOMENTUM),
    "spread": ("A spread of 2%", bouncing, AT_THE_CLOSE),
    "copied": ("That spread, and 60% of opens copied from the last close", with_copied_opens, SHORT_MACD),
    "tick": ("Prices near 0.15, on a tick of 0.01", on_a_tick, TARGET),
    "trail": ("Clean", clean, MOMENTUM | {"trail": 0.01}),
    "closes": (
        "That spread, with closes only",
        lambda random: bouncing(random).drop("open", "high", "low"),
        AT_THE_CLOSE,
    ),
    "mixed": (
        "Spreads from 0 to 3%, by symbol",
        lambda random: bouncing(random, random.uniform(0, 0.03, (SYMBOLS, 1, 1))),
        AT_THE_CLOSE,
    ),
    "rounded": ("That tick, with no bounce", lambda random: on_a_tick(random, False), TARGET),
    "thin": ("Eight trades a day", lambda random: clean(random, ticks=8), MOMENTUM),
    "halts": ("Halts of 15 days", with_halts, {"primary": "macd", "stop": 0.1}),
    "breakout": ("Clean", clean, BOX | {"primary": breakout}),
    "pullback": ("Clean", clean, BOX | {"primary": pullback}),
    "break_even": ("Clean", clean, BOX | {"primary": "macd", "break_even": 0.008}),
    "scale_out": ("Clean", clean, BOX | {"primary": "macd", "scale_out": [(0.008, 0.5)]}),
}


def market(name, seed):
    return MARKETS[name][1](np.random.default_rng(seed))


def summary(name, seed):
    """The unfiltered Sharpe ratio, the filtered one, and whether the filter is said to help."""
    with warnings.catch_warnings(action="ignore"):
        table = ft.study(market(name, seed), refit="monthly", progress=False, **MARKETS[name][2]).summary
    return *table["sharpe"].fill_null(0), table["verdict"][1] == "helps"


def main(seeds="6", *names):
    rows, seeds = [], int(seeds)
    for name in names or MARKETS:
        found = np.array([summary(name, seed) for seed in range(seeds)])
        means, errors = found.mean(axis=0), found.std(axis=0) / np.sqrt(max(seeds - 1, 1))
        study = ", ".join(
            f"{key}={getattr(value, '__name__', value)}" for key, value in MARKETS[name][2].items()
        )
        ratios = (f"{mean:+.2f} ± {error:.2f}" for mean, error in zip(means[:2], errors, strict=False))
        rows.append((MARKETS[name][0], study, *ratios, f"{found[:, 2].sum():.0f} of {seeds}"))
    print_table(("The market", "The study", "Unfiltered Sharpe ratio", "Filtered", "`helps`"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
