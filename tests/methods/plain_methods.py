"""Slow versions of the methods, straight from their definitions."""

import numpy as np
from scipy import stats
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import pdist


def random_tape(seed, count=400):
    """Ticks with shared times, unchanged prices and a few huge sizes."""
    random = np.random.default_rng(seed)
    return {
        "time": random.integers(0, 4, count).cumsum(),
        "price": 100 + random.integers(-1, 2, count).cumsum() / 4,
        "volume": random.integers(0, 9, count) * np.where(random.random(count) < 0.01, 90, 1),
    }


def cusum(close, thresholds):
    up = down = 0.0
    events = [False]
    for change, threshold in zip(np.diff(np.log(close)), thresholds[1:], strict=True):
        up, down = max(0, up + change), min(0, down + change)
        events.append(bool(down < -threshold or up > threshold))
        if down < -threshold:
            down = 0
        elif up > threshold:
            up = 0
    return events


def clearest_trend(close, shortest, longest):
    fits = {size: stats.linregress(np.arange(size), close[:size]) for size in range(shortest, longest + 1)}
    return max(((fit.slope / fit.stderr, size) for size, fit in fits.items()), key=lambda pair: abs(pair[0]))


def tick_rule(price):
    signs = [0]
    for change in np.diff(price):
        signs.append(int(np.sign(change)) or signs[-1])
    return np.array(signs)


def bars_by_amount(tape, amounts, size):
    bars, rows = [], []
    for row in range(len(amounts)):
        rows.append(row)
        if abs(amounts[rows].sum()) >= size:
            price, volume = tape["price"][rows], tape["volume"][rows].sum()
            bars.append((tape["time"][row], price[0], price.max(), price.min(), price[-1], volume, len(rows)))
            rows = []
    return bars


def vpin(volume, pressure, size, buckets):
    """Deals out volume one unit at a time."""
    units = np.repeat(pressure, volume)
    imbalances = np.abs(units[: len(units) // size * size].reshape(-1, size).mean(axis=1))
    filled = np.cumsum(volume) // size
    return [imbalances[full - buckets : full].mean() if full >= buckets else np.nan for full in filled]


def hrp(covariance):
    deviation = np.sqrt(np.diag(covariance))
    distance = np.sqrt(np.clip(1 - covariance / np.outer(deviation, deviation), 0, None) / 2)
    weights = np.ones(len(covariance))

    def variance(assets):
        shares = deviation[assets] ** -2 / (deviation[assets] ** -2).sum()
        return shares @ covariance[np.ix_(assets, assets)] @ shares

    def divide(assets):
        if len(assets) > 1:
            left, right = assets[: len(assets) // 2], assets[len(assets) // 2 :]
            for own, other in ((left, right), (right, left)):
                weights[own] *= variance(other) / (variance(left) + variance(right))
                divide(own)

    divide(to_tree(linkage(pdist(distance), "single")).pre_order())
    return weights
