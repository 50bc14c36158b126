"""One path a bar: its odds, its seed, and how it compares with the real paths of a fair game."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from labels.plain_exits import odds_of_upper_first

import firsttouch as ft

PRICES = ["open", "high", "low", "close"]
BOX = {"profit": 0.02, "stop": 0.01, "horizon": 1}
TIE = (100.0, 103.0, 98.0, 100.5)
DAYS = [date(2010, 1, 1) + timedelta(day) for day in range(2000)]
TIES = pl.DataFrame({"time": DAYS, "symbol": "A", **dict(zip(PRICES, TIE, strict=True))})
MARKET = ft.simulate(3, 300)


def won(bars, side=1, **settings):
    trades = ft.triple_barrier(bars, np.full(len(bars), side), **BOX | settings)
    return (pl.DataFrame(trades)["barrier"] == "profit").to_numpy()


@pytest.mark.parametrize(
    "bars",
    [TIES, TIES.drop("symbol"), TIES.select(PRICES), TIES.with_columns(time=pl.datetime(2024, 1, 1, 10))],
    ids=["named", "no name", "no times", "one time"],
)
def test_a_tie_is_won_as_often_as_its_odds_say(bars):
    assert won(bars).mean() == pytest.approx(odds_of_upper_first(*TIE, 102, 99), abs=0.035)


def test_all_trades_in_a_bar_agree():
    assert (won(TIES) != won(TIES, -1, profit=0.01, stop=0.02))[:-1].all()
    assert (won(TIES, profit=0.01) >= won(TIES)).all()
    adverse = ft.triple_barrier(TIES, profit=0.02, horizon=1)["max_adverse"].to_numpy()
    assert ((adverse > -0.01) == won(TIES))[:-1].all()


def test_symbols_do_not_share_their_luck():
    nameless = TIES.drop("symbol")
    pairs = [(TIES, TIES.with_columns(symbol=pl.lit("B"))), (nameless, nameless.with_columns(close=101.0))]
    for one, other in pairs:
        assert abs(np.corrcoef(won(one), won(other))[0, 1]) < 0.07


AS_DATETIME = pl.col("time").cast(pl.Datetime("ns"))
CHANGES = {
    "later bars": lambda bars: bars.filter(pl.col("time") < MARKET["time"].unique().sort()[200]),
    "earlier bars": lambda bars: bars.filter(pl.col("time") > MARKET["time"].unique().sort()[50]),
    "other symbols": lambda bars: bars.filter(symbol="S02"),
    "the order of rows": lambda bars: bars.reverse(),
    "the scale of prices": lambda bars: bars.with_columns(pl.col(PRICES) * 0.037),
    "the type of times": lambda bars: bars.with_columns(AS_DATETIME),
    "the zone of dates": lambda bars: bars.with_columns(AS_DATETIME.dt.replace_time_zone("Asia/Tokyo")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_draw_does_not_depend_on(change):
    def returns(bars):
        trades = ft.triple_barrier(bars, profit=0.01, trail=0.005, horizon=1).drop_nulls("exit_price")
        return trades.select("symbol", pl.col("time").dt.date(), "realized_return")

    both = returns(CHANGES[change](MARKET)).join(returns(MARKET), ["symbol", "time"])
    assert len(both) > 250
    assert (both["realized_return"] - both["realized_return_right"]).abs().max() < 1e-9


@pytest.fixture(scope="module")
def fair_game():
    """6,000 days of 500 ticks, with a volatility of 2% a day: the ticks from each open, and the bars."""
    steps = np.random.default_rng(0).normal(0, 0.02 / 500**0.5, (6000, 500))
    steps[:, 0] = 0
    ticks = 100 * np.cumprod(1 + steps, 1)
    prices = (ticks[:, 0], ticks.max(1), ticks.min(1), ticks[:, -1])
    return ticks, pl.DataFrame(dict(zip(PRICES, prices, strict=True)))


@pytest.mark.parametrize("trail", [0.001, 0.005, 0.01, 0.02, 0.04])
def test_a_trail_earns_nothing_and_fires_as_often_as_on_the_ticks(fair_game, trail):
    ticks, bars = fair_game
    longs, shorts = (ft.triple_barrier(bars, np.full(6000, side), trail=trail, horizon=1) for side in (1, -1))
    assert -6e-4 < (longs["realized_return"] + shorts["realized_return"]).mean() / 2 < 3e-4
    fired = (ticks <= np.maximum.accumulate(ticks, 1) * (1 - trail)).any(1).mean()
    assert (longs["barrier"] == "trail").mean() == pytest.approx(fired, abs=0.04)
    assert (longs["max_adverse"] <= longs["realized_return"]).all()
    assert longs["max_adverse"].min() >= -trail - 1e-12


def test_the_worst_return_before_a_target_is_that_of_the_ticks(fair_game):
    ticks, bars = fair_game
    before = np.maximum.accumulate(ticks, 1) < 101
    worst = np.where(before, ticks, 100).min(1) / 100 - 1
    drawn = ft.triple_barrier(bars, profit=0.01, horizon=1)["max_adverse"]
    assert drawn.mean() == pytest.approx(worst.mean(), abs=3e-4)


def within_one_bar(*parts, **settings):
    times = [0, *range(10, 10 + len(parts))]
    fine = pl.DataFrame([(100,) * 4, *parts], PRICES, orient="row").with_columns(time=pl.Series(times))
    whole = [pl.first("open"), pl.max("high"), pl.min("low"), pl.last("close")]
    bars = fine.group_by(pl.col("time") // 10 * 10, maintain_order=True).agg(whole)
    return ft.triple_barrier(bars, detail=fine, **settings).row(0, named=True)


def test_a_trail_follows_the_finer_bars():
    trade = within_one_bar((100, 100, 99, 100), (100, 120, 100, 120), (120, 120, 101, 101), trail=0.05)
    assert (trade["exit_price"], trade["max_favorable"]) == pytest.approx((114, 0.2))


def test_the_finer_bars_show_whether_the_low_came_before_the_target():
    dip, rise = (100, 100, 88, 100), (100, 106, 100, 100)
    assert within_one_bar(dip, rise, profit=0.05)["max_adverse"] == pytest.approx(-0.12)
    assert within_one_bar(rise, dip, profit=0.05)["max_adverse"] == 0
