from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import firsttouch as ft

BOX = {"profit": 0.006, "stop": 0.004}
WHOLE = [pl.first("open"), pl.max("high"), pl.min("low"), pl.last("close")]


def hours(symbol, seed, days=60):
    """Each bar opens at the last close, so that a barrier fills at its own price on bars of any size."""
    path = 100 * np.exp(np.random.default_rng(seed).normal(0, 0.003, 24 * days + 1).cumsum())
    times = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(24 * days)]
    bars = pl.DataFrame({"time": times, "symbol": symbol, "open": path[:-1], "close": path[1:]})
    return bars.with_columns(high=pl.max_horizontal("open", "close"), low=pl.min_horizontal("open", "close"))


FINE = pl.concat([hours("A", 0), hours("B", 1)])
DAILY = FINE.group_by("symbol", pl.col("time").dt.date(), maintain_order=True).agg(WHOLE)
SIDES = np.resize([1, -1, 1], len(DAILY))
ON_HOURS = ft.triple_barrier(FINE, np.kron(SIDES, [0] * 23 + [1]), **BOX)
AT_THE_END = pl.col("time") + timedelta(hours=1)
HALVED = pl.col("open", "high", "low", "close") / 2


@pytest.mark.parametrize(
    ("bars", "detail"),
    [
        (DAILY, FINE),
        (DAILY, FINE.with_columns(AT_THE_END)),
        (DAILY, FINE.with_columns(pl.col("time").dt.replace_time_zone("Asia/Tokyo")).reverse().to_pandas()),
        (DAILY.with_columns(pl.col("time").cast(pl.Datetime) + timedelta(days=1)), FINE),
        (ft.resample(FINE, "time", "1d"), FINE),
        (DAILY.with_columns(adj_close=pl.col("close") / 2), FINE),
        (DAILY.with_columns(adj_close=pl.col("close") / 2), FINE.with_columns(HALVED)),
    ],
    ids=[
        "dates",
        "detail stamped at the end",
        "zoned",
        "bars stamped at the end",
        "resampled",
        "adjusted",
        "both adjusted",
    ],
)
def test_finer_bars_settle_a_tie_as_they_would_label_it(bars, detail):
    keys = DAILY.with_columns(side=SIDES, expected=ON_HOURS["realized_return"])
    keys = bars.select("symbol", "open").join(keys, ["symbol", "open"], maintain_order="left")
    guessed, settled = (ft.triple_barrier(bars, keys["side"], **BOX, detail=one) for one in (None, detail))
    assert (guessed["realized_return"] - keys["expected"]).abs().max() > 0.009
    assert (settled["realized_return"] - keys["expected"]).abs().max() < 1e-9
    assert not settled["ambiguous"].any()


def test_a_bar_that_detail_does_not_cover_follows_ties():
    guessed = ft.triple_barrier(DAILY, **BOX, ties="stop")
    settled = ft.triple_barrier(DAILY, **BOX, ties="stop", detail=FINE.filter(symbol="B"))
    assert settled.filter(symbol="A").equals(guessed.filter(symbol="A"))
    assert not settled.filter(symbol="B")["ambiguous"].any()


def test_detail_settles_a_trail_and_a_gap_in_it_fills_at_its_open():
    columns = ["time", "open", "high", "low", "close"]
    bars = pl.DataFrame([(0, 100, 100, 100, 100), (10, 100, 103, 98, 99.5)], columns, orient="row")
    detail = pl.DataFrame([(10, 100, 101, 100, 101), (15, 98.5, 103, 98, 99.5)], columns, orient="row")
    trades = ft.triple_barrier(bars, profit=0.02, trail=0.01, detail=detail)
    assert trades.select("barrier", "exit_price", "ambiguous").row(0) == ("trail", 98.5, False)


@pytest.mark.parametrize(
    ("bars", "detail", "words"),
    [
        (DAILY, DAILY, "finer bars of the same"),
        (DAILY, FINE.with_columns(HALVED), "finer bars of the same"),
        (DAILY, FINE.with_columns(pl.col("symbol") + "X"), "finer bars of the same"),
        (DAILY, FINE.drop("symbol"), "need a symbol column"),
        (DAILY, FINE.drop("time"), "times of detail are whole numbers"),
        (DAILY, "hours.csv", "In detail: .*ft.read_bars"),
        (DAILY.drop("open"), FINE, "closes only"),
    ],
)
def test_detail_that_can_settle_nothing_is_refused(bars, detail, words):
    with pytest.raises(ft.FirstTouchError, match=words):
        ft.triple_barrier(bars, **BOX, detail=detail)


def test_bars_that_end_before_the_detail_begins_follow_ties_with_a_warning():
    cut = DAILY["time"][20]
    earlier = DAILY.filter(pl.col("time") < cut)
    with pytest.warns(UserWarning, match="other dates"):
        trades = ft.triple_barrier(earlier, **BOX, detail=FINE.filter(pl.col("time") > cut))
    assert trades.equals(ft.triple_barrier(earlier, **BOX))
