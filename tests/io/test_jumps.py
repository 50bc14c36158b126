"""Only what cannot be real is mended. Other doubtful jumps stay, and are named."""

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


def readings(bars, **settings):
    """The likely splits of bars whose prices must stay as they are."""
    loaded = load_bars(bars, **settings)
    assert loaded.panel.close.tolist() == bars["close"].to_list()
    return loaded.jumps["split"].to_list()


@pytest.mark.parametrize("dropped", [[], ["volume"], ["open", "high", "low", "volume"]])
@pytest.mark.parametrize("ratio", [2, 7, 20, 0.1])
def test_an_undeclared_split_stays_and_is_proposed(ratio, dropped):
    split = from_the_jump_on(1 / ratio, ratio).drop(dropped)
    assert readings(split) == [ratio]
    assert ft.check_bars(split).splits.rows() == [(DAY, "S01", ratio, ratio)]


@pytest.mark.parametrize("ratio", [4 / 3, 1.5, 13.4])
def test_small_and_odd_ratios_are_proposed_too(ratio):
    assert readings(from_the_jump_on(1 / ratio, ratio)) == pytest.approx([ratio], rel=0.02)


@pytest.mark.parametrize("days", [9, 30])
@pytest.mark.parametrize("left", [0.5, 0.2, 0.005])
def test_a_fall_over_a_halt_is_likely_real(days, left):
    assert readings(from_the_jump_on(left).filter(~pl.int_range(pl.len()).is_between(AT, AT + days - 1))) == [
        1
    ]


@pytest.mark.parametrize("rows", [[AT], range(AT, 240)])
def test_a_halving_on_four_times_the_volume_is_likely_real(rows):
    assert readings(scaled(from_the_jump_on(0.5), rows, 1, 4)) == [1]


@pytest.mark.parametrize(("fall", "volume"), [(2.25, 2.25), (1.7, 1), (2, 0.3)])
def test_a_fall_that_fits_no_split_or_thins_the_volume_is_likely_real(fall, volume):
    assert readings(from_the_jump_on(1 / fall, volume)) == [1]


@pytest.mark.parametrize(("fall", "rush"), [(2, 4), (5, 8)])
def test_few_crashes_are_proposed_as_splits_and_most_splits_are(fall, rush):
    bars, day = ft.simulate(symbols=200, bars=60, seed=1), pl.int_range(pl.len()).over("symbol")
    fallen = bars.with_columns(pl.col(PRICES) / pl.when(day >= 35).then(fall).otherwise(1))
    crashes, splits = (
        readings(fallen.with_columns(pl.col("volume") * pl.when(days).then(volume).otherwise(1)))
        for days, volume in ((day == 35, rush), (day >= 35, fall))
    )
    assert crashes.count(fall) < 20
    assert splits.count(fall) > 180


def test_a_source_that_is_adjusted_is_believed_also_when_its_bars_are_stored():
    split = from_the_jump_on(0.5, 2)
    believed = split.with_columns(adj_close="close")
    assert readings(believed) == readings(load_bars(believed).panel.to_frame()) == []
    assert load_bars(split.rename({"close": "adj_close"})).jumps.is_empty()
    assert readings(split.with_columns(splitFactor=1.0)) == []


@pytest.mark.parametrize("factor", [0.5, 30])
def test_a_move_that_is_declared_real_stays_and_is_not_named(factor):
    assert readings(from_the_jump_on(factor), actions={"time": [DAY], "symbol": ["S01"], "split": [1]}) == []


def test_a_rise_of_over_twenty_times_loses_only_the_nights_move():
    np.testing.assert_allclose(loaded_returns(from_the_jump_on(37)), returns(CLEAN), atol=0.02)


def test_the_first_bar_of_new_shares_holds_no_return_and_touches_no_barrier():
    listed = scaled(from_the_jump_on(260, 0.1), [AT], 0.3, names=["open", "low"])
    panel = load_bars(listed.with_columns(adj_close="close")).panel
    assert [getattr(panel, name)[AT] for name in PRICES] == pytest.approx([panel.close[AT - 1]] * 4)


def test_read_bars_warns_of_a_jump(tmp_path):
    (split := from_the_jump_on(0.25, 4)).write_parquet(path := tmp_path / "bars.parquet")
    with pytest.warns(UserWarning, match=f"S01 on {DAY}"):
        assert ft.read_bars(path).equals(split)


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


