from datetime import date, datetime, timedelta

import empyrical
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from portfolio.plain_portfolio import closes, hand_made

import firsttouch as ft
from firsttouch.portfolio import open_market

BARS = ft.simulate(symbols=4, bars=150, seed=2)
ONE = BARS.filter(symbol="S00").drop("symbol")
HOURS = pl.datetime_range(datetime(2020, 1, 6), datetime(2020, 1, 25, 23), "1h", eager=True)


def run(bars, **settings):
    return ft.backtest(bars, ft.triple_barrier(bars, profit=0.03, stop=0.02, horizon=5), **settings)


@pytest.mark.parametrize(("convert", "kind"), [("to_pandas", pd.DataFrame), ("to_arrow", pa.Table)])
def test_tables_come_back_in_the_callers_kind(convert, kind):
    own, other = run(BARS), run(getattr(BARS, convert)())
    assert other.summary == pytest.approx(own.summary)
    for name in ("orders", "equity", "positions", "exposure", "holdings", "next_orders"):
        assert isinstance(getattr(other, name), kind)
        assert len(getattr(other, name)) == len(getattr(own, name))


def test_the_order_of_the_bars_rows_does_not_matter():
    bars = BARS.drop("volume")
    assert_frame_equal(run(bars.sample(fraction=1, shuffle=True, seed=0)).orders, run(bars).orders)


def test_a_plain_array_is_one_symbol_with_one_slot():
    result = run(ONE["close"].to_numpy())
    assert result.orders.columns == ["time", "quantity", "price", "fee"]
    assert result.rules.slots == 1


def test_trades_made_from_a_longer_history_are_found_by_time():
    trades, start = ft.triple_barrier(BARS, horizon=5), date(2015, 4, 1)
    later = BARS.filter(pl.col("time") >= date(2015, 2, 1))
    assert_frame_equal(*(ft.backtest(bars, trades, start=start).orders for bars in (BARS, later)))
    shorter, ended = (
        ft.backtest(BARS.filter(pl.col("time") <= start), trades),
        ft.backtest(BARS, trades, end=start),
    )
    assert_frame_equal(shorter.next_orders, ended.next_orders)


@pytest.mark.parametrize("entry", ["next", "close"])
def test_an_event_between_bars_is_decided_at_its_own_bar(entry):
    saturday, bar = date(2015, 1, 10), date(2015, 1, 9 if entry == "next" else 12)
    results = (ft.backtest(ONE, ft.triple_barrier(ONE, [t], horizon=3, entry=entry)) for t in (saturday, bar))
    assert_frame_equal(*(result.orders for result in results))


def test_a_fill_with_a_time_of_day_belongs_to_its_dates_bar():
    bars = ONE.with_columns(pl.col("time").cast(pl.Datetime))
    trade = ("S00", datetime(2015, 1, 5), 1, datetime(2015, 1, 6, 10), 50, datetime(2015, 1, 8, 15), 51, None)
    assert ft.backtest(bars, hand_made(trade)).orders["time"].dt.day().to_list() == [6, 8]


def test_a_ledger_is_replayed_at_its_own_fills():
    times, prices = (
        [date(2015, 1, 6), date(2015, 2, 3)],
        [(ONE["close"][3] + ONE["high"][3]) / 2, ONE["close"][23]],
    )
    trades = ft.from_ledger({"time": times, "quantity": [-7, 7], "price": prices}, ONE)
    result = ft.backtest(ONE, trades)
    assert result.orders.select("time", "price").rows() == list(zip(times, prices, strict=True))
    assert result.positions["realized_return"][0] == pytest.approx(trades["realized_return"][0])


def test_a_pandas_size_is_matched_by_its_index():
    bars = BARS.to_pandas()
    trades = ft.triple_barrier(bars, horizon=5)
    size = trades["symbol"] == "S01"
    assert set(ft.backtest(bars, trades, size=size[::-1]).orders["symbol"]) == {"S01"}


def test_no_trades_is_a_flat_account():
    result = ft.backtest(BARS, ft.triple_barrier(BARS, horizon=5).clear())
    assert (result.summary["orders"], result.summary["total_return"], len(result.positions)) == (0, 0, 0)
    assert np.isnan([result.summary[name] for name in ("sharpe", "psr", "win_rate")]).all()


@pytest.mark.parametrize(
    ("bars", "fractional"),
    [
        (BARS, False),
        (ONE, False),
        (ONE.drop("volume"), True),
        (ONE.with_columns(volume=0), True),
        (ONE.with_columns(time=pl.date_range(date(2015, 1, 1), date(2015, 5, 30), eager=True)), True),
        (ONE.with_columns(time=date(2015, 1, 4) + pl.duration(weeks=pl.int_range(150))), False),
        (ONE.select("time", "volume", close=1.1), True),
        (ONE.select("time", "volume", close=60_000), True),
        (ONE.select("time", "volume", close=50 + 60_000 * (pl.int_range(150) > 60)), False),
    ],
)
def test_units_are_fractional_where_whole_shares_make_no_sense(bars, fractional):
    assert run(bars, start="2015-02-01").rules.fractional is fractional


