from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, QUICK, SYMBOLS, ragged, up_to

import firsttouch as ft
from firsttouch.research.inputs import load_inputs
from firsttouch.research.plans import open_plans
from firsttouch.research.runs import run
from firsttouch.research.settings import make_settings

STUDY_END, LAST = 560, 590


def crossing(bars):
    """Always in the market, so each change of side is a reversal."""
    return (pl.col("close") - pl.col("close").rolling_mean(8).over("symbol")).sign().fill_null(0)


def bursts(bars):
    """One-bar signals, each with a stop and a horizon of its own."""
    move = pl.col("close").pct_change().over("symbol")
    return bars.select(
        side=pl.when(move.abs() > 0.012).then(move.sign()).otherwise(0),
        stop=0.04 + move.abs(),
        horizon=3 + pl.int_range(pl.len()).over("symbol") % 4,
    )


FUTURES = pl.DataFrame({"symbol": SYMBOLS, "multiplier": 10.0, "margin": 0.1})
EXPECTED_REASONS = {"reversals": ["signal"], "own exits": ["renew", "signal"], "caps": ["trim"]}
SCENARIOS = {
    "monthly": {"model": "network", "slots": 3, "primary": "macd-rsi", "rsi_low": 50},
    "weekly with sizes": {
        "model": "network",
        "refit": "weekly",
        "primary": "macd-rsi",
        "size": "probability",
    },
    "daily with shorts": {
        **{"model": "network", "refit": "daily", "primary": "momentum", "slots": 3, "size": "ecdf"},
        **{"profit": 0.06, "stop": 0.04, "trail": 0.05, "horizon": 8, "borrow_rate": 0.1, "slippage": 0.001},
    },
    "logistic weekly": {
        "refit": "weekly",
        "rank": "probability",
        "slots": 2,
        "unit": "volatility",
        "stop": 1.5,
        "primary": "momentum",
    },
    "reversals": {"primary": crossing, "model": "ridge", "keep": 0.8, "decide": "once"},
    "own exits": {"primary": bursts, "model": "ridge", "keep": 0.9, "ties": "stop"},
    "futures": {
        **{"primary": crossing, "model": "ridge", "instruments": FUTURES, "leverage": 2, "cash": 1e6},
        **{"unit": "atr", "stop": 2, "trail": 3, "risk": 0.01},
    },
    "caps": {
        "primary": crossing,
        "refit": "none",
        "max_net": 0.1,
        "volatility_target": 0.2,
        "max_position": 0.3,
    },
    "unfiltered": {"refit": "none", "primary": "macd-rsi", "allocation": "hrp", "slots": 3},
}


def saved_strategy(bars, settings, folder):
    """The strategy of a study that ended early, and the backtest over all the bars."""
    settings = QUICK | settings
    ft.study(up_to(bars, DAYS[STUDY_END]), **settings).save(folder)
    whole = ft.study(bars, **settings)
    return (
        ft.Strategy.load(folder, settings["primary"], refit=settings["refit"]),
        whole.orders.filter(refit=settings["refit"]),
        whole,
    )


def attached(held, bar):
    """Whether one of a position's standing orders fills during a bar."""
    side = 1 if held["position"] > 0 else -1
    best, worst = (bar["high"], bar["low"])[::side]
    stops = [level for level in (held["stop"], held["trail"]) if level is not None]
    return (
        held["expiry"] == 1
        or (held["profit"] is not None and side * best >= side * held["profit"])
        or any(side * worst <= side * level for level in stops)
    )


def net(orders):
    totals = Counter()
    for symbol, quantity in orders:
        totals[symbol] += quantity
    return {symbol: pytest.approx(quantity) for symbol, quantity in totals.items() if abs(quantity) > 1e-8}


@pytest.mark.parametrize("name", SCENARIOS)
def test_feeding_the_bars_a_day_at_a_time_gives_the_backtests_orders(name, tmp_path):
    strategy, fills, whole = saved_strategy(BARS, SCENARIOS[name], tmp_path)
    equity, reasons = whole.equity.filter(refit=strategy.refit), Counter()
    for day in range(STUDY_END - 3, LAST):
        live = strategy.orders(up_to(BARS, DAYS[day]))
        tomorrow = {bar["symbol"]: bar for bar in BARS.filter(time=DAYS[day + 1]).to_dicts()}
        closes = dict(BARS.filter(time=DAYS[day]).select("symbol", "close").rows())
        expected, filled = live.orders.select("symbol", "quantity").rows(), fills.filter(time=DAYS[day + 1])
        assert not Counter(expected) - Counter(filled.select("symbol", "quantity").rows())
        settled = set(live.holdings.drop_nulls("entry_time")["symbol"])
        standing = live.table.filter(pl.col("position") != 0, pl.col("reason") != "trim")
        for one in standing.to_dicts():
            bar, close = tomorrow[one["symbol"]], closes[one["symbol"]]
            for key in ("profit", "stop", "trail"):
                if one[key] is not None and one["symbol"] not in settled:
                    in_price = SCENARIOS[name].get("unit") == "atr"
                    one[key] += (bar["open"] - close) * (1 if in_price else one[key] / close)
            if attached(one, bar):
                expected.append((one["symbol"], -one["position"]))
        assert net(expected) == net(filled.select("symbol", "quantity").rows())
        assert live.equity == pytest.approx(equity.filter(time=DAYS[day])["equity"][0], rel=1e-12)
        reasons.update(live.orders["reason"])
    assert reasons["entry"] >= 2
    assert all(reasons[reason] for reason in EXPECTED_REASONS.get(name, ()))


