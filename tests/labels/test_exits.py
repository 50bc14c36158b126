from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft

BOX = {"profit": 0.02, "stop": 0.01}
BY_PATH = {**BOX, "ties": "path"}
FLAT = (100, 100, 100, 100)
ROSE, FELL = (100, 103, 98, 101), (100, 103, 98, 99.5)
DAYS = pl.DataFrame({"time": [date(2024, 1, day) for day in (5, 8, 9, 10)], "close": [100.0, 101, 102, 103]})


def full(*rows):
    return pl.DataFrame(np.array(rows, float), ["open", "high", "low", "close"], orient="row")


WORKED = {
    "an exact touch counts": ([7, 7.14], {"profit": 0.02}, {"barrier": "profit"}),
    "so does one in float32": (np.float32([7, 7.14]), {"profit": 0.02}, {"barrier": "profit"}),
    "closes fill at the close": ([100, 90], {"stop": 0.01}, {"barrier": "stop", "realized_return": -0.1}),
    "a flat trade expires": ([100, 100, 100], {"horizon": 2}, {"barrier": "time", "label": 0}),
    "a gain at expiry is 0": ([100, 100.5, 101], {"profit": 0.02, "horizon": 2}, {"label": 0}),
    "or its sign": ([100, 100.5, 101], {"horizon": 2, "expiry": "sign"}, {"label": 1}),
    "shorts are mirrored": (
        [100, 101.5],
        {"events": [-1, 0], **BOX},
        {"barrier": "stop", "realized_return": -0.015},
    ),
    "a high touches": (full(FLAT, (100, 103, 99.5, 100)), BOX, {"barrier": "profit", "exit_price": 102}),
    "a gap fills at the open": (
        full(FLAT, (100, 101, 99.5, 100), (95, 96, 94, 95)),
        {"stop": 0.01},
        {"barrier": "stop", "exit_price": 95},
    ),
    "a bar that rose made its low first": (full(FLAT, ROSE), BY_PATH, {"exit_price": 99, "ambiguous": True}),
    "one that fell, its high": (
        full(FLAT, FELL),
        BY_PATH,
        {"exit_price": 102, "label": 1, "ambiguous": True},
    ),
    "which is a short's stop": (full(FLAT, FELL), {"events": [-1, 0], **BY_PATH}, {"barrier": "stop"}),
    "and comes before a trail": (
        full(FLAT, FELL),
        {"profit": 0.02, "trail": 0.01, "ties": "path"},
        {"barrier": "profit"},
    ),
    "the stop wins a flat bar": (full(FLAT, (100, 103, 98, 100)), BY_PATH, {"barrier": "stop"}),
    "or every bar, if asked": (
        full(FLAT, FELL),
        {**BOX, "ties": "stop"},
        {"exit_price": 99, "ambiguous": True},
    ),
    "the nearer stop is the distance": (
        full(FLAT, (110,) * 4),
        {"stop": 0.05, "trail": 0.03},
        {"stop_distance": 3.0},
    ),
    "a rank is handed on": ([100, 90], {"events": {"time": [0], "rank": [7]}, **BOX}, {"rank": 7}),
    "the open comes first": (
        full(FLAT, (100, 101, 99.5, 100), (104, 105, 97, 98)),
        BOX,
        {"barrier": "profit", "exit_price": 104, "ambiguous": False},
    ),
    "the event bar touches nothing": (
        full((100, 110, 90, 100), (105, 106, 104.5, 105), (105, 106, 104.5, 106)),
        {**BOX, "horizon": 2},
        {"entry_price": 105, "barrier": "time", "exit_price": 106},
    ),
    "a touch at the price of the close is inside": (
        full(FLAT, (100, 102, 100, 102)),
        BOX,
        {"exit_price": 102, "exit_at": "inside"},
    ),
    "a tight stop": ([100, 98.5, 103], BOX, {"barrier": "stop"}),
    "a wide stop": ([100, 98.5, 103], {**BOX, "stop": 0.03}, {"barrier": "profit"}),
    "a day after Friday": (DAYS, {"horizon": "1d"}, {"exit_time": date(2024, 1, 8)}),
    "two bars after Friday": (DAYS, {"horizon": 2}, {"exit_time": date(2024, 1, 9)}),
    "a duration a bar": (DAYS, {"horizon": [timedelta(days=4)] * 4}, {"exit_time": date(2024, 1, 9)}),
    "equal times": (
        {"time": [datetime(2024, 1, 1)] * 3, "close": [100, 100.1, 102.5]},
        {"profit": 0.02},
        {"barrier": "profit", "bars_held": 2},
    ),
    "price units": (
        [0.5, -0.2, -1.1],
        {"unit": "price", "stop": 1},
        {"barrier": "stop", "realized_return": -1.6},
    ),
    "a trail": ([100, 110, 104], {"trail": 0.05}, {"barrier": "trail", "exit_price": 104, "label": 1}),
    "a zero width skips": ([100, 90], {"stop": [0, 0.01]}, {"barrier": "skipped", "label": None}),
    "an infinite one is off": ([100, 90], {"stop": [np.inf, 0.01]}, {"barrier": "open"}),
    "an event's own width": ([100, 90], {"events": {"time": [0], "stop": [0.2]}, **BOX}, {"barrier": "open"}),
    "dividends are no loss": ({"close": [100, 95], "adj_close": [95, 95]}, BOX, {"barrier": "open"}),
}


