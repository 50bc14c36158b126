import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from study.markets import BARS, DAYS, QUICK, START, SYMBOLS, fundamentals, up_to

import firsttouch as ft

WITHOUT_PRIMARY = {name: value for name, value in QUICK.items() if name != "primary"}


def above_average(bars: pd.DataFrame):
    return bars["close"] > bars.groupby("symbol")["close"].transform(lambda close: close.rolling(10).mean())


def for_one_symbol(bars: pd.DataFrame):
    return bars["close"] > bars["close"].rolling(10).mean()


def same_but_for_the_name(first, second):
    assert_frame_equal(first.decisions.drop("primary"), second.decisions.drop("primary"))
    assert_frame_equal(first.orders.drop("primary"), second.orders.drop("primary"))


def test_a_signals_table_of_a_built_in_rule_gives_that_rules_study():
    signals = BARS.select("time", "symbol").with_columns(
        ft.primary_signals(BARS, "macd").select("side", "exit")
    )
    own = ft.study(BARS, signals=signals, **WITHOUT_PRIMARY)
    assert set(own.summary["primary"]) == {"signals"}
    same_but_for_the_name(own, ft.study(BARS, **QUICK))


def test_a_function_for_one_symbol_is_stopped_on_a_panel_until_it_is_called_per_symbol():
    with pytest.raises(ft.LookAheadError, match="set per_symbol"):
        ft.study(BARS, **QUICK | {"primary": for_one_symbol})
    alone = ft.study(BARS, **QUICK | {"primary": for_one_symbol, "per_symbol": True})
    same_but_for_the_name(alone, ft.study(BARS, **QUICK | {"primary": above_average}))


def test_barriers_apply_beside_a_sell_signal():
    plain, stopped = (ft.study(BARS, **QUICK | more).summary["orders"][0] for more in ({}, {"stop": "0.5%"}))
    assert stopped > plain


def test_a_feature_that_knows_the_way_serves_longs_and_shorts_through_a_linear_model():
    ahead = (pl.col("close").shift(-5) / pl.col("open").shift(-1) - 1).over("symbol")
    oracle = BARS.select("time", "symbol", ahead=ahead)
    settings = {"primary": "momentum", "profit": "inf", "stop": "inf", "standard_features": False}
    assert ft.study(BARS, features=oracle, allow_foresight=True, **QUICK | settings).summary["auc"][1] > 0.99


def test_the_screen_limits_entries_and_counts_symbols_without_fundamentals():
    result = ft.study(BARS, fundamentals=fundamentals(), screen=True, **QUICK | {"primary": "momentum"})
    assert SYMBOLS[-1] not in result.decisions["symbol"]
    assert any("1 of 6" in note and "fundamentals" in note for note in result.notes)


def test_a_universe_limits_entries_to_its_spells():
    universe = pl.DataFrame({"symbol": SYMBOLS[:3], "start": [DAYS[0]] * 3, "end": [DAYS[560], None, None]})
    decisions = ft.study(BARS, universe=universe, **QUICK | {"primary": "momentum"}).decisions
    assert set(decisions["symbol"]) == set(SYMBOLS[:3])
    assert decisions.filter(symbol=SYMBOLS[0])["time"].max() <= DAYS[560]


def test_a_ledger_of_fills_is_a_primary_whose_trades_keep_their_prices():
    source = ft.study(BARS, primary="momentum", refit="none", start=DAYS[70], slots=6, replace=False)
    fills = source.orders.drop("primary", "refit")
    result = ft.study(BARS, ledger=fills, slots=6, **WITHOUT_PRIMARY)
    taken = result.orders.filter(refit="none").select("time", "symbol", "price")
    assert len(taken) > 100
    taken, fills = (table.with_columns(pl.col("price").round(8)) for table in (taken, fills))
    assert taken.join(fills, on=["time", "symbol", "price"], how="anti").is_empty()


def fitted_on_everything():
    rows = ft.standard_features(BARS).with_columns(
        rose=ft.triple_barrier(BARS, horizon=5)["realized_return"] > 0
    )
    rows = rows.drop_nulls()
    return LogisticRegression().fit(rows.drop("rose"), rows["rose"])


def test_a_fitted_classifier_is_refitted_on_the_past_unless_its_last_date_is_given():
    fitted = fitted_on_everything()
    refitted = ft.study(BARS, **QUICK | {"primary": fitted})
    same_but_for_the_name(refitted, ft.study(BARS, **QUICK | {"primary": LogisticRegression()}))
    assert "primary_trained_until" in " ".join(refitted.notes)
    as_it_is = ft.study(BARS, **QUICK | {"primary": fitted, "primary_trained_until": DAYS[300]}).decisions
    tested = BARS["time"] >= START
    sides = BARS.filter(tested).with_columns(
        own=np.where(fitted.predict(ft.standard_features(BARS).filter(tested)), 1, -1)
    )
    rows = as_it_is.filter(refit="none").join(sides, on=["time", "symbol"])
    assert len(rows) == tested.sum()
    assert (rows["side"] == rows["own"]).all()


