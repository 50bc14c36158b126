"""Splits, new shares and wrong units are taken out. Real crashes count."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.io import load_bars

PRICES = ("open", "high", "low", "close")
CLEAN = ft.simulate(symbols=2, bars=120, seed=4, volatility=0.01)
AT = 120 + 60
DAY = CLEAN["time"][AT]


def scaled(bars, rows, price, volume=1.0, names=PRICES):
    inside = pl.int_range(pl.len()).is_in(list(rows))
    return bars.with_columns(
        pl.col(names) * pl.when(inside).then(price).otherwise(1.0),
        pl.col("volume") * pl.when(inside).then(volume).otherwise(1.0),
    )


def from_the_jump_on(price, volume=1.0):
    return scaled(CLEAN, range(AT, 240), price, volume)


def returns(bars):
    return bars.select(pl.col("close").pct_change().over("symbol").fill_null(0)).to_series().to_numpy()


def loaded_returns(bars, **settings):
    return returns(load_bars(bars, **settings).panel.to_frame())


@pytest.mark.parametrize("volume_follows", [True, False])
@pytest.mark.parametrize(
    ("ratio", "phrase"),
    [
        (2, "2-for-1"),
        (1.5, "3-for-2"),
        (7, "7-for-1"),
        (20, "20-for-1"),
        (0.1, "1-for-10"),
    ],
)
def test_an_unadjusted_split_is_taken_out_and_listed(ratio, phrase, volume_follows):
    split = from_the_jump_on(1 / ratio, ratio if volume_follows else 1)
    loaded = load_bars(split)
    np.testing.assert_allclose(returns(loaded.panel.to_frame()), returns(CLEAN), atol=1e-12)
    assert loaded.panel.raw_close.tolist() == split["close"].to_list()
    assert f"S01 on {DAY} ({phrase})" in loaded.notes[0]
    assert ft.check_bars(split).splits.rows() == [("S01", DAY, ratio, phrase, True)]


@pytest.mark.parametrize("days", [5, 9, 30])
@pytest.mark.parametrize("left", [0.5, 0.2])
def test_a_fall_over_a_halt_is_no_split(days, left):
    halted = from_the_jump_on(left).filter(~pl.int_range(pl.len()).is_between(AT, AT + days - 1))
    np.testing.assert_allclose(loaded_returns(halted), returns(halted))
    assert ft.check_bars(halted).splits["taken_out"].to_list() == [False]


def test_a_small_split_is_taken_out_on_most_days_and_named_on_nearly_all():
    found = [load_bars(scaled(CLEAN, range(at, 240), 0.8, 1.25)).jumps for at in range(150, 210, 2)]
    assert pl.concat(found)["phrase"].to_list().count("5-for-4") >= 26
    assert pl.concat(found)["taken_out"].sum() >= 18


@pytest.mark.parametrize("ratio", [13.4, 2.75, 1 / 37])
def test_a_split_of_an_odd_ratio_loses_only_the_nights_move(ratio):
    np.testing.assert_allclose(loaded_returns(from_the_jump_on(1 / ratio, ratio)), returns(CLEAN), atol=0.02)


def test_the_first_bar_of_new_shares_holds_no_return_and_touches_no_barrier():
    listed = scaled(from_the_jump_on(260, 0.1), [AT], 0.3, names=["open", "low"])
    panel = load_bars(listed).panel
    assert [getattr(panel, name)[AT] for name in PRICES] == pytest.approx([panel.close[AT - 1]] * 4)


def test_read_bars_warns_of_a_jump_and_leaves_it_if_asked(tmp_path):
    (split := from_the_jump_on(0.25, 4)).write_parquet(path := tmp_path / "bars.parquet")
    with pytest.warns(UserWarning, match=f"Taken out.*S01 on {DAY}"):
        assert abs(returns(ft.read_bars(path))).max() < 0.1
    with pytest.warns(UserWarning, match="Counted as returns"):
        assert ft.read_bars(path, adjust=False).equals(split)


@pytest.mark.parametrize("dropped", [[], ["volume"], ["open", "high", "low", "volume"]])
@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("rows", [[AT], [AT, AT + 1], [AT, AT + 5], range(AT, AT + 40)])
def test_bars_in_the_wrong_unit_give_no_return(rows, factor, dropped):
    wrong = scaled(CLEAN, rows, factor).drop(dropped)
    np.testing.assert_allclose(load_bars(wrong).panel.close, CLEAN["close"])


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("names", [["close"], ["open"], ["high", "close"], ["low"]])
def test_single_prices_in_the_wrong_unit_are_mended_and_named(names, factor):
    loaded = load_bars(scaled(CLEAN, [AT, AT + 1], factor, names=names))
    for name in PRICES:
        np.testing.assert_allclose(getattr(loaded.panel, name), CLEAN[name])
    assert f"row {AT}: S01 had its {' and '.join(names)} 100 times too" in loaded.notes[0]


def test_an_open_that_is_ten_times_too_low_gives_no_return():
    loaded = load_bars(scaled(CLEAN, [AT], 0.1, names=["open", "low"]))
    np.testing.assert_allclose(loaded.panel.open, CLEAN["open"])


def within_the_bar(factor, volume):
    fallen = scaled(CLEAN, range(AT + 1, 240), factor)
    return scaled(fallen, [AT], factor, volume, names=["low", "close"])


@pytest.mark.parametrize(
    "bars",
    [
        scaled(from_the_jump_on(0.5), [AT], 0.85, 25, names=["low", "close"]),
        scaled(from_the_jump_on(0.2), [AT], 1.4, 24, names=["high"]),
        scaled(from_the_jump_on(2), [AT], 1, 30),
        within_the_bar(0.5, 1),
        within_the_bar(0.01, 500),
        pl.concat(
            [CLEAN[:120], scaled(CLEAN[120:], range(120), CLEAN["close"][119] / CLEAN["open"][120] / 2)]
        ),
        ft.simulate(symbols=40, bars=1000, tails=2.5, volatility=0.04),
    ],
    ids=[
        "a halving",
        "a failed trial",
        "a takeover",
        "a slide",
        "a collapse",
        "the next symbol",
        "fat tails",
    ],
)
def test_real_moves_count(bars):
    assert load_bars(bars).panel.close.tolist() == bars["close"].to_list()


def test_where_the_bars_cannot_tell_the_move_counts_and_is_named():
    closes = from_the_jump_on(0.5).select("time", "symbol", "close")
    loaded = load_bars(closes)
    assert loaded.panel.close.tolist() == closes["close"].to_list()
    assert loaded.notes == [f"Counted as returns, though they may be false jumps: S01 on {DAY} (2-for-1)."]


def test_the_way_back_from_a_move_that_counts_counts_too():
    there_and_back = scaled(CLEAN, [AT], 0.3, 9, names=["low", "close"])
    assert load_bars(there_and_back).panel.close.tolist() == there_and_back["close"].to_list()


def test_a_price_that_moves_by_whole_cents_is_no_split():
    close = np.repeat([0.01, 0.02, 0.01, 0.02], [30, 1, 3, 2])
    assert not load_bars({"close": close, "open": close, "volume": [900] * 36}).jumps["taken_out"].any()


def test_a_split_between_sessions_is_told_from_the_rush_of_every_opening():
    times = [datetime(2024, 1, 1, 10) + timedelta(days=d, hours=h) for d in range(40) for h in range(6)]
    hourly = CLEAN.with_columns(time=pl.Series(times), symbol=pl.lit("A"))[:120]
    hourly = scaled(hourly, range(0, 120, 6), 1, volume=8)
    np.testing.assert_allclose(
        loaded_returns(scaled(hourly, range(90, 120), 0.25, 4)), returns(hourly), atol=1e-12
    )


@pytest.mark.parametrize("seed", range(3))
def test_later_bars_only_rescale_earlier_ones(seed):
    random, bars = np.random.default_rng(seed), CLEAN[:120]
    for start in random.choice(np.arange(5, 115), 6, replace=False):
        rows = range(start, random.choice([start + 1, start + 3, 120]))
        bars = scaled(bars, rows, random.choice([0.01, 0.25, 0.5, 3, 100]), random.choice([1, 4, 30]))
    whole = load_bars(bars)
    assert whole.jumps["taken_out"].any()
    for row in whole.jumps["row"]:
        for stop in (row, row + 1, row + 2):
            early = load_bars(bars[:stop]).panel
            scale = early.close[0] / whole.panel.close[0]
            for name in PRICES:
                np.testing.assert_allclose(getattr(early, name), getattr(whole.panel, name)[:stop] * scale)


def test_adjusted_bars_do_not_change_when_they_are_read_again():
    once = load_bars(scaled(from_the_jump_on(1 / 3, 3), [30, 31], 100)).panel.to_frame()
    assert load_bars(once).panel.to_frame().equals(once)


def test_prices_that_cross_zero_have_no_jumps():
    days = pl.date_range(date(2024, 1, 1), date(2024, 1, 6), eager=True)
    assert load_bars({"time": days, "close": [1, 0.01, 2, -1, 0, 3]}, positive=False).jumps.is_empty()


@pytest.mark.parametrize("dropped", [["volume"], ["open", "high", "low"], ["open", "high", "low", "volume"]])
@pytest.mark.parametrize("ratio", [1.25, 1.5])
def test_a_small_split_that_the_bars_cannot_prove_counts_and_is_named(ratio, dropped):
    steady = CLEAN.with_columns(pl.col("close").shift(fill_value=1).alias("before"))[AT]
    split = from_the_jump_on(steady["before"][0] / steady["close"][0] / ratio).drop(dropped)
    assert ft.check_bars(split).splits.select("time", "taken_out").rows() == [(DAY, False)]


def test_a_crash_with_a_splits_ratio_and_volume_is_told_by_its_wide_bar():
    restless = ft.simulate(symbols=2, bars=120, seed=4, volatility=0.03)
    split = scaled(restless, range(AT, 240), 1 / 5, 8)
    crash = scaled(split, [AT], 0.9, names=["low"])
    assert [ft.check_bars(bars).splits["taken_out"].to_list() for bars in (split, crash)] == [[True], [False]]


@pytest.mark.parametrize(("name", "factor"), [("high", 10), ("low", 0.1)])
def test_a_high_or_low_that_is_ten_times_off_is_corrected_unless_trading_rushed(name, factor):
    quiet, rushed = (scaled(CLEAN, [AT], factor, volume, names=[name]) for volume in (1, 30))
    assert load_bars(quiet).panel.to_frame()[name][AT] == pytest.approx(CLEAN[name][AT])
    assert load_bars(rushed).panel.to_frame()[name][AT] == rushed[name][AT]


def test_a_reverse_split_of_a_rare_small_ratio_counts_and_is_named():
    assert ft.check_bars(from_the_jump_on(4 / 3)).splits.select("phrase", "taken_out").rows() == [
        ("3-for-4", False)
    ]


def test_days_that_are_locked_at_a_limit_are_no_splits():
    last, row = CLEAN["close"][AT - 1], pl.int_range(pl.len())
    locked = from_the_jump_on(0.64).with_columns(
        pl.when(row == AT).then(0.8 * last).when(row == AT + 1).then(0.64 * last).otherwise(name).alias(name)
        for name in PRICES
    )
    assert loaded_returns(locked)[AT : AT + 2] == pytest.approx([-0.2, -0.2])
