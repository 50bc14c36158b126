"""The exit rules as a slow loop over one symbol's bars."""


def plain_trade(bars, t, side, *, profit, stop, trail, horizon, exits, enter_next):
    """(barrier, bars held, entry, exit, best, worst, ambiguous, signal bar) of the event on bar `t`."""
    full = "open" in bars
    opens, high, low, close = (bars[name if full else "close"] for name in ("open", "high", "low", "close"))
    if t + enter_next >= len(close):
        return "open", 0, None, None, None, None, False, None
    entry = opens[t + 1] if enter_next else close[t]
    seen, signal = [entry], None

    def end(barrier, bar, price, ambiguous=False):
        gains = [side * (one / entry - 1) for one in [*seen, price or entry]]
        return barrier, bar - t, entry, price, max(gains), min(gains), ambiguous, signal

    def beyond(price, level, direction):
        return level is not None and direction * (price - level) >= -1e-10

    for bar in range(t + 1, len(close)):
        if signal is not None:
            return end("signal", bar, opens[bar])
        target = profit and entry * (1 + side * profit)
        loser, floor = "stop", stop and entry * (1 - side * stop)
        if trail:
            level = (max(seen) if side > 0 else min(seen)) * (1 - side * trail)
            if floor is None or side * (level - floor) > 1e-10:
                loser, floor = "trail", level
        good, bad = (high[bar], low[bar])[::side]
        if beyond(opens[bar], floor, -side):
            return end(loser, bar, opens[bar])
        if beyond(opens[bar], target, side):
            return end("profit", bar, opens[bar])
        seen.append(opens[bar])
        if beyond(bad, floor, -side):
            return end(loser, bar, floor, beyond(good, target, side))
        if beyond(good, target, side):
            return end("profit", bar, target)
        seen[:] = max(*seen, high[bar]), min(*seen, low[bar])
        if bar - t == horizon:
            return end("time", bar, close[bar])
        if exits is not None and exits[bar]:
            signal = bar
            if not enter_next:
                return end("signal", bar, close[bar])
    return end("open", len(close) - 1, None)
