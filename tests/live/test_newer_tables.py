import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, START, SYMBOLS, fundamentals, up_to

import firsttouch as ft

END, TODAY = DAYS[580], DAYS[584]
PAST, NOW = up_to(BARS, END), up_to(BARS, TODAY)
TIME, SYMBOL = pl.col("time"), pl.col("symbol")
SIGNALS = NOW.select(
    "time", "symbol", side=(pl.col("close") > pl.col("close").shift(9).over("symbol")).cast(pl.Int8)
).fill_null(0)
ONLY_ON = SIGNALS.filter(side=1)
HELD = SIGNALS.filter(time=TODAY, side=1)["symbol"][0]
FEATURES = BARS.select("time", "symbol", mood=np.random.default_rng(0).normal(size=len(BARS)))


def fitted(**tables):
    return ft.Strategy(
        **{name: up_to(table, END) for name, table in tables.items()}, start=START, keep=1
    ).fit(PAST)


@pytest.mark.parametrize("signals", [SIGNALS, ONLY_ON], ids=["every bar", "only where on"])
def test_newer_signals_go_on_from_the_stored_ones(signals):
    strategy = fitted(signals=signals)
    with pytest.raises(ft.DataError, match="signals"):
        strategy.evaluate(NOW)
    live = strategy.evaluate(NOW, signals=signals.filter(TIME > END))
    assert live.signals["symbol"].to_list() == SIGNALS.filter(time=TODAY, side=1)["symbol"].to_list()
    assert (
        live.sells.filter(side=1)["symbol"].to_list()
        == SIGNALS.filter(time=TODAY, side=0)["symbol"].to_list()
    )


@pytest.mark.parametrize(
    ("stored", "newer", "message"),
    [
        (SIGNALS, SIGNALS.filter(SYMBOL != HELD), HELD),
        (SIGNALS, SIGNALS.filter(TIME > END, SYMBOL != HELD), HELD),
        (SIGNALS, SIGNALS.filter(TIME < TODAY), str(DAYS[583])),
        (SIGNALS, SIGNALS.filter(time=TODAY), str(TODAY)),
        (SIGNALS, SIGNALS.with_columns(SYMBOL.replace(HELD, f"NASDAQ:{HELD}")), f"NASDAQ:{HELD}"),
        (SIGNALS, SIGNALS.rename({"side": "signal"}), "side"),
        (ONLY_ON, ONLY_ON.filter(SYMBOL != HELD), HELD),
        (ONLY_ON, ONLY_ON.filter(TIME < TODAY), str(TODAY)),
        (ONLY_ON, ONLY_ON.filter(TIME > END).with_columns(SYMBOL.replace(HELD, "TYPO")), "TYPO"),
    ],
)
def test_signals_that_would_end_a_position_by_mistake_are_refused(stored, newer, message):
    with pytest.raises(ft.DataError, match=message):
        fitted(signals=stored).orders(NOW, positions={"symbol": [HELD], "quantity": [5]}, signals=newer)


def test_newer_short_signals_are_not_scored_by_a_filter_that_saw_only_longs():
    strategy, shorts = fitted(signals=SIGNALS), SIGNALS.filter(TIME > END).with_columns(side=-1)
    for call in (strategy.evaluate, strategy.orders):
        with pytest.raises(ft.SettingError, match="shorts"):
            call(NOW, signals=shorts)


def test_wide_signals_go_on_from_long_ones():
    wide = SIGNALS.filter(TIME > END).pivot("symbol", index="time", values="side")
    expected = fitted(signals=SIGNALS).evaluate(NOW, signals=SIGNALS).signals
    assert_frame_equal(fitted(signals=SIGNALS).evaluate(NOW, signals=wide).signals, expected)


@pytest.mark.parametrize(
    "features",
    [FEATURES, FEATURES.filter(symbol=SYMBOLS[0]).drop("symbol"), FEATURES.filter(TIME.dt.weekday() == 1)],
    ids=["daily", "shared", "weekly"],
)
def test_old_features_are_refused_even_if_they_are_passed_again(features):
    strategy = fitted(features=features)
    for given in ({}, {"features": up_to(features, END)}):
        with pytest.raises(ft.DataError, match=f"features.*{DAYS[-1]}"):
            strategy.evaluate(BARS, **given)
    assert strategy.evaluate(BARS, features=features.filter(TIME > END)).time == DAYS[-1]


