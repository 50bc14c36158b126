import numba
import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from study.markets import BARS, DAYS, QUICK, START, SYMBOLS, fundamentals, ragged, scrambled_after, up_to

import firsttouch as ft

CUT = DAYS[578]
EVERY_REFIT = {"model": "network", "refit": ["monthly", "weekly", "daily"], "primary": ["macd", "macd-rsi"]}
SHORT = {"start": DAYS[572], "end": DAYS[582]}
VARIANTS = {
    "every refit": EVERY_REFIT,
    "logistic daily": {"refit": ["weekly", "daily"], **SHORT},
    "forest": {"model": "forest", "n_splits": 2, **SHORT},
    "boosting": {"model": "boosting", **SHORT},
    "lightgbm": {"model": LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)},
    "seeds": {"model": "network", "seeds": 2, "refit": "weekly", **SHORT},
    "bagging": {"bagging": 2},
    "min_return": {"min_return": 0.03, "weights": "none", "threshold": 0.3, "size": "probability"},
    "top": {
        "top": 0.2,
        "weights": "uniqueness",
        "decay": 0.5,
        "size": "ecdf",
        "model": "network",
        "refit": "weekly",
    },
    "profit label": {"primary": "momentum", "label": "profit", "weights": "overlap", "size": "linear"},
    "isotonic": {"calibrate": "isotonic", "weights": "return", "size": "kelly", "size_steps": 4},
    "sigmoid": {
        "calibrate": "sigmoid",
        "weights": "none",
        "size": "normal",
        "rank": "probability",
        "slots": 2,
    },
    "close entry": {"primary": "momentum", "entry": "close", "borrow_rate": 0.05},
    "volatility barriers": {"unit": "volatility", "profit": 4, "stop": 2, "trail": 3, "horizon": "20d"},
    "price barriers": {"unit": "price", "stop": 3},
    "screen": {"fundamentals": fundamentals(), "screen": True, "rank": "pb", "slots": 2},
    "classifier": {"primary": LogisticRegression()},
    "methods": {"cusum": "auto", "fracdiff": "auto", "vpin": True, "allocation": "hrp"},
}


def run(bars, settings):
    return ft.study(bars, **QUICK | settings)


@pytest.mark.parametrize("name", VARIANTS)
def test_nothing_after_a_date_changes_an_earlier_decision_or_order(name):
    bars, settings = ragged(), VARIANTS[name]
    whole = run(bars, settings)
    assert up_to(whole.decisions, CUT)["probability"].n_unique() > 1
    assert len(up_to(whole.orders, CUT).filter(pl.col("refit") != "none"))
    known = {key: up_to(table, CUT) for key, table in settings.items() if key == "fundamentals"}
    for changed in (run(up_to(bars, CUT), settings | known), run(scrambled_after(bars, CUT), settings)):
        for table in ("decisions", "orders", "equity"):
            before, after = (
                up_to(getattr(result, table), CUT).drop("realized_return", strict=False)
                for result in (whole, changed)
            )
            assert_frame_equal(before, after, check_exact=True)


def test_a_model_trains_up_to_its_refit_bar_and_no_further():
    decisions = run(BARS, EVERY_REFIT | {"primary": "momentum"}).decisions
    for refit, every in (("monthly", "1mo"), ("weekly", "1w"), ("daily", "1d")):
        refit_bars = pl.DataFrame({"time": DAYS.filter(DAYS >= START)}).with_columns(
            refit_bar=pl.col("time").min().over(pl.col("time").dt.truncate(every))
        )
        rows = decisions.filter(refit=refit).join(refit_bars, on="time")
        assert (rows["refit_bar"] - rows["trained_until"]).dt.total_days().is_between(1, 5).all()


def test_multiplying_a_symbols_prices_changes_no_probability():
    scale = pl.when(symbol=SYMBOLS[1]).then(37.3).otherwise(1.0)
    scaled = BARS.with_columns(pl.col("open", "high", "low", "close") * scale)
    before, after = (
        run(bars, EVERY_REFIT | {"fracdiff": 0.5}).decisions["probability"] for bars in (BARS, scaled)
    )
    np.testing.assert_allclose(before, after, atol=1e-6)


def test_scaling_adj_close_alone_changes_no_rank():
    scale = pl.col("symbol").rank("dense").cast(pl.Float64) ** -3
    orders = [
        run(BARS.with_columns(adj_close=pl.col("close") * factor), {"slots": 1, "fractional": True}).orders
        for factor in (1.0, scale)
    ]
    assert_frame_equal(*(table.select("refit", "time", "symbol") for table in orders))


def test_the_same_seed_gives_the_same_result_whatever_the_row_order_or_thread_count(monkeypatch):
    usual = run(BARS, EVERY_REFIT)
    other_seed = run(BARS, EVERY_REFIT | {"seed": 1})
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    shuffled = run(BARS.sample(fraction=1, shuffle=True, seed=0), EVERY_REFIT)
    for table in ("summary", "decisions", "orders", "equity"):
        assert_frame_equal(getattr(usual, table), getattr(shuffled, table), check_exact=True)
    assert not usual.decisions["score"].equals(other_seed.decisions["score"])


def test_a_schedule_gives_the_same_scores_alone_as_beside_others():
    together = run(BARS, EVERY_REFIT).decisions.filter(primary="macd", refit="weekly")
    alone = run(BARS, {"model": "network", "refit": "weekly"}).decisions.filter(refit="weekly")
    assert_frame_equal(together, alone, check_exact=True)


def test_later_rows_never_change_how_a_signals_table_is_read():
    sparse = BARS.select("time", "symbol", side=pl.int_range(pl.len()) // 7 % 2).gather_every(7)
    dense = pl.DataFrame({"time": DAYS[-3:-1], "symbol": SYMBOLS[0], "side": [1, 1]})
    earlier = sparse.filter(pl.col("time") < DAYS[-3])
    results = (
        ft.study(BARS, signals=table, refit="none") for table in (earlier, pl.concat([earlier, dense]))
    )
    assert_frame_equal(*(up_to(result.decisions, DAYS[-4]) for result in results))


def test_a_symbol_that_lists_later_does_not_change_the_default_slots():
    bars = BARS.filter((pl.col("symbol") == SYMBOLS[0]) | (pl.col("time") > CUT))
    results = (run(table, {"primary": "momentum"}) for table in (bars, up_to(bars, CUT)))
    assert_frame_equal(*(up_to(result.orders, CUT) for result in results))
