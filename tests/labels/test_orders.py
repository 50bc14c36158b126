"""Entry orders, break-even and scaling out, against a plain loop, real paths and backtesting.py."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from labels.plain_exits import plain_order

import firsttouch as ft
from firsttouch.errors import FirstTouchError

PRICES = ["open", "high", "low", "close"]
MARKET = ft.simulate(3, 400)
MANAGED = {"profit": 0.03, "stop": 0.015, "horizon": 5}


def bars_of(paths):
    prices = [(path[0], max(path), min(path), path[-1]) for path in paths]
    return pl.DataFrame(prices, PRICES, orient="row").cast(float).with_row_index("time").cast({"time": int})


def one_trade(*bars, order, **settings):
    table = pl.DataFrame([(100,) * 4, *bars], PRICES, orient="row").cast(float)
    return ft.triple_barrier(table, {"time": [0], **order}, unit="price", **settings).row(0, named=True)


def fills_of(trade):
    if trade.get("fills"):
        return [tuple(fill.values()) for fill in trade["fills"]]
    ends = (("entry", 1), ("exit", -1))
    fills = [(trade[f"{end}_time"], trade[f"{end}_price"], share, trade[f"{end}_at"]) for end, share in ends]
    return [fill for fill in fills if fill[1] is not None]


@pytest.mark.parametrize("seed", range(48))
def test_every_fill_matches_a_plain_loop(seed):
    rng, count, side = np.random.default_rng(seed), 150, 1 - (seed & 2)
    ticks = (100 + rng.normal(0, 0.3, count * 7).cumsum()).round(1).reshape(count, 7)
    ticks[:, -1] += 0.1 * (ticks[:, -1] == ticks[:, 0])
    bars, known = bars_of(ticks).with_columns(pl.col("time") * 10), {"ties": "path"}
    if seed & 1:  # each finer bar goes straight from one tick to the next
        paths, steps = ticks.tolist(), np.stack([ticks[:, :-1], ticks[:, 1:]], 2).reshape(-1, 2)
        times = (10 * np.arange(count)[:, None] + np.arange(6)).ravel()
        known["detail"] = bars_of(steps).with_columns(time=times)
    else:
        paths = [[o, *((h, lo) if c < o else (lo, h)), c] for o, h, lo, c in bars.select(PRICES).rows()]
    kinds, levels = rng.integers(3, size=count), (ticks[:, -1] + rng.normal(0, 0.6, count)).round(1)
    events = bars.select(
        "time",
        side=side,
        entry_limit=np.where(kinds == 0, levels, np.nan),
        entry_stop=np.where(kinds == 1, levels, np.nan),
        entry_bars=rng.choice([1, 3, np.inf], count),
    ).fill_nan(None)
    rules = {
        "profit": rng.choice([1.2, 3, np.inf]),
        "stop": rng.choice([0.3, 1, np.inf]),
        "break_even": rng.choice([0.2, 0.5, np.inf]),
        "scale_out": [[], [(0.5, 0.5)], [(0.9, 0.25), (0.3, 0.4)]][seed % 3],
        "horizon": rng.choice([2, 8, 100]),
        "exits": rng.random(count) < 0.05,
    }
    trades = ft.triple_barrier(bars, events, unit="price", **rules, **known)
    for t, (trade, event) in enumerate(zip(trades.iter_rows(named=True), events.rows(), strict=True)):
        order = dict(zip(("limit", "trigger", "stands"), event[2:], strict=True))
        barrier, held, fills = plain_order(paths, t, side, **order, **rules)
        assert (trade["barrier"], trade["bars_held"]) == (barrier, held)
        assert fills_of(trade) == [pytest.approx((10 * bar, *rest)) for bar, *rest in fills]
        if barrier not in ("open", "unfilled"):
            gain = -side * sum(price * share for _, price, share, _ in fills)
            assert trade["realized_return"] == pytest.approx(gain, abs=1e-9)
            assert trade["exit_price"] == pytest.approx(trade["entry_price"] + side * gain)


@pytest.fixture(scope="module")
def fair_game():
    """8,000 bars of 400 ticks, which start at 100 and have a standard deviation of 1."""
    steps = np.random.default_rng(0).normal(0, 0.05, (8000, 400))
    steps[:, 0] = 0
    ticks = 100 + steps.cumsum(1)
    prices = (ticks[:, 0], ticks.max(1), ticks.min(1), ticks[:, -1])
    return ticks, pl.DataFrame(dict(zip(PRICES, prices, strict=True)))


@pytest.mark.parametrize(
    ("order", "level", "rules"),
    [
        ("entry_stop", 100.2, {"stop": 0.3, "profit": 0.7}),
        ("entry_stop", 101.0, {"stop": 0.3}),
        ("entry_limit", 99.5, {"stop": 0.7, "profit": 0.2}),
        ("entry_limit", 99.0, {"profit": 0.3}),
        ("entry_stop", 99.0, {"stop": 0.5, "break_even": 0.2}),
    ],
)
def test_drawn_paths_earn_what_the_ticks_do(fair_game, order, level, rules):
    ticks, bars = fair_game

    def first(hits, since):
        hits = hits & (np.arange(400) >= since[:, None])
        return np.where(hits.any(1), hits.argmax(1), 400)

    entered = first(ticks >= level if order == "entry_stop" else ticks < level, np.zeros(8000))
    gains = ticks - np.where(entered == 0, 100, level)[:, None]
    profit, stop, arming = (rules.get(name, 99) for name in ("profit", "stop", "break_even"))
    ends = [first(gains >= profit, entered), first(gains <= -stop, entered)]
    ends += [first(gains <= 0, first(gains >= arming, entered)), np.full(8000, 399)]
    real = np.choose(np.argmin(ends, 0), [profit, -stop, 0, gains[:, -1]])[entered < 400]
    events = {"time": np.arange(8000), order: np.full(8000, level)}
    drawn = ft.triple_barrier(bars, events, unit="price", horizon=1, **rules)["realized_return"]
    assert drawn.count() == np.count_nonzero(entered[1:] < 400)
    assert drawn.mean() == pytest.approx(real.mean(), abs=0.03)


@pytest.mark.parametrize("more", [{}, {"trail": 0.01}, {"break_even": 0.005}, {"ties": "stop"}])
def test_scaling_out_changes_no_barrier(more):
    events = MARKET.select("time", "symbol", entry_stop="high")
    whole, scaled = (
        ft.triple_barrier(MARKET, events, **MANAGED, **more, scale_out=sales)
        for sales in (None, [(0.01, 0.5)])
    )
    same = ["barrier", "exit_time", "entry_price", "max_favorable", "max_adverse"]
    assert whole.select(same).equals(scaled.select(same))
    assert (scaled["fills"].is_not_null() == (whole["max_favorable"] >= 0.01)).all()


def test_break_even_wins_no_target_that_the_plain_trade_misses():
    plain, moved = (ft.triple_barrier(MARKET, **MANAGED, break_even=gain) for gain in (None, 0.005))
    assert (plain["barrier"] == "profit").filter(moved["barrier"] == "profit").all()
    assert set(moved.filter(barrier="stop", realized_return=0)["label"]) == {0}


def test_sales_that_add_up_to_the_whole_end_the_trade():
    trade = one_trade((100, 105, 100, 104), order={}, scale_out=[(1, 0.5), (3, 0.5)])
    assert (trade["barrier"], trade["exit_price"], len(trade["fills"])) == ("profit", 102, 3)


def test_the_stop_wins_an_entry_bar_only_if_that_is_asked_for():
    bar, order = (100, 106, 97, 105), {"entry_stop": [102.0]}
    trades = [one_trade(bar, order=order, profit=3, stop=3, ties=ties) for ties in ("path", "stop")]
    assert [(one["barrier"], one["ambiguous"]) for one in trades] == [("profit", True), ("stop", True)]


def test_a_limit_does_not_fill_above_its_price_on_a_bar_without_an_open():
    bars = (None, 103, 98, 102), (102, 102, 100, 100)
    with pytest.warns(UserWarning, match="open"):
        trade = one_trade(*bars, order={"entry_limit": [101.0], "entry_bars": [2]}, stop=9)
    assert (trade["entry_time"], trade["entry_price"]) == (2, 101)


def test_a_stop_order_waits_while_the_price_is_locked_or_nothing_trades():
    rows = [(100, 101, 99, 100, 1)] * 30 + [
        (110,) * 4 + (1,),
        (111, 113, 110, 111, 0),
        (112, 113, 111, 112, 1),
    ]
    days = pl.date_range(date(2024, 1, 1), date(2024, 2, 2), eager=True)
    bars = pl.DataFrame(rows, [*PRICES, "volume"], orient="row").with_columns(time=days)
    trades = ft.triple_barrier(
        bars, {"time": days[[29, 29]], "entry_stop": [102] * 2, "entry_bars": [2, 3]}, stop=0.1
    )
    assert trades.select("barrier", "entry_price").rows() == [("unfilled", None), ("open", 112)]


def test_an_opposite_signal_cancels_a_standing_order():
    bars = bars_of([[100, 100]] * 3 + [[100, 90]])
    events = {"time": [0, 2], "side": [1, -1], "entry_limit": [95, 120], "entry_bars": [5, 5]}
    trades = ft.triple_barrier(bars, events, stop=0.5)
    assert trades.select("barrier", "exit_time", "label").rows() == [
        ("unfilled", 2, None),
        ("open", None, None),
    ]


def test_a_lapsed_order_uses_up_none_of_the_trades_of_a_session():
    times = [datetime(2024, 1, 2, 10) + timedelta(hours=hour) for hour in range(6)]
    bars = bars_of([[100, 101, 99, 100]] * 6).with_columns(time=pl.Series(times))
    events = {"time": times[:4], "entry_limit": [95, 99.5, 99.5, 99.5], "entry_bars": [2, 1, 1, 1]}
    trades = ft.triple_barrier(bars, events, horizon=2, session_trades=1)
    assert trades["barrier"].to_list() == ["unfilled", "skipped", "time", "skipped"]


def test_unfilled_rows_have_no_weight_and_are_in_no_fold():
    trades = ft.triple_barrier(MARKET, MARKET.select("time", "symbol", entry_limit="low"), **MANAGED)
    lapsed = (trades["barrier"] == "unfilled").to_numpy()
    assert ft.uniqueness(trades).filter(~lapsed).equals(ft.uniqueness(trades.filter(~lapsed)))
    assert not any(lapsed[np.concatenate(fold)].any() for fold in ft.PurgedKFold(trades).split(trades))


@pytest.mark.parametrize(
    ("order", "rules", "named"),
    [
        ({"entry_limit": [99], "entry_stop": [101]}, {}, "entry_stop"),
        ({"entry_limit": [0.01]}, {}, "entry_limit"),
        ({"entry_limit": [99], "entry_bars": [0]}, {}, "entry_bars"),
        ({"entry_bars": [2]}, {}, "entry_bars"),
        ({}, {"scale_out": 2}, "scale_out"),
        ({}, {"scale_out": [(1, 50)]}, "scale_out"),
        ({}, {"scale_out": [(4, 0.5)]}, "scale_out"),
        ({}, {"break_even": 4}, "break_even"),
        ({}, {"break_even": -1}, "break_even"),
    ],
)
def test_orders_that_make_no_sense_are_refused(order, rules, named):
    with pytest.raises(FirstTouchError, match=named):
        one_trade((100, 101, 99, 100), order=order, profit=3, **rules)


def test_the_fills_survive_pandas_and_the_command(command, tmp_path):
    trades = ft.triple_barrier(MARKET, **MANAGED, break_even=0.01, scale_out=[(0.01, 0.5)])
    ft.triple_barrier(MARKET.to_pandas(), **MANAGED, break_even=0.01, scale_out=[(0.01, 0.5)]).to_parquet(
        tmp_path / "pandas.parquet"
    )
    assert pd.read_parquet(tmp_path / "pandas.parquet")["fills"].count() == trades["fills"].count()
    MARKET.write_parquet(tmp_path / "bars.parquet")
    flags = [
        "--profit",
        "3%",
        "--stop",
        "1.5%",
        "--horizon",
        5,
        "--break-even",
        "1%",
        "--scale-out",
        "1%:50%",
    ]
    assert command("label", tmp_path / "bars.parquet", *flags, "--out", tmp_path / "out.csv").code == 0
    written = pl.read_csv(tmp_path / "out.csv").sort("symbol", "time")["fills"].str.count_matches("price")
    assert written.equals(trades.sort("symbol", "time")["fills"].list.len())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["stop", "limit"])
@pytest.mark.parametrize("side", [1, -1])
def test_trades_match_backtesting_py_where_no_bar_is_in_doubt(kind, side):
    backtesting = pytest.importorskip("backtesting")
    bars, away = ft.simulate(1, 2400), side * (0.004 if kind == "stop" else -0.004)
    events = bars.select("time", side=side, **{f"entry_{kind}": pl.col("close") * (1 + away)}, entry_bars=2)
    ours = ft.triple_barrier(
        bars, events[5::20], stop=0.03, profit=0.05, scale_out=[(0.025, 0.5)], horizon=15
    )

    class Orders(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            bar, level = len(self.data) - 1, self.data.Close[-1] * (1 + away)
            for gain in (0.025, 0.05) if bar % 20 == 5 else ():
                (self.buy if side > 0 else self.sell)(size=1, tag=(bar, gain), **{kind: level})
            for order in [one for one in self.orders if bar % 20 == 7 and not one.is_contingent]:
                order.cancel()
            for trade in self.trades:
                trade.sl, trade.tp = (trade.entry_price * (1 + side * gain) for gain in (-0.03, trade.tag[1]))
                if bar % 20 == 0:
                    trade.close()

    frame = bars.select("time", *PRICES).to_pandas().set_index("time").rename(columns=str.title)
    theirs = backtesting.Backtest(frame, Orders, cash=1e6).run()._trades
    halves = theirs.groupby(theirs["Tag"].str[0]).agg({"EntryPrice": "first", "ExitPrice": "mean"})
    assert ours.filter(pl.col("exit_price").is_not_null(), pl.col("bar") < 2380)["bar"].to_list() == [
        bar for bar in halves.index if bar < 2380
    ]
    # backtesting.py watches no barrier on the entry's bar, and leaves at an open where we leave at a close.
    first_exit = pl.coalesce(pl.col("fills").list.get(1).struct["time"], "exit_time")
    clear = ours.filter(~pl.col("ambiguous"), first_exit > pl.col("entry_time"), pl.col("barrier") != "time")
    assert len(clear) > 25
    assert clear["fills"].count() > 5
    assert clear.select("entry_price", "exit_price").to_numpy() == pytest.approx(
        halves.loc[clear["bar"]].to_numpy()
    )


@pytest.mark.parametrize(
    ("side", "order", "price"), [(1, "entry_limit", 80), (-1, "entry_stop", 80), (1, "entry_stop", 100)]
)
def test_risk_is_measured_from_the_price_of_the_order(side, order, price):
    bars = bars_of([[100, 100], [100, 79], [80, 80 - 40 * side], [60, 60]])
    trades = ft.triple_barrier(bars, {"time": [0], "side": [side], order: [80.0]}, stop=0.1)
    assert trades["stop_distance"][0] == pytest.approx(0.1 * price)
    assert ft.backtest(bars, trades, risk=0.01, fee_rate=0, slippage=0).values[-1] == pytest.approx(99_000)


def test_break_even_earns_next_to_nothing_in_a_fair_game():
    steps = np.random.default_rng(0).normal(0, 0.1, (100_000, 100))
    ticks = (steps - steps[:, :1] * (np.arange(100) == 0)).cumsum(1)
    stops = np.where(np.maximum.accumulate(ticks, axis=1) >= 0.4, 0, -0.4)
    last = np.arange(len(ticks)), ((ticks <= stops) | (ticks >= 0.8) | (np.arange(100) == 99)).argmax(1)
    real = ticks[last].clip(stops[last], 0.8)
    bars = dict(zip(PRICES, (ticks[:, 0], ticks.max(1), ticks.min(1), ticks[:, -1]), strict=True))
    drawn = ft.triple_barrier(bars, unit="price", horizon=1, stop=0.4, profit=0.8, break_even=0.4)
    assert drawn["realized_return"].mean() == pytest.approx(real.mean(), abs=0.006)


def test_fixed_horizon_refuses_an_entry_order():
    with pytest.raises(FirstTouchError, match="entry_limit"):
        ft.fixed_horizon(MARKET, MARKET.select("time", "symbol", entry_limit="low"))


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.DataFrame.to_pandas])
def test_a_plot_marks_each_fill(kind):
    bars = bars_of([[100, 100], [100, 101], [101, 103], [103, 105]])
    bars = kind(bars.with_columns(time=pl.date_range(date(2024, 1, 1), date(2024, 1, 4), eager=True)))
    trades = ft.triple_barrier(bars, unit="price", profit=4, scale_out=[(2, 0.5)])
    marks = {one.name: list(one.y) for one in ft.plot.trade(bars, trades, unit="price").data[1:]}
    assert marks == {"profit fill": [104, 104], "entry": [100], "scaled": [102], "exit": [104]}


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
def test_the_csv_file_of_the_command_can_be_backtested(command, tmp_path, zone):
    hours = (pl.col("time").cast(pl.Datetime) + timedelta(hours=10)).dt.replace_time_zone(zone)
    bars = MARKET.with_columns(hours) if zone else MARKET
    bars.write_parquet(tmp_path / "bars.parquet")
    flags = "--stop", "2%", "--horizon", 5, "--scale-out", "1%:50%", "--out", tmp_path / "out.csv"
    assert command("label", tmp_path / "bars.parquet", *flags).code == 0
    right = ft.backtest(bars, ft.triple_barrier(bars, stop=0.02, horizon=5, scale_out=[(0.01, 0.5)]))
    for read in (ft.read_table, pd.read_csv):
        assert ft.backtest(bars, read(tmp_path / "out.csv")).values == pytest.approx(right.values)


def test_a_pandas_table_with_fills_can_be_cut_joined_and_backtested(tmp_path):
    bars, settings = MARKET.to_pandas(), MANAGED | {"scale_out": [(0.01, 0.5)]}
    trades, right = ft.triple_barrier(bars, **settings), ft.triple_barrier(MARKET, **settings)
    trades = pd.concat([trades[:100], trades[100:].copy()]).sort_values("time")
    assert trades["fills"].dropna().map(len).sum() == right["fills"].list.len().sum()
    trades.to_parquet(tmp_path / "trades.parquet")
    for table in (trades, pd.read_parquet(tmp_path / "trades.parquet")):
        assert ft.backtest(bars, table).values == pytest.approx(ft.backtest(MARKET, right).values)


@pytest.mark.filterwarnings("ignore")
def test_an_opening_range_breakout_matches_backtesting_py():
    backtesting = pytest.importorskip("backtesting")
    ticks = 100 + np.random.default_rng(0).normal(0, 0.02, 80 * 13 * 30).cumsum().reshape(-1, 30)
    start = datetime(2024, 1, 1, 9, 30)
    times = [start + timedelta(days=day, minutes=30 * half) for day in range(80) for half in range(13)]
    bars = bars_of(ticks).with_columns(time=pl.Series(times))
    ranges = bars[13:-13:13].select(
        "time", entry_stop="high", entry_bars=np.inf, stop=pl.col("high") - pl.col("low")
    )
    ours = ft.triple_barrier(bars, ranges, unit="price", horizon="session", session="09:30-16:00")

    class Breakout(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            bar = len(self.data) - 1
            if bar % 13 == 0:
                self.buy(size=1, stop=self.data.High[-1], sl=self.data.Low[-1], tag=bar)
            elif bar % 13 == 12:
                for order in list(self.orders):
                    order.cancel()
                self.position.close()

    frame = bars.to_pandas().set_index("time").rename(columns=str.title)
    theirs = backtesting.Backtest(frame, Breakout, trade_on_close=True).run()._trades.set_index("Tag")
    ours = ours.filter(pl.col("barrier") != "unfilled")
    assert ours["bar"].to_list() == [bar for bar in theirs.index if bar < 79 * 13]
    # After a gap, our stop counts from the fill.
    clear = ours.filter(~pl.col("ambiguous"), entry_at="inside")
    assert len(clear) > 40
    assert clear["entry_price", "exit_price"].to_numpy() == pytest.approx(
        theirs.loc[clear["bar"], ["EntryPrice", "ExitPrice"]].to_numpy()
    )
