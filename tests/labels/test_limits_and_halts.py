"""Nothing fills against a price limit, and a position bears what comes after a halt."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.bars.limits import limit_locks

PRICES = ["open", "high", "low", "close"]
QUIET = [(20.05, 20.3, 19.8, 20.1), (20.15, 20.2, 19.9, 20)] * 15
UP = [(22,) * 4, (24.2,) * 4, (26, 26.5, 25, 25.5), (25.5, 26, 25, 25.2)]
DOWN = [(18,) * 4, (16.2,) * 4, (15, 15.5, 14.8, 15.2), (15.2, 15.5, 15, 15.3)]


def trade(rows, side, bar=29, **settings):
    bars = pl.DataFrame(np.array(rows, float), PRICES, orient="row")
    return ft.triple_barrier(bars, side * (np.arange(len(bars)) == bar), **settings).row(0, named=True)


@pytest.mark.parametrize(
    ("rows", "side", "price"), [(UP, 1, 26), (UP, -1, 22), (DOWN, -1, 15), (DOWN, 1, 18)]
)
def test_an_entry_waits_only_if_the_limit_is_against_it(rows, side, price):
    assert trade(QUIET + rows, side, horizon=4)["entry_price"] == price


@pytest.mark.parametrize(("rows", "side"), [(DOWN, 1), (UP, -1)])
@pytest.mark.parametrize(
    ("settings", "column"),
    [({"stop": 0.05}, 0), ({"trail": 0.05}, 0), ({"horizon": 2}, 3), ({"exits": np.arange(34) == 29}, 0)],
)
def test_no_exit_fills_against_a_limit(rows, side, settings, column):
    left = trade(QUIET + rows, side, bar=28, **settings)
    assert (left["exit_time"], left["exit_price"]) == (32, rows[2][column])


def test_a_trade_that_is_locked_in_stays_open_and_bears_the_loss():
    left = trade(QUIET + DOWN[:2], 1, bar=28, stop=0.05)
    assert (left["barrier"], left["max_adverse"]) == ("open", pytest.approx(16.2 / 20.15 - 1))


def test_a_target_fills_in_a_lock_that_favours_it():
    assert trade(QUIET + UP, 1, bar=28, profit=0.05)["exit_price"] == 22


def test_a_close_at_a_limit_that_an_earlier_day_showed_cannot_be_bought():
    rise, fall = (20.2, 22, 19.9, 22), [(21.9, 22, 21, 21.1), (21, 21, 20, 20)]
    rows = [*QUIET, rise, *fall, rise, (23, 23.5, 22.5, 23), (23, 23.5, 22.5, 23)]
    assert trade(rows, 1, bar=33, horizon=2, entry="close")["entry_price"] == 23
    assert trade(rows, -1, bar=33, horizon=2, entry="close")["entry_price"] == 22
    assert trade(rows, 1, bar=32, horizon=2)["entry_price"] == 20.2


def test_a_limit_that_is_rounded_to_a_cent_cannot_be_bought():
    quiet = [(2.05, 2.07, 2.03, 2.04), (2.03, 2.06, 2.02, 2.05)] * 15
    rises = [(2.06, 2.26, 2.05, 2.26), (2.25, 2.26, 2.2, 2.24), (2.25, 2.46, 2.23, 2.46)]  # by 10.2% and 9.8%
    rows = [*quiet, *rises, (2.6, 2.65, 2.55, 2.6), (2.6, 2.65, 2.55, 2.6)]
    assert trade(rows, 1, bar=30, horizon=2, entry="close")["entry_price"] == 2.25
    assert trade(rows, 1, bar=32, horizon=2, entry="close")["entry_price"] == 2.6


def test_ticks_and_thin_bars_are_not_locked():
    rng = np.random.default_rng(0)
    ticks = 100 + rng.normal(0, 0.05, (4000, 2)).ravel().cumsum().reshape(-1, 2).round(2)
    times = [datetime(2024, 1, 1) + timedelta(minutes=10 * step) for step in range(4000)]
    for share in (1, 0.3):
        last = np.where(rng.random(4000) < share, ticks[:, 0], ticks[:, 1])
        bars = pl.DataFrame({"time": times, "open": ticks[:, 0], "close": last})
        bars = bars.with_columns(high=pl.max_horizontal(PRICES[::3]), low=pl.min_horizontal(PRICES[::3]))
        assert limit_locks(as_bars(bars)) is None
    assert limit_locks(as_bars(dict.fromkeys(PRICES, ticks[:, 0]))) is None


def limited_market(days=4000, symbols=12):
    """A fair game with rare jumps, whose prices are held within 10% of the last close."""
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 0.004, (days, 20, symbols))
    steps += rng.choice([-0.25, 0, 0.25], steps.shape, p=[0.0005, 0.999, 0.0005])
    ticks, last = 100 * np.cumprod(1 + steps.reshape(-1, symbols), 0).reshape(steps.shape), 100
    for day in ticks:
        last = np.clip(day, 0.9 * last, 1.1 * last, out=day)[-1]
    prices = [one.T.ravel() for one in (ticks[:, 0], ticks.max(1), ticks.min(1), ticks[:, -1])]
    keys = {"time": np.tile(np.arange(days), symbols), "symbol": np.repeat(np.arange(symbols), days)}
    return pl.DataFrame(keys | dict(zip(PRICES, prices, strict=True)))


@pytest.mark.parametrize("entry", ["next", "close"])
def test_following_a_limit_move_earns_nothing(entry):
    bars = limited_market()
    move = bars.select(pl.col("close").pct_change().over("symbol").fill_null(0)).to_series()
    trades = ft.triple_barrier(bars, move.sign() * (move.abs() > 0.099), horizon=4, entry=entry)
    assert len(trades) > 800
    assert trades["realized_return"].mean() < 0.004


def test_later_bars_change_no_lock():
    bars = as_bars(limited_market(600, 3))
    for count in range(300, 600, 20):
        kept = bars.bar_numbers() < count
        assert (limit_locks(bars.filter(kept)) == limit_locks(bars)[kept]).all()


def closes(symbol, days, price=10.0):
    times = [date(2024, 1, 1) + timedelta(int(day)) for day in days]
    return pl.DataFrame({"time": times, "symbol": symbol, "close": price})


@pytest.mark.parametrize("back", [15, 17, 90])
def test_a_position_bears_the_fall_after_a_halt_of_any_length(back):
    bars = pl.concat([closes("A", range(5)), closes("A", range(back, 99), 2.5), closes("B", range(99))])
    assert ft.triple_barrier(bars, stop=0.1).select("barrier", "realized_return").row(0) == ("stop", -0.75)


def test_only_a_symbols_own_weekdays_count_towards_its_delisting():
    share = closes("A", [day for day in range(26) if day % 7 < 5])
    holiday, gone = (
        ft.triple_barrier(pl.concat([share, closes("COIN", range(end))]), stop=0.1) for end in (39, 45)
    )
    assert holiday["barrier"][0] == "open"
    assert gone.select("barrier", "exit_time").row(0) == ("delisted", date(2024, 2, 9))


def test_an_audit_does_not_take_a_long_halt_for_look_ahead():
    bars = ft.simulate(4, 700)
    day = pl.int_range(pl.len()).over("symbol")
    halted = bars.filter(~(day.is_between(480, 660) & pl.col("symbol").is_in(["S00", "S01"])))
    start = bars["time"].unique().sort()[450]
    assert ft.audit(
        halted, primary="momentum", profit=0.5, stop=0.5, horizon=30, start=start, refit="monthly"
    )


@pytest.mark.parametrize("name", ["profit", "stop", "trail"])
def test_pips_given_as_a_price_are_refused(name):
    bars = ft.simulate(1, 600).with_columns(pl.col(PRICES) / pl.first("close"))
    with pytest.raises(ft.FirstTouchError, match="20"):
        ft.triple_barrier(bars, unit="price", **{name: 20})
    with pytest.raises(ft.FirstTouchError, match="20 in price"):
        ft.study(bars, primary="momentum", unit="price", horizon=5, progress=False, **{name: 20})


def test_a_width_beyond_a_few_symbols_is_used_with_a_warning():
    bars = pl.concat([closes("A", range(3), 1.0), closes("B", range(3)), closes("C", range(3))])
    with pytest.warns(UserWarning, match="A"):
        assert len(ft.triple_barrier(bars, stop=2, unit="price")) == 9
