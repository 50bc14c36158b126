import numpy as np
import pandas as pd
import polars as pl
import pytest
import talib
from numpy.testing import assert_allclose, assert_array_equal

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.features import Standard


def plain_features(bars):
    close, middle = bars.close, (bars.high + bars.low) / 2
    lines = dict(zip(("macd", "macd_signal", "macd_histogram"), talib.MACD(close), strict=True))
    features = {
        "macd": lines["macd"] / close,
        "macd_histogram": lines["macd_histogram"] / close,
        "rsi_minus_50": talib.RSI(close) - 50,
        "awesome": (middle.rolling(5).mean() - middle.rolling(34).mean()) / close,
    }
    for span in (1, 3, 5, 10, 20, 60):
        features[f"return_{span}"] = close.pct_change(span)
        features[f"volume_change_{span}"] = bars.volume.pct_change(span)
    for step in (3, 5, 10, 15):
        features[f"rsi_change_{step}"] = talib.RSI(close).diff(step)
        features |= {f"{name}_change_{step}": line.diff(step) / close for name, line in lines.items()}
    return pd.DataFrame(features)


@pytest.fixture(scope="module")
def bars():
    return ft.simulate(4, 200)


def test_the_32_features_match_their_plain_formulas_in_any_row_order(bars):
    table = bars.to_pandas()
    expected = pd.concat(plain_features(part) for _, part in table.groupby("symbol"))
    features = ft.standard_features(table.sample(frac=1, random_state=0))
    assert sorted(features.columns) == sorted(expected.columns)
    assert features.shape[1] == 32
    assert_allclose(features.sort_index()[expected.columns], expected, rtol=1e-6, atol=1e-12)


def test_the_warm_up_is_exactly_as_long_as_stated(bars):
    whole = ft.standard_features(bars).select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    assert whole.to_list() == ([False] * Standard.warm_up + [True] * (200 - Standard.warm_up)) * 4


def test_a_block_holds_the_chosen_rows_in_their_order():
    bars = ft.simulate(50, 1500)
    rows = np.random.default_rng(0).integers(0, len(bars), 5000)
    block, table = Standard().columns(as_bars(bars), rows), ft.standard_features(bars)
    assert_array_equal(block.values, table.to_numpy()[rows])
    assert (block.values.dtype, block.values.flags.c_contiguous) == (np.float32, True)
    assert block.names == tuple(table.columns)
    assert block.directional.tolist() == [not name.startswith("volume") for name in block.names]
    assert Standard().columns(as_bars(bars), rows[:0]).values.shape == (0, 32)


def test_one_long_symbol_is_shared_out_without_a_seam():
    bars = ft.simulate(1, 120_000)
    rows = np.arange(59_990, 60_010)
    assert_array_equal(
        ft.standard_features(bars)[rows].to_numpy(), Standard().columns(as_bars(bars), rows).values
    )


def test_cutting_off_later_bars_changes_no_bit(bars):
    early = bars["time"] < bars["time"][123]
    assert ft.standard_features(bars.filter(early)).equals(ft.standard_features(bars).filter(early))


def test_no_feature_tells_the_level_of_the_price(bars):
    scaled = bars.with_columns(pl.col("open", "high", "low", "close") * 0.0137)
    assert_allclose(ft.standard_features(scaled).to_numpy(), ft.standard_features(bars).to_numpy(), rtol=2e-7)


def test_without_volume_its_six_are_left_out(bars):
    features = ft.standard_features(bars)
    assert ft.standard_features(bars.drop("volume")).equals(features.drop("^volume.*$"))
    assert ft.standard_features([5.0]).shape == (1, 26)


@pytest.mark.parametrize(("volume", "spoiled"), [(0.0, [105]), (None, [100, 105])])
def test_a_missing_volume_spoils_only_its_own_changes(bars, volume, spoiled):
    one = bars.head(200)
    change = ft.standard_features(one.with_columns(one["volume"].clone().scatter(100, volume)))[
        "volume_change_5"
    ]
    assert change.is_null().arg_true().to_list() == [*range(5), *spoiled]
    assert change.is_finite().all()
