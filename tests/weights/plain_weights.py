"""Slow versions of the weights, straight from their definitions."""

import numpy as np
import polars as pl


def random_trades(seed, count=40, reach=60, scale=1):
    """Trades of three symbols in no order. A large `scale` makes the bars far outnumber them."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "symbol": random.choice(["A", "B", "C"], count),
            "bar": random.integers(0, reach, count) * scale,
            "bars_held": random.integers(0, 12, count) * scale,
        }
    )


def held_bars(trades):
    return [
        {(row.get("symbol"), row["bar"] + step) for step in range(1, row["bars_held"] + 1)}
        for row in trades.iter_rows(named=True)
    ]


def uniqueness(trades):
    held = held_bars(trades)
    return np.array(
        [np.mean([1 / sum(bar in other for other in held) for bar in own]) if own else 1.0 for own in held]
    )


def overlaps(trades):
    spans = [(symbol, bar, bar + held) for symbol, bar, held in trades["symbol", "bar", "bars_held"].rows()]
    return np.array([sum(s == z and a <= y and x <= b for z, x, y in spans) for s, a, b in spans])


def attributed_returns(trades, closes):
    held = held_bars(trades)

    def share(symbol, bar):
        holders = sum((symbol, bar) in other for other in held)
        return np.log(closes[symbol][bar] / closes[symbol][bar - 1]) / holders

    return np.array([abs(sum(share(*bar) for bar in own)) for own in held])


def decay_factors(unique, times, oldest):
    passed = np.array([unique[times <= time].sum() for time in times])
    slope = (1 - oldest) / unique.sum() if oldest >= 0 else 1 / ((oldest + 1) * unique.sum())
    return np.maximum(1 - slope * unique.sum() + slope * passed, 0)


def next_chances(held, drawn):
    """Each trade's chance in the sequential bootstrap's next draw."""
    unique = [np.mean([1 / (1 + sum(bar in held[other] for other in drawn)) for bar in own]) for own in held]
    return np.array(unique) / sum(unique)