def test_a_reversal_is_an_exit_and_an_entry_and_the_file_has_the_time_exits():
    def turning(bars):
        return pl.when(pl.col("time") == DAYS[-1]).then(1).otherwise(-1)

    last = BARS.filter(symbol=SYMBOLS[0])[-3:].to_dicts()
    strategy = ft.Strategy(turning, "none", horizon=3, stop=0.5, slots=6).fit(BARS)
    position = {"symbol": [SYMBOLS[0]], "entry_time": [last[1]["time"]], "entry_price": [last[1]["open"]]}
    against = strategy.orders(BARS, positions=position | {"quantity": [-7]}, cash=1e5).orders
    (_, closing, reason), (_, opening, _) = against.filter(symbol=SYMBOLS[0])[:, :3].rows()
    assert (closing, reason, opening > 0) == (7, "signal", True)
    strategy = ft.Strategy(turning, "none", horizon=3, stop=0.5, replace=False).fit(BARS)
    table = strategy.orders(BARS, positions=position | {"quantity": [7]}, cash=1e5).table
    assert table.filter(symbol=SYMBOLS[0]).select(
        "quantity", "reason", "position", "when", "stop"
    ).rows() == [
        (0, "hold", 7, None, pytest.approx(last[1]["open"] * 0.5)),
        (-7, "time", 0, "next close", None),
    ]


def test_orders_come_in_whole_lots_with_prices_on_the_tick_and_a_wallet_is_not_counted_twice():
    bar = BARS.filter(symbol=SYMBOLS[0]).row(-1, named=True)
    instruments = pl.DataFrame({"symbol": SYMBOLS, "lot": 5.0, "tick": 0.25})
    strategy = ft.Strategy(crossing, "none", stop=0.3, instruments=instruments, leverage=2).fit(BARS)
    position = {"symbol": [SYMBOLS[0]], "quantity": [300], "entry_time": [bar["time"]]}
    live = strategy.orders(BARS, positions=position | {"entry_price": [bar["open"]]}, cash=10_000)
    assert live.equity == pytest.approx(10_000 + 300 * (bar["close"] - bar["open"]))
    orders = strategy.orders(BARS, cash=1e5).orders
    assert len(orders) == len(SYMBOLS)
    assert orders.select(((pl.col("quantity") % 5 == 0) & (pl.col("stop") % 0.25 == 0)).all()).item()
    with pytest.raises(ft.DataError, match="wallet"):
        strategy.orders(BARS, positions=position, cash=10_000)


@pytest.mark.parametrize(
    "name", ["monthly", "daily with shorts", "reversals", "own exits", "futures", "caps"]
)
def test_the_same_account_given_as_positions_gets_the_same_orders(name, tmp_path):
    settings = SCENARIOS[name] | {"slippage": 0, "borrow_rate": 0, "fractional": name == "caps"}
    strategy, _, _ = saved_strategy(BARS, settings, tmp_path)
    for day in DAYS[STUDY_END:LAST:3]:
        bars = up_to(BARS, day)
        given = make_settings(
            {key: one for key, one in (QUICK | settings).items() if key != "progress"}, {"bars": bars}
        )
        account = run(open_plans(given, load_inputs(given))[0]).scenarios[strategy.refit].backtest
        entries = (
            account.positions.filter(pl.col("exit_time").is_null())
            .unique("symbol")
            .select("symbol", "entry_time")
        )
        positions = account.holdings.select("symbol", "quantity", "entry_price").join(
            entries, on="symbol", maintain_order="left"
        )
        own, carried = strategy.orders(bars, positions=positions, cash=account.cash), strategy.orders(bars)
        assert own.equity == pytest.approx(carried.equity)
        assert_frame_equal(own.table, carried.table, check_row_order=False)


def test_with_entry_at_the_close_the_orders_are_that_closes_fills(tmp_path):
    closes = BARS.select("time", "symbol", "close", "volume")
    strategy, fills, _ = saved_strategy(
        closes, {"primary": "momentum", "entry": "close", "slots": 3}, tmp_path
    )
    for day in DAYS[STUDY_END : STUDY_END + 10]:
        live = strategy.orders(up_to(closes, day)).orders
        assert sorted(live.select("symbol", "quantity").rows()) == sorted(
            fills.filter(time=day).select("symbol", "quantity").rows()
        )


