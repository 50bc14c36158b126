"""The portfolio's rules in plain Python, and seeded markets that are awkward for them."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import polars as pl

import firsttouch as ft


def is_order(trade):
    return bool(trade.get("entry_limit") or trade.get("entry_stop"))


class PlainPortfolio:
    """Runs when it is made. `orders` are (time, symbol, quantity, price, fee); `equity` has a value a close."""

    def __init__(self, bars, trades, *, instruments=None, funding=None, **rules):
        self.rules = {"leverage": 1, "impact": 0, "max_position": math.inf, "max_sector": math.inf} | rules
        self.units = {} if instruments is None else instruments.rows_by_key("symbol", named=True, unique=True)
        rates = {} if funding is None else {(time, symbol): rate for time, symbol, rate in funding.rows()}
        self.cash, self.book, self.gone, self.past = 100_000, [], {}, defaultdict(list)
        self.orders, self.equity, self.outcomes, before = [], [], Counter(), None
        self.signals, self.bars = defaultdict(list), bars.sort("time").rows_by_key("symbol", named=True)
        for trade in trades.to_dicts():
            self.signals[trade["time"]].append(trade)
        for (now,), day in bars.sort("time").group_by("time", maintain_order=True):
            for trade in (t for t in self.book if t["held"]):
                value = trade["quantity"] * self.unit_value(trade)
                owed = max(-value, 0) * rules["borrow_rate"] * (now - before).days / 365.25
                trade["owed"] += owed
                self.cash -= owed + value * rates.get((now, trade["symbol"]), 0)
            self.settle(now)
            for bar in day.to_dicts():
                self.past[bar["symbol"]].append(bar)
            self.decide(now)
            self.settle(now)
            self.equity.append(self.worth())
            self.free = self.worth() - sum(abs(t["quantity"]) * self.reserve(t) for t in self.staying(now))
            before = now
        self.orders = [order for order in self.orders if abs(order[2]) > 1e-7]

    def unit(self, trade, name, default):
        return self.units.get(trade["symbol"], {}).get(name) or default

    def unit_value(self, trade):
        price, side = self.past[trade["symbol"]][-1]["close"], trade["side"]
        if not trade.get("held") and is_order(trade):
            buys_low = (side > 0) == bool(trade["entry_limit"])
            at_signal = next(b for b in self.past[trade["symbol"]] if b["time"] == trade["time"])["close"]
            price = (min if buys_low else max)(at_signal, trade["entry_limit"] or trade["entry_stop"])
        return price * self.unit(trade, "multiplier", 1)

    def worth(self):
        return self.cash + sum(t["quantity"] * self.unit_value(t) for t in self.book if t["held"])

    def reserve(self, trade, value=None):
        margin, value = self.unit(trade, "margin", 0), value or self.unit_value(trade)
        return max(margin if margin > 1 else margin * value, value / self.rules["leverage"])

    def usual_volume(self, trade):
        return np.mean([bar.get("volume", math.inf) for bar in self.past[trade["symbol"]][-20:]])

    def fill(self, now, trade, quantity, price, owed=0.0):
        closes = np.array([bar["close"] for bar in self.past[trade["symbol"]]])
        volatility = np.sqrt(np.mean(np.append(0, closes[1:] / closes[:-1] - 1)[-60:] ** 2))
        impact = self.rules["impact"] * volatility * math.sqrt(abs(quantity) / self.usual_volume(trade))
        price += math.copysign(
            price * (self.rules["slippage"] + impact) + self.unit(trade, "spread", 0) / 2, quantity
        )
        value = quantity * price * self.unit(trade, "multiplier", 1)
        fee = min(max(0.005 * abs(quantity), 1), 0.005 * abs(value))
        if "fee_rate" in self.rules:
            fee = self.rules["fee_rate"] * abs(value)
        self.cash -= value + fee
        return (now, trade["symbol"], quantity, price, fee + owed), value + fee

    def room(self, now, trade):
        """The most units of one fill."""
        bar = next((bar for bar in self.bars[trade["symbol"]] if bar["time"] == now), {})
        most = self.rules.get("max_volume", 0.1) * bar.get("volume", math.inf)
        lot = self.unit(trade, "lot", not self.rules["fractional"])
        return math.floor(most / lot + 1e-9) * lot if lot and most < math.inf else most

    def renews(self, new, old):
        same = all(new[name] == old[name] for name in ("symbol", "side")) and not is_order(new)
        return same and (new["entry_time"], new["entry_price"]) == (old["exit_time"], old["exit_price"])

    def scale(self, now, trade):
        """Book the fills between a trade's first and its last that fall on this bar."""
        while trade["held"] and trade["between"] and trade["between"][0]["time"] == now:
            fill, held = trade["between"].pop(0), abs(trade["quantity"])
            wanted, value = (
                held * abs(fill["share"]) / trade["share"],
                fill["price"] * self.unit(trade, "multiplier", 1),
            )
            trade["share"] += fill["share"]
            units = min(wanted, self.room(now, trade))
            if fill["share"] > 0:
                most = self.rules["max_position"] * self.equity[-1] / value - held
                units = max(min(units, most, self.free / self.reserve(trade, value)), 0)
            if units < wanted - 1e-7:
                self.count(trade, "capped")
            if lot := self.unit(trade, "lot", not self.rules["fractional"]):
                units = math.floor(units / lot + 1e-9) * lot
            if units < 1e-7:
                continue
            owed = trade["owed"] * units / held * (fill["share"] < 0)
            quantity = math.copysign(units, fill["share"] * trade["side"])
            self.orders.append(self.fill(now, trade, quantity, fill["price"], owed)[0])
            trade["quantity"], trade["owed"] = trade["quantity"] + quantity, trade["owed"] - owed
            if fill["share"] > 0:
                self.free -= units * self.reserve(trade, value)
            elif (trade.get("exit_signal_time") or now) >= now:
                self.free += units * self.reserve(trade)

    def count(self, trade, outcome):
        self.outcomes[trade["outcome"]] -= 1
        self.outcomes[outcome] += 1
        trade["outcome"] = outcome

    def leave(self, now, trade):
        if is_order(trade) and trade["quantity"] and not trade["held"]:
            self.count(trade, "unfilled")
        room = 0 if trade.get("cut") == now else self.room(now, trade)
        successors = [t for t in self.book if not t["held"] and self.renews(t, trade)]
        for new in successors:
            new["least"] = abs(trade["quantity"]) - room
        if trade["held"] and not successors and room < abs(trade["quantity"]) - 1e-7:
            rest, share = trade, room / abs(trade["quantity"])
            trade = rest | {name: rest[name] * share for name in ("quantity", "owed")}
            rest |= {name: rest[name] - trade[name] for name in ("quantity", "owed")}
            bar = next((bar for bar in self.bars[trade["symbol"]] if bar["time"] > now), {})
            rest |= {"exit_time": bar.get("time"), "exit_price": bar.get("open", bar.get("close"))}
            rest |= {"cut": now, "exit_signal_time": now}
            if room:
                self.orders.append(
                    self.fill(now, trade, -trade["quantity"], trade["exit_price"], trade["owed"])[0]
                )
            return
        self.book.remove(trade)
        if trade["held"]:
            order, trade["paid"] = self.fill(
                now, trade, -trade["quantity"], trade["exit_price"], trade["owed"]
            )
            self.gone[now, trade["symbol"], trade["side"], trade["exit_price"]] = trade, len(self.orders)
            self.orders.append(order)

    def enter(self, now, trade):
        old, place = self.gone.pop((now, trade["symbol"], trade["side"], trade["entry_price"]), (None, 0))
        old = None if is_order(trade) else old
        most = self.room(now, trade) + (abs(old["quantity"]) if old else 0)
        if any(t["held"] and t["symbol"] == trade["symbol"] for t in self.book):
            most = 0
        quantity = trade["side"] * min(max(abs(trade["quantity"]), trade.get("least", 0)), most)
        if quantity != trade["quantity"]:
            self.count(trade, "capped")
        trade["quantity"], trade["held"] = quantity, quantity != 0
        if not quantity:
            trade["exit_time"] = now
        elif old:
            self.cash, trade["owed"] = self.cash + old["paid"], old["owed"]
            self.orders[place] = self.fill(now, trade, quantity - old["quantity"], trade["entry_price"])[0]
        else:
            self.orders.append(self.fill(now, trade, quantity, trade["entry_price"])[0])

    def settle(self, now):
        for trade in [t for t in self.book if t["held"]]:
            self.scale(now, trade)
            if trade["exit_time"] == now:
                self.leave(now, trade)
        for trade in [t for t in self.book if not t["held"]]:
            if trade["entry_time"] == now:
                self.enter(now, trade)
                self.scale(now, trade)
            if trade["exit_time"] == now:
                self.leave(now, trade)

    def staying(self, now):
        return [t for t in self.book if not t["held"] or (t.get("exit_signal_time") or now.max) > now]

    def is_fresh(self, trade):
        earlier = [t for bar in self.past[trade["symbol"]][-2:-1] for t in self.signals[bar["time"]]]
        return all(
            (t["symbol"], t["side"]) != (trade["symbol"], trade["side"]) or t["barrier"] == "skipped"
            for t in earlier
        )

    def decide(self, now):
        self.outcomes.update("skipped" for t in self.signals[now] if t["barrier"] == "skipped")
        today = [t for t in self.signals[now] if t["barrier"] != "skipped"]
        self.outcomes.update("rejected" for t in today if not t["size"])
        today = [t for t in today if t["size"]]
        for new, old in itertools.product(filter(self.is_fresh, today), self.staying(now)):
            if (
                old["held"]
                and old["symbol"] == new["symbol"]
                and ((new["has_horizon"] and not is_order(new)) or new["side"] != old["side"])
            ):
                old["exit_signal_time"], new["rank"] = now, math.inf
                time, price = new["entry_time"], new["entry_price"]
                if is_order(new):
                    bar = next((bar for bar in self.bars[old["symbol"]] if bar["time"] > now), {})
                    time, price = bar.get("time"), bar.get("open", bar.get("close"))
                if time and time <= (old["exit_time"] or now.max):
                    old |= {"exit_time": time, "exit_price": price, "between": []}
        equity = self.worth()
        for trade in sorted(today, key=lambda t: (-t["rank"], t["symbol"])):
            self.outcomes[self.order(trade, equity, self.staying(now))] += 1

    def order(self, trade, equity, staying):
        rules, value = self.rules, self.unit_value(trade)
        if any(t["symbol"] == trade["symbol"] for t in staying):
            return "held"
        if len(staying) >= rules["slots"]:
            return "no_slot"
        free = equity - sum(abs(t["quantity"]) * self.reserve(t) for t in staying)
        if free < 1e-4:
            return "no_cash"
        full = equity / rules["slots"] / self.reserve(trade)
        if trade.get("weight"):
            full = equity * trade["weight"] / value
        if "risk" in rules:
            full = equity * rules["risk"] / trade["stop_distance"] / self.unit(trade, "multiplier", 1)
        sector = [t for t in staying if self.unit(t, "sector", 0) == self.unit(trade, "sector", 0)]
        room = rules["max_sector"] * equity - sum(abs(t["quantity"]) * self.unit_value(t) for t in sector)
        allowed = min(full, rules["max_position"] * equity / value) * trade["size"]
        allowed = min(
            allowed,
            room / value if room > 1e-4 else 0,
            rules.get("max_volume", 0.1) * self.usual_volume(trade),
        )
        quantity = min(allowed, free / self.reserve(trade))
        capped = (quantity + 1e-7 if "risk" in rules or trade.get("weight") else allowed) < full * trade[
            "size"
        ]
        if lot := self.unit(trade, "lot", not rules["fractional"]):
            quantity, allowed = (math.floor(amount / lot + 1e-9) * lot for amount in (quantity, allowed))
        if not quantity:
            return "capped" if capped and not allowed else "no_cash"
        trade["outcome"] = "capped" if capped else "taken"
        for old in (t for t in self.book if t["symbol"] == trade["symbol"] and trade["entry_time"]):
            if trade["entry_time"] < (old["exit_time"] or trade["time"].max):
                old |= {"exit_time": trade["entry_time"], "exit_price": trade["entry_price"], "between": []}
        between = (trade.get("fills") or [])[1:]
        if between and trade["exit_time"]:
            trade["exit_price"] = between.pop()["price"]
        trade |= {"between": between, "share": 1.0}
        self.book.append({**trade, "quantity": quantity * trade["side"], "held": False, "owed": 0.0})
        return trade["outcome"]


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
    trades = trades.join(chosen, on=["time", "symbol"], how="left", maintain_order="left")
    return trades.with_columns(has_horizon=bool(limits))