def test_a_table_of_one_symbol_leaves_the_others_rows_alone():
    filings = up_to(fundamentals(), END)
    expected = fitted(fundamentals=filings).score(NOW).score
    renewed = fitted(fundamentals=filings).score(NOW, fundamentals=filings.filter(symbol=SYMBOLS[0])).score
    np.testing.assert_array_equal(renewed, expected)


@pytest.mark.parametrize(
    ("stored", "newer"),
    [
        (
            {"symbol": SYMBOLS, "start": DAYS[0], "end": None},
            {"symbol": SYMBOLS[:1], "start": DAYS[0], "end": DAYS[582]},
        ),
        ({"symbol": SYMBOLS, "time": DAYS[0]}, {"symbol": SYMBOLS[1:], "time": DAYS[582]}),
        ({"symbol": SYMBOLS}, {"symbol": SYMBOLS[1:]}),
    ],
    ids=["spells", "snapshots", "a list"],
)
def test_a_newer_universe_drops_one_symbol_from_now_on(stored, newer):
    strategy = ft.Strategy("macd", universe=pl.DataFrame(stored), start=START, keep=1).fit(PAST)
    before, after = strategy.score(NOW), strategy.score(NOW, universe=pl.DataFrame(newer))
    assert after.accept.tolist() == [False, *[True] * 5]
    np.testing.assert_array_equal(after.score, before.score)


def test_a_benchmark_that_the_features_read_must_be_renewed():
    index = BARS.filter(symbol=SYMBOLS[0]).drop("symbol")
    settings = {"primary": "macd", "market_features": True, "start": START}
    strategy = ft.Strategy(benchmark=up_to(index, END), **settings).fit(PAST)
    with pytest.raises(ft.DataError, match=f"benchmark.*{END}"):
        strategy.score(NOW)
    expected = ft.Strategy(benchmark=index, **settings).fit(NOW).score(NOW).score
    np.testing.assert_allclose(strategy.score(NOW, benchmark=index[570:]).score, expected, atol=1e-6)


@pytest.mark.parametrize("traded", [BARS, BARS.filter(symbol=SYMBOLS[1]).drop("symbol")], ids=["many", "one"])
def test_a_newer_benchmark_is_adjusted_for_its_actions_and_nothing_else_is(traded):
    index, today = BARS.filter(symbol=SYMBOLS[0]).with_columns(symbol=pl.lit("INDEX")), up_to(traded, TODAY)
    quoted = index.with_columns(pl.col("open", "high", "low", "close") / (1 + TIME.ge(DAYS[582])))
    actions = pl.DataFrame({"time": DAYS[582], "symbol": "INDEX", "split": 2})
    strategy, plain = (
        ft.Strategy("macd", benchmark=up_to(index, END), market_features=True, start=START).fit(
            up_to(traded, END)
        )
        for _ in range(2)
    )
    expected = plain.score(today, benchmark=index).score
    np.testing.assert_allclose(
        strategy.score(today, benchmark=quoted, actions=actions).score, expected, atol=1e-6
    )
    np.testing.assert_allclose(strategy.score(today, benchmark=quoted[575:]).score, expected, atol=1e-6)


def test_newer_detail_is_adjusted_like_its_bars(tmp_path):
    detail = BARS.with_columns(TIME.cast(pl.Datetime) + pl.duration(hours=12))
    halved = pl.col("open", "high", "low", "close") / (1 + (TIME.ge(DAYS[582]) & SYMBOL.eq(SYMBOLS[0])))
    strategy = ft.Strategy("macd", "none", stop=0.02, detail=detail.filter(TIME.lt(DAYS[581]))).fit(PAST)
    actions = pl.DataFrame({"time": DAYS[582], "symbol": SYMBOLS[0], "split": 2})
    strategy.update(BARS.with_columns(halved), detail=detail.with_columns(halved), actions=actions).save(
        tmp_path
    )
    bars, finer = (pl.read_parquet(next(tmp_path.glob(f"inputs/{name}-*"))) for name in ("bars", "detail"))
    np.testing.assert_allclose(finer["close"], bars["close"])


def test_a_filter_whose_signals_are_not_renewed_says_when_it_last_learned():
    strategy = ft.Strategy(signals=up_to(SIGNALS, DAYS[400]), start=DAYS[300]).fit(up_to(BARS, DAYS[400]))
    notes = strategy.score(BARS, SYMBOLS[0]).notes
    assert any("signals" in note and str(day) in note for note in notes for day in DAYS[390:410])