@pytest.mark.parametrize("name", WORKED)
def test_worked_trades(name):
    bars, settings, expected = WORKED[name]
    row = ft.triple_barrier(bars, **settings).row(0, named=True)
    for column, value in expected.items():
        assert row[column] == (pytest.approx(value) if isinstance(value, float) else value)


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
@pytest.mark.parametrize("label", [ft.triple_barrier, ft.fixed_horizon])
def test_the_last_columns_say_when_in_its_bar_each_fill_came(convert, label):
    trades = pl.DataFrame(label(convert(full(FLAT, FLAT, FLAT, FLAT)), horizon=2))
    assert trades.columns[-2:] == ["entry_at", "exit_at"]
    assert trades[:, -2:].rows() == [("open", "close"), ("open", "close"), ("open", None), (None, None)]


def test_every_bar_is_labelled():
    trades = ft.triple_barrier([100, 101, 99, 103, 102, 100, 98, 95], **BOX, horizon=5)
    assert trades["label"].to_list() == [-1, -1, 1, -1, -1, -1, -1, None]
    assert trades["bars_held"][:3].to_list() == [2, 1, 1]
    assert trades["barrier"][-1] == "open"


def test_a_width_in_its_warm_up_is_skipped():
    closes = 100 + np.random.default_rng(0).normal(size=300).cumsum()
    width = 2 * ft.volatility(closes)
    skipped = ft.triple_barrier(closes, profit=width, stop=width)["barrier"] == "skipped"
    assert skipped.any()
    assert skipped.to_list() == width.is_null().to_list()


@pytest.mark.parametrize(
    ("unit", "measure", "plain"),
    [("atr", ft.indicators.atr, "price"), ("volatility", ft.volatility, "return")],
)
def test_widths_in_a_unit_are_multiples_of_the_event_bars_measure(unit, measure, plain):
    bars = ft.simulate(2, 200)
    size = measure(bars, 10)
    trades = ft.triple_barrier(bars, profit=2, trail=1.5, unit=unit, unit_period=10)
    expected = ft.triple_barrier(bars, profit=2 * size, trail=1.5 * size, unit=plain)
    same = ["barrier", "exit_price", "stop_distance"]
    assert trades[same].equals(expected[same])
    assert (
        trades["realized_return"] - (trades["exit_price"] / trades["entry_price"] - 1)
    ).abs().max() < 1e-12


def test_an_event_with_no_bar_has_no_stop_distance():
    trades = ft.triple_barrier([1, 2, 3, 4], {"time": [3, 9]}, stop=2, unit="atr", unit_period=2)
    assert trades["stop_distance"].to_list() == [2, None]


def test_a_future_below_zero_keeps_the_sign_of_its_gain():
    trades = ft.triple_barrier([-4, -3, -2, 0, 5], profit=1, unit="atr", unit_period=2)
    assert trades["realized_return"].to_list() == [None, None, 1.0, 5.0, None]


def test_the_average_true_range_is_ta_libs():
    talib, bars = pytest.importorskip("talib"), ft.simulate(1, 300)
    expected = talib.ATR(*(bars[name].to_numpy() for name in ("high", "low", "close")))
    np.testing.assert_allclose(ft.indicators.atr(bars).to_numpy(), expected)


def test_an_event_between_bars_never_fills_before_its_time():
    events = [date(2024, 1, 6), date(2024, 2, 1)]
    closes = ft.triple_barrier(DAYS, events, horizon=1)
    assert closes.select("time", "bar", "barrier").rows() == [
        (events[0], 1, "time"),
        (events[1], None, "skipped"),
    ]
    opens = ft.triple_barrier(DAYS.with_columns(open="close"), events, horizon=1)
    assert opens.select("bar", "entry_time").rows() == [(0, date(2024, 1, 8)), (3, None)]


def test_days_follow_the_local_calendar_into_summer_time():
    closes = pd.Series(100.0, pd.bdate_range("2024-03-08", periods=4, tz="America/New_York"))
    assert ft.triple_barrier(closes, horizon="3d")["bars_held"].iloc[0] == 1


def test_a_delisted_trade_closes_at_the_last_price_on_the_tenth_day():
    bars = {"time": [*range(20), 0, 1, 2], "symbol": ["A"] * 20 + ["B"] * 3, "close": [9] * 20 + [5, 5, 4]}
    trades = ft.triple_barrier(bars, horizon=9, entry="next").filter(symbol="B")
    rows = trades.select("barrier", "exit_time", "exit_price", "label", "bars_held").rows()
    assert rows == [("delisted", 12, 4, 0, 2), ("delisted", 12, 4, 0, 1), ("delisted", 12, None, None, 0)]


def test_no_events_give_an_empty_typed_table():
    for events in ([], [False] * 4):
        assert (
            ft.triple_barrier(DAYS, events, horizon="1d").schema == ft.triple_barrier(DAYS, horizon=1).schema
        )


