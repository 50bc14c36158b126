from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, START, SYMBOLS, ragged, up_to

import firsttouch as ft
from firsttouch.research.inputs import load_inputs
from firsttouch.research.plans import open_plans
from firsttouch.research.saved.migrations import earlier_reading

PLAIN = {"refit": "none", "start": START, "progress": False}
ONE = BARS.filter(symbol="S00")
MONTH_END = pl.col("time") == pl.col("time").max().over(pl.col("time").dt.truncate("1mo"))


def cross(bars: pl.DataFrame):
    return bars.select(side=(pl.col("close") > pl.col("close").rolling_mean(10)).cast(int).diff())


def book(bars: pl.DataFrame):
    bars = bars.with_columns(gain=pl.when("member").then(pl.col("close").pct_change(20).over("symbol")))
    place = pl.col("gain").rank("ordinal", descending=True).over("time")
    return bars.filter(MONTH_END, place <= 2).select("time", "symbol")


def same_study(first, second):
    for name in ("decisions", "orders"):
        assert_frame_equal(getattr(first, name).drop("primary"), getattr(second, name).drop("primary"))


def test_a_cross_is_held_until_its_stop_or_the_opposite_cross_as_a_function_and_as_a_table():
    table = ONE.select("time").hstack(cross(ONE)).filter(pl.col("side") != 0)
    results = []
    for source in ({"primary": cross}, {"signals": table}):
        with pytest.raises(ft.SettingError, match="signal_kind"):
            ft.study(ONE, **source, stop="3%", **PLAIN)
        results.append(ft.study(ONE, **source, stop="3%", signal_kind="entry", **PLAIN))
    same_study(*results)
    trades = results[0].trades.with_columns(next_entry=pl.col("entry_time").shift(-1))[:-1]
    assert set(trades["barrier"]) == {"signal", "stop"}
    assert (
        trades.filter(barrier="signal").select(pl.col("exit_time") == pl.col("next_entry")).to_series().all()
    )


def test_a_repeated_row_changes_nothing_and_live_reads_newer_rows_as_the_study_did(tmp_path):
    changes = pl.DataFrame({"time": DAYS[[545, 565, 580, 595]], "side": [1, 0, 1, 0]})
    repeated = pl.concat([changes, pl.DataFrame({"time": DAYS[[546]], "side": [1]})])
    past = up_to(ONE, DAYS[600])
    first = ft.study(past, signals=changes, out=tmp_path, **PLAIN)
    same_study(first, ft.study(past, signals=repeated, **PLAIN))
    assert len(first.decisions) == 35
    newer = pl.DataFrame({"time": DAYS[601:612], "side": 1})  # by themselves, these would list the bars held
    assert len(ft.Strategy.load(tmp_path).evaluate(ONE, signals=newer).signals) == 1


def test_a_folder_that_saved_no_reading_keeps_the_one_that_it_had():
    def carried(days, sides):
        settings = ft.Settings(bars=ONE, signals=pl.DataFrame({"time": DAYS[days], "side": sides}))
        return earlier_reading(open_plans(settings, load_inputs(settings))[0]).carried

    assert [carried([5, 9], [1, 0]), carried([5, 9], [1, -1])] == [True, True]
    assert [carried([5, 6, 9], [1, 1, 0]), carried([5, 9], [1, 1])] == [False, False]