def test_an_end_date_takes_in_its_whole_day():
    bars = pl.DataFrame({"time": HOURS.dt.replace_time_zone("Asia/Tokyo"), "close": 1.0})
    for start in ("2020-01-07", date(2020, 1, 7), np.datetime64("2020-01-07"), pd.Timestamp("2020-01-07")):
        assert len(open_market(bars, start=start, end="2020-01-08")) == 48


def test_the_summary_matches_empyrical():
    benchmark = BARS.filter(symbol="S01")
    result = run(BARS, benchmark=benchmark, risk_free=0.03)
    returns = result.equity["equity"].pct_change()[1:].to_numpy()
    year = {"annualization": 149 / (result.times[-1] - result.times[0]).days * 365.25}
    rate = 0.03 * result.times.diff()[1:].dt.total_days().to_numpy() / 365.25
    market = benchmark["close"].pct_change()[1:].to_numpy()
    alpha, beta = empyrical.alpha_beta(returns - rate, market - rate, **year)
    expected = {
        "total_return": empyrical.cum_returns_final(returns),
        "sharpe": empyrical.sharpe_ratio(returns - rate, **year),
        "max_drawdown": -empyrical.max_drawdown(returns),
        "annual_variance": empyrical.annual_volatility(returns, **year) ** 2,
        "alpha": alpha,
        "beta": beta,
    }
    assert {name: result.summary[name] for name in expected} == pytest.approx(expected)


def test_the_default_benchmark_holds_equal_parts_of_what_is_listed():
    market = open_market(closes(A=[100, 110, 121, 121], B=[None, 50, None, 40]))
    np.testing.assert_allclose(market.benchmark.growth, np.cumprod([1, 1.1, 1.05, 0.9]))


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_a_daily_benchmark_is_known_at_the_end_of_its_day(zone):
    walk = 100 * np.cumprod(1 + np.random.default_rng(0).normal(0, 0.002, len(HOURS)))
    hourly = pl.DataFrame({"time": HOURS.dt.replace_time_zone(zone), "close": walk})
    daily = hourly[23::24].with_columns(pl.col("time").dt.date())
    growth = open_market(hourly, benchmark=daily).benchmark.growth
    np.testing.assert_allclose(growth[23:], np.repeat(daily["close"], 24)[:-23] / walk[23])
    np.testing.assert_allclose(open_market(daily, benchmark=hourly).benchmark.growth, growth[23::24])
    held = ft.triple_barrier(hourly, hourly["time"][:1], horizon=1000)
    assert ft.backtest(hourly, held, benchmark=daily, fee_rate=0).summary["beta"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"benchmark": ONE[:100]}, "does not cover 2015-01-01 to 2015-07-29"),
        ({"benchmark": ONE[30:]}, "does not cover"),
        ({"benchmark": BARS}, "several symbols"),
        ({"start": "2030-01-01"}, "The bars run from 2015-01-01"),
        ({"start": "soon"}, "start holds 'soon'"),
        ({"size": [1, 0]}, "2 values for 600 trades"),
        ({"size": -1}, "between 0 and 1"),
        ({"slots": 0}, "slots is 0"),
        ({"cash": 0}, "cash is 0"),
        ({"slippage": 5}, "5 basis points is 0.0005"),
        ({"risk_free": 3}, "3% is 0.03"),
        ({"allocation": "hpr"}, 'Did you mean "hrp"'),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ft.FirstTouchError, match=message):
        run(BARS, **settings)


@pytest.mark.parametrize(
    ("trade", "message"),
    [
        (("Z", 0, 1, 1, 100, 2, 100, None), "name Z, which the bars lack"),
        (("A", 1, 1, 0, 100, 2, 100, None), "enters before its event"),
        (("A", 0, 1, 2, 100, 1, 100, None), "exits before it enters"),
        (("A", 0, 1, 1, -1, 2, 100, None), "no positive entry_price"),
        (("A", 0, 1, 1, 100, 2, None, None), "no positive exit_price"),
        (("A", 0, 2, 1, 100, 2, 100, None), "has a side other than"),
    ],
)
def test_impossible_trades_are_refused(trade, message):
    with pytest.raises(ft.DataError, match=message):
        ft.backtest(closes(A=[100] * 3, B=[100] * 3), hand_made(trade))


def test_prices_below_zero_are_refused_for_shares():
    with pytest.raises(ft.DataError, match="needs positive prices"):
        ft.backtest([0.5, -0.2], ft.triple_barrier([0.5, -0.2], stop=1, unit="price"))


@pytest.mark.parametrize("adjust", [True, False])
def test_trades_in_other_prices_than_the_bars_are_refused(adjust):
    bars = BARS.with_columns(adj_close=pl.col("close") * 0.9)
    trades = ft.triple_barrier(bars, horizon=5, adjust=adjust)
    assert ft.backtest(bars, trades, adjust=adjust).summary["orders"] > 0
    with pytest.raises(ft.DataError, match="same bars and the same adjust"):
        ft.backtest(bars, trades, adjust=not adjust)


def test_repeated_times_point_to_resample():
    times = [datetime(2020, 1, 1) + timedelta(seconds=second) for second in (0, 1, 1, 2)]
    with pytest.raises(ft.DataError, match=r"00:00:01.*ft\.resample"):
        run(pl.DataFrame({"time": times, "close": 100.0}))