def centred(bars):
    return bars.select(pl.col("close").rolling_mean(5, center=True).over("symbol").alias("smooth"))


def tomorrow(bars):
    return bars.select(pl.col("close").shift(-1).over("symbol").alias("next") / pl.col("close"))


def z_score(bars):
    return bars.select(z=((pl.col("close") - pl.col("close").mean()) / pl.col("close").std()).over("symbol"))


def rare_jump(bars):
    return (bars["close"].shift(-1) / bars["close"] > 1.035).fill_null(False)


@pytest.mark.parametrize(("function", "column"), [(centred, "smooth"), (tomorrow, "next"), (z_score, "z")])
def test_look_ahead_is_named_by_column_symbol_and_time_and_stops_a_study(function, column):
    (finding,) = ft.audit(BARS, function).findings
    assert (finding.column, finding.symbol) == (column, SYMBOLS[0])
    place = DAYS.search_sorted(finding.cut)
    assert finding.time == {"smooth": DAYS[place - 1], "next": finding.cut, "z": DAYS[0]}[column]
    with pytest.raises(ft.LookAheadError, match=f"its {column} for {SYMBOLS[0]} on {finding.time}"):
        ft.study(BARS, features=function, **QUICK)


def test_a_rare_signal_that_peeks_one_bar_ahead_is_caught_on_one_symbol():
    bars = BARS.filter(symbol=SYMBOLS[0])
    assert 0 < rare_jump(bars).mean() < 0.06
    assert not ft.audit(bars, primary=rare_jump)


@pytest.mark.parametrize(
    "function",
    [
        above_average,
        ft.standard_features,
        ft.volatility,
        ft.cusum,
        ft.vpin,
        lambda bars: ft.fracdiff(bars, 0.6),
    ],
)
def test_functions_that_use_the_past_alone_pass(function):
    result = ft.audit(BARS, function)
    assert result
    assert len(result.checked) == 1


def test_a_whole_study_is_audited_and_its_first_changed_decision_is_named():
    settings = {name: value for name, value in QUICK.items() if name != "progress"}
    assert ft.audit(BARS, allocation="hrp", **settings).checked == ("The study",)
    assert ft.audit(BARS, allocation="hrp", **settings)
    _, of_study = ft.audit(BARS, features=z_score, whole=True, **settings).findings
    assert of_study.column == "score"
    assert of_study.time == up_to(ft.study(BARS, **QUICK).decisions, of_study.cut)["time"].min()


def test_a_sector_alone_needs_none_of_the_screens_figures():
    sector = pl.when(pl.col("symbol") < SYMBOLS[2]).then(pl.lit("chips")).otherwise(pl.lit("software"))
    table = fundamentals().select("time", "symbol", "pb", sector=sector)
    result = ft.study(BARS, fundamentals=table, sector="chips", **QUICK | {"primary": "momentum"})
    assert set(result.decisions["symbol"]) == set(SYMBOLS[:2])


def test_signals_that_miss_the_bars_are_counted():
    signals = up_to(BARS, DAYS[499]).select("time", pl.col("symbol").replace(SYMBOLS[0], "s00.US"), side=1)
    notes = " ".join(ft.study(BARS, signals=signals, horizon=5, refit="none").notes)
    assert all(str(fact) in notes for fact in ("500", "3,000", "s00.US", SYMBOLS[0], DAYS[499]))


def test_a_column_in_another_letter_case_gets_a_suggestion():
    with pytest.raises(ft.DataError, match='Did you mean "close"'):
        ft.study(BARS.to_pandas(), primary=lambda bars: bars["Close"] > 0)


@pytest.mark.parametrize("barrier", ["stop", "profit"])
def test_one_barrier_alone_leaves_a_state_its_own_exit(barrier):
    plain, far = (
        ft.study(BARS, **QUICK | {"primary": above_average} | more) for more in ({}, {barrier: "99%"})
    )
    same_but_for_the_name(plain, far)


def test_an_empty_exit_column_and_sides_with_exponents_change_nothing(tmp_path):
    signals = BARS.select("time", "symbol", side=(pl.col("close") > pl.col("open")).cast(pl.Int8))
    signals.with_columns(side=pl.format("{}E+00", "side"), exit=None).write_csv(tmp_path / "signals.csv")
    same_but_for_the_name(
        *(ft.study(BARS, signals=one, refit="none") for one in (signals, tmp_path / "signals.csv"))
    )