@pytest.fixture(scope="module")
def monthly(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    given = {"signal_kind": "holdings", "most_traded": 4, "fractional": True} | PLAIN
    return ft.study(up_to(BARS, DAYS[575]), primary=book, out=folder, **given), folder, given


def test_holdings_of_members_at_each_month_s_end_are_fully_invested(monthly):
    result, _, given = monthly
    trades = result.trades.filter(pl.col("time") > DAYS[100])
    assert set(trades.group_by("time").len()["len"]) == {2}
    assert set(trades["weight"]) == {0.5}
    assert set(trades["time"]) <= set(BARS.filter(MONTH_END)["time"])
    assert (
        trades["exit_time"].drop_nulls().unique().sort() == trades["entry_time"].unique().sort()[1:]
    ).all()
    entries = result.orders.filter(pl.col("time") == pl.col("time").min())
    assert (entries["quantity"] * entries["price"]).sum() == pytest.approx(100_000, rel=0.03)
    table = result.trades.select("time", "symbol", "side")
    same_study(result, ft.study(up_to(BARS, DAYS[575]), signals=table, **given))
    with pytest.raises(ft.SettingError, match="holdings"):
        ft.study(BARS, signals=table, **PLAIN)


def test_a_symbol_that_lists_later_is_no_look_ahead():
    assert len(ft.study(ragged(), primary=book, signal_kind="holdings", **PLAIN).orders)


def test_live_rebalances_on_the_month_s_last_trading_day_alone(monthly):
    strategy = ft.Strategy.load(monthly[1], primary=book, journal=False)
    end = BARS.filter(MONTH_END, pl.col("time") > DAYS[577])["time"].min()
    place = DAYS.search_sorted(end)
    counts = [len(strategy.evaluate(up_to(BARS, DAYS[place + step])).signals) for step in (-1, 0, 1)]
    assert counts == [0, 2, 0]
    assert_frame_equal(ft.Study.load(monthly[1]).trades, monthly[0].trades)


def test_knowing_the_week_s_end_is_allowed_and_knowing_its_next_price_is_not():
    def weekly(bars):
        week = bars["time"].dt.isocalendar().week
        return (week != week.shift(-1)) & (bars["close"] > bars["open"])

    def peeking(bars):
        return weekly(bars) & (bars["close"].shift(-1) > bars["close"])

    bars = up_to(ONE, DAYS[150]).to_pandas()
    assert set(ft.study(bars, primary=weekly, horizon=5, refit="none").trades["time"].dt.day_of_week) == {4}
    with pytest.raises(ft.LookAheadError):
        ft.study(bars, primary=peeking, horizon=5, refit="none")


def month_end_by_symbol(bars: pl.DataFrame):
    month = pl.col("time").dt.month()
    return bars.select(side=(month != month.shift(-1)).over("symbol"))


def without(symbol, first, last):
    return BARS.remove(pl.col("time").is_between(DAYS[first], DAYS[last]), symbol=symbol)


def test_the_next_bar_s_time_does_not_show_a_delisting():
    trades = ft.study(without("S01", 570, -1), primary=month_end_by_symbol, horizon=2, **PLAIN).trades
    assert set(trades["time"]) <= set(BARS.filter(MONTH_END)["time"])


@pytest.mark.parametrize("symbols", [["S01"], SYMBOLS])
def test_the_next_bar_s_time_may_not_show_a_halt(symbols):
    def before_a_halt(bars: pl.DataFrame):
        wait = -pl.col("time").diff(-1).over("symbol").dt.total_days()
        return bars.select(side=(pl.col("time").dt.day() == 1) | (wait > 20).fill_null(False))

    bars = without("S01", 300, 330).filter(pl.col("symbol").is_in(symbols))
    for function in (before_a_halt, month_end_by_symbol):
        with pytest.raises(ft.LookAheadError, match="S01"):
            ft.study(bars, primary=function, horizon=2, **PLAIN)


def test_a_function_may_not_see_the_end_of_membership():
    def staying(bars: pl.DataFrame):
        return bars.select(side=pl.col("member").shift(-1).over("symbol"))

    universe = pl.DataFrame({"symbol": SYMBOLS, "start": DAYS[0], "end": [DAYS[170], *[None] * 5]})
    with pytest.raises(ft.LookAheadError, match="S00"):
        ft.study(BARS, primary=staying, universe=universe, **PLAIN)


def test_zeros_between_books_are_refused_where_they_could_hide_an_empty_book():
    def invested(skipped):
        return lambda bars: bars.select(side=MONTH_END & (pl.col("time").dt.month() != skipped))

    result = ft.study(BARS, primary=invested(0), signal_kind="holdings", **PLAIN)
    assert (result.trades["exit_time"] - result.trades["entry_time"]).min().days > 25
    with pytest.raises(ft.SettingError, match="zeros"):
        ft.study(BARS, primary=invested(5), signal_kind="holdings", **PLAIN)


def test_risk_sizes_holdings_that_have_no_weights_in_a_study_and_in_a_sweep():
    given = {"primary": book, "signal_kind": "holdings", "stop": 0.2, "fractional": True} | PLAIN
    result = ft.study(BARS, risk=0.02, **given)
    entries = result.orders.filter(pl.col("time") == pl.col("time").min())
    assert (entries["quantity"] * entries["price"]).to_list() == pytest.approx([10_000] * 2, rel=0.03)
    trials = ft.sweep(BARS, {"risk": [None, 0.02]}, workers=1, **given).trials.sort("trial")
    expected = [one.summary["total_return"][0] for one in (ft.study(BARS, **given), result)]
    assert trials["total_return"].to_list() == pytest.approx(expected)


def test_a_signal_after_thursday_s_close_enters_at_friday_s_open_live_too():
    thursday: date = DAYS.filter((DAYS.dt.weekday() == 4) & (DAYS > START))[1]
    signals = pl.DataFrame(
        {"time": [datetime.combine(day, time(16, 30)) for day in (START, thursday)], "side": 1}
    )
    given = {"signals": signals, "horizon": 2, "session": "09:30-16:00"}
    assert (ft.study(ONE, **given, **PLAIN).trades["entry_time"][1] - thursday).days == 1
    strategy = ft.Strategy(refit="none", **given).fit(up_to(ONE, DAYS[542]))
    assert len(strategy.evaluate(up_to(ONE, thursday), signals=signals).signals) == 1


def test_a_sweep_reads_each_trial_by_its_own_kind():
    grid = {"signal_kind": ["position", "entry"]}
    swept = ft.sweep(ONE, grid, primary=cross, workers=1, **PLAIN).trials
    for kind, total in swept.select("signal_kind", "total_return").rows():
        assert np.isclose(
            ft.study(ONE, primary=cross, signal_kind=kind, **PLAIN).summary["total_return"][0], total
        )