def test_halts_listings_and_delistings_keep_the_account_in_step(tmp_path):
    bars = ragged()
    strategy, _, whole = saved_strategy(bars, {"primary": "momentum", "slots": 5, "keep": 0.9}, tmp_path)
    for day in DAYS[568:588]:
        live = strategy.orders(up_to(bars, day))
        assert live.equity == pytest.approx(
            whole.equity.filter(refit="monthly", time=day)["equity"][0], rel=1e-12
        )
        assert set(live.stale) == set(SYMBOLS) - set(bars.filter(time=day)["symbol"])
        assert not set(live.stale) & set(live.orders["symbol"])


def on_days(*days):
    """A long signal on each of some days."""
    return lambda bars: pl.col("time").is_in([DAYS[day] for day in days]).cast(pl.Int8)


def test_a_halted_position_stays_held_while_its_renewal_waits_for_a_bar(tmp_path):
    rule, settings = on_days(555, 562, 565), {"refit": "none", "horizon": 20, "start": DAYS[550]}
    ft.study(up_to(BARS, DAYS[STUDY_END]), primary=rule, progress=False, out=tmp_path, **settings)
    strategy = ft.Strategy.load(tmp_path, rule, "none", journal=False)
    before = strategy.orders(up_to(BARS, DAYS[564])).holdings.filter(symbol=SYMBOLS[0])
    halted = (pl.col("symbol") == SYMBOLS[0]) & (pl.col("time") > DAYS[565])
    table = strategy.orders(up_to(BARS, DAYS[567]).filter(~halted)).table.filter(symbol=SYMBOLS[0])
    assert table.select("reason", "position").rows() == [("hold", before["quantity"].item())]


@pytest.mark.parametrize("quantity", [-7, 7])
def test_a_position_entered_at_the_newest_close_counts_in_that_closes_orders(quantity):
    strategy = ft.Strategy(on_days(500, 619), "none", entry="close", horizon=5).fit(BARS)
    bar = BARS.row(-1, named=True)
    position = {"symbol": [bar["symbol"]], "entry_time": [bar["time"]], "entry_price": [bar["close"]]}
    table = strategy.orders(BARS, positions=position | {"quantity": [quantity]}, cash=1e5).table
    own = table.filter(symbol=bar["symbol"])
    assert quantity + own["quantity"].sum() == own["position"][-1] > 0


@pytest.mark.parametrize("refit", ["monthly", "weekly", "daily"])
def test_a_fitted_strategy_gives_the_studys_decisions(refit):
    settings = {"start": QUICK["start"], "size": "probability"}
    decisions = ft.study(BARS, primary="momentum", refit=refit, progress=False, **settings).decisions
    strategy = ft.Strategy("momentum", refit, **settings).fit(up_to(BARS, DAYS[STUDY_END]))
    for day in DAYS[STUDY_END:LAST:3]:
        taken = decisions.filter(pl.col("size") > 0, refit=refit, time=day)
        live = strategy.evaluate(up_to(BARS, day))
        assert live.time == day
        assert_frame_equal(live.signals, taken.select(live.signals.columns), check_exact=True)


def test_day_trades_are_flat_at_each_sessions_close_as_in_the_backtest(tmp_path):
    day, hour = (pl.int_range(pl.len()).over("symbol") // 7, pl.int_range(pl.len()).over("symbol") % 7)
    bars = BARS.with_columns(time=pl.datetime(2020, 1, 1, 9) + pl.duration(days=day, hours=hour))
    times = bars["time"].unique().sort()
    settings = {"primary": crossing, "session": "09:00-16:00", "horizon": "session", "start": times[500]}
    ft.study(up_to(bars, times[STUDY_END]), **QUICK | settings, out=tmp_path)
    strategy, fills = (
        ft.Strategy.load(tmp_path, crossing, "monthly"),
        ft.study(bars, **QUICK | settings).orders,
    )
    closed = 0
    for now, following in zip(times[STUDY_END:580], times[STUDY_END + 1 : 581], strict=True):
        table = strategy.orders(up_to(bars, now)).table
        filled = fills.filter(refit="monthly", time=following)
        assert net(table.select("symbol", "quantity").rows()) == net(
            filled.select("symbol", "quantity").rows()
        )
        assert table.is_empty() or now.hour != 15
        closed += (table["when"] == "next close").sum()
    assert closed


def test_interest_and_what_thin_bars_leave_over_keep_the_account_in_step(tmp_path):
    settings = {"primary": crossing, "refit": "none", "stop": 0.02, "cash": 1e9, "risk_free": 0.04}
    strategy, fills, whole = saved_strategy(BARS, settings, tmp_path)
    assert (
        fills.join(BARS, on=["time", "symbol"])
        .select(pl.col("quantity").abs() / pl.col("volume"))
        .max()
        .item()
        <= 0.1
    )
    for day, following in zip(DAYS[STUDY_END:575], DAYS[STUDY_END + 1 : 576], strict=True):
        live = strategy.orders(up_to(BARS, day))
        assert live.equity == pytest.approx(whole.equity.filter(time=day)["equity"][0], rel=1e-12)
        assert set(fills.filter(time=following)["symbol"]) <= {
            *live.orders["symbol"],
            *live.holdings["symbol"],
        }
