import numpy as np
import polars as pl
import pytest
import talib
from numpy.testing import assert_allclose, assert_array_equal

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.primaries import BUILT_IN

OTHER_PERIODS = {"macd_fast": 5, "macd_slow": 15, "awesome_fast": 3, "awesome_slow": 40, "rsi_period": 7}


@pytest.fixture(scope="module")
def bars():
    return ft.simulate(3, 600).to_pandas()


def plain_macd(bars, macd_fast=12, macd_slow=26, awesome_fast=5, awesome_slow=34, rsi_period=14):
    middle = (bars.high + bars.low) / 2
    line = talib.MACD(bars.close, macd_fast, macd_slow, 2)[0]
    awesome = middle.rolling(awesome_fast).mean() - middle.rolling(awesome_slow).mean()
    rsi = talib.RSI(bars.close, rsi_period)
    low, high = rsi.rolling(rsi_period).min(), rsi.rolling(rsi_period).max()
    return (line > 0) & (awesome > 0), (line < 0) & (awesome < 0), 100 * (rsi - low) / (high - low)


@pytest.mark.parametrize(("periods", "levels"), [({}, {}), (OTHER_PERIODS, {"rsi_low": 45, "rsi_high": 90})])
def test_the_macd_rules_match_their_plain_statements(bars, periods, levels):
    plain = ft.primary_signals(
        bars, "macd", **{name: periods[name] for name in periods if name != "rsi_period"}
    )
    with_rsi = ft.primary_signals(bars, "macd-rsi", **periods, **levels)
    for _, part in bars.groupby("symbol"):
        rising, falling, k = plain_macd(part, **periods)
        assert_array_equal(plain.side[part.index], rising)
        assert_array_equal(plain.exit[part.index], falling)
        assert_array_equal(with_rsi.side[part.index], rising & (k < levels.get("rsi_low", 30)))
        assert_array_equal(with_rsi.exit[part.index], falling | (k > levels.get("rsi_high", 70)))


def test_momentum_takes_the_side_of_the_20_bar_return(bars):
    move = np.log(bars.close).groupby(bars.symbol).diff(20)
    signals = ft.primary_signals(bars, "momentum")
    assert_array_equal(signals.side, np.select([move > 0.01, move < -0.01], [1, -1]))
    assert_allclose(signals.confidence, (20 * move.abs()).clip(upper=1))
    assert BUILT_IN["momentum"]().signals(as_bars([1.0, 2.0])).barriers == {
        "profit": 0.02,
        "stop": 0.01,
        "horizon": 5,
    }
    assert ft.primary_signals([1.0, 2.0], "momentum")["side"].to_list() == [0, 0]


@pytest.mark.parametrize("name", BUILT_IN)
def test_cutting_off_later_bars_changes_no_signal(bars, name):
    early = bars.time < bars.time[333]
    assert ft.primary_signals(bars[early], name).equals(ft.primary_signals(bars, name)[early])


@pytest.mark.parametrize("price", [0.1, 7.13, 1234.567])
def test_rounding_gives_no_signal_once_the_price_stands_still(price):
    close = np.append(np.linspace(price / 2, price, 50), np.full(1000, price))
    assert ft.primary_signals(close)[90:].select(pl.all().sum()).row(0) == (0, 0)


def test_the_signals_feed_the_barriers(bars):
    signals = ft.primary_signals(bars)
    trades = ft.triple_barrier(bars, signals["side"], exits=signals["exit"])
    assert len(trades) == signals["side"].sum()
    assert set(trades["barrier"]) - {"open"} == {"signal"}


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("macd_rsi", {}, 'Did you mean "macd-rsi"'),
        ("macd", {"macd_fats": 3}, 'Did you mean "macd_fast"'),
        ("macd", {"macd_fast": 30}, "less than macd_slow"),
        ("macd-rsi", {"rsi_low": 80}, "rsi_low is 80"),
        ("momentum", {"momentum_bars": 0}, "momentum_bars is 0"),
    ],
)
def test_a_wrong_setting_is_named(bars, name, settings, words):
    with pytest.raises(ft.SettingError, match=words):
        ft.primary_signals(bars, name, **settings)
