"""The portfolio's rules in plain Python, and seeded markets that are awkward for them."""

import math

import numpy as np
import polars as pl

import firsttouch as ft


def plain_backtest(
    bars, trades, size, rank, *, slots, fractional, slippage=0.0, borrow_rate=0.0, cash=100_000
):
    """The orders as (time, symbol, quantity, price, fee), and the equity at each close."""
    signals = [{**row, "size": s, "rank": r} for row, s, r in zip(trades.to_dicts(), size, rank, strict=True)]
    closes, book, orders, equity, before = {}, [], [], [], None

    def fill(now, trade, quantity, price, borrowed=0.0):
        nonlocal cash
        price *= 1 + math.copysign(slippage, quantity)
        value = abs(quantity) * price
        fee = 0.0001 * value if fractional else min(max(0.005 * abs(quantity), 1), 0.005 * value)
        cash -= quantity * price + fee
        orders.append((now, trade["symbol"], quantity, price, fee + borrowed))

    def settle(now):
        for trade in [t for t in book if t["held"] and t["exit_time"] == now]:
            fill(now, trade, -trade["quantity"], trade["exit_price"], trade["borrowed"])
            book.remove(trade)
        for trade in [t for t in book if not t["held"]]:
            if trade["entry_time"] == now:
                fill(now, trade, trade["quantity"], trade["entry_price"])
                trade["held"] = True
            if trade["exit_time"] == now:
                book.remove(trade)
                if trade["held"]:
                    fill(now, trade, -trade["quantity"], trade["exit_price"])

    def worth():
        return cash + sum(t["quantity"] * closes[t["symbol"]] for t in book if t["held"])

    for (now,), day in bars.sort("time").group_by("time", maintain_order=True):
        for trade in book:
            if trade["held"] and trade["quantity"] < 0:
                owed = (
                    -trade["quantity"] * closes[trade["symbol"]] * borrow_rate * (now - before).days / 365.25
                )
                trade["borrowed"] += owed
                cash -= owed
        settle(now)
        closes.update(zip(day["symbol"], day["close"], strict=True))
        staying = [t for t in book if not t["held"] or (t.get("exit_signal_time") or now.max) > now]
        total, free_slots = worth(), slots - len(staying)
        free_cash = total - sum(abs(t["quantity"]) * closes[t["symbol"]] for t in staying)
        today = [t for t in signals if t["time"] == now and t["size"] > 0 and t["barrier"] != "skipped"]
        for trade in sorted(today, key=lambda t: (-t["rank"], t["symbol"])):
            budget = min(total / slots * trade["size"], free_cash)
            quantity = budget / closes[trade["symbol"]] if fractional else budget // closes[trade["symbol"]]
            if free_slots > 0 and quantity > 1e-9 and all(t["symbol"] != trade["symbol"] for t in book):
                book.append({**trade, "quantity": quantity * trade["side"], "held": False, "borrowed": 0.0})
                free_slots -= 1
                free_cash -= quantity * closes[trade["symbol"]]
        settle(now)
        equity.append(worth())
        before = now
    return orders, equity


def awkward_market(seed):
    """Bars with missing days, a late listing and a delisting, and columns of signals, sizes and ranks."""
    random = np.random.default_rng(seed)
    bars = ft.simulate(symbols=6, bars=90, seed=seed, closes_only=seed % 3 == 2)
    day, count = np.tile(np.arange(90), 6), len(bars)
    symbol = np.repeat(np.arange(6), 90)
    gone = ((symbol == 0) & (day > 50)) | ((symbol == 1) & (day < 20)) | ((symbol == 2) & (day // 15 == 2))
    bars = bars.with_columns(
        side=random.choice([-1, 0, 1, 1], count),
        sell=random.random(count) < 0.15,
        width=np.where(random.random(count) < 0.05, np.nan, 0.04),
        size=random.choice([0, 0.3, 1, 1], count),
        rank=random.integers(0, 3, count),
    )
    return bars.filter(~gone & (random.random(count) > 0.08)).sample(fraction=1, shuffle=True, seed=seed)


def trades_of(bars, seed):
    """Trades of an awkward market, with their `size` and `rank`."""
    limits = {"profit": bars["width"], "stop": 0.03, "horizon": 8} if seed % 4 else {}
    trades = ft.triple_barrier(
        bars, bars["side"], exits=bars["sell"], entry=("next", "close")[seed % 5 == 4], **limits
    )
    chosen = bars.select("time", "symbol", "size", "rank")
    return trades.join(chosen, on=["time", "symbol"], how="left", maintain_order="left")


def rules_of(seed):
    return {
        "slots": 2 + seed % 4,
        "fractional": seed % 2 == 0,
        "slippage": 0.001 * (seed % 3),
        "borrow_rate": 0.2 * (seed % 2),
    }


def run(bars, seed, **changes):
    trades = trades_of(bars, seed)
    return ft.backtest(bars, trades, size=trades["size"], rank=trades["rank"], **rules_of(seed) | changes)


def hand_made(*rows):
    """Trades from (symbol, time, side, entry_time, entry_price, exit_time, exit_price, barrier)."""
    names = ["symbol", "time", "side", "entry_time", "entry_price", "exit_time", "exit_price", "barrier"]
    return pl.DataFrame(rows, schema=names, orient="row")


def closes(**symbols):
    """Bars numbered from 0, with a volume, from each symbol's closes. None is a missing bar."""
    rows = [(time, name, close, 1.0) for name, values in symbols.items() for time, close in enumerate(values)]
    schema = {"time": pl.Int64, "symbol": pl.String, "close": pl.Float64, "volume": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")