@pytest.mark.parametrize("factor", [2, 1.5, 0.5, 5])
def test_one_quiet_bar_that_a_vendor_forgot_to_adjust_is_mended(factor):
    missed = scaled(CLEAN, [AT], factor, 0.5)
    np.testing.assert_allclose(loaded_returns(missed), returns(CLEAN), atol=0.02)
    for real in (scaled(missed, [AT], 1, 12), missed.drop("volume"), scaled(missed, [AT + 1], factor)):
        assert load_bars(real).panel.close.tolist() == real["close"].to_list()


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
        within_the_bar(0.01, 1),
        from_the_jump_on(0.005),
        scaled(CLEAN, range(AT, AT + 40), 0.1),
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
        "a quiet collapse",
        "a failed bank",
        "a crash and a later reverse split",
        "the next symbol",
        "fat tails",
    ],
)
def test_real_moves_count(bars):
    assert load_bars(bars).panel.close.tolist() == bars["close"].to_list()


def test_the_way_back_from_a_move_that_counts_counts_too():
    there_and_back = scaled(CLEAN, [AT], 0.3, 9, names=["low", "close"])
    assert load_bars(there_and_back).panel.close.tolist() == there_and_back["close"].to_list()


def test_a_price_that_moves_by_whole_cents_is_no_split():
    close = np.repeat([0.01, 0.02, 0.01, 0.02], [30, 1, 3, 2])
    assert readings(pl.DataFrame({"close": close, "open": close, "high": close * 2, "low": close})) == []


def test_a_split_between_sessions_is_told_from_the_rush_of_every_opening():
    times = [datetime(2024, 1, 1, 10) + timedelta(days=d, hours=h) for d in range(40) for h in range(6)]
    hourly = CLEAN.with_columns(time=pl.Series(times), symbol=pl.lit("A"))[:120]
    hourly = scaled(hourly, range(0, 120, 6), 1, volume=8)
    assert load_bars(scaled(hourly, range(90, 120), 0.25, 4)).jumps["split"].to_list() == [4]


@pytest.mark.parametrize("seed", range(3))
def test_later_bars_do_not_change_which_jumps_are_named(seed):
    random, bars = np.random.default_rng(seed), CLEAN[:120]
    for start in random.choice(np.arange(5, 115), 6, replace=False):
        bars = scaled(bars, range(start, 120), random.choice([0.25, 0.5, 3]), random.choice([1, 4, 30]))
    whole = load_bars(bars).jumps.drop("split")
    assert len(whole)
    for stop in range(5, 120, 7):
        assert load_bars(bars[:stop]).jumps.drop("split").equals(whole.filter(pl.col("row") < stop))


def test_adjusted_bars_do_not_change_when_they_are_read_again():
    once = load_bars(scaled(from_the_jump_on(1 / 3, 3), [30, 31], 100)).panel.to_frame()
    assert load_bars(once).panel.to_frame().equals(once)


def test_prices_that_cross_zero_have_no_jumps():
    days = pl.date_range(date(2024, 1, 1), date(2024, 1, 6), eager=True)
    assert load_bars({"time": days, "close": [1, 0.01, 2, -1, 0, 3]}, positive=False).jumps.is_empty()


@pytest.mark.parametrize(("name", "factor"), [("high", 10), ("low", 0.1)])
def test_a_high_or_low_that_is_ten_times_off_is_corrected_unless_trading_rushed(name, factor):
    quiet, rushed = (scaled(CLEAN, [AT], factor, volume, names=[name]) for volume in (1, 30))
    assert load_bars(quiet).panel.to_frame()[name][AT] == pytest.approx(CLEAN[name][AT])
    assert load_bars(rushed).panel.to_frame()[name][AT] == rushed[name][AT]


def test_days_that_are_locked_at_a_limit_are_no_splits():
    last, row = CLEAN["close"][AT - 1], pl.int_range(pl.len())
    locked = from_the_jump_on(0.64).with_columns(
        pl.when(row == AT).then(0.8 * last).when(row == AT + 1).then(0.64 * last).otherwise(name).alias(name)
        for name in PRICES
    )
    assert readings(locked) == []
