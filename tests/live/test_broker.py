"""A broker who fills the order sheet, night after night, must end with the study's fills."""

import polars as pl
import pytest
from study.markets import BARS, DAYS, up_to

import firsttouch as ft

# Without wicks a bar has one path, from its open to its close.
STRAIGHT = BARS.with_columns(high=pl.max_horizontal("open", "close"), low=pl.min_horizontal("open", "close"))
START, END, LAST = 563, 568, 588
SETTINGS = {
    "refit": "none",
    "start": DAYS[START],
    "ties": "path",
    "slippage": 0,
    "fee_rate": 0,
    "progress": False,
}
CLOSE, NUMBER = pl.col("close"), pl.int_range(pl.len()).over("symbol")
TURN, TREND = ((CLOSE - CLOSE.shift(bars).over("symbol")).sign().fill_null(0) for bars in (2, 20))


def pullback(bars):
    """Its orders overlap, cancel each other, and mix with entries at the market."""
    return bars.select(
        side=TURN, entry_limit=pl.when(NUMBER % 3 > 0).then(CLOSE * (1 - TURN / 100)), entry_bars=4
    )


def breakout(bars):
    orders = {"entry_stop": CLOSE * (1 + TREND / 100), "entry_bars": float("inf")}
    return bars.select(side=TREND, **orders, weight=0.15 + 0.03 * (NUMBER % 4), exit=NUMBER % 9 == 0)


def book(bars):
    month, bars = pl.col("time").dt.month(), bars.with_columns(gain=CLOSE.pct_change(20).over("symbol"))
    is_held = (month != month.shift(-1).over("symbol")) & (pl.col("gain").rank().over("time") > 3)
    return bars.select(side=is_held.cast(pl.Int8))


EXITS = {"profit": 0.06, "stop": 0.04, "horizon": 12, "slots": 4, "break_even": 0.015}
RULES = {
    "limit": {"primary": pullback, **EXITS, "scale_out": [(0.01, 0.5), (0.03, 0.25)]},
    "stop": {"primary": breakout, **EXITS, "scale_out": [(0.01, 0.5), (0.02, 0.5)]},
    "holdings": {"primary": book, "signal_kind": "holdings"},
}


class Broker:
    """Knows nothing but the sheet and the bars."""

    def __init__(self):
        self.cash, self.held, self.fills = 100_000.0, {}, []

    @property
    def positions(self):
        schema = {"symbol": str, "quantity": float, "entry_time": pl.Date, "entry_price": float}
        return pl.DataFrame([(symbol, *rest) for symbol, rest in self.held.items()], schema, orient="row")

    def trade(self, table, day):
        """Place the sheet of a day's close on the next bar."""
        for row in table.to_dicts():
            last, bar = STRAIGHT.filter(symbol=row["symbol"])[day : day + 2].to_dicts()
            if row["when"] != "next close":
                self._place(row, bar, last["close"])
            elif row["symbol"] in self.held:
                self._fill(bar, -self.held[row["symbol"]][0], bar["close"])

    def _place(self, row, bar, last_close):
        side, price, moved = (1 if row["position"] > 0 else -1), bar["open"], 1
        order = row.get("entry_limit") or row.get("entry_stop")
        if order and not (price := reached(order, side if row["entry_stop"] else -side, price, bar["close"])):
            return
        if row["quantity"]:
            self._fill(bar, row["quantity"], price)
        if row["reason"] in ("entry", "renew"):
            self.held[bar["symbol"]][1:], moved = (bar["time"], price), price / (order or last_close)
        for name, way in (("scale_price", side), ("scale_price_2", side), ("profit", side), ("stop", -side)):
            fill = row.get(name) and reached(row[name] * moved, way, price, bar["close"])
            if fill and (held := self.held.get(bar["symbol"])):
                self._fill(bar, row[name.replace("price", "quantity")] if "scale" in name else -held[0], fill)

    def _fill(self, bar, quantity, price):
        self.cash -= quantity * price
        self.fills.append((bar["time"], bar["symbol"], quantity, price))
        position = self.held.setdefault(bar["symbol"], [0, bar["time"], price])
        position[0] += quantity
        if not position[0]:
            del self.held[bar["symbol"]]


def reached(level, way, start, end):
    """The fill of an order that waits for a rise (1) or a fall (−1) to a level."""
    return start if way * start >= way * level else level if way * end >= way * level else None


def studys_fills(settings, last):
    fills = ft.study(up_to(STRAIGHT, DAYS[last]), **settings).orders.select(
        "time", "symbol", "quantity", "price"
    )
    return [(*one[:3], pytest.approx(one[3])) for one in sorted(fills.rows())]


@pytest.mark.parametrize("own", [False, True], ids=["carried", "positions"])
@pytest.mark.parametrize("name", RULES)
def test_a_broker_who_follows_the_sheet_gets_the_studys_fills(name, own, tmp_path):
    settings, broker = SETTINGS | RULES[name], Broker()
    ft.study(up_to(STRAIGHT, DAYS[END]), **settings, out=tmp_path)
    strategy = ft.Strategy.load(tmp_path, settings["primary"], "none")
    for day in range(START, LAST):
        account = {"positions": broker.positions, "cash": broker.cash} if own else {}
        broker.trade(strategy.orders(up_to(STRAIGHT, DAYS[day]), **account).table, day)
    assert sorted(broker.fills) == studys_fills(settings, LAST)


def test_the_command_remembers_the_orders_that_stand_and_prints_their_prices(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings, broker = SETTINGS | RULES["limit"] | {"primary": f"{__file__}:pullback"}, Broker()
    ft.study(up_to(STRAIGHT, DAYS[START + 1]), **settings | {"start": DAYS[START - 1]}, out="study")
    flags = (
        "--primary",
        settings["primary"],
        "--refit",
        "none",
        "--positions",
        "held.csv",
        "--out",
        "today.csv",
    )
    for day in range(START + 1, START + 6):
        up_to(STRAIGHT, DAYS[day]).write_csv("new.csv")
        broker.positions.write_csv("held.csv")
        ran = command("orders", "study", "new.csv", *flags, "--cash", broker.cash, "--force")
        broker.trade(table := pl.read_csv("today.csv"), day)
        assert all(f"{price:,.8g}" in ran.out for price in table["entry_limit"].drop_nulls())
    assert sorted(broker.fills) == studys_fills(settings | {"start": DAYS[START + 1]}, START + 6)
