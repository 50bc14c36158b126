"""Declared splits, dividends and rolls adjust the prices exactly, and once."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.cli.app import main
from firsttouch.errors import DataError, SettingError
from firsttouch.io import load_bars

PRICES = ("open", "high", "low", "close")
CLEAN = ft.simulate(symbols=2, bars=120, seed=4, volatility=0.01)
AT = 120 + 60
DAY = CLEAN["time"][AT]
LATER = pl.int_range(pl.len()) >= AT
SPLIT = CLEAN.with_columns(
    pl.col(PRICES) / pl.when(LATER).then(4).otherwise(1),
    pl.col("volume") * pl.when(LATER).then(4).otherwise(1),
)


def action(time=DAY, symbol="S01", **values):
    return pl.DataFrame({"time": [time], "symbol": [symbol], **{name: [one] for name, one in values.items()}})


def adjusted(bars, actions=None, **settings):
    return load_bars(bars, actions=actions, **settings).panel.to_frame()


def days(count):
    return [date(2024, 1, 1) + timedelta(day) for day in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_each_return_is_that_of_a_holder(seed):
    random, bars = np.random.default_rng(seed), CLEAN.to_dicts()
    declared = []
    for row in sorted(random.choice(240, 12, replace=False)):
        split = random.choice([1, 0.1, 1.5, 7])
        before = bars[row - 1]["close"] / split
        dividend, roll = random.choice([0, 0.02]) * before, random.choice([0, -0.03, 0.05]) * before
        for bar in bars[row : 120 if row < 120 else 240]:
            bar |= {name: bar[name] * (before - dividend + roll) / before / split for name in PRICES}
        declared.append(
            action(bars[row]["time"], bars[row]["symbol"], split=split, dividend=dividend, roll=roll)
        )
    quoted, actions = pl.DataFrame(bars), pl.concat(declared).reverse()
    result = adjusted(quoted, actions)
    for name in PRICES:
        scale = (result[name] / CLEAN[name]).to_numpy().reshape(2, 120)
        np.testing.assert_allclose(scale / scale[:, :1], 1)
    assert result["close"][[119, 239]].equals(quoted["close"][[119, 239]])
    assert result["raw_close"].to_list() == quoted["close"].to_list()
    assert adjusted(result).equals(result)
    assert adjusted(result, actions).equals(result)


def test_actions_come_from_a_file_or_any_table(tmp_path):
    SPLIT.write_csv(bars := tmp_path / "bars.csv")
    (path := tmp_path / "actions.csv").write_text(f"Date;Ticker;Split\n{DAY:%d.%m.%Y};S01;4,0\n")
    table = action(split=4)
    for actions in (path, table, table.to_pandas(), {"Date": [str(DAY)], "Ticker": ["S01"], "Split": [4]}):
        result = ft.read_bars(bars, actions=actions)
        np.testing.assert_allclose(result["close"][120:], CLEAN["close"][120:] / 4)
        assert result.drop_nulls("split").select("time", "symbol", "split").rows() == [(DAY, "S01", 4)]


def test_traded_value_and_volume_features_do_not_jump_at_a_split():
    bars = adjusted(SPLIT, action(split=4))
    np.testing.assert_allclose(ft.indicators.traded_value(bars), ft.indicators.traded_value(CLEAN))
    features = [ft.standard_features(one).select("^volume.*$").to_numpy() for one in (bars, CLEAN)]
    np.testing.assert_allclose(*features, rtol=1e-5)


def test_a_roll_earns_nothing():
    bars = {"time": days(4), "close": [60.0, 60, 66, 69.3]}
    result = adjusted(bars, {"time": days(3)[2:], "roll": [6]})
    assert result["close"].to_list() == pytest.approx([66, 66, 66, 69.3])


def test_prices_that_reach_zero_are_shifted_by_a_roll():
    bars = {"time": days(4), "close": [2.0, -1, 4, 5]}
    assert adjusted(bars, {"time": days(3)[2:], "roll": [5]}, positive=False)["close"].to_list() == [
        7,
        4,
        4,
        5,
    ]


def test_a_date_names_the_first_bar_of_its_day():
    times = [datetime(2024, 1, day, hour) for day in (2, 3) for hour in (10, 11)]
    result = adjusted({"time": times, "close": [8.0, 8, 4, 4]}, {"time": [date(2024, 1, 3)], "split": [2]})
    assert result["close"].to_list() == [4] * 4


@pytest.mark.parametrize(
    "row",
    [
        f"{DAY},S00,4,,",
        f"{DAY + timedelta(5 - DAY.weekday())},S01,4,,",
        f"{DAY},s01,4,,",
        f"{DAY},S01,0.25,,",
        f"{DAY},S01,40,,",
        f"{DAY},S01,8,,",
        f"{DAY},S01,2,,",
        f"{DAY},S01,0,,",
        f"{DAY},S01,four,,",
        f"{DAY},S01,,,",
        f"{DAY},S00,,-1,",
        f"{DAY},S00,,1000,",
        f"{DAY},S00,,,40",
        f"{CLEAN['time'][5]},S00,,0.1,",
    ],
)
def test_a_wrong_action_is_refused_with_its_line(row, tmp_path):
    path = tmp_path / "actions.csv"
    path.write_text(f"time,symbol,split,dividend,roll\n{CLEAN['time'][5]},S00,,0.1,\n{row}\n")
    with pytest.raises(DataError, match=r"actions\.csv, line 3"):
        load_bars(SPLIT, actions=path)


def test_small_rolls_with_the_wrong_sign_are_refused():
    bars = {"time": days(20), "close": 100.0 + np.arange(20)}
    assert adjusted(bars, {"time": days(20), "roll": [1] * 20})["close"].to_list() == pytest.approx(
        [119] * 20
    )
    with pytest.raises(DataError, match="roll of -1"):
        adjusted(bars, {"time": days(20), "roll": [-1] * 20})


def test_actions_beyond_the_bars_are_counted():
    others = [
        action(symbol="OTHER", split=2),
        action(date(1990, 1, 2), split=2),
        action(date(2049, 1, 4), split=2),
    ]
    loaded = load_bars(SPLIT, actions=pl.concat([action(split=4), *others]).with_columns(bonus=1))
    assert loaded.panel.to_frame().equals(adjusted(SPLIT, action(split=4)))
    assert all(word in " ".join(loaded.changes) for word in ("OTHER", "2 actions", "bonus"))
    with pytest.raises(DataError, match="OTHER"):
        load_bars(SPLIT, actions=others[0])


def test_actions_do_not_go_with_prices_that_stay_as_they_are_or_with_another_record():
    with pytest.raises(SettingError, match="adjust"):
        load_bars(SPLIT, actions=action(split=4), adjust=False)
    with pytest.raises(DataError, match="S01"):
        load_bars(adjusted(SPLIT, action(split=4)), actions=action(split=5))


# A dividend of 2 on the second day, and a 2-for-1 split on the third.
VENDORS = {
    "plain": "close,volume,dividend,split|100,10,,|98,10,2,|49,20,,2",
    "tiingo": "close,volume,adjClose,divCash,splitFactor|100,10,49,0,1|98,10,49,2,1|49,20,49,0,2",
    "tiingo, quoted only": "close,volume,divCash,splitFactor|100,10,0,1|98,10,2,1|49,20,0,2",
    "yfinance": "Close,Adj Close,Volume,Dividends,Stock Splits|50,49,20,0,0|49,49,20,1,0|49,49,20,0,2",
    "crsp": "PRC,VOL,DIVAMT,CFACPR|100,10,,2|-98,10,2,2|49,20,,1",
    "crsp, by event": "PRC,VOL,DIVAMT,FACPR|100,10,,|98,10,2,0|49,20,0,1",
}


def vendor_file(text, folder):
    lines = zip(["date", *days(3)], text.split("|"), strict=True)
    (path := folder / "bars.csv").write_text("".join(f"{day},{line}\n" for day, line in lines))
    return path


@pytest.mark.parametrize("again", [None, {"time": days(3)[1:], "dividend": [2, None], "split": [None, 2]}])
@pytest.mark.parametrize("vendor", VENDORS)
def test_a_files_own_actions_are_used_once(vendor, again, tmp_path):
    result = adjusted(vendor_file(VENDORS[vendor], tmp_path), again)
    assert result["close"].to_list() == pytest.approx([49] * 3)
    expected = [(100, 10, None, None), (98, 10, None, 2), (49, 20, 2, None)]
    assert result.select("raw_close", "volume", "split", "dividend").rows() == expected


@pytest.mark.parametrize("dropped", [[], ["time"], ["symbol"], ["time", "symbol"]])
@pytest.mark.parametrize("close", [None, 0.0, -1.0])
def test_the_action_of_a_row_that_is_left_out_goes_to_the_next_bar(close, dropped):
    here = pl.int_range(pl.len()) == AT
    bars = SPLIT.with_columns(close=pl.when(here).then(close).otherwise("close"), split=1 + 3 * here)
    clean = CLEAN.filter(~here)["close"][120:] / 4
    sources = [bars[120:].drop(dropped)] if "symbol" in dropped else [bars.drop(dropped)]
    if "symbol" not in dropped or close != -1:  # a lone series with an impossible bar is refused
        np.testing.assert_allclose(adjusted(*sources)["close"][-119:], clean)
    if close is None:
        np.testing.assert_allclose(as_bars(*sources).close[-119:], clean)


def test_a_repeated_row_gives_its_dividend_once_and_another_one_is_added():
    bars = {"time": [*days(2), *days(2)[1:] * 2], "close": [100.0, 97, 97, 97], "dividend": [0, 1, 1, 2]}
    assert adjusted(bars)["close"].to_list() == pytest.approx([97, 97])


def test_a_dividend_on_the_day_of_a_crash_is_no_contradiction():
    bars = {"time": days(2), "close": [100.0, 20]}
    assert adjusted(bars, {"time": days(2)[1:], "dividend": [1]})["close"].to_list() == [99, 20]


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.DataFrame.to_pandas])
def test_labels_use_the_actions_that_bars_carry(kind):
    def returns(bars, **settings):
        events = CLEAN[AT - 2].select("time", "symbol")
        return ft.triple_barrier(kind(bars), events, horizon=5, **settings)["realized_return"].item()

    split = pl.when(pl.int_range(pl.len()) == AT).then(4)
    assert returns(SPLIT.with_columns(split=split)) == pytest.approx(returns(CLEAN))
    assert returns(SPLIT.with_columns(split=split), adjust=False) == returns(SPLIT)
    assert returns(CLEAN.with_columns(split=pl.lit("train"))) == returns(CLEAN)
    with pytest.raises(DataError, match=f"Row {AT}"):
        returns(CLEAN.with_columns(split=split))


@pytest.mark.parametrize("split", [1 / 30, 1 / 40, 1])
def test_a_declared_split_replaces_a_mended_rise(split):
    bars, actions = {"time": days(3), "close": [1.0, 33, 34]}, {"time": days(2)[1:], "split": [split]}
    mended = adjusted(bars)
    assert "split" not in mended.columns
    for source in (bars, mended, adjusted(mended, actions)):
        assert adjusted(source, actions)["close"].to_list() == pytest.approx([1 / split, 33, 34])


def test_the_default_table_of_yfinance_is_not_adjusted_again():
    history = {"Date": days(3), "Close": [49.0] * 3, "Dividends": [0, 1, 0], "Stock Splits": [0, 0, 2]}
    assert adjusted(pl.DataFrame(history).to_pandas())["close"].to_list() == [49] * 3


def test_a_dividend_that_the_adjusted_close_holds_is_not_taken_twice():
    bars = {"time": days(2), "close": [100.0, 98], "adj_close": [98.0, 98]}
    assert adjusted(bars, {"time": days(2)[1:], "dividend": [2]})["close"].to_list() == [98, 98]


def test_bars_that_are_read_unadjusted_keep_their_actions_for_later(tmp_path):
    quoted = ft.read_bars(vendor_file(VENDORS["plain"], tmp_path), adjust=False)
    assert quoted["close"].to_list() == [100, 98, 49]
    assert adjusted(quoted)["close"].to_list() == pytest.approx([49] * 3)


def test_resampling_keeps_the_actions_in_the_shares_of_each_close(tmp_path):
    bars = ft.resample(adjusted(vendor_file(VENDORS["plain"], tmp_path)), "tick", 3)
    assert bars.select("close", "raw_close", "volume", "split", "dividend").rows() == [(49, 49, 60, 2, 1)]


def test_the_commands_take_actions(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SPLIT.write_csv("bars.csv")
    action(split=4).write_csv("actions.csv")
    commands = ["check", "label --horizon 1 --out trades.csv", "resample --by tick --size 7 --out weeks.csv"]
    for command in commands:
        with pytest.raises(SystemExit, match="0"):
            main([*command.split(), "bars.csv", "--actions", "actions.csv"])
    assert str(DAY) not in "".join(capsys.readouterr())
    assert pl.read_csv("trades.csv")["realized_return"].abs().max() < 0.1
    assert ft.read_bars("weeks.csv")["split"].drop_nulls().to_list() == [4]
