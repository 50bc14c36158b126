"""The history of bars is never changed on a guess."""

import shutil
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import firsttouch as ft

BARS = ft.simulate(3, 380, edge=0.1, seed=5)
DAYS, SYMBOLS = BARS["time"].unique().sort(), BARS["symbol"].unique().sort().to_list()
END = 320
time, PRICES = pl.col("time"), pl.col("open", "high", "low", "close")
SETTINGS = {
    "primary": "momentum",
    "stop": 0.2,
    "horizon": 30,
    "slots": 3,
    "start": DAYS[290],
    "progress": False,
}
# One whole download cannot show the day of a split, so nothing here may depend on the number of shares.
SETTINGS |= {"fractional": True, "fee_rate": 0.001, "slippage": 0}
VENDORS = ("adj_close", "adjusted", "as quoted")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return studies(tmp_path_factory.mktemp("history"))


def studies(folder):
    for vendor in VENDORS:
        ft.study(download(vendor, [], 0, END), **SETTINGS, refit="monthly", out=folder / vendor)
    return folder


def download(vendor, events, first, last):
    """What a vendor gives on a day. An event is a symbol, its day, and a split or else what a dividend leaves."""
    bars = BARS.filter(time.is_between(DAYS[first], DAYS[last])).with_columns(adj_close="close")
    for symbol, day, split, left in (event for event in events if event[1] <= last):
        own = pl.col("symbol") == symbol
        since = own & (time >= DAYS[day])
        splits, pays = since if vendor == "as quoted" else own, own if vendor == "adjusted" else since
        shares = pl.when(splits).then(split).otherwise(1.0)
        bars = bars.with_columns(
            PRICES / shares * pl.when(pays).then(left).otherwise(1.0),
            pl.col("adj_close") * pl.when(own).then(left / split).otherwise(1.0),
            pl.col("volume") * shares,
        )
    return bars if vendor == "adj_close" else bars.drop("adj_close")


def actions_of(vendor, events):
    rows = [(DAYS[day], symbol, split) for symbol, day, split, _ in events if split != 1]
    table = pl.DataFrame(rows, ["time", "symbol", "split"], orient="row")
    return table if vendor == "as quoted" and rows else None


def history(folder):
    return {path: path.read_bytes() for path in folder.glob("live/bars-*")}


def play(seed, folders, copy, count=8):
    """Give a strategy some random downloads. For each, its flaw and whether it was refused."""
    random, vendor = np.random.default_rng(seed), VENDORS[seed % 3]
    events = [
        (
            random.choice(SYMBOLS),
            int(day),
            *[(2, 1), (1.5, 1), (0.1, 1), (1, 0.97), (1, 0.996)][random.integers(5)],
        )
        for day in random.choice(np.arange(END + 1, END + 30), 3, replace=False)
    ]
    strategy, last, outcomes = ft.Strategy.load(shutil.copytree(folders / vendor, copy)), END, []
    actions = actions_of(vendor, events)
    for _ in range(count):
        today = last + int(random.integers(last == END, 7))
        first = last - int(random.integers(0, 25))
        flaw = random.choice(["none", "none", "hole", "bad bar", "old"])
        today = max(today - 8, END + 1) if flaw == "old" else today
        bars = download(vendor, events, first := min(first, today - 1), today)
        if flaw == "hole":
            begin = int(random.integers(first, max(today - 10, first + 1)))
            hole = range(begin, min(begin + 10, today))
            # One or two days that were never seen cannot be told from holidays.
            hole = (
                hole if len([day for day in hole if day > last]) > 2 else [day for day in hole if day <= last]
            )
            bars = bars.filter(~time.is_in([DAYS[day] for day in hole]))
            flaw = "hole in new days" if max(hole, default=0) > last else flaw
        elif flaw == "bad bar":
            day = random.choice([first, random.integers(first, max(min(last + 1, today), first + 1))])
            is_bad = (time == DAYS[int(day)]) & (pl.col("symbol") == random.choice(SYMBOLS))
            factor = pl.when(is_bad).then(random.choice([0.5, 1.05, 2])).otherwise(1.0)
            bars = bars.with_columns(PRICES * factor, pl.col("^adj_close$") * factor)
        if random.random() < 0.5:
            strategy = ft.Strategy.load(copy)
        before = history(copy)
        try:
            orders = strategy.orders(bars, actions=actions)
        except ft.DataError:
            assert history(copy) == before
            outcomes.append((flaw, True))
            continue
        whole = ft.Strategy.load(folders / vendor, journal=False)
        expected = whole.orders(download(vendor, events, 0, today), actions=actions_of(vendor, events))
        assert_frame_equal(orders.table, expected.table, rel_tol=1e-5)
        last, actions = max(last, today), None
        outcomes.append((flaw, False))
    return outcomes


@pytest.mark.parametrize("seed", range(3))
def test_any_downloads_give_the_orders_of_the_whole_history_or_are_refused(seed, folders, tmp_path):
    outcomes = play(seed, folders, tmp_path / "copy")
    assert ("none", True) not in outcomes
    assert sum(is_refused for _, is_refused in outcomes) < len(outcomes) / 2