def varied_trades(bars, seed):
    """`trades_of`, where some enter late by an order or never, some scale in and out, and some have a weight."""
    random, by_symbol = np.random.default_rng(seed), bars.sort("time").rows_by_key("symbol", named=True)
    rows = trades_of(bars, seed).drop("max_favorable", "max_adverse").to_dicts()
    for trade in rows:
        trade |= dict.fromkeys(("entry_limit", "entry_stop", "entry_bars", "fills"))
        trade["weight"] = random.choice([None, 0.1, 0.4])
        start, end = trade["entry_time"] or trade["time"].max, trade["exit_time"] or trade["time"].max
        during = [bar for bar in by_symbol[trade["symbol"]] if start < bar["time"] < end][:5]
        if during and random.random() < 0.5:
            bar = during.pop(0)
            trade |= {str(random.choice(["entry_limit", "entry_stop"])): bar["close"], "entry_bars": 2}
            trade |= {"entry_time": bar["time"], "entry_price": bar["close"], "entry_at": "inside"}
            if random.random() < 0.4:
                trade |= dict.fromkeys(("entry_time", "entry_price", "entry_at", "exit_price", "exit_at"))
                trade |= {"exit_time": bar["time"], "exit_signal_time": None, "barrier": "unfilled"}
                continue
        fills = [(trade["entry_time"], trade["entry_price"], 1.0, trade["entry_at"])]
        for bar in random.choice(during, min(len(during), 3)).tolist():
            fills.append((bar["time"], bar["close"] * 1.001, random.choice([-0.3, 0.5]), "inside"))
        if len(fills) > 1:
            fills.sort(key=lambda fill: fill[0])
            last = (
                trade["exit_time"],
                trade["exit_price"],
                -sum(fill[2] for fill in fills),
                trade["exit_at"],
            )
            fills += [last] * bool(trade["exit_time"])
            trade["fills"] = [
                dict(zip(("time", "price", "share", "at"), fill, strict=True)) for fill in fills
            ]
            trade["exit_price"] = (
                trade["exit_price"] and trade["entry_price"]
            )  # a mean, at which nothing fills
    return pl.DataFrame(rows, infer_schema_length=None)


