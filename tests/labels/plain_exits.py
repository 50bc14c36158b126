"""The exit rules as a slow loop over one symbol's bars. A blank open is NaN, and a volume of 0 is no trade."""

import math


def odds_of_upper_first(start, high, low, close, upper, lower):
    def s(x):
        return math.sinh(3.5 * x / (high - low))

    def f(x):
        return s(x - low) * s(high - close) + s(close - low) * s(high - x)

    up, down = s(start - lower) * f(upper), s(upper - start) * f(lower)
    return up / (up + down)


def drawn_turn(prices, luck, level):
    """The furthest that a bar goes the other way before it first reaches a level."""
    start, high, low, _ = prices
    near, far = start, low if level > start else high
    if level == start or far == start:
        return start
    for _ in range(50):
        middle = (near + far) / 2
        upper_first = luck < odds_of_upper_first(*prices, max(level, middle), min(level, middle))
        near, far = (middle, far) if upper_first == (middle > level) else (near, middle)
    return near


def plain_trade(bars, t, side, *, profit, stop, trail, horizon, exits, enter_next, ties, luck=None):
    """The trade of the event on bar `t`.

    That is (barrier, bars held, entry, exit, best, worst, ambiguous, signal bar, entry at, exit at).
    """
    full = "open" in bars
    opens, high, low, close = (bars[name if full else "close"] for name in ("open", "high", "low", "close"))
    entry, entry_at, seen, signal, told = None, None, [], None, False

    def end(barrier, bar, price, exit_at, ambiguous=False):
        gains = [side * (one / entry - 1) for one in [*seen, price or entry]]
        return barrier, bar - t, entry, price, max(gains), min(gains), ambiguous, signal, entry_at, exit_at

    def beyond(price, level, direction):
        return level is not None and direction * (price - level) >= -1e-10

    for bar in range(t + enter_next, len(close)):
        told = told or (bar > t and exits[bar])
        if "volume" in bars and bars["volume"][bar] == 0:
            if told and entry is not None and signal is None:
                signal = bar
            continue
        blank = math.isnan(opens[bar])
        first_price = close[bar] if blank or bar == t else opens[bar]
        first_at = "close" if blank or bar == t or not full else "open"
        if signal is not None:
            seen += [high[bar], low[bar]] if blank else []
            return end("signal", bar, first_price, first_at)
        watched = entry is not None or (full and not blank and bar > t)
        if entry is None:
            entry, entry_at, seen = first_price, first_at, [first_price]
        if watched:
            target = profit and entry * (1 + side * profit)
            loser, floor = "stop", stop and entry * (1 - side * stop)
            if trail:
                level = (max(seen) if side > 0 else min(seen)) * (1 - side * trail)
                if floor is None or side * (level - floor) > 1e-10:
                    loser, floor = "trail", level
            start = min(max(close[bar - 1], low[bar]), high[bar]) if blank else opens[bar]
            seen += (
                [high[bar], low[bar]]
                if blank and (beyond(start, floor, -side) or beyond(start, target, side))
                else []
            )
            if beyond(start, floor, -side):
                return end(loser, bar, first_price, first_at)
            if beyond(start, target, side):
                return end("profit", bar, first_price, first_at)
            good, bad = (high[bar], low[bar])[::side]
            path = (bad, good)
            if ties == "path" and close[bar] != start:
                path = (low[bar], high[bar]) if close[bar] > start else (high[bar], low[bar])
            if ties == "odds":
                prices = (start, high[bar], low[bar], close[bar])
                if beyond(bad, floor, -side):
                    path = (drawn_turn(prices, luck[bar], floor), bad)
                if beyond(good, target, side) and not (path[1] == bad and not beyond(path[0], target, side)):
                    path = (drawn_turn(prices, luck[bar], target), good)
            seen += [start]
            both = beyond(bad, floor, -side) and beyond(good, target, side)
            for price in path:
                if beyond(price, floor, -side):
                    return end(loser, bar, floor, "inside", both)
                if beyond(price, target, side):
                    return end("profit", bar, target, "inside", both)
                seen += [price]
            seen[:] = max(*seen, high[bar]), min(*seen, low[bar])
        if bar - t >= horizon:
            return end("time", bar, close[bar], "close")
        if told:
            signal = bar
            if not enter_next:
                return end("signal", bar, close[bar], "close")
    if entry is None:
        return "open", 0, None, None, None, None, False, None, None, None
    return end("open", len(close) - 1, None, None)


def plain_order(
    paths, t, side, *, limit, trigger, stands, profit, stop, break_even, scale_out, horizon, exits
):
    """The trade of an order, on bars whose `paths` are known: lists of prices, with a gap before each.

    That is (barrier, bars held, fills), where a fill is (bar, price, share, at). Distances are in price.
    """
    fills, sales, entry, floor = [], sorted(scale_out), None, None

    def end(barrier, bar, price=None, at=None):
        last = [] if price is None else [(bar, price, -sum(fill[2] for fill in fills), at)]
        return barrier, bar - t, fills + last

    for bar in range(t + 1, len(paths)):
        if entry is not None and bar - 1 > t and exits[bar - 1]:
            return end("signal", bar, paths[bar][0], "open")
        for step, price in enumerate(paths[bar]):
            at = "inside" if step else "open"
            if entry is None:
                if limit is not None and side * (price - limit) > -1e-9:
                    continue
                if trigger is not None and side * (price - trigger) < -1e-9:
                    continue
                entry = (limit or trigger) if step else price
                fills, floor = [(bar, entry, 1, at)], -stop
            gain = side * (price - entry)
            if gain <= floor + 1e-9:
                return end("stop", bar, entry + side * floor if step else price, at)
            while sales and gain >= sales[0][0] - 1e-9:
                level, share = sales.pop(0)
                fills.append((bar, entry + side * level if step else price, -share, at))
            if gain >= profit - 1e-9:
                return end("profit", bar, entry + side * profit if step else price, at)
            floor = 0 if gain >= break_even - 1e-9 else floor
        if entry is None and (bar - t >= min(stands, horizon) or exits[bar]):
            return end("unfilled", bar)
        if bar - t >= horizon:
            return end("time", bar, paths[bar][-1], "close")
    return end("open", len(paths) - 1 if fills or limit or trigger else t)