@pytest.mark.parametrize(
    ("split", "declared_late"),
    [(2, False), (2, True), (0.04, True)],
    ids=["the vendor adjusts late", "the user declares late", "a rise that the reader takes out"],
)
def test_a_split_that_came_unadjusted_is_put_right_and_outlasts_the_window(
    split, declared_late, folders, tmp_path
):
    events = [(symbol, END + 3, split, 1) for symbol in SYMBOLS]
    copy = shutil.copytree(folders / "adjusted", tmp_path / "a")
    ft.Strategy.load(copy).update(download("as quoted", events, END - 5, END + 4))
    vendor = "as quoted" if declared_late else "adjusted"
    ft.Strategy.load(copy).update(
        download(vendor, events, END - 4, END + 5), actions=actions_of(vendor, events)
    )
    for first in range(END + 1, END + 5):
        orders = ft.Strategy.load(copy).orders(download(vendor, events, first, first + 8))
    expected = ft.Strategy.load(folders / "adjusted", journal=False).orders(
        download("adjusted", events, 0, first + 8)
    )
    assert_frame_equal(orders.table, expected.table, rel_tol=1e-5)


@pytest.mark.parametrize(
    "flaw", [{"close": 0.97, "volume": 0.5}, dict.fromkeys(("open", "high", "low", "close"), 0.6)]
)
def test_a_newest_bar_that_was_unfinished_or_misprinted_is_put_right(flaw, folders):
    strategy, whole = (ft.Strategy.load(folders / "adjusted", journal=False) for _ in range(2))
    factors = {name: pl.when(time == DAYS[END + 2]).then(one).otherwise(1.0) for name, one in flaw.items()}
    strategy.update(
        download("adjusted", [], END - 5, END + 2).with_columns(
            pl.col(name) * one for name, one in factors.items()
        )
    )
    bars = download("adjusted", [], END - 5, END + 4)
    assert_frame_equal(strategy.score(bars).table, whole.score(bars).table)


def test_the_studys_own_later_actions_settle_a_jump_and_a_newer_row_replaces_them(tmp_path):
    events = [(SYMBOLS[0], END + 3, 4, 1)]
    actions, bars = actions_of("as quoted", events), download("as quoted", events, END - 5, END + 6)
    ft.Strategy("macd", actions=actions).fit(download("as quoted", [], 0, END)).save(tmp_path)
    expected = (
        ft.Strategy("macd")
        .fit(download("as quoted", [], 0, END))
        .score(download("as quoted", [], 0, END + 6))
    )
    answer = ft.Strategy.load(tmp_path).score(bars)
    np.testing.assert_allclose(answer.score, expected.score, atol=1e-6)
    assert len([note for note in answer.notes if SYMBOLS[0] in note]) == 1
    real = ft.Strategy.load(tmp_path).score(bars, actions=actions.with_columns(split=1)).score
    assert real[0] != pytest.approx(expected.score[0])
    np.testing.assert_array_equal(ft.Strategy.load(tmp_path).score(bars).score, real)


@pytest.mark.parametrize("kind", ["split", "real", "roll"])
def test_a_declared_jump_is_no_longer_named_as_doubtful(kind, folders):
    bars = download("as quoted", [(SYMBOLS[0], END + 3, 4, 1)], END - 25, END + 6)
    strategy = ft.Strategy.load(folders / "as quoted", journal=False)
    (doubt,) = (note for note in strategy.update(bars).notes if SYMBOLS[0] in note)
    before = bars.filter(symbol=SYMBOLS[0], time=DAYS[END + 2])["close"][0]
    action = {"split": {"split": 4}, "real": {"split": 1}, "roll": {"roll": -0.75 * before}}[kind]
    strategy.update(bars, actions=pl.DataFrame({"time": DAYS[END + 3], "symbol": SYMBOLS[0]} | action))
    assert doubt not in (*strategy.notes, *strategy.update(bars).notes)


def test_a_download_that_lacks_the_bar_of_a_known_split_is_refused():
    events = [(SYMBOLS[0], END, 2, 1)]
    bars = download("as quoted", events, 0, END + 4)
    bars = bars.with_columns(adj_close=download("adjusted", events, 0, END + 4)["close"])
    strategy = ft.Strategy("macd", "none", actions=actions_of("as quoted", events))
    with pytest.raises(ft.DataError, match=SYMBOLS[0]):
        strategy.fit(bars.filter(time <= DAYS[END])).update(bars.filter(time != DAYS[END]))


@pytest.mark.parametrize("rows", ["", f"{DAYS[END + 1]},OTHER,2\n"], ids=["none", "of another symbol"])
def test_a_nights_actions_may_name_nothing_that_is_traded(rows, tmp_path):
    (actions := tmp_path / "actions.csv").write_text(f"time,symbol,split\n{rows}")
    ft.Strategy("macd").fit(BARS.filter(time <= DAYS[END])).save(folder := tmp_path / "saved")
    expected = ft.Strategy.load(folder).score(BARS).table
    assert_frame_equal(ft.Strategy.load(folder).score(BARS, actions=actions).table, expected)
    split = actions_of("as quoted", events := [(SYMBOLS[0], END + 3, 2, 1)])
    strategy = ft.Strategy("macd", actions=None if rows else actions).fit(BARS.filter(time <= DAYS[END]))
    answer = strategy.score(download("as quoted", events, 0, len(DAYS) - 1), actions=split)
    assert_frame_equal(answer.table, expected, rel_tol=1e-4)
    assert_frame_equal(ft.Strategy.load(folder).score(BARS).table, expected)