@pytest.mark.parametrize(
    ("bars", "settings", "words"),
    [
        ([0.5, -0.2], {"stop": 1}, 'unit="price"'),
        (DAYS, {"stop": -0.01}, "positive distance"),
        (DAYS, {"stop": [0.1, -0.1, 0.1, 0.1]}, "negative for the event at 2024-01-08"),
        (DAYS, {"stop": [0.1]}, "one value a bar"),
        (DAYS, {"horizon": 2.5}, "whole number"),
        (DAYS, {}, "Nothing would end"),
        (DAYS, {**BOX, "ties": "paht"}, 'Did you mean "path"'),
        (DAYS, {"horizon": 2, "unit": "atr"}, "no profit, stop or trail"),
        (DAYS, {**BOX, "unit_period": 5}, "unit_period belongs to"),
        (DAYS, {**BOX, "timezone": "UTC"}, "zone of the sessions"),
        (DAYS, {"horizon": "session"}, "horizon=1"),
        ([1, 2], {"horizon": "1d"}, "no dates"),
        (DAYS, {"events": [0.5, 0, 0, 0], **BOX}, "side is 0.5, but must be 1, -1 or 0"),
        (DAYS, {"events": [date(2030, 1, 1)], **BOX}, "No event has a bar"),
        (
            DAYS.with_columns(symbol=pl.lit("A")),
            {"events": DAYS.with_columns(symbol=pl.lit("B")), **BOX},
            "no symbol B",
        ),
    ],
)
def test_bad_input_names_the_way_out(bars, settings, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        ft.triple_barrier(bars, **settings)


def test_meta_labels_follow_each_rule():
    trades = ft.triple_barrier([100, 100, 101, 101, 104.03], profit=0.02, horizon=1)
    assert ft.meta_labels(trades).to_list() == [0, 1, 0, 1, None]
    assert ft.meta_labels(trades, min_return=0.03).to_list() == [0, 0, 0, 0, None]
    assert ft.meta_labels(trades, top=0.25).to_list() == [0, 0, 0, 1, None]
    assert ft.meta_labels(trades, barrier="profit").to_list() == [0, 0, 0, 1, None]


def test_fixed_horizon_skips_a_missing_threshold():
    trades = ft.fixed_horizon([100, 103, 103.5, 99, 99], threshold=[None, 0.01, 0.01, 0.01, 0.01])
    assert trades["label"].to_list() == [None, 0, -1, 0, None]


def test_the_command_writes_trades_and_counts_barriers(command, tmp_path):
    bars, out = tmp_path / "bars.csv", tmp_path / "trades.parquet"
    DAYS.write_csv(bars)
    ran = command("label", bars, "--profit", "2%", "--stop", "0.01", "--horizon", 2, "--out", out)
    assert "+2.000%" in ran.out
    assert pl.read_parquet(out)["barrier"].to_list() == ["profit", "time", "open", "open"]
    assert "200%" in command("label", bars, "--profit", 2).err
    assert command("label", bars, "--horizon", 2, "--out", bars).code == 1
    assert bars.read_text() == DAYS.write_csv()


def test_the_sides_of_events_may_be_words():
    for events in (["Buy", None, "short"], {"time": [0, 1, 2], "side": ["long", "flat", "SELL"]}):
        assert ft.triple_barrier([100, 101, 102], events, horizon=1)["side"].to_list() == [1, -1]


@pytest.mark.parametrize("share", [1, 0.3])
def test_rows_by_date_with_holes_get_the_trades_of_rows_by_symbol(share):
    bars, random = ft.simulate(4, 200), np.random.default_rng(0)
    bars = bars.with_columns(
        close=pl.when(pl.Series(random.random(800) > 0.05)).then("close"),
        side=random.choice([-1, 1], 800) * (random.random(800) < share),
        width=random.uniform(0.01, 0.05, 800),
        leave=random.random(800) < 0.1,
    )

    def answers(table):
        ends = {"stop": table["width"], "exits": table["leave"], "horizon": "9d"}
        return ft.triple_barrier(table, table["side"], **ends), ft.trend_scanning(table, table["side"])

    for by_symbol, by_date in zip(answers(bars), answers(bars.sort("time", "symbol")), strict=True):
        assert by_date.equals(by_symbol.sort("time", "symbol"))


@pytest.mark.parametrize("unit", ["return", "price"])
@pytest.mark.parametrize("barrier", ["profit", "stop", "trail"])
def test_a_price_level_is_refused_as_a_distance(barrier, unit):
    bars = ft.simulate(2, 300)
    with pytest.raises(ft.DataError, match=f"{barrier} is .* looks like a price"):
        ft.triple_barrier(bars, unit=unit, **{barrier: bars["close"] * 0.97})


def test_a_distance_may_be_near_a_small_price():
    random = np.random.default_rng(0)
    close, stop = 0.02 * random.uniform(0.95, 1.05, (2, 300))
    assert len(ft.triple_barrier(close, stop=stop, horizon=5)["label"]) == 300