def rules_of(seed):
    return {
        "slots": 2 + seed % 4,
        "fractional": seed % 2 == 0,
        "slippage": 0.001 * (seed % 3),
        "borrow_rate": 0.2 * (seed % 2),
        **({"fee_rate": 0.0001} if seed % 2 == 0 else {"fee_per_share": 0.005}),
    }


def account_of(bars, seed):
    """Settings that use every part of the account, in some mix."""
    random, symbols = np.random.default_rng(seed), bars["symbol"].unique().sort()
    instruments = pl.DataFrame(
        {
            "symbol": symbols,
            "multiplier": [1, 5, 10, 0.1, 1, 2],
            "lot": [10, 1, 0.5, 100, 0.01, 1],
            "spread": [0.1, 0, None, 0.02, 0.05, 0.3],
            "margin": [None, 0.8, 700, 0.1, 0.5, None],
            "sector": list("aabbbc"),
        },
        strict=False,
    )
    payments = bars.select("time", "symbol").sort(pl.all()).gather_every(3)
    optional = {
        "funding": payments.with_columns(rate=random.normal(0, 0.002, len(payments))),
        "max_position": 0.3,
        "max_sector": 0.6,
        **({"risk": 0.01} if seed % 4 else {}),
        **({"impact": 1.0, "max_volume": 0.0002} if "volume" in bars.columns else {}),
    }
    return {"instruments": instruments, "leverage": 2} | {
        k: v for k, v in optional.items() if random.random() < 0.6
    }


def run(bars, seed, trades=None, **changes):
    trades = trades_of(bars, seed) if trades is None else trades
    return ft.backtest(bars, trades, size=trades["size"], rank=trades["rank"], **rules_of(seed) | changes)


def hand_made(*rows):
    """Trades from (symbol, time, side, entry_time, entry_price, exit_time, exit_price, barrier)."""
    names = ["symbol", "time", "side", "entry_time", "entry_price", "exit_time", "exit_price", "barrier"]
    return pl.DataFrame(rows, schema=names, orient="row")


def held_from(symbol, time, side=1, price=100):
    """A row for `hand_made` that enters on the next bar and never leaves."""
    return (symbol, time, side, time + 1, price, None, None, "open")


def closes(**symbols):
    """Bars numbered from 0, with a volume, from each symbol's closes. None is a missing bar."""
    rows = [(time, name, close, 1.0) for name, values in symbols.items() for time, close in enumerate(values)]
    schema = {"time": pl.Int64, "symbol": pl.String, "close": pl.Float64, "volume": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")