@pytest.mark.parametrize("factor", [1.005, 0.5, 2])
def test_one_bad_copy_of_the_last_known_bar_changes_nothing(factor, folders):
    bars = download("adjusted", [], END - 25, END + 3)
    flawed = bars.with_columns(PRICES * pl.when(time == DAYS[END]).then(factor).otherwise(1.0))
    scores = (
        ft.Strategy.load(folders / "adjusted", journal=False).score(one).table for one in (flawed, bars)
    )
    assert_frame_equal(*scores, check_exact=True)


def test_two_shared_bars_show_a_split(folders):
    events = [(SYMBOLS[0], END + 1, 2, 1)]
    short, whole = (
        ft.Strategy.load(folders / "adjusted", journal=False).orders(
            download("adjusted", events, first, END + 1)
        )
        for first in (END - 1, 0)
    )
    assert_frame_equal(short.table, whole.table, rel_tol=1e-5)


def hourly(hours, weekdays):
    """The same bars at some hours of New York's day."""
    times = pl.datetime_range(
        datetime(2023, 1, 2), datetime(2023, 6, 1), "1h", time_zone="America/New_York", eager=True
    )
    times = times.filter(times.dt.hour().is_in(hours) & (times.dt.weekday() <= weekdays))[: len(DAYS)]
    return BARS.with_columns(pl.concat([times.dt.convert_time_zone("UTC")] * len(SYMBOLS)).alias("time"))


def without(bars, first, count, symbols=SYMBOLS):
    return bars.filter(
        ~(time.is_in(bars["time"][first : first + count].to_list()) & pl.col("symbol").is_in(symbols))
    )


CRYPTO, SHARES = hourly(range(24), 7), hourly(range(10, 17), 5)
HOLIDAYS = BARS.filter(~time.is_in(DAYS[20:300:50].to_list()))
WEEKS = BARS.with_columns(time=DAYS[0] + pl.duration(weeks=time.rank("dense")))


@pytest.mark.parametrize(
    ("bars", "newer"),
    [
        (CRYPTO, without(CRYPTO, 340, 20)),
        (CRYPTO, without(CRYPTO, 340, 20, SYMBOLS[:1])),
        (SHARES, without(SHARES, 340, 20)),
        (BARS, without(BARS, 340, 10)),
        (BARS, without(BARS, 340, 3)),
        (HOLIDAYS, without(HOLIDAYS, 340, 5)),
        (WEEKS, without(WEEKS, 340, 1)),
        (CRYPTO, CRYPTO.filter(time.dt.hour() % 4 == 1)),
        (CRYPTO, pl.concat([CRYPTO, CRYPTO.with_columns(time + timedelta(minutes=30))])),
    ],
    ids=[
        "hours",
        "one coin's hours",
        "a session's hours",
        "days",
        "three days",
        "a week among holidays",
        "a weekly bar",
        "longer bars",
        "shorter bars",
    ],
)
def test_holes_and_bars_of_another_size_are_refused_by_every_call(bars, newer):
    strategy = ft.Strategy("macd", "none").fit(bars.filter(time <= bars["time"][END]))
    for call in (strategy.score, strategy.evaluate, strategy.orders, strategy.update):
        with pytest.raises(ft.DataError, match=r"S0|symbol"):
            call(newer)
    assert strategy.evaluate(bars).time == bars["time"][-1]


@pytest.mark.parametrize(
    ("bars", "newer", "complete"),
    [
        (SHARES, SHARES, None),
        (SHARES, without(SHARES, 333, 10), None),
        (SHARES, without(SHARES, 340, 20, SYMBOLS[:1]), None),
        (BARS, without(BARS, 340, 2), None),
        (HOLIDAYS, without(HOLIDAYS, 340, 3), None),
        (BARS, without(BARS, 340, 20, SYMBOLS[:1]), None),
        (BARS, without(BARS, 300, 40, SYMBOLS[:1]).filter(time > DAYS[310]), None),
        (CRYPTO, without(CRYPTO, 340, 20), True),
    ],
    ids=[
        "nights and summer time",
        "a half day and a holiday",
        "a halt",
        "holidays",
        "longer holidays than ever",
        "a long halt",
        "beyond the window",
        "declared",
    ],
)
def test_times_with_no_trading_are_no_holes(bars, newer, complete):
    strategy = ft.Strategy("macd", "none").fit(bars.filter(time <= bars["time"][END]))
    assert strategy.evaluate(newer, complete=complete).time == bars["time"][-1]
    assert strategy.evaluate(newer).time == bars["time"][-1]
